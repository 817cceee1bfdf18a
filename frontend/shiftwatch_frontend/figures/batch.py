"""Where a batch differs from its reference."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
from scipy import special

from shiftwatch_frontend.figures import style
from shiftwatch_frontend.figures.style import Json, axis, figure, label
from shiftwatch_stats.details import Axis, Histogram, NullCurve, PairMap
from shiftwatch_stats.results import Finding, Range

_LARGEST_RATIO = 3.0
_LARGEST_RESIDUAL = 5


def histogram(counts: Histogram, findings: Sequence[Finding], *, log: bool = False) -> Json:
    """Reference, batch and reweighted reference, over their ratio, with the findings shaded."""
    edges = _edges(counts.axis)
    ratio = _ratio(counts.batch, counts.reference)
    errors = _ratio(np.sqrt(counts.batch).tolist(), counts.reference)
    top = min(max(1.5, *((value or 0) * 1.15 for value in ratio)), _LARGEST_RATIO)
    hover = [
        f"{name}<br>{seen} seen, {expected:.1f} expected"
        for name, seen, expected in zip(
            _bin_names(counts.axis), counts.batch, counts.reference, strict=True
        )
    ]
    centres = [(low + high) / 2 for low, high in pairwise(edges)]
    reference = _steps(edges, counts.reference, style.REFERENCE)
    # A ratio past the panel's top is drawn there as an arrowhead, so that it is never lost.
    ratios = _points(centres, [r and min(r, top * 0.95) for r in ratio], errors, hover)
    ratios["marker"]["symbol"] = ["triangle-up" if (r or 0) > top else "circle" for r in ratio]
    bands = [
        _band(span, yref)
        for finding in findings
        if len(finding.ranges) == 1
        for span in _spans(counts.axis, finding.ranges)
        for yref in ("y domain", "y2 domain")
    ]
    return figure(
        [
            reference | {"fill": "tozeroy", "fillcolor": style.REFERENCE_FILL},
            _steps(edges, counts.reweighted, style.FIT),
            _points(centres, counts.batch, np.sqrt(counts.batch).tolist(), hover),
            _steps(edges, _ratio(counts.reweighted, counts.reference), style.FIT) | {"yaxis": "y2"},
            ratios | {"yaxis": "y2"},
        ],
        xaxis=_feature_axis(counts.axis) | {"anchor": "y2"},
        yaxis=axis("Events", domain=[0.32, 1], type="log" if log else "linear", rangemode="tozero"),
        yaxis2=axis("Ratio", domain=[0, 0.26], range=[-0.1, top], nticks=4),
        shapes=[style.level(1, style.EDGE, yref="y2"), *bands],
    )


def pair_map(pair: PairMap, findings: Sequence[Finding]) -> Json:
    """Each cell's signed Poisson deviance, with the findings in this pair outlined."""
    seen, expected = np.array(pair.batch, float).T, np.array(pair.reference).T
    # An empty reference cell means few expected events, not none.
    floor = np.maximum(expected, 0.1)
    deviance = np.sign(seen - floor) * np.sqrt(2 * np.abs(special.kl_div(seen, floor)))
    cells = {
        "type": "heatmap",
        "x": _edges(pair.x),
        "y": _edges(pair.y),
        "z": np.where(seen + expected > 0, deviance.round(1), np.nan).tolist(),
        "customdata": np.stack([seen, expected.round(1)], axis=-1).tolist(),
        "hovertemplate": "%{customdata[0]} seen, %{customdata[1]} expected<extra></extra>",
        "hoverongaps": False,
        "zmin": -_LARGEST_RESIDUAL,
        "zmax": _LARGEST_RESIDUAL,
        "colorscale": style.DIVERGING,
        "colorbar": style.colour_bar("deficit ← σ → excess"),
    }
    outlines = [
        {"type": "rect", "x0": x0, "x1": x1, "y0": y0, "y1": y1, "line": {"color": style.TEXT}}
        for finding in findings
        for x0, x1 in _spans(pair.x, finding.ranges)
        for y0, y1 in _spans(pair.y, finding.ranges)
    ]
    return figure(
        [cells], xaxis=_feature_axis(pair.x), yaxis=_feature_axis(pair.y), shapes=outlines
    )


