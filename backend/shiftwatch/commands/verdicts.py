"""Results in words, for a terminal."""

from shiftwatch_stats.plan import Plan
from shiftwatch_stats.results import Finding, Result, Window


def introduction(reference: str, plan: Plan) -> str:
    lines = [
        f"Reference: {reference}, {plan.n_reference:,} events",
        f"Features:  {', '.join(plan.features)}",
    ]
    if plan.excluded:
        lines.append(f"Left out:  {', '.join(f'{n} ({why})' for n, why in plan.excluded.items())}")
    return "\n".join([*lines, *(f"Note:      {note}" for note in plan.notes), ""])


def in_words(label: str, result: Result) -> str:
    lines = [f"{label}: {result.n_events:,} events, {_significance(result)}"]
    lines += _findings(result.findings)
    if rate := result.rate:
        lines.append(f"  Rate: {rate.expected:,.0f} events expected, Z = {rate.z:.2f}")
    lines += [f"  Fitted {n.name}: {n.value:+.3g} ({n.pull:+.1f} σ)" for n in result.nuisances]
    if window := result.window:
        lines.append(f"  Last {window.batches} batches: {_significance(window)}")
        lines += [f"  {line}" for line in _findings(window.findings)]
    notes = [*result.notes, *filter(None, [window and window.note])]
    return "\n".join([*lines, *(f"  Note: {note}" for note in notes)])


def _significance(result: Result | Window) -> str:
    if isinstance(result, Result) and result.z is None:
        return f"not judged. {result.reason}"
    return f"Z = {result.z:.2f}, p = {result.p_value:.2g}{' (extrapolated)' * result.extrapolated}"


def _findings(findings: list[Finding]) -> list[str]:
    return [f"  - {finding.text}" for finding in findings]
