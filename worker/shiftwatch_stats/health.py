"""A reference checked against itself, with the outcome in words."""

from collections.abc import Iterator

import numpy as np
from scipy import special

from shiftwatch_stats.events import Array, Events, reference_events
from shiftwatch_stats.features import Schema, schema_of
from shiftwatch_stats.grid import Grid
from shiftwatch_stats.homogeneity import tables
from shiftwatch_stats.results import Health, Remark
from shiftwatch_stats.runs import Runs
from shiftwatch_stats.sample import Sample
from shiftwatch_stats.settings import MONITOR_WINDOW, Settings

# The chance that one check fails on a flawless reference.
_LEVEL = 0.001
_SLICES = 10
_MOST_ROWS = 1_000_000


def check_reference(
    reference: Sample, settings: Settings, batch_events: float | None = None
) -> Health:
    """`batch_events` is the usual size of the batches that the reference is for."""
    schema = schema_of(reference, settings)
    events, _ = reference_events(reference, schema, settings)
    remarks = [
        *_runs(events, settings),
        _drift(events, settings),
        _duplicates(events),
        _independence(events, schema),
        _size(events, settings, batch_events or settings.expected_events),
    ]
    return Health(remarks=sorted(remarks, key=lambda remark: remark.passed))


def _runs(events: Events, settings: Settings) -> Iterator[Remark]:
    runs = Runs.of(events, settings.seed)
    apart = runs.apart(settings) if runs else {}
    for run, feature in apart.items():
        text = (
            f"Run {run} stands far from the other runs in {feature}. It is left out of the "
            "reference, and does not widen the null, unless you confirm it as good."
        )
        yield Remark(check="runs", passed=False, text=text, features=[feature], runs=[run])
    if runs and apart:
        runs = Runs.of(events.take(~runs.rows_of(list(apart))), settings.seed)
    if runs is None:
        text = (
            "The reference is one run, or has no run numbers, so the spread between good runs is "
            "unknown. Add more runs, or declare tolerances."
        )
        yield Remark(check="runs", passed=True, text=text)
        return
    count, varying = len(runs.names), runs.varying(_LEVEL / len(runs.tables))
    text = f"The {count} runs agree with each other."
    if varying:
        text = (
            f"The {count} runs differ in {_listed(varying)}. That spread is part of the null, so a "
            f"fault there must be larger to be seen. {count} runs support p-values down to "
            f"1/{count + 1} by counting."
        )
    yield Remark(check="runs", passed=not varying, text=text, features=varying)


def _drift(events: Events, settings: Settings) -> Remark:
    """Time is the order of the runs, and within a run the order of the rows."""
    order = np.arange(len(events))
    if events.run is not None:
        order = np.argsort(events.run.values, kind="stable")
    slices = np.empty(len(events), np.int64)
    slices[order] = np.arange(len(events)) * _SLICES // len(events)
    if events.event is not None:
        _, first, event = np.unique(events.event, return_index=True, return_inverse=True)
        slices = np.unique(slices[first], return_inverse=True)[1][event]
    found = tables(events, slices, np.random.default_rng([settings.seed, 5]))
    log_p = {name: table.log_p() for name, table in found.items()}
    drifting = [
        n for n in sorted(log_p, key=log_p.__getitem__) if log_p[n] < np.log(_LEVEL / len(found))
    ]
    text = f"{_SLICES} consecutive slices of the reference agree with each other."
    if drifting:
        text = (
            f"From its start to its end the reference drifts in {_listed(drifting)}, or it is "
            "sorted by that. If it drifts, take a stable period or declare a tolerance."
        )
    return Remark(check="drift", passed=not drifting, text=text, features=drifting)


def _duplicates(events: Events) -> Remark:
    columns = events.sample.take(slice(_MOST_ROWS)).columns.values()
    row: Array = np.zeros(min(len(events), _MOST_ROWS), np.int64)
    # With independent columns two rows would be equal by chance this often. Columns that follow
    # from each other make it larger, but never larger than that of the finest column.
    finest = 1.0
    for column in columns:
        _, codes, counts = np.unique(column.values, return_inverse=True, return_counts=True)
        finest = min(finest, float(np.median(counts[codes]) / len(row)))
        row = np.unique(row * len(counts) + codes, return_inverse=True)[1]
    repeats = len(row) - int(row.max()) - 1
    fine = finest * len(row) <= 4 and len(columns) > 1
    if not fine:
        text = "Equal rows can be chance here, as the features take too few values to tell."
        return Remark(check="duplicates", passed=True, text=text if repeats else "No row repeats.")
    passed = repeats <= 0.002 * len(row)
    text = f"{repeats:,} of {len(row):,} rows repeat another row in every feature."
    if not passed:
        text += " Was a file added twice? Repeated rows make the reference seem larger than it is."
    return Remark(check="duplicates", passed=passed, text=text if repeats else "No row repeats.")


def _independence(events: Events, schema: Schema) -> Remark:
    """Do neighbouring rows of different events share a bin more often than rows further apart?"""
    events = events.take(slice(_MOST_ROWS))
    if events.event is not None:
        events = events.take(np.sort(np.unique(events.event, return_index=True)[1]))
    grid = Grid.choose(events.sample.take(slice(None, None, -(-len(events) // 8192))))
    lag, alike = max(2, min(100, len(events) // 10)), []
    for axis, bins in zip(grid.axes, grid.bins, strict=True):
        rank = bins[axis.of(events.sample.columns[axis.feature])].astype(float)
        rank -= rank.mean()
        gain = rank[lag:] * (rank[lag - 1 : -1] - rank[:-lag])
        spread = float(np.sqrt(2 * len(gain)) * rank.var())
        if (
            spread
            and special.ndtr(-gain.sum() / spread) < _LEVEL / len(grid.axes)
            and gain.mean() > 0.02 * rank.var()
        ):
            alike.append(axis.feature)
    text = "Neighbouring rows are independent of each other."
    if events.event is not None:
        text = (
            f"Rows that share {schema.event_column!r} are drawn together; events are independent."
        )
    if alike:
        text = (
            f"Neighbouring rows resemble each other in {_listed(alike)}. If several rows belong to "
            "one event, name its number in 'event_column', or good batches will raise alarms."
        )
    return Remark(check="independence", passed=not alike, text=text, features=alike)


def _size(events: Events, settings: Settings, batch_events: float | None) -> Remark:
    size, window = events.effective_size, settings.window or MONITOR_WINDOW
    text = (
        f"{size:,.0f} effective events suit batches of up to {size / 10:,.0f}, and windows of "
        f"{window} batches of up to {size / 5 / window:,.0f}."
    )
    wanted = (batch_events or 0) * max(10, 5 * window)
    if size < wanted:
        text += f" For batches of {batch_events:,.0f} events, bring {wanted:,.0f}."
    return Remark(check="size", passed=size >= wanted, text=text)


def _listed(names: list[str]) -> str:
    shown = names[:6] + [f"{len(names) - 6} more"] * (len(names) > 6)
    return " and ".join([", ".join(shown[:-1]), shown[-1]] if len(shown) > 1 else shown)