def null_curve(null: NullCurve) -> Json:
    """A member's t in toys, and the observed one; far outside, that is an arrow at the edge."""
    low, high = null.edges[0], null.edges[-1]
    span = (high - low) or 1
    shown = min(max(null.observed, low), high + span / 4)
    colour = style.ALARM if null.observed > high else style.TEXT
    toys = _steps(null.edges, null.probability, style.REFERENCE)
    return figure(
        [toys | {"fill": "tozeroy", "fillcolor": style.REFERENCE_FILL}],
        xaxis=axis(range=[low - span / 20, max(high, shown) + span / 20], showgrid=False, nticks=5),
        yaxis=axis(visible=False, range=[0, max(null.probability) * 1.25]),
        shapes=[_band((shown, shown), "paper") | {"line": {"color": colour, "width": 2}}],
        annotations=[
            {
                "text": f"t = {null.observed:.1f}" + " →" * (null.observed > shown),
                "x": shown,
                "y": 1,
                "yref": "paper",
                "xanchor": "right" if shown > low + span / 2 else "left",
                "showarrow": False,
                "font": {"color": colour},
            }
        ],
        margin={"l": 4, "r": 4, "t": 4, "b": 22},
        dragmode=False,
    )


def _edges(bins: Axis) -> list[float]:
    return bins.edges or [index - 0.5 for index in range(len(bins.labels or ()) + 1)]


def _bin_names(bins: Axis) -> list[str]:
    if bins.labels is not None:
        return [label(name) for name in bins.labels]
    return [f"{low:.5g} to {high:.5g}" for low, high in pairwise(_edges(bins))]


def _feature_axis(bins: Axis) -> Json:
    edges = _edges(bins)
    drawn = axis(bins.feature, range=[edges[0], edges[-1]], showgrid=False, showline=True)
    if bins.labels is None:
        return drawn
    return drawn | {"tickvals": list(range(len(bins.labels))), "ticktext": _bin_names(bins)}


def _spans(bins: Axis, ranges: Sequence[Range]) -> Iterator[tuple[float, float]]:
    """The bins of this axis that each of the ranges touches."""
    edges = _edges(bins)
    for part in ranges:
        if part.feature != bins.feature:
            continue
        if bins.labels is not None:
            if part.label in bins.labels:
                index = bins.labels.index(part.label)
                yield edges[index], edges[index + 1]
        elif part.label is None:
            low = edges[0] if part.low is None else part.low
            high = edges[-1] if part.high is None else part.high
            if high >= edges[0] and low <= edges[-1]:
                first = min(max(bisect_right(edges, low) - 1, 0), len(edges) - 2)
                last = min(max(bisect_left(edges, high), first + 1), len(edges) - 1)
                yield edges[first], edges[last]


def _ratio(values: Sequence[float], reference: Sequence[float]) -> list[float | None]:
    return [v / r if r > 0 else None for v, r in zip(values, reference, strict=True)]


def _steps(edges: list[float], values: Sequence[float | None], colour: str) -> Json:
    return {
        "type": "scatter",
        "mode": "lines",
        "x": edges,
        "y": [*values, values[-1]],
        "line": {"shape": "hv", "color": colour, "width": 1.5},
        "hoverinfo": "skip",
    }


def _points(
    x: list[float], y: Sequence[float | None], errors: Sequence[float | None], hover: list[str]
) -> Json:
    return {
        "type": "scatter",
        "mode": "markers",
        "x": x,
        "y": y,
        "error_y": {"array": errors, "color": style.MUTED, "thickness": 1, "width": 0},
        "marker": {"color": style.TEXT, "size": 5},
        "text": hover,
        "hoverinfo": "text",
    }


def _band(span: tuple[float, float], yref: str) -> Json:
    return {
        "type": "rect",
        "x0": span[0],
        "x1": span[1],
        "yref": yref,
        "y0": 0,
        "y1": 1,
        "fillcolor": style.HIGHLIGHT,
        "line": {"width": 0},
    }
