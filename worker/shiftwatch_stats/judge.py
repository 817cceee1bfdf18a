"""One batch, from its events to its result."""

from collections.abc import Callable
from dataclasses import dataclass

from shiftwatch_stats import plots
from shiftwatch_stats.baseline import Baseline
from shiftwatch_stats.calibration import Calibration
from shiftwatch_stats.details import Details
from shiftwatch_stats.encoded import Encoded
from shiftwatch_stats.events import Array
from shiftwatch_stats.intake import Intake
from shiftwatch_stats.live import Fit, key_of
from shiftwatch_stats.model import Model
from shiftwatch_stats.null import Null
from shiftwatch_stats.permutation import permute
from shiftwatch_stats.plan import MIN_EVENTS
from shiftwatch_stats.rate import rate_finding, rate_level, rate_of
from shiftwatch_stats.results import Nuisance, Result
from shiftwatch_stats.sample import Sample
from shiftwatch_stats.solving import solve
from shiftwatch_stats.toys import Progress
from shiftwatch_stats.verdict import Observation, Verdict


@dataclass(frozen=True)
class Judgement:
    result: Result
    fit: Fit | None
    """None if the batch can join no window."""
    details: Callable[[], Details | None]
    """Computes the numbers behind the plots; None if the batch was not judged."""


def judge(
    model: Model,
    calibration: Calibration,
    batch: Sample,
    exposure: float | None = None,
    exposure_required: bool = False,
    progress: Progress | None = None,
) -> Judgement:
    """Test a batch. Raises `Uncalibrated`, before any heavy work, if its size has no toys yet.

    `exposure_required` says that a batch without an exposure is not one of exposure 1.
    """
    plan, family = model.plan, model.family
    intake = Intake.of(model, batch, exposure, exposure_required)
    events, rate, joint, notes = intake.events, intake.rate, intake.joint, intake.notes
    if len(events) < MIN_EVENTS:
        return Judgement(_not_judged(model, len(events), rate, notes), None, lambda: None)
    expected, stage = intake.expected, None
    if permuted := expected > plan.max_events:
        outcome = permute(model, events, progress)
        baseline, null, sample, solutions = (
            outcome.baseline,
            outcome.null,
            events.sample.take(outcome.rows),
            outcome.solutions,
        )
        key, encoded = "", Encoded(baseline.family, sample)
        notes += outcome.notes
        expected = len(sample)
    else:
        rungs = plan.rungs_around(expected, 1, rate=joint)
        baseline, null, sample = model.baseline, calibration.null(model, rungs), events.sample
        stage = min(calibration.stages(rung) for rung in rungs) - 1
        key = key_of(sample)
        encoded = Encoded.of(family, sample, key)
        solutions = solve(family, encoded, expected)
    fitted = Fit.of(sample, key, expected, rate, joint, solutions)
    observed = Observation([fitted], [encoded], fitted.t, len(events), expected, 1, joint)
    verdict = Verdict(plan, baseline, null, observed)
    result = Result(
        **verdict.outcome(),
        rate=verdict.rate,
        nuisances=_nuisances(model, baseline, verdict, fitted),
        toys=null.toys,
        stage=stage,
        notes=notes + _window_note(model, expected),
    )
    rows = intake.rows[outcome.rows] if permuted else intake.rows
    return Judgement(
        result,
        None if permuted else fitted,
        lambda: _details(baseline, fitted, verdict, null, rows),
    )


def _not_judged(model: Model, n_events: int, expected: float | None, notes: list[str]) -> Result:
    rate = None
    if expected:
        clumping = model.family.events.clumping
        rate = rate_of(
            rate_level(n_events, expected, model.plan.rate_tolerance, clumping), expected
        )
    return Result(
        n_events=n_events,
        p_value=None,
        z=None,
        reason=f"Too few events: {n_events}, where the test needs {MIN_EVENTS}.",
        rate=rate,
        findings=[rate_finding(n_events, rate)] if rate and rate.z >= 2 else [],
        notes=notes,
    )


def _window_note(model: Model, size: float) -> list[str]:
    plan = model.plan
    if plan.window == 1 or plan.longest_window(size) > 1:
        return []
    return [f"No window: with this reference a window can hold {plan.window_events:,} events."]


def _nuisances(model: Model, baseline: Baseline, verdict: Verdict, fitted: Fit) -> list[Nuisance]:
    found = []
    if baseline.templates:
        found += baseline.templates.fitted(baseline.family, verdict.counts, len(fitted.sample))
    if (tolerance := model.plan.rate_tolerance) and (expected := fitted.expected_rate):
        value = (verdict.n_events - expected) / (expected + 1 / tolerance**2)
        found.append(Nuisance(name="rate", value=value, pull=value / tolerance))
    return found


def _details(baseline: Baseline, fitted: Fit, verdict: Verdict, null: Null, rows: Array) -> Details:
    family = baseline.family
    leading = int(verdict.levels[: len(family.bases)].argmax())
    found = plots.details(
        family, fitted, verdict.survey.best, verdict.places, null, verdict.t, leading
    )
    for event in found.events:
        event.row = int(rows[event.row - 1]) + 1
    return found
