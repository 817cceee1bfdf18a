"""A search's figures."""

from collections.abc import Sequence

from shiftwatch_frontend.figures import style
from shiftwatch_frontend.figures.style import Json, axis, figure, label
from shiftwatch_stats.search.results import Axis, Independence, SearchResult

_LABELLED_CELLS = 60
_FULL_COLOUR = 8


def score_distributions(result: SearchResult) -> Json:
    """The share of each group's held-out events at each score."""
    edges, traces = result.scores.edges, []
    for name, counts in result.scores.counts.items():
        total, simulated = sum(counts), name.startswith("simulation")
        traces.append(
            {
                "type": "scatter",
                "mode": "lines",
                "name": name,
                "x": edges,
                "y": [count / total for count in (*counts, counts[-1])],
                "line": {
                    "shape": "hv",
                    "color": style.FIT if name.endswith("region") else style.ACCENT,
                    "dash": "dot" if simulated else "solid",
                    "width": 1 if simulated else 2,
                },
            }
        )
    return figure(
        traces,
        xaxis=axis("Score"),
        yaxis=axis("Share of events", type="log", dtick=1),
        showlegend=True,
    )


def residual_map(result: Independence) -> Json:
    """Each cell's excess over what the null expects."""
    hover = [
        [
            f"{label(result.columns.name)} {label(column)}<br>{label(result.rows.name)} "
            f"{label(row)}<br>{seen:,} seen, {mean:,.1f} expected"
            for column, seen, mean in zip(result.columns.labels, counts, expected, strict=True)
        ]
        for row, counts, expected in zip(
            result.rows.labels, result.counts, result.expected, strict=True
        )
    ]
    cells = len(result.rows.labels) * len(result.columns.labels)
    trace = {
        "type": "heatmap",
        "z": result.residuals,
        "zmin": -_FULL_COLOUR,
        "zmax": _FULL_COLOUR,
        "colorscale": style.DIVERGING,
        "colorbar": style.colour_bar("Excess, in σ"),
        "text": hover,
        "hoverinfo": "text",
        "texttemplate": "%{z:+.1f}" if cells <= _LABELLED_CELLS else "",
        "xgap": 2,
        "ygap": 2,
    }
    return figure([trace], xaxis=_binned(result.columns), yaxis=_binned(result.rows))


def _binned(bins: Axis) -> Json:
    ticks = [label(text) for text in bins.labels]
    return axis(bins.name, tickvals=list(range(len(ticks))), ticktext=ticks, showgrid=False)


def trend(searches: Sequence[Json]) -> Json:
    """The Z of finished searches over time. A point opens its search."""
    trace = {
        "type": "scatter",
        "mode": "lines+markers",
        "x": [search["id"] for search in searches],
        "y": [search["z"] for search in searches],
        "customdata": [[search["id"]] for search in searches],
        "text": [label(search["subject"]) for search in searches],
        "hovertemplate": "%{text}<br>Z = %{y:.1f}<extra></extra>",
        "line": {"color": style.ACCENT, "width": 1},
        "meta": {"opens": "searches/"},
    }
    return figure(
        [trace],
        xaxis=axis("Search", type="category", showgrid=False),
        yaxis=axis("Z"),
        shapes=[style.level(3, style.MUTED, "Z = 3")],
    )
