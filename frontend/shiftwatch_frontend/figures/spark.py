"""A tile's sparkline. It is plain SVG: hundreds of Plotly figures would take many seconds."""

from markupsafe import Markup

from shiftwatch_frontend.figures.z_axis import height

_LOWEST_Z = -3
_FEWEST_SLOTS = 20


def sparkline(values: list[float | None], alarm_z: float) -> Markup:
    """The newest value is a dot at the right edge, and the alarm threshold a dotted line."""
    slots = max(len(values), _FEWEST_SLOTS)
    drawn = [
        (x, height(max(z, _LOWEST_Z)))
        for x, z in enumerate(values, slots - len(values))
        if z is not None
    ]
    level = height(alarm_z)
    top = max([level, *(y for _, y in drawn)])
    points = [f"{x},{top - y:.1f}" for x, y in drawn]
    dot = f'<path d="M{points[-1]}h0"/>' if points else ""
    return Markup(
        f'<svg class="spark" viewBox="0 0 {slots - 1} {top - _LOWEST_Z:.1f}" '
        'preserveAspectRatio="none" aria-hidden="true">'
        f'<line x2="{slots - 1}" y1="{top - level:.1f}" y2="{top - level:.1f}"/>'
        f'<polyline points="{" ".join(points)}"/>{dot}</svg>'
    )
