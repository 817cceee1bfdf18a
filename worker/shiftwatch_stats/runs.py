"""The good runs of a reference: which there are, which stand apart, and how the rest vary."""

from dataclasses import dataclass

import numpy as np

from shiftwatch_stats.events import Array, Events
from shiftwatch_stats.homogeneity import Table, tables
from shiftwatch_stats.settings import Settings

_MOST_RUNS = 200
_SMALLEST_RUN = 20
_STANDS_APART = 0.002
_VARIES = 0.05
# No more of the runs, or of the events, than this can be an exception.
_MOST_APART = 0.25


@dataclass(frozen=True)
class Runs:
    """`index` gives each row's place in `names`. Runs too small to tell anything share a place."""

    names: list[str]
    index: Array
    shares: Array
    """Each run's part of the weight."""
    tables: dict[str, Table]

    @classmethod
    def of(cls, events: Events, seed: int) -> Runs | None:
        """None unless the events come from at least two runs."""
        if events.run is None:
            return None
        run = events.run.as_text()
        codes, index, sizes = np.unique(run.values, return_inverse=True, return_counts=True)
        large = np.sort(np.argsort(-sizes, kind="stable")[:_MOST_RUNS])
        large = large[sizes[large] >= _SMALLEST_RUN]
        if len(large) < 2:
            return None
        labels = (*(run.labels or ()), "unnumbered")
        names = [labels[code] for code in codes[large]]
        place = np.full(len(codes), len(large))
        place[large] = np.arange(len(large))
        if sizes[place == len(large)].sum() >= _SMALLEST_RUN:
            names.append("the small runs")
        else:
            place[place == len(large)] = place[sizes.argmax()]
        index, rng = place[index], np.random.default_rng([seed, 2])
        return cls(names, index, np.bincount(index, events.shares), tables(events, index, rng))

    def varying(self, level: float = _VARIES) -> list[str]:
        """The features in which the runs differ by more than chance, clearest first."""
        log_p = {name: table.log_p() for name, table in self.tables.items()}
        return [
            name for name in sorted(log_p, key=log_p.__getitem__) if log_p[name] < np.log(level)
        ]

    def apart(self, settings: Settings) -> dict[str, str]:
        """The unconfirmed runs that stand far from the others, each with the feature to blame."""
        confirmed = {str(run) for run in settings.confirmed_runs}
        sizes = np.bincount(self.index) / len(self.index)
        left = list(range(len(self.names)))
        found: dict[str, str] = {}
        while len(found) + 1 <= _MOST_APART * len(self.names):
            room = _MOST_APART - (1 - sizes[left].sum())
            candidates = np.array(
                [self.names[i] not in confirmed and sizes[i] <= room for i in left]
            )
            (worst, log_p), feature = min(
                (
                    (Table(table.counts[left], table.inflation).outlier(candidates), name)
                    for name, table in self.tables.items()
                ),
                key=lambda outcome: outcome[0][1],
            )
            if log_p > np.log(_STANDS_APART):
                break
            found[self.names[left.pop(worst)]] = feature
        return found

    def rows_of(self, names: list[str]) -> Array:
        return np.isin(self.index, [self.names.index(name) for name in names])
