"""From samples to the arrays that a search trains on, refusing what cannot be searched."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import special

from shiftwatch_stats.errors import InputError
from shiftwatch_stats.features import (
    BOOKKEEPING_NAMES,
    EVENT_NAMES,
    RUN_NAMES,
    WEIGHT_NAMES,
    plain_name,
    require_columns,
)
from shiftwatch_stats.sample import Column, Sample
from shiftwatch_stats.search.modelling import mismodelled
from shiftwatch_stats.search.settings import SearchSettings

MIN_GROUP_EVENTS = 200
MAX_FEATURES = 100
MAX_CATEGORIES = 16


@dataclass(frozen=True)
class Events:
    """Events in random order, the region's first."""

    x: NDArray[np.float32]
    y: NDArray[np.float64]
    n_region: int

    @property
    def in_region(self) -> NDArray[np.bool_]:
        return np.arange(len(self.y)) < self.n_region


def features_of(sample: Sample, settings: SearchSettings, owner: str = "data") -> list[str]:
    """The classifier's columns, once it is certain that the sample has them and y."""
    require_columns([settings.resonant, *(settings.features or ())], sample.columns, owner)
    others = (settings.resonant, settings.weight_column, settings.event_column)
    features = list(dict.fromkeys(settings.features or ())) or [
        name
        for name in sample.names
        if name not in others and plain_name(name) not in BOOKKEEPING_NAMES
    ]
    if not 0 < len(features) <= MAX_FEATURES:
        raise InputError(
            f"The {owner} has {len(features)} features besides {settings.resonant!r}; a search "
            f"takes from 1 to {MAX_FEATURES}. Name them in the setting 'features'."
        )
    return features


def require_searchable(sample: Sample, owner: str, settings: SearchSettings) -> None:
    """Refuse a sample that lacks a column, or events in the region or the sidebands."""
    features_of(sample, settings, owner)
    _by_region(sample, owner, settings, np.random.default_rng(settings.seed), [])


def _select(
    data: Sample, simulation: Sample | None, settings: SearchSettings, notes: list[str]
) -> tuple[list[str], list[tuple[Sample, int]]]:
    """The features, and of the data and any simulation: the usable rows, and the region's count."""
    rng = np.random.default_rng([settings.seed, 0])
    features = features_of(data, settings)
    samples = {"data": data}
    if simulation is not None:
        require_columns([settings.resonant, *features], simulation.columns, "simulation")
        samples["simulation"] = _unweighted(simulation, settings.weight_column, rng, notes)
        for name in features:
            if data.columns[name].kind != "text" or simulation.columns[name].kind != "text":
                for owner, sample in samples.items():
                    _numbers(sample, name, owner)
    used = [settings.resonant, *features]
    selected = []
    for owner, sample in samples.items():
        sample = one_row_per_event(sample, owner, settings.event_column, used, rng, notes)
        sample = Sample({name: sample.columns[name] for name in used})
        selected.append(_by_region(sample, owner, settings, rng, notes))
    return features, selected


def prepare(
    data: Sample, simulation: Sample | None, settings: SearchSettings, notes: list[str]
) -> tuple[list[str], list[Events]]:
    """The features, and the events of the data and of any simulation."""
    features, selected = _select(data, simulation, settings, notes)
    sidebands = [sample.take(slice(n_region, None)) for sample, n_region in selected]
    if simulation is not None and (differing := mismodelled(*sidebands)):
        notes.append(
            f"In the sidebands the simulation differs from the data in {', '.join(differing)}. "
            "That can fake a signal: reweight the simulation, or drop those features."
        )
    n_data = len(selected[0][0])
    inputs = []
    for name in features:
        inputs += _inputs(Column.concatenate([s.columns[name] for s, _ in selected]), n_data)
    if not inputs:
        raise InputError("Every feature has one value only, so a classifier has nothing to learn.")
    x = np.split(np.stack(inputs, 1, dtype=np.float32), [n_data])
    return features, [
        Events(part, sample.columns[settings.resonant].numbers(), n_region)
        for part, (sample, n_region) in zip(x, selected, strict=False)
    ]


def one_row_per_event(
    sample: Sample,
    owner: str,
    event_column: str | None,
    tested: Collection[str],
    rng: np.random.Generator,
    notes: list[str],
) -> Sample:
    """Rows of one event are not independent, and would fake a dependence: keep one at random."""
    event = _role(sample, owner, event_column, EVENT_NAMES, tested)
    if not event:
        return sample
    run = _role(sample, owner, None, RUN_NAMES, ())
    keys = [sample.columns[name].values for name in (event, run) if name]
    order = np.lexsort([rng.random(len(sample)), *keys])
    first = np.ones(len(sample), bool)
    first[1:] = np.any([key[order][1:] != key[order][:-1] for key in keys], axis=0)
    kept = np.sort(order[first | sample.columns[event].is_missing()[order]])
    if len(kept) == len(sample):
        return sample
    notes.append(
        f"Rows of the {owner} share their {event!r}, so one row of each event is used: "
        f"{len(kept):,} of {len(sample):,}. Set 'event_column' to '' if they are independent."
    )
    return sample.take(kept)


