"""Reports that open anywhere, offline: one HTML file with its styles, scripts and figures."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from plotly.offline import get_plotlyjs

from shiftwatch_frontend.figures.comparison import comparison_trend
from shiftwatch_frontend.rendering import STATIC, STYLES, templates
from shiftwatch_stats.details import Details
from shiftwatch_stats.plan import Plan
from shiftwatch_stats.results import Result

# Figures for more batches than this would make a file too large to mail or open.
MAX_DETAILED_BATCHES = 50


def render_report(template: str, **context: Any) -> str:
    """Render a template that extends `report.html`."""
    return templates.get_template(template).render(
        styles="".join((STATIC / f"css/{name}.css").read_text("utf-8") for name in STYLES),
        plotly=get_plotlyjs(),
        plots=(STATIC / "js/plots.js").read_text("utf-8"),
        now=datetime.now(UTC),
        zone=UTC,
        **context,
    )


def comparison_report(
    reference: str, plan: Plan, batches: Sequence[tuple[str, Result, Details | None]]
) -> str:
    """Named batches against one reference: a summary, then the most discrepant ones in full."""
    worst = [result.worst_z() for _, result, _ in batches]
    judged = {index: z for index, z in enumerate(worst) if z is not None}
    ranked = sorted(judged, key=judged.__getitem__, reverse=True)
    return render_report(
        "comparison.html",
        reference=reference,
        plan=plan,
        batches=batches,
        detailed=[0] if len(batches) == 1 else ranked[:MAX_DETAILED_BATCHES],
        trend=comparison_trend([(name, result) for name, result, _ in batches]),
    )
