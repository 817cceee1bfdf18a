"""Every member's t on toys: pseudo-batches drawn from the reference, and left out of it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import torch
from torch import Tensor

from shiftwatch_stats.deal import Deal, Dealer
from shiftwatch_stats.dealt import DealtDesign, Toys
from shiftwatch_stats.device import keep_heap, slices, spare_numbers
from shiftwatch_stats.events import Array
from shiftwatch_stats.family import Family
from shiftwatch_stats.fit import Expectation, Solution, fit
from shiftwatch_stats.plan import Rung
from shiftwatch_stats.pool import Pool

Progress = Callable[[int, int], None]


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
        self._pool = Pool.of(family)
        self._ranks = [
            min(probe.shape[1], basis.rank(rung.size, self._ridge))
            for basis, probe in zip(family.bases, family.probe_features, strict=True)
        ]
        self._shares: Tensor | float = 1 / len(family.events)
        self._probe_shares = family.probe_shares
        self._means = [basis.mean for basis in family.bases]
        self._region_shares = family.region_shares
        if (chances := self._dealer.chances()) is not None:
            self._reweigh(chances)

    def _reweigh(self, chances: Array) -> None:
        """Heavy rows leave the reference more often, so those that stay must count for more."""
        family, sample = self._family, self._family.events.sample
        shares = family.events.shares.copy()
        pool = shares[family.pool_start :]
        raised = pool / (1 - chances)
        pool[:] = raised * pool.sum() / raised.sum()
        self._shares = family.tensor(shares, self._probe_shares.dtype)
        self._probe_shares = family.at_probe(shares)
        points, weights = family.points(sample), family.tensor(shares)[None]
        self._means = [basis.sums(points, weights)[0] for basis in family.bases]
        counts = family.tensor(family.scan.grid.count(sample, shares), torch.float32)
        self._region_shares = family.scan.sums(counts.T)

    def run(
        self, count: int, rng: np.random.Generator, progress: Progress | None = None
    ) -> Statistics:
        keep_heap()
        parts: list[Statistics] = []
        for deals in self._groups(self._dealer.deals(rng, count)):
            if progress:
                progress(sum(len(part.t) for part in parts), count)
            parts += self._within_memory(deals)
        if progress:
            progress(count, count)
        return Statistics.join(parts, count)

    def _groups(self, deals: Iterator[Deal]) -> Iterator[list[Deal]]:
        """It takes several deals at once to keep a GPU busy."""
        device, group = self._family.device, list[Deal]()
        room = 0 if device.type == "cpu" else spare_numbers(device) // 4
        for deal in deals:
            if group and (len(group) + 1) * self._numbers(group[0]) > room:
                yield group
                group = []
            group.append(deal)
        yield group

    def _numbers(self, deal: Deal) -> int:
        """About how many a deal holds at once: φ, its solves' vectors, and its histograms."""
        (blocks, length), bins = deal.rows.shape, self._family.scan.grid.starts[-1]
        vectors = blocks * (length + 3 * len(deal.hands))
        histograms = (blocks + deal.hands[..., 0].size) * (len(self._probe_shares) + bins)
        return int(vectors * max(self._ranks) + histograms)

    def _within_memory(self, deals: list[Deal]) -> list[Statistics]:
        try:
            return self.together(deals)
        except torch.OutOfMemoryError:
            if len(deals) == len(deals[0].hands) == 1:
                raise
        self._pool.release()
        smaller = deals if len(deals) > 1 else deals[0].halves()
        return [part for deal in smaller for part in self._within_memory([deal])]

    def together(self, deals: list[Deal]) -> list[Statistics]:
        """Each deal's statistics, from one pass over them all."""
        found = self.statistics(joined := Deal.side_by_side(deals))
        ends = np.cumsum([deal.hands.shape[1] for deal in deals])[:-1]

        def apart(values: Array) -> list[Array]:
            parts = np.split(values.reshape(*joined.hands.shape[:2], -1), ends, 1)
            return [
                part.reshape(-1, values.shape[1])[: deal.windows]
                for part, deal in zip(parts, deals, strict=True)
            ]

        return [Statistics(*each) for each in zip(apart(found.t), apart(found.summed), strict=True)]

    @torch.inference_mode()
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
        expected, shares = self._rung.size if self._rung.rate else None, self._probe_shares
        toys, places = Toys(deal, self._shares, expected, like=shares), self._pool.probe_places
        gone = toys.histogram(places.__getitem__, len(shares) + 1, toys.present, toys.per_window)
        weights = torch.addcmul(shares, gone[:, :-1], shares, value=-1)
        return toys, toys.to_toys(weights).mul_(toys.norm.to(shares))

    def _fit(self, index: int, toys: Toys, probe_weights: Tensor) -> tuple[DealtDesign, Solution]:
        family, steps = self._family, self._family.settings.newton_steps
        probe, rank = family.probe_features[index], self._ranks[index]
        spectrum = family.bases[index].second_moment[:rank]
        features = partial(self._pool.features, index, rank)
        design = DealtDesign(toys, features, spectrum, rows=toys.per_window > 1 or steps != 1)
        expectation = Expectation(
            sums=toys.norm * (self._means[index][:rank] - design.left_out),
            second_moment=toys.expected.to(spectrum) * spectrum,
            probe=probe[:, :rank],
            probe_weights=probe_weights,
            ridge=spectrum.new_full((), self._ridge),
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
        parts = slices(toys.windows, len(scan.histogram) // 3, toys.device)
        return torch.cat([scan.t(self._evidence(toys, counts, rows)) for rows in parts]).double()

    def _counts(self, toys: Toys) -> tuple[Tensor, Tensor | None]:
        """Each window's counts in its tested batches, and its shares in all if those differ."""
        count = partial(toys.histogram, self._pool.cells, int(self._family.scan.grid.starts[-1]))
        seen = count(toys.present.float(), self._tested)
        if toys.even_share is not None and self._tested == toys.per_window:
            return seen, None
        # In float64 these sums are exact, so the order in which a GPU adds them does not matter.
        return seen, count(toys.shares.double(), toys.per_window).float()

    def _evidence(self, toys: Toys, counts: tuple[Tensor, Tensor | None], rows: slice) -> Tensor:
        family, size = self._family, self._family.events.effective_size
        seen = family.scan.sums(counts[0][rows].T)
        if counts[1] is None:
            left = torch.sub(self._region_shares * size, seen, alpha=size * (toys.even_share or 0))
        else:
            left = (self._region_shares - family.scan.sums(counts[1][rows].T)).mul_(size)
        # Toys of one size share their odds, which then take one column.
        rows = slice(1) if toys.alike else rows
        expected = toys.by_window(toys.expected)[rows, : self._tested].sum((1, 2))
        remaining = toys.by_window(toys.remaining)[rows, 0, 0] * size
        family.scan.bridge(seen, left.clamp_(min=0))
        evidence = family.surroundings.half_g(seen, left, (expected / remaining).float())
        return evidence if self._rung.rate else evidence.mul_(family.shape_gain)
