"""Results over time."""

from collections.abc import Sequence

from shiftwatch_frontend.figures import style
from shiftwatch_frontend.figures.style import Json, axis, figure, label
from shiftwatch_stats.results import Result


def comparison_trend(batches: Sequence[tuple[str, Result]]) -> Json:
    """The Z of each named batch and of its window, in the order given."""
    common = {
        "type": "scatter",
        "x": list(range(1, len(batches) + 1)),
        "text": [label(name) for name, _ in batches],
        "hovertemplate": "%{text}<br>Z = %{y:.1f}<extra></extra>",
    }
    own = [result.z for _, result in batches]
    windows = [result.window and result.window.z for _, result in batches]
    traces = [common | {"name": "Batch", "y": own, "mode": "markers"}]
    if any(z is not None for z in windows):
        traces.append(common | {"name": "Window", "y": windows, "mode": "lines"})
    return figure(
        traces,
        xaxis=axis("Batch", showgrid=False, tickformat="d", dtick=max(1, len(batches) // 10)),
        yaxis=axis("Z"),
        shapes=[style.level(3, style.WARNING, "Z = 3"), style.level(5, style.ALARM, "Z = 5")],
        colorway=style.SERIES,
        showlegend=True,
    )
