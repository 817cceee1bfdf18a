"""Any N_test of N_aggr given batches, with the plain sum of t beside it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from shiftwatch_stats.encoded import Encoded
from shiftwatch_stats.errors import InputError
from shiftwatch_stats.family import Family
from shiftwatch_stats.intake import Intake
from shiftwatch_stats.live import Fit, key_of
from shiftwatch_stats.model import Model
from shiftwatch_stats.null import Null
from shiftwatch_stats.plan import MIN_EVENTS, Plan, Rung
from shiftwatch_stats.results import Aggregation
from shiftwatch_stats.sample import Sample
from shiftwatch_stats.significance import p_of, z_of
from shiftwatch_stats.solving import solve
from shiftwatch_stats.toys import Progress, Simulation
from shiftwatch_stats.verdict import Verdict
from shiftwatch_stats.window import observe

_TOYS = 1000


def aggregate_batches(
    model: Model,
    batches: list[Sample],
    tested: int | None,
    exposures: Sequence[float] | None,
    progress: Progress | None,
) -> Aggregation:
    """The toys have the batches' own sizes, so they are made anew for each call."""
    plan, family, settings = model.plan, model.family, model.family.settings
    tested = len(batches) if tested is None else tested
    exposures = [1.0] * len(batches) if exposures is None else exposures
    if not 1 <= tested <= len(batches) or len(exposures) != len(batches):
        raise InputError(
            f"Of {len(batches)} batches, from 1 to all can be tested, and each needs its exposure."
        )
    paired = zip(batches, exposures, strict=True)
    intakes = [Intake.of(model, batch, exposure, required=False) for batch, exposure in paired]
    if not all(exposures):
        raise InputError("Each batch needs an exposure above 0.")
    if not all(intake.joint for intake in intakes):
        intakes = [replace(intake, joint=False) for intake in intakes]
    _check_sizes(plan, intakes)
    fits = [_fitted(family, intake) for intake in intakes]
    observed = observe(family, fits, tested)
    size = round(float(np.mean([fit.expected for fit in fits])))
    rung = Rung(size=size, batches=len(fits), rate=observed.joint_rate)
    rng = np.random.default_rng([settings.seed, 6])
    toys = Simulation(family, rung, tested=tested).run(settings.toys or _TOYS, rng, progress)
    verdict = Verdict(plan, model.baseline, family.null(toys.t), observed)
    sum_null = Null.of(toys.summed, len(family.bases), settings.combine)
    summed = np.sum([fit.t for fit in fits[:tested]], 0)
    level = float(
        sum_null.level(model.baseline.levels(sum_null, summed, rung.size, tested)[None])[0]
    )
    return Aggregation(
        batches=len(fits),
        tested=tested,
        **verdict.outcome(),
        sum_p_value=p_of(-level),
        sum_z=z_of(-level),
    )


def _check_sizes(plan: Plan, intakes: list[Intake]) -> None:
    if min(len(intake.events) for intake in intakes) < MIN_EVENTS:
        raise InputError(f"Each batch needs {MIN_EVENTS} events.")
    sizes = [intake.expected for intake in intakes]
    if sum(sizes) > plan.max_events:
        raise InputError(
            f"The batches hold {sum(sizes):,.0f} events, and this reference can stand for "
            f"{plan.max_events:,}. Aggregate fewer, or compare them as one sample."
        )
    if max(sizes) > 1.5 * min(sizes):
        raise InputError(
            f"The batches hold from {min(sizes):,.0f} to {max(sizes):,.0f} events; they may differ "
            "by half. The setting 'window' aggregates batches of any sizes."
        )


def _fitted(family: Family, intake: Intake) -> Fit:
    sample = intake.events.sample
    solutions = solve(family, Encoded(family, sample), intake.expected)
    return Fit.of(sample, key_of(sample), intake.expected, intake.rate, intake.joint, solutions)
