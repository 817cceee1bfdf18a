"""A monitor's results over time, as panels that share their horizontal axis."""

import math
from datetime import UTC, tzinfo
from itertools import cycle

from shiftwatch_frontend import formats
from shiftwatch_frontend.figures import style
from shiftwatch_frontend.figures.style import Json, axis, figure, label
from shiftwatch_frontend.figures.timeline import Timeline
from shiftwatch_frontend.figures.z_axis import height, heights, p_axis, z_axis

_OPENS_BATCH = {"opens": "batches/"}
# Heights in rem.
_Z_PANEL, _SMALL_PANEL, _MEMBER_ROW, _BETWEEN, _MARGINS = 16.0, 5, 0.95, 1.1, 6.5


def trend(
    points: list[Json], thresholds: Json, zone: tzinfo, *, by_time: bool
) -> tuple[Json, float]:
    """Z, members, event counts and fitted nuisances; and the height in rem that they need."""
    line = Timeline(points, zone, by_time=by_time)
    members, nuisances = line.entries("members"), line.entries("nuisances")
    z = z_axis([*line.column("z"), *line.column("window_z"), thresholds["alarm_z"]])
    panels = [(_Z_PANEL, z, _z_traces(line, thresholds, zone))]
    if members:
        panels.append((_MEMBER_ROW * max(len(members), 3), *_members(line, members, thresholds)))
    panels.append((_SMALL_PANEL, axis("Events", rangemode="tozero", nticks=3), _counts(line)))
    if nuisances:
        panels.append((_SMALL_PANEL * 1.4, axis("Pull", nticks=5), _pulls(line, nuisances)))

    total = sum(size for size, _, _ in panels) + _BETWEEN * (len(panels) - 1)
    top, traces, layout = total, [], {}
    for number, (size, y_axis, drawn) in enumerate(panels, 1):
        name = str(number) if number > 1 else ""
        domain = [max(0, (top - size) / total), top / total]
        layout[f"yaxis{name}"] = y_axis | {"domain": domain, "fixedrange": True}
        traces += [trace | {"yaxis": f"y{name}"} for trace in drawn]
        top -= size + _BETWEEN
    # Plotly draws an axis only if a trace lies on it.
    beside = len(panels) + 1
    traces.append({"type": "scatter", "x": [], "y": [], "yaxis": f"y{beside}", "showlegend": False})
    layout[f"yaxis{beside}"] = p_axis(z)
    return figure(
        traces,
        xaxis=line.axis() | {"anchor": f"y{len(panels)}"},
        shapes=[*_levels(thresholds), *line.run_boundaries()],
        # Margins that need no widening spare Plotly a second drawing.
        margin={
            "l": max(56, 24 + 6 * max(map(len, members), default=0)),
            "r": 60,
            "t": 40,
            "b": 64,
        },
        showlegend=True,
        meta={"offset": line.offset()},
        # On a time axis the zoom is kept in the page's address.
        uirevision=None if by_time else "kept",
        **layout,
    ), total + _MARGINS


def replay(replayed: list[Json], original: list[Json], thresholds: Json) -> Json:
    """The larger of batch and window Z, as it was judged and under another revision."""
    traces, values = [], [thresholds["alarm_z"]]
    for name, points, colour in (
        ("As judged", original, style.EDGE),
        ("This revision", replayed, style.ACCENT),
    ):
        worst = [worst_z(point) for point in points]
        values += worst
        traces.append(
            {
                "type": "scatter",
                "name": name,
                "mode": "lines+markers",
                "x": [point["position"] for point in points],
                "y": heights(worst),
                "line": {"color": colour, "width": 1},
                "customdata": [[p["id"], formats.z(z)] for p, z in zip(points, worst, strict=True)],
                "hovertemplate": "Z %{customdata[1]}",
                "meta": _OPENS_BATCH,
            }
        )
    return figure(
        traces,
        xaxis=Timeline(original, UTC, by_time=False).axis(),
        yaxis=z_axis(values),
        shapes=_levels(thresholds),
        showlegend=True,
    )


def worst_z(point: Json) -> float | None:
    return max((z for z in (point["z"], point["window_z"]) if z is not None), default=None)


def severity(z: float | None, thresholds: Json) -> str:
    """The state that this Z stands for."""
    if z is None:
        return "not_judged"
    if z >= thresholds["alarm_z"]:
        return "alarm"
    warning = thresholds["warning_z"]
    return "warning" if warning is not None and z >= warning else "good"


def _levels(thresholds: Json) -> list[Json]:
    levels = (("alarm", style.ALARM, "bottom"), ("warning", style.WARNING, "top"))
    return [
        style.level(height(z), colour, f" {name} {formats.z(z)}", side=side)
        for name, colour, side in levels
        if (z := thresholds[f"{name}_z"]) is not None
    ]


