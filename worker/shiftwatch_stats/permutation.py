"""Samples of similar size: pool them, and split the pool again and again at the true sizes."""

from dataclasses import dataclass, replace

import numpy as np

from shiftwatch_stats.baseline import Baseline
from shiftwatch_stats.deal import Deal
from shiftwatch_stats.encoded import Encoded
from shiftwatch_stats.events import Array, Events
from shiftwatch_stats.family import Family
from shiftwatch_stats.fit import Solution
from shiftwatch_stats.model import Model
from shiftwatch_stats.null import Null
from shiftwatch_stats.plan import Rung
from shiftwatch_stats.runs import Runs
from shiftwatch_stats.sample import Sample
from shiftwatch_stats.solving import solve
from shiftwatch_stats.toys import Progress, Simulation

# Past this many times the reference, more events add almost nothing to the comparison.
_MOST_TIMES_REFERENCE = 8
_CHOSEN_FROM = 8192


@dataclass(frozen=True)
class Permuted:
    baseline: Baseline
    null: Null
    rows: Array
    """The rows of the batch that were tested."""
    solutions: list[Solution]
    notes: list[str]


def permute(model: Model, batch: Events, progress: Progress | None = None) -> Permuted:
    """Everything is chosen from the pool, blind to which row is whose, so nothing is set aside."""
    settings = model.family.settings
    rng = np.random.default_rng([settings.seed, 4])
    reference = _unweighted(model.family.events, rng)
    notes = [
        f"{len(batch):,} events are too many for toys from this reference (up to "
        f"{model.plan.max_events:,}), so the samples were compared by permutation."
    ]
    rows = np.arange(len(batch))
    if len(batch) > (most := _MOST_TIMES_REFERENCE * len(reference)):
        rows = batch.random_order(rng)[:most]
        batch = batch.take(rows)
        notes.append(
            f"A random {len(batch):,} of them were tested; the reference limits the power."
        )
    pool, is_batch = _pooled(reference, batch, rng)
    pooled = Family.prepare(pool, settings, choose_from=_CHOSEN_FROM, pool_start=0)
    rung = Rung(size=len(batch))
    simulation = Simulation(pooled, rung, ridge=pooled.ridge(0))
    stages = model.plan.stages(rung)
    total = sum(
        chunk.toys for stage in (stages if settings.toys else stages[:1]) for chunk in stage
    )
    null = pooled.null(simulation.run(total, rng, progress).t)
    family = pooled.facing(reference)
    if settings.solver == "falkon":
        solutions = solve(family, Encoded(family, batch.sample), len(batch))
    else:
        solutions = simulation.solutions(
            Deal(np.flatnonzero(is_batch)[None], np.zeros((1,) * 4, int))
        )
    baseline = Baseline.of(family, Runs.of(reference, settings.seed), model.variations)
    return Permuted(baseline, null, rows, solutions, notes)


def _unweighted(events: Events, rng: np.random.Generator) -> Events:
    """Only rows of equal weight can change places, so keep each event as often as it weighs."""
    if events.weights is None:
        return events
    draws = np.repeat(rng.random(len(events.starts) - 1), np.diff(events.starts))
    return replace(events.take(draws * events.weights.max() <= events.weights), weights=None)


def _pooled(reference: Events, batch: Events, rng: np.random.Generator) -> tuple[Events, Array]:
    numbers = None
    if reference.event is not None or batch.event is not None:
        first, second = (
            np.arange(len(part)) if part.event is None else part.event
            for part in (reference, batch)
        )
        numbers = np.concatenate([first, second + first.max() + 1])
    pool = Events(Sample.concatenate([reference.sample, batch.sample]), event=numbers)
    order = pool.random_order(rng)
    return pool.take(order), order >= len(reference)
