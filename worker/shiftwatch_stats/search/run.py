"""A search from start to end: train, score held-out events, test, compare."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import stats

from shiftwatch_stats.errors import InputError
from shiftwatch_stats.sample import Sample
from shiftwatch_stats.search import binning, methods
from shiftwatch_stats.search.classifier import Classifiers
from shiftwatch_stats.search.events import Events, prepare
from shiftwatch_stats.search.folds import Fold, folds_of
from shiftwatch_stats.search.information import Floats, judge_table
from shiftwatch_stats.search.results import (
    Axis,
    Decorrelation,
    Independence,
    Method,
    Scores,
    SearchResult,
)
from shiftwatch_stats.search.settings import SearchSettings

Y_BINS = 4
PUBLISHED_BINS = 10
AUC_TOLERANCE = 0.01


@dataclass(frozen=True)
class Scored:
    """Held-out events. `rank` is the fraction of the same fold's data with a lower score."""

    score: Floats
    rank: Floats
    y: Floats
    in_region: methods.Mask


def search(
    data: Any,
    simulation: Any = None,
    *,
    progress: Callable[[int, int], None] | None = None,
    **settings: Any,
) -> SearchResult:
    """Is there a second process in `data`, bunched in the column `resonant` inside `region`?

    The events are data frames, mappings of arrays or samples, and the settings are those of
    `SearchSettings`. `progress(done, total)` is called at each step, and may raise to stop.
    """
    options = SearchSettings(**settings)
    notes: list[str] = []
    simulated = None if simulation is None else Sample.of(simulation)
    features, samples = prepare(Sample.of(data), simulated, options, notes)
    decorrelation = options.decorrelation if simulated is not None else 0
    decorrelations = [decorrelation, 0] if decorrelation and options.comparison else [decorrelation]
    folds = folds_of(options)
    classifiers = Classifiers(samples, decorrelations, folds, options)
    classifiers.train(progress or (lambda done, total: None))

    own, *of_simulation = _held_out(classifiers, 0, folds, samples)
    plain = [_held_out(classifiers, 1, folds, samples[:1])[0] for _ in decorrelations[1:]]
    corrected = bool(of_simulation) and not options.published
    test = _test(own, of_simulation[0] if corrected else None, options)
    span = float(samples[0].y.min()), float(samples[0].y.max())
    table = [_row("mutual information beyond simulation", decorrelation, test)] * corrected
    for value, scored in zip(decorrelations, [own, *plain], strict=True):
        table += _compared(scored, value, span, options)
    table.append(methods.bump_hunt(samples[0].y, options.region, span))
    if simulated is None:
        notes.append(
            f"Without a simulation this is plain CWoLa. It assumes that the background's features "
            f"are independent of {options.resonant!r}: any correlation shows as a signal."
        )
    if options.published:
        notes.append("The published recipe is not calibrated: it fires more often than p says.")
    if progress:
        progress(classifiers.steps, classifiers.steps)
    return SearchResult(
        **dict(test) | {"notes": notes},
        settings=options,
        classifier="SA-CWoLa" if decorrelation else "CWoLa",
        features=features,
        n_region=samples[0].n_region,
        n_sidebands=len(samples[0].y) - samples[0].n_region,
        n_simulation=sum(len(events.y) for events in samples[1:]),
        assumes_independence=not corrected,
        decorrelation=_decorrelation(of_simulation[0], corrected) if of_simulation else None,
        methods=table,
        scores=_histograms([own, *of_simulation]),
    )


def _held_out(
    classifiers: Classifiers, index: int, folds: Sequence[Fold], samples: Sequence[Events]
) -> list[Scored]:
    parts: list[list[tuple[Any, ...]]] = [[] for _ in samples]
    for number, fold in enumerate(folds):
        rows = [fold.scored(events) for events in samples]
        scores = [
            classifiers.score(index, number, e.x[r]) for e, r in zip(samples, rows, strict=True)
        ]
        ladder = np.sort(scores[0])
        for part, events, row, score in zip(parts, samples, rows, scores, strict=True):
            rank = np.searchsorted(ladder, score) / len(ladder)
            part.append((score, rank, events.y[row], events.in_region[row]))
    return [Scored(*map(np.concatenate, zip(*part, strict=True))) for part in parts]


