"""Which events train each classifier, and which it scores."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from shiftwatch_stats.search.events import Events
from shiftwatch_stats.search.settings import SearchSettings

TRAINING_ONLY = 0.25


@dataclass(frozen=True)
class Fold:
    """Fractions of the shuffled events. It scores start..stop, and trains outside start..hidden."""

    start: float
    stop: float
    hidden: float

    def scored(self, events: Events) -> NDArray[np.intp]:
        return np.concatenate(
            [
                first + np.arange(int(self.start * n), int(self.stop * n))
                for first, n in groups_of(events)
            ]
        )


def groups_of(events: Events) -> list[tuple[int, int]]:
    """The first row and the length of the region, and of the sidebands."""
    return [(0, events.n_region), (events.n_region, len(events.y) - events.n_region)]


def folds_of(settings: SearchSettings) -> list[Fold]:
    """The published k folds, or folds that train only on earlier events.

    In k folds, a fluctuation that two folds share is learnt from each and found again in the
    other, so their pooled table varies more than its null allows. If no classifier sees a later
    fold, each fold is fresh given those before it: their sum is a martingale, and the null holds.
    """
    first, count = (0.0, 10) if settings.published else (TRAINING_ONLY, 3)
    limits = np.linspace(first, 1, (settings.folds or count) + 1).tolist()
    return [
        Fold(start, stop, stop if settings.published else 1.0) for start, stop in pairwise(limits)
    ]
