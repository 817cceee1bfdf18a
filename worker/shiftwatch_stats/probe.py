"""The few reference rows that stand for all in the part of e^f that μ and Λ do not give."""

from dataclasses import dataclass

import numpy as np

from shiftwatch_stats.events import Array

PROBE_ROWS, THOROUGH_ROWS = 12_288, 100_000


@dataclass(frozen=True)
class Probe:
    """Rows of the reference, and how many rows each stands for."""

    rows: Array
    multiplicity: Array

    @classmethod
    def first(cls, most: int, of: int) -> Probe:
        """The first rows of a shuffled reference."""
        count = min(most, of)
        return cls(np.arange(count), np.full(count, of / count))

    @classmethod
    def draw(
        cls, shares: Array, densities: list[Array], points: Array, rng: np.random.Generator
    ) -> Probe:
        """Favour rows where few centres are near: the fit is freest there, and f largest.

        Rows are taken at even steps along the first coordinate, which cancels most of the
        sampling noise in one dimension and does no harm in more.
        """
        wanted = PROBE_ROWS if points.shape[1] > 1 else PROBE_ROWS // 6
        if len(shares) <= wanted:
            return cls(np.arange(len(shares)), np.ones(len(shares)))
        importance = 0.1 * shares
        # The narrower the kernel, the larger its f, and the more its t depends on the probe.
        for place, density in enumerate(sorted(densities, key=np.mean), 1):
            rarity = shares / (density + 0.2 * density.mean() + 1e-9) ** 2
            importance += rarity / (rarity.sum() * place**1.5)
        chance = importance
        for _ in range(8):
            chance = np.minimum(1, chance * wanted / chance.sum())
        order = np.argsort(points[:, 0])
        steps = np.floor(np.cumsum(chance[order]) + rng.random())
        rows = np.sort(order[np.diff(steps, prepend=0) > 0])
        return cls(rows, 1 / chance[rows])
