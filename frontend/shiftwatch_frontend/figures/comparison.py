"""The results of an offline comparison, batch after batch."""

from collections.abc import Sequence

from shiftwatch_frontend import formats
from shiftwatch_frontend.figures import style
from shiftwatch_frontend.figures.style import Json, axis, figure, label
from shiftwatch_frontend.figures.z_axis import heights, z_axis
from shiftwatch_stats.results import Result


def comparison_trend(batches: Sequence[tuple[str, Result]]) -> Json:
    """The Z of each named batch and of its window, in the order given."""

    def trace(name: str, values: list[float | None], mode: str) -> Json:
        return {
            "type": "scatter",
            "name": name,
            "mode": mode,
            "x": list(range(1, len(batches) + 1)),
            "y": heights(values),
            "text": [
                f"{label(batch)}<br>{name} Z {formats.z(z)}"
                for (batch, _), z in zip(batches, values, strict=True)
            ],
            "hoverinfo": "text",
            "visible": any(z is not None for z in values),
        }

    own = [result.z for _, result in batches]
    windows = [result.window.z if result.window else None for _, result in batches]
    return figure(
        [trace("Batch", own, "markers"), trace("Window", windows, "lines")],
        xaxis=axis("Batch", showgrid=False, tickformat="d", dtick=max(1, len(batches) // 10)),
        yaxis=z_axis([*own, *windows, 5]),
        shapes=[style.level(3, style.WARNING, "Z = 3"), style.level(5, style.ALARM, "Z = 5")],
        colorway=style.SERIES,
        showlegend=True,
    )
