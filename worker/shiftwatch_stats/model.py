"""A reference, prepared once for its settings. Every worker must use this very model."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from shiftwatch_stats import falkon_solver, packing
from shiftwatch_stats.baseline import Baseline
from shiftwatch_stats.basis import Basis, Kernel
from shiftwatch_stats.cells import Cells
from shiftwatch_stats.errors import InputError
from shiftwatch_stats.events import Events, reference_events
from shiftwatch_stats.family import Family
from shiftwatch_stats.features import Schema, schema_of
from shiftwatch_stats.grid import Grid
from shiftwatch_stats.nuisances import Templates
from shiftwatch_stats.plan import Plan
from shiftwatch_stats.probe import Probe
from shiftwatch_stats.runs import Runs
from shiftwatch_stats.sample import Column, Sample
from shiftwatch_stats.scaling import Linear, OneHot, Rank, Scaling
from shiftwatch_stats.scan import Scan
from shiftwatch_stats.settings import Settings, Tolerance
from shiftwatch_stats.spread import Spread
from shiftwatch_stats.surroundings import Surroundings

_MOST_SET_ASIDE = 4096
_MOST_LEFT_OUT = 0.2


@dataclass(frozen=True, eq=False)
class Model:
    schema: Schema
    plan: Plan
    baseline: Baseline
    variations: dict[str, Events] = field(default_factory=dict)

    @property
    def family(self) -> Family:
        return self.baseline.family

    @property
    def nbytes(self) -> int:
        """About the memory that the model holds while it judges."""
        family = self.family
        columns = sum(column.values.nbytes for column in family.events.sample.columns.values())
        sizes = [len(basis.mean) for basis in family.bases]
        probe = family.probe if family.settings.newton_steps == 1 else family.thorough.probe
        bases = sum(4 * size * (size + len(probe.rows)) for size in sizes)
        return columns + bases + 8 * len(family.scan.cells)

    def to_bytes(self) -> bytes:
        return packing.pack(self)

    @staticmethod
    def from_bytes(data: bytes) -> Model:
        parts = Baseline, Basis, Cells, Column, Events, Family, Grid, Kernel, Linear, Model, OneHot
        more = Plan, Probe, Rank, Sample, Scaling, Scan, Schema, Settings, Spread, Templates
        model: Model = packing.unpack(data, (*parts, *more, Surroundings))
        return model


def prepare(
    reference: Sample,
    settings: Settings,
    variations: Mapping[str, Sample] | None = None,
    *,
    centres: Sample | None = None,
) -> Model:
    """Prepare a reference. `variations` are references varied by one standard deviation.

    `centres` replaces those from the set-aside rows. It is for benchmarks: if they are rows of
    the reference, toys can draw them, and the p-values are no longer true.
    """
    schema = schema_of(reference, settings)
    events, unmasked_share = reference_events(reference, schema, settings)
    if settings.solver == "falkon":
        falkon_solver.require(events)
    events = events.shuffled(np.random.default_rng([settings.seed, 0]))
    notes = []
    if (runs := Runs.of(events, settings.seed)) and (apart := runs.apart(settings)):
        events = events.take(~runs.rows_of(list(apart)))
        runs = Runs.of(events, settings.seed)
        notes += [
            f"Run {run} stands far from the others in {feature} and is left out of the reference. "
            "If it is good, name it in the setting 'confirmed_runs'."
            for run, feature in apart.items()
        ]
    aside = _set_aside(events, settings)
    family = Family.prepare(events, settings, choose_from=aside, pool_start=aside, centres=centres)
    varied = {
        name: _varied(name, sample, schema, settings) for name, sample in (variations or {}).items()
    }
    baseline = Baseline.of(family, runs, varied)
    if runs and baseline.spread and baseline.spread.freedom:
        notes.append(_runs_note(runs))
    if settings.centres and centres is None and settings.centres > aside:
        notes.append(f"The reference can spare {aside} centres, not {settings.centres}.")
    rate_tolerance = settings.tolerances.get("rate", 0.0)
    plan = Plan(
        features=schema.features,
        excluded=schema.excluded,
        members=family.names,
        directions=sum(len(basis.mean) for basis in family.bases),
        regions=len(family.scan.histogram) * settings.scan,
        n_reference=len(events),
        max_events=_max_events(events, aside),
        window=settings.window or 1,
        expected_events=settings.expected_events and settings.expected_events * unmasked_share,
        rate_tolerance=0 if isinstance(rate_tolerance, Tolerance) else rate_tolerance,
        toys=settings.toys,
        notes=notes,
    )
    return Model(schema, plan, baseline, varied)


def _set_aside(events: Events, settings: Settings) -> int:
    """How many rows, in whole events, choose scaling, centres and cells. No toy draws them."""
    usual = min(max(len(events) // 10, 25), _MOST_SET_ASIDE)
    wanted = min(max(usual, settings.centres or 0), len(events) // 4)
    return int(events.starts[np.searchsorted(events.starts, wanted)])


def _max_events(events: Events, aside: int) -> int:
    pool = events.shares[aside:]
    # A toy draws without replacement, so even the heaviest row must be more often out than in.
    return max(1, int(min(_MOST_LEFT_OUT * events.effective_size, pool.sum() / pool.max() / 2)))


def _varied(name: str, sample: Sample, schema: Schema, settings: Settings) -> Events:
    try:
        schema.check(sample)
        weighted = schema.weight_column in sample.columns
        own = schema if weighted else schema.model_copy(update={"weight_column": None})
        return reference_events(sample, own, settings)[0]
    except InputError as error:
        raise InputError(f"The variation {name!r} cannot be used. {error}") from None


def _runs_note(runs: Runs) -> str:
    count, varying = len(runs.names), runs.varying()
    where = f", most in {', '.join(varying[:3])}" if varying else ""
    return (
        f"The reference's {count} runs differ{where}, and their spread is part of the null. They "
        f"support p-values down to 1/{count + 1} by counting; further out, the spread is taken "
        "to be Gaussian."
    )
