"""Detector-like faults: Shiftwatch beside the statistics that drift monitors use."""

from functools import partial

import numpy as np
from scipy.spatial.distance import pdist
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.kernel_approximation import Nystroem
from sklearn.metrics import roc_auc_score
from threadpoolctl import threadpool_limits

from benchmarks.validate.dimuons import FAULTS, dimuons
from benchmarks.validate.tools import Monitor, generator, table
from shiftwatch_stats.settings import Settings

N_REFERENCE, N = 40_000, 2000
METHODS = ["Shiftwatch", "KS per feature", "χ² per feature", "MMD", "boosted trees"]


class Peers:
    """Their nulls hardly depend on the reference, so they are pooled over references."""

    def __init__(self, reference):
        self.reference = np.column_stack(list(reference.values()))
        self.ordered = np.sort(self.reference, 0).T
        self.mean, self.deviation = self.reference.mean(0), self.reference.std(0)
        scaled = (self.reference - self.mean) / self.deviation
        width = np.median(pdist(scaled[:1000]))
        self.kernel = Nystroem(gamma=0.5 / width**2, n_components=200, random_state=0).fit(scaled)
        self.embedding = self.kernel.transform(scaled).mean(0)

    def statistics(self, batch):
        events = np.column_stack(list(batch.values()))
        ranks = np.sort(
            [np.searchsorted(*pair) for pair in zip(self.ordered, events.T, strict=True)]
        )
        ranks = ranks / (N_REFERENCE + 1)
        ks = np.abs(ranks - (np.arange(N) + 0.5) / N).max()
        chi2 = max(np.bincount((32 * row).astype(int), minlength=32).var() for row in ranks)
        embedding = self.kernel.transform((events - self.mean) / self.deviation).mean(0)
        return [ks, chi2, np.square(embedding - self.embedding).sum(), self._trees(events)]

    def _trees(self, events):
        """The AUC of a classifier on the half that it was not trained on."""
        both = np.concatenate([events, self.reference[: 2 * N]])
        labels = np.arange(len(both)) < N
        trees = HistGradientBoostingClassifier(max_iter=50, early_stopping=False)
        trees.fit(both[::2], labels[::2])
        return roc_auc_score(labels[1::2], trees.decision_function(both[1::2]))


def trials(count, reference):
    """For no fault and each fault: every method's statistic, and whether the finding is right."""
    rng = generator("faults", reference)
    events = dimuons(rng, N_REFERENCE)
    monitor, found = Monitor(events, Settings(), stages=2), []
    with threadpool_limits(1):
        peers = Peers(events)
        for index, (draw, features) in enumerate([(dimuons, []), *FAULTS.values()]):
            rows = []
            for _ in range(count * (1 if index else 8)):
                batch = draw(rng, N)
                result = monitor.judge(batch).result
                named = bool(result.findings and set(result.findings[0].features) & set(features))
                rows.append([result.z, *peers.statistics(batch), named])
            found.append(np.array(rows))
    return found


def detection(each, scale):
    by_reference = each(partial(trials, round(25 * scale)), range(4))
    healthy, *faulty = (np.concatenate(parts) for parts in zip(*by_reference, strict=True))
    thresholds = np.quantile(healthy[:, :-1], 0.99, axis=0)
    fired = np.array([rows[:, :-1] > thresholds for rows in faulty])
    named = np.array([rows[:, -1] for rows in faulty])
    rows = [
        [
            name,
            *(f"{rate:.2f}" for rate in hits.mean(0)),
            f"{right[hits[:, 0]].sum():.0f} of {hits[:, 0].sum()}",
        ]
        for name, hits, right in zip(FAULTS, fired, named, strict=True)
    ]
    mean = [
        "mean",
        *(f"{rate:.2f}" for rate in fired.mean((0, 1))),
        f"{named[fired[:, :, 0]].mean():.1%}",
    ]
    counts = (
        f"{fired.shape[1]} batches for each fault; thresholds from {len(healthy)} healthy ones."
    )
    return f"{table(['', *METHODS, 'first finding right'], [*rows, mean])}\n\n{counts}"