def _hover(point: Json, zone: tzinfo) -> str:
    labels = [f"{key} {point[key]}" for key in ("run", "sequence") if point[key] is not None]
    when = f"{formats.moment(point['time']).astimezone(zone):%d %b %H:%M:%S %Z}"
    lines = [" · ".join([when, *labels])]
    for name, key in (("Batch", ""), ("Window", "window_")):
        if (z := point[f"{key}z"]) is not None:
            lines.append(
                f"{name} <b>Z {formats.z(z)}</b>, p {label(formats.p(point[f'{key}p_value']))}"
            )
    if point["z"] is None:
        lines.append(label((point["reason"] or "Not judged yet.")[:80]))
    return "<br>".join(lines)


def _z_traces(line: Timeline, thresholds: Json, zone: tzinfo) -> list[Json]:
    marks: dict[str, Json] = {
        "good": {"color": style.ACCENT, "size": 6 if len(line.slots) < 150 else 4},
        "warning": {"color": style.WARNING, "size": 9, "symbol": "triangle-up"},
        "alarm": {"color": style.ALARM, "size": 8, "symbol": "diamond"},
        "not_judged": {"color": "var(--unjudged)", "size": 8, "symbol": "x"},
    }
    windows = line.column("window_z")
    traces = [
        {
            "type": "scatter",
            "name": "Window",
            "mode": "lines",
            "x": line.x,
            "y": heights(windows),
            "line": {"color": style.TEXT, "width": 1.25},
            "hoverinfo": "skip",
            "visible": any(z is not None for z in windows),
        }
    ]
    finished = [
        (x, point)
        for x, point in zip(line.x, line.slots, strict=True)
        if point and point["status"] in ("done", "failed")
    ]
    for state, marker in marks.items():
        if own := [(x, p) for x, p in finished if severity(p["z"], thresholds) == state]:
            traces.append(
                {
                    "type": "scatter",
                    "name": "Batch" if state == "good" else formats.words(state),
                    "mode": "markers",
                    "x": [x for x, _ in own],
                    "y": [height(point["z"] or 0) for _, point in own],
                    "marker": marker,
                    "text": [_hover(point, zone) for _, point in own],
                    "hoverinfo": "text",
                    "customdata": [[point["id"]] for _, point in own],
                    "meta": _OPENS_BATCH,
                }
            )
    return traces


def _members(
    line: Timeline, members: dict[str, list[float | None]], thresholds: Json
) -> tuple[Json, list[Json]]:
    names = [label(name) for name in members]
    cells = {
        "type": "heatmap",
        "x": line.edges,
        "y": names,
        "z": [[z and round(z, 1) for z in row] for row in members.values()],
        "zmin": 0,
        "zmax": max(1, math.ceil(thresholds["alarm_z"] + 1)),
        "colorscale": [
            [0, style.SUNKEN],
            [0.35, style.REFERENCE_FILL],
            [0.7, "var(--warning-solid)"],
            [1, "var(--alarm-solid)"],
        ],
        "showscale": False,
        "ygap": 1,
        "hoverongaps": False,
        "hovertemplate": "%{y}: Z %{z}<extra></extra>",
        "meta": _OPENS_BATCH | {"columns": line.column("id")},
    }
    rows = axis(type="category", autorange="reversed", showgrid=False, dtick=1)
    return rows | {"tickfont": {"size": 11}}, [cells]


def _counts(line: Timeline) -> list[Json]:
    common = {"type": "scatter", "mode": "lines", "x": line.x, "showlegend": False}
    return [
        common
        | {
            "y": line.column("n_events"),
            "mode": "lines" if len(line.slots) > 30 else "lines+markers",
            "line": {"color": style.REFERENCE, "width": 1.5},
            "hovertemplate": "%{y:,} events<extra></extra>",
        },
        common
        | {
            "y": line.column("expected_events"),
            "line": {"color": style.MUTED, "width": 1, "dash": "dash"},
            "hovertemplate": "%{y:,.0f} expected<extra></extra>",
        },
    ]


def _pulls(line: Timeline, nuisances: dict[str, list[float | None]]) -> list[Json]:
    return [
        {
            "type": "scatter",
            "name": label(name),
            "mode": "lines",
            "x": line.x,
            "y": pulls,
            "line": {"color": colour, "width": 1.5},
            "hovertemplate": "%{y:.1f} × tolerance",
        }
        for (name, pulls), colour in zip(nuisances.items(), cycle(style.SERIES[1:]))
    ]
