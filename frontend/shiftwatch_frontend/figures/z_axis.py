"""The scale on which Z is drawn: linear up to the usual thresholds, and logarithmic beyond, so
that one batch at Z = 80 does not flatten all the others."""

import math
from collections.abc import Iterable

from shiftwatch_frontend import formats
from shiftwatch_frontend.figures import style
from shiftwatch_frontend.figures.style import Json

_LINEAR_UP_TO = 6
_SOFTNESS = 2
_TICKS = (-4, -2, 0, 2, 4, 6, 10, 20, 50, 200, 1000)


def height(z: float) -> float:
    """
    >>> height(3.5), height(100)
    (3.5, 13.74)
    """
    if z > _LINEAR_UP_TO:
        z = _LINEAR_UP_TO + _SOFTNESS * math.log1p((z - _LINEAR_UP_TO) / _SOFTNESS)
    return round(z, 2)


def heights(values: Iterable[float | None]) -> list[float | None]:
    return [None if z is None else height(z) for z in values]


def z_axis(values: Iterable[float | None], **options: object) -> Json:
    """An axis that holds all these Z."""
    drawn = [height(z) for z in values if z is not None]
    return style.axis(
        "Z",
        range=[min([-2.5, *drawn]) - 0.4, max([4, *drawn]) + 1],
        tickvals=heights(_TICKS),
        ticktext=[formats.z(z).removesuffix(".0") for z in _TICKS],
        fixedrange=True,
        **options,
    )


def p_axis(beside: Json) -> Json:
    """The p-values of the linear part, on the right of a Z axis."""
    ticks = {0: "0.5", 2.326: "10⁻²", 3.719: "10⁻⁴", 4.753: "10⁻⁶", 5.998: "10⁻⁹"}
    return style.axis(
        "p-value",
        range=beside["range"],
        tickvals=list(ticks),
        ticktext=list(ticks.values()),
        overlaying="y",
        side="right",
        showgrid=False,
        fixedrange=True,
    )
