"""Where a trend's batches lie along the horizontal axis: by time, or by run in order of arrival."""

from collections.abc import Iterable
from datetime import UTC, datetime, tzinfo
from itertools import pairwise
from statistics import median

from shiftwatch_frontend import formats
from shiftwatch_frontend.figures import style
from shiftwatch_frontend.figures.style import Json

_GAP_IN_USUAL_STEPS = 5
_MOST_RUN_BOUNDARIES = 12


class Timeline:
    """`slots` holds the points from left to right, with None for each silence between them."""

    def __init__(self, points: list[Json], zone: tzinfo, *, by_time: bool) -> None:
        self._by_time = by_time
        # One offset throughout: the night the clocks go back must not fold the axis.
        self._newest = formats.moment(points[-1]["time"]).astimezone(zone)
        placed = sorted(((self._place(p), p) for p in points), key=lambda pair: pair[0])
        steps = [b - a for (a, _), (b, _) in pairwise(placed) if b > a]
        step = median(steps) if steps else 1
        self.slots: list[Json | None] = []
        places, edges = [], [placed[0][0] - step / 2]
        for (at, point), following in zip(placed, [*(a for a, _ in placed[1:]), None], strict=True):
            self.slots.append(point)
            places.append(at)
            if following is None or (by_time and following - at > _GAP_IN_USUAL_STEPS * step):
                edges.append(at + step / 2)
                if following is not None:
                    self.slots.append(None)
                    places.append(at + step)
                    edges.append(following - step / 2)
            else:
                edges.append((at + following) / 2)
        self.x, self.edges = self._spell(places), self._spell(edges)
        self._range = self._spell([edges[0] - step / 2, edges[-1] + step / 2])

    def column(self, key: str) -> list[float | None]:
        return [point[key] if point else None for point in self.slots]

    def entries(self, key: str) -> dict[str, list[float | None]]:
        """A column for each name in the points' mappings, such as their members."""
        names = dict.fromkeys(name for point in self.slots if point for name in point[key])
        return {n: [point[key].get(n) if point else None for point in self.slots] for n in names}

    def axis(self) -> Json:
        common: Json = {"range": self._range, "showgrid": False, "showline": True}
        if self._by_time:
            return style.axis(f"Time ({self._newest:%Z})", type="date", **common)
        starts = self._run_starts()
        if not starts:
            return style.axis("Batch", tickformat="d", **common)
        starts = starts[:: len(starts) // _MOST_RUN_BOUNDARIES + 1]
        ticks = {"tickvals": [x for x, _ in starts], "ticktext": [str(run) for _, run in starts]}
        return style.axis("Run", ticks="outside", **ticks, **common)

    def run_boundaries(self) -> list[Json]:
        starts = self._run_starts()
        return [
            {
                "type": "line",
                "x0": x,
                "x1": x,
                "yref": "y domain",
                "y0": 0,
                "y1": 1,
                "layer": "below",
                "line": {"color": style.EDGE, "width": 1, "dash": "dot"},
                "label": {
                    "text": f" run {run}" if self._by_time and len(starts) <= 6 else "",
                    "textposition": "start",
                    "textangle": 0,
                    "xanchor": "left",
                    "yanchor": "bottom",
                    "font": {"size": 11},
                },
            }
            for x, run in (starts if len(starts) <= 4 * _MOST_RUN_BOUNDARIES else [])
        ]

    def offset(self) -> str | None:
        """What turns a time on the axis into ISO 8601."""
        return f"{self._newest:%z}" if self._by_time else None

    def _run_starts(self) -> list[tuple[float | str, int]]:
        starts: list[tuple[float | str, int]] = []
        for edge, point in zip(self.edges, self.slots, strict=False):
            if point and point["run"] is not None and (not starts or starts[-1][1] != point["run"]):
                starts.append((edge, point["run"]))
        return starts

    def _place(self, point: Json) -> float:
        return formats.moment(point["time"]).timestamp() if self._by_time else point["position"]

    def _spell(self, places: Iterable[float]) -> list[float | str]:
        if not self._by_time:
            return list(places)
        shift = self._newest.replace(tzinfo=UTC) - self._newest
        moments = (datetime.fromtimestamp(at, UTC) + shift for at in places)
        return [moment.isoformat(" ", "milliseconds")[:-6] for moment in moments]
