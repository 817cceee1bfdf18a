"""Every member's t on toys: pseudo-batches drawn from the reference, and left out of it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache, partial

import numpy as np
import torch
from torch import Tensor

from shiftwatch_stats.basis import slices
from shiftwatch_stats.deal import Deal, Dealer
from shiftwatch_stats.dealt import DealtDesign, Toys
from shiftwatch_stats.events import Array
from shiftwatch_stats.family import Family
from shiftwatch_stats.fit import Expectation, Solution, fit
from shiftwatch_stats.plan import Rung

Progress = Callable[[int, int], None]

_CACHED_FEATURES = 200_000_000


@dataclass(frozen=True)
class Statistics:
    """t as (windows, members), and each kernel's plain sum of t over the window's batches."""

    t: Array
    summed: Array

    @classmethod
    def join(cls, parts: list[Statistics], count: int | None = None) -> Statistics:
        return cls(
            np.concatenate([part.t for part in parts])[:count],
            np.concatenate([part.summed for part in parts])[:count],
        )


class Simulation:
    """Toys of one rung. `tested` is N_test: how many of a window's batches its t sums over."""

    def __init__(
        self, family: Family, rung: Rung, *, tested: int | None = None, ridge: float | None = None
    ) -> None:
        self._family, self._rung, self._tested = family, rung, tested or rung.batches
        self._ridge = ridge or family.ridge(rung.size)
        self._dealer = Dealer(family.events, family.pool_start, rung)
        self._shares = family.events.shares
        self._means = [basis.mean for basis in family.bases]
        self._region_shares = family.region_shares
        if (chances := self._dealer.chances()) is not None:
            self._reweigh(chances)

    def _reweigh(self, chances: Array) -> None:
        """Heavy rows leave the reference more often, so those that stay must count for more."""
        family, sample = self._family, self._family.events.sample
        shares = self._shares.copy()
        pool = shares[family.pool_start :]
        raised = pool / (1 - chances)
        pool[:] = raised * pool.sum() / raised.sum()
        self._shares = shares
        points, weights = family.points(sample), family.tensor(shares)[None]
        self._means = [basis.sums(points, weights)[0] for basis in family.bases]
        counts = family.tensor(family.scan.grid.count(sample, shares), torch.float32)
        self._region_shares = family.scan.sums(counts.T)

    def run(
        self, count: int, rng: np.random.Generator, progress: Progress | None = None
    ) -> Statistics:
        parts: list[Statistics] = []
        while (missing := count - sum(len(part.t) for part in parts)) > 0:
            if progress:
                progress(count - missing, count)
            parts.append(self._within_memory(self._dealer.deal(rng, missing)))
        if progress:
            progress(count, count)
        return Statistics.join(parts, count)

    def _within_memory(self, deal: Deal) -> Statistics:
        try:
            return self.statistics(deal)
        except torch.OutOfMemoryError:
            if len(deal.hands) == 1:
                raise
        _all_features.cache_clear()
        return Statistics.join([self._within_memory(half) for half in deal.halves()])

    def statistics(self, deal: Deal) -> Statistics:
        family = self._family
        toys, probe_weights = self._toys(deal)
        kernels = [self._kernel(index, toys, probe_weights) for index in range(len(family.bases))]
        t, summed = (torch.stack(columns, 1) for columns in zip(*kernels, strict=True))
        if family.settings.scan:
            t = torch.cat([t, self._scan(toys)], 1)
        return Statistics(t.cpu().numpy(), summed.cpu().numpy())

    def solutions(self, deal: Deal) -> list[Solution]:
        """Each kernel's fits of the deal's toys, with θ in all directions."""
        toys, probe_weights = self._toys(deal)
        solutions = []
        for index, basis in enumerate(self._family.bases):
            found = self._fit(index, toys, probe_weights)[1]
            theta = torch.nn.functional.pad(
                found.theta, (0, len(basis.mean) - found.theta.shape[1])
            )
            solutions.append(replace(found, theta=theta))
        return solutions

    def _toys(self, deal: Deal) -> tuple[Toys, Tensor]:
        """The toys, and the probe's weights in the reference that each one faces."""
        family, probe = self._family, self._family.probe
        expected = self._rung.size if self._rung.rate else None
        toys = Toys(deal, self._shares, expected, like=family.probe_shares)
        weights = family.tensor(self._shares[probe.rows] * probe.multiplicity, toys.shares.dtype)
        return toys, toys.absent(probe.rows).mul_(toys.norm.to(weights)).mul_(weights)

    def _fit(self, index: int, toys: Toys, probe_weights: Tensor) -> tuple[DealtDesign, Solution]:
        family, steps = self._family, self._family.settings.newton_steps
        probe = family.probe_features[index]
        rank = min(probe.shape[1], family.bases[index].rank(self._rung.size, self._ridge))
        spectrum = family.bases[index].second_moment[:rank]
        features = partial(_features, family, index, rank)
        design = DealtDesign(toys, features, spectrum, rows=toys.per_window > 1 or steps != 1)
        expectation = Expectation(
            sums=toys.norm * (self._means[index][:rank] - design.left_out),
            second_moment=toys.expected.to(spectrum) * spectrum,
            probe=probe[:, :rank],
            probe_weights=probe_weights,
            ridge=spectrum.new_tensor(self._ridge),
        )
        return design, fit(design, expectation, steps)

    def _kernel(self, index: int, toys: Toys, probe_weights: Tensor) -> tuple[Tensor, Tensor]:
        design, solution = self._fit(index, toys, probe_weights)
        summed = toys.by_window(solution.t)[:, : self._tested].sum(1)
        if toys.per_window == 1:
            return summed, summed
        reference_terms = toys.window_shares * toys.in_window(solution.reference_term[:, None])
        terms = toys.by_window(design.aggregated(solution.theta) - reference_terms)
        return 2 * terms[:, : self._tested].sum((1, 2)), summed

    def _scan(self, toys: Toys) -> Tensor:
        counts, scan = self._counts(toys), self._family.scan
        parts = slices(toys.deal.windows, min(len(scan.histogram), 2**15), toys.device)
        return torch.cat([scan.t(self._evidence(toys, counts, rows)) for rows in parts]).double()

    def _counts(self, toys: Toys) -> tuple[Tensor, Tensor | None]:
        """Each window's counts in its tested batches, and its shares in all if those differ."""
        family, rows = self._family, toys.deal.rows
        dealt = rows >= 0
        sample, block = family.events.sample.take(rows[dealt]), np.nonzero(dealt)[0]

        def per_window(weights: Array | None, batches: int) -> Tensor:
            counts = family.tensor(family.scan.grid.count(sample, weights, block), torch.float32)
            counts = torch.nn.functional.pad(counts, (0, 0, 0, len(rows) - len(counts)))
            held = toys.by_window(toys.blocks)[:, :batches].flatten(1)
            return torch.nn.functional.embedding_bag(held, counts, mode="sum")

        seen = per_window(None, self._tested)
        if toys.even and self._tested == toys.per_window:
            return seen, None
        return seen, per_window(self._shares[rows[dealt]], toys.per_window)

    def _evidence(self, toys: Toys, counts: tuple[Tensor, Tensor | None], rows: slice) -> Tensor:
        family, size = self._family, self._family.events.effective_size
        seen = family.scan.sums(counts[0][rows].T)
        if counts[1] is None:
            left = torch.sub(
                self._region_shares * size, seen, alpha=size * float(toys.shares.max())
            )
        else:
            left = (self._region_shares - family.scan.sums(counts[1][rows].T)).mul_(size)
        expected = toys.by_window(toys.expected)[rows, : self._tested].sum((1, 2))
        remaining = toys.by_window(toys.remaining)[rows, 0, 0] * size
        family.scan.bridge(seen, left.clamp_(min=0))
        evidence = family.surroundings.half_g(seen, left, (expected / remaining).float())
        return evidence if self._rung.rate else evidence.mul_(family.shape_gain)


def _features(family: Family, index: int, rank: int, rows: Array) -> Tensor:
    if len(family.events) * sum(phi.shape[1] for phi in family.probe_features) > _CACHED_FEATURES:
        return family.bases[index].features(family.points(family.events.sample.take(rows)), rank)
    return _all_features(family)[index][:, :rank].index_select(0, family.tensor(rows))


@lru_cache(maxsize=1)
def _all_features(family: Family) -> list[Tensor]:
    """φ at every row, for the one family that is being calibrated."""
    return family.features(family.points(family.events.sample))