def _edges(data: Scored, n_events: int, settings: SearchSettings) -> tuple[Floats, Floats]:
    """Inner edges of the rank and of y. They depend on each alone, never on how the two relate."""
    if settings.published:
        bins = int(np.clip((n_events / settings.cell_events) ** 0.5, 2, PUBLISHED_BINS))
        return np.arange(1, bins) / bins, binning.quantile_edges(data.y, bins)
    y_edges = binning.region_edges(data.y, settings.region, Y_BINS)
    counts = np.bincount(np.searchsorted(y_edges, data.y, "right"))
    # A sliver of sideband is too thin to be a column of its own.
    for end in (0, -1):
        if len(y_edges) > 1 and counts[end] < len(data.y) / (5 * Y_BINS):
            counts, y_edges = np.delete(counts, end), np.delete(y_edges, end)
    thinnest = counts.min() * n_events / len(data.y)
    return binning.rank_edges(settings.cell_events / thinnest), y_edges


def _test(data: Scored, simulation: Scored | None, settings: SearchSettings) -> Independence:
    scored = [data] if simulation is None else [data, simulation]
    rank_edges, y_edges = _edges(data, min(len(s.y) for s in scored), settings)
    shape = len(rank_edges) + 1, len(y_edges) + 1
    tables = [
        binning.cross(
            np.searchsorted(rank_edges, s.rank, "right"),
            np.searchsorted(y_edges, s.y, "right"),
            shape,
        )
        for s in scored
    ]
    filled = tables[0].any(1)
    if filled.sum() < 2 or shape[1] < 2:
        raise InputError(
            f"Most events have the same features or the same {settings.resonant!r}, so they cannot "
            "be binned. Search in columns that vary more."
        )
    percent = binning.interval_labels((100 * rank_edges).round(1))
    return judge_table(
        tables[0][filled],
        Axis(name="score percentile", labels=np.array(percent)[filled].tolist()),
        Axis(name=settings.resonant, labels=binning.interval_labels(y_edges)),
        simulated=None if simulation is None else tables[1][filled],
        null=settings.null,
        permutations=settings.permutations,
        rng=np.random.default_rng([settings.seed, 1]),
    )


def _row(name: Any, decorrelation: float, test: Independence) -> Method:
    return Method(name=name, decorrelation=decorrelation, p_value=test.p_value, z=test.z)


def _compared(
    data: Scored, decorrelation: float, span: tuple[float, float], settings: SearchSettings
) -> list[Method]:
    cuts, bumps = [], []
    for efficiency in methods.EFFICIENCIES:
        passed = methods.passing(data.rank, data.in_region, efficiency)
        row = {"decorrelation": decorrelation, "efficiency": efficiency}
        cuts.append(methods.anomaly_cut(passed, data.in_region, **row))
        bumps.append(methods.bump_hunt(data.y[passed], settings.region, span, **row))
    return [_row("mutual information", decorrelation, _test(data, None, settings)), *cuts, *bumps]


def _decorrelation(simulation: Scored, corrected: bool) -> Decorrelation:
    auc, error = methods.auc(simulation.rank, simulation.in_region)
    passed = abs(auc - 0.5) <= max(AUC_TOLERANCE, stats.norm.isf(0.001) * error)
    text = f"the AUC on held-out simulation is {auc:.3f} ± {error:.3f}, where 0.5 is ideal."
    if passed:
        text = f"Decorrelation worked: {text}"
    else:
        harm = "the p-value rests on the simulation being right" if corrected else "p means nothing"
        text = (
            f"Decorrelation failed: {text} The score tells region from sidebands without any "
            f"signal, so {harm}. Raise 'decorrelation', or drop the features that follow y."
        )
    return Decorrelation(auc=auc, auc_error=error, passed=passed, text=text)


def _histograms(scored: Sequence[Scored]) -> Scores:
    edges = np.histogram_bin_edges(scored[0].score, 50)
    counts = {
        f"{owner}, {group}": np.histogram(s.score[rows].clip(*edges[[0, -1]]), edges)[0].tolist()
        for owner, s in zip(("data", "simulation"), scored, strict=False)
        for group, rows in (("region", s.in_region), ("sidebands", ~s.in_region))
    }
    return Scores(edges=edges.tolist(), counts=counts)
