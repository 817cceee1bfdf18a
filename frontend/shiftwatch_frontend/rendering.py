"""The templates, for pages and offline reports alike."""

from datetime import datetime
from pathlib import Path

import jinja2
from jinja2.runtime import Context
from markupsafe import Markup

from shiftwatch_frontend import formats
from shiftwatch_frontend.figures import batch, spark, trend

PACKAGE = Path(__file__).parent
STATIC = PACKAGE / "static"
STYLES = ("theme", "layout", "controls", "states", "overview")


@jinja2.pass_context
def _time(context: Context, value: str | datetime | None, form: str = "%d %b %H:%M:%S %Z") -> str:
    """A time in the reader's zone, which it names."""
    if value is None:
        return formats.ABSENT
    moment = formats.moment(value).astimezone(context["zone"])
    return Markup('<time datetime="{}" title="{}">{}</time>').format(
        moment.isoformat(), moment.strftime("%Y-%m-%d %H:%M:%S %Z"), moment.strftime(form)
    )


def _ago(value: str | datetime | None) -> str:
    """An age, which the browser keeps counting."""
    if value is None:
        return "never"
    return Markup('<time datetime="{}" data-ago>{} ago</time>').format(
        formats.moment(value).isoformat(), formats.duration(formats.age(value))
    )


templates = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
templates.globals.update(
    STATES=formats.STATES,
    STYLES=STYLES,
    batch_figures=batch,
    sparkline=spark.sparkline,
    worst_z=trend.worst_z,
    severity=trend.severity,
)
templates.filters.update(
    z=formats.z,
    p=formats.p,
    number=formats.number,
    counted=formats.counted,
    duration=formats.duration,
    ranges=formats.ranges,
    size=formats.size,
    words=formats.words,
    segment=formats.segment,
    json=formats.json,
    time=_time,
    ago=_ago,
)