def _role(
    sample: Sample, owner: str, given: str | None, usual: tuple[str, ...], tested: Collection[str]
) -> str | None:
    if given is None:
        return next((n for n in sample.names if plain_name(n) in usual and n not in tested), None)
    require_columns(filter(None, [given]), sample.columns, owner)
    return given


def _numbers(sample: Sample, name: str, owner: str) -> NDArray[np.float64]:
    try:
        return sample.columns[name].numbers()
    except InputError as error:
        raise InputError(f"The {owner}'s column {name!r}, {error}") from None


def _unweighted(
    simulation: Sample, weight_column: str | None, rng: np.random.Generator, notes: list[str]
) -> Sample:
    name = _role(simulation, "simulation", weight_column, WEIGHT_NAMES, ())
    if not name:
        return simulation
    weights = _numbers(simulation, name, "simulation")
    if not (np.isfinite(weights) & (weights >= 0)).all() or not weights.any():
        raise InputError(
            f"The simulation's weights in {name!r} must be finite, not negative and not all zero. "
            "To ignore the column, set 'weight_column' to ''."
        )
    kept = rng.random(len(weights)) * weights.max() < weights
    if not kept.all():
        notes.append(
            f"The simulation is unweighted by {name!r}, which keeps {kept.sum():,} of its "
            f"{len(kept):,} events."
        )
    return simulation.take(kept)


def _by_region(
    sample: Sample, owner: str, settings: SearchSettings, rng: np.random.Generator, notes: list[str]
) -> tuple[Sample, int]:
    name, (low, high) = settings.resonant, settings.region
    y = _numbers(sample, name, owner)
    finite = np.isfinite(y)
    if not finite.any():
        raise InputError(f"The {owner} has no event with a value of {name!r}.")
    if not finite.all():
        notes.append(f"{(~finite).sum():,} events of the {owner} lack {name!r} and are left out.")
    lowest, highest = settings.sidebands or (-np.inf, np.inf)
    region = (low <= y) & (y < high)
    sidebands = finite & ~region & (lowest <= y) & (y <= highest)
    where = f"The region {low:g} to {high:g}"
    span = f"{name!r} runs from {y[finite].min():g} to {y[finite].max():g} there."
    if not region.any():
        raise InputError(f"{where} holds no event of the {owner}: {span} Check the units.")
    if not sidebands.any():
        inside = " inside the sidebands' limits" * (settings.sidebands is not None)
        raise InputError(
            f"{where} holds every event of the {owner}{inside}, which leaves no sidebands: {span} "
            "Narrow the region."
        )
    if min(region.sum(), sidebands.sum()) < MIN_GROUP_EVENTS:
        raise InputError(
            f"{where} holds {region.sum():,} events of the {owner} and the sidebands "
            f"{sidebands.sum():,}. A search needs {MIN_GROUP_EVENTS} in each: bring more events "
            f"or move the limits. {' '.join(notes)}".rstrip()
        )
    rows = [rng.permutation(np.flatnonzero(group)) for group in (region, sidebands)]
    return sample.take(np.concatenate(rows)), len(rows[0])


def _inputs(column: Column, n_data: int) -> list[NDArray[np.floating] | NDArray[np.bool_]]:
    """A feature as network inputs, on a scale set by the data's ranks and blind to y."""
    missing = column.is_missing()
    known = np.sort(column.values[:n_data][~missing[:n_data]])
    inputs: list[NDArray[np.floating] | NDArray[np.bool_]] = [missing]
    if column.kind == "text":
        codes, counts = np.unique(known, return_counts=True)
        inputs += [column.values == code for code in codes[np.argsort(-counts)[:MAX_CATEGORIES]]]
    elif len(known):
        levels = np.linspace(0.001, 0.999, 201)
        numbers = np.clip(column.numbers(), -1e300, 1e300)
        quantiles = np.clip(known[(levels * len(known)).astype(int)].astype(float), -1e300, 1e300)
        knots, inverse = np.unique(quantiles, return_inverse=True)
        normal = np.bincount(inverse, special.ndtri(levels)) / np.bincount(inverse)
        if len(knots) > 1:
            inputs.append(np.where(missing, 0, np.interp(numbers, knots, normal)))
    return [values for values in inputs if values.min() != values.max()]
