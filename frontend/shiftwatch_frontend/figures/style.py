"""The look of every figure.

A colour is the name of a CSS variable, which the browser fills in for its theme.
"""

import html
from typing import Any

Json = dict[str, Any]

TEXT = "var(--text)"
MUTED = "var(--muted)"
EDGE = "var(--edge)"
SURFACE = "var(--surface)"
SUNKEN = "var(--sunken)"
ACCENT = "var(--accent)"
WARNING = "var(--warning)"
ALARM = "var(--alarm)"
REFERENCE = "var(--reference)"
REFERENCE_FILL = "var(--reference-fill)"
FIT = "var(--fit)"
HIGHLIGHT = "var(--highlight)"
CLEAR = "rgba(0,0,0,0)"

SERIES = (ACCENT, FIT, "var(--good)", "var(--unjudged)", WARNING, MUTED)
DIVERGING = [[0, "var(--deficit)"], [0.4, SUNKEN], [0.6, SUNKEN], [1, "var(--excess)"]]


def label(text: object) -> str:
    """Users' text for a title, tick, name or hover text, where Plotly would render markup."""
    return html.escape(str(text), quote=False)


def axis(title: str = "", **options: Any) -> Json:
    return {
        "title": {"text": label(title), "standoff": 8},
        "gridcolor": "var(--grid)",
        "linecolor": "var(--line)",
        "zeroline": False,
        "automargin": True,
        "exponentformat": "power",
        **options,
    }


def colour_bar(title: str) -> Json:
    return {"title": {"text": title, "side": "right"}, "thickness": 10, "outlinewidth": 0}


def level(y: float, colour: str, text: str = "", yref: str = "y", side: str = "bottom") -> Json:
    """A dashed horizontal line across a panel. `side` of its text touches it."""
    return {
        "type": "line",
        "xref": "paper",
        "x0": 0,
        "x1": 1,
        "yref": yref,
        "y0": y,
        "y1": y,
        "layer": "below",
        "line": {"color": colour, "width": 1, "dash": "dash"},
        "label": {
            "text": text,
            "textposition": "start",
            "yanchor": side,
            "font": {"color": colour, "size": 11},
        },
    }


def figure(traces: list[Json], **layout: Any) -> Json:
    """A figure for the `plot` macro. A trace with `meta={"opens": "batches/"}` is clickable:
    a point leads to that path followed by the first item of its `customdata`, or a heat
    map's cell by its item of `meta["columns"]`."""
    return {
        "data": traces,
        "layout": {
            "paper_bgcolor": CLEAR,
            "plot_bgcolor": CLEAR,
            "font": {"color": MUTED, "size": 12},
            "margin": {"l": 58, "r": 8, "t": 8, "b": 46},
            "showlegend": False,
            "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom"},
            "hovermode": "closest",
            "hoverlabel": {"bgcolor": SURFACE, "bordercolor": EDGE, "font": {"color": TEXT}},
            # The user's zoom outlives an update of the data.
            "uirevision": "kept",
            **layout,
        },
    }
