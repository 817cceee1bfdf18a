"""A deal's toys as a design for the fit, each toy left out of the reference that it faces.

Shapes: K blocks of b rows, T rounds, W windows of k toys, J = W·k toys, r directions.
"""

from collections.abc import Callable
from functools import cached_property

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from shiftwatch_stats.basis import slices
from shiftwatch_stats.deal import Deal
from shiftwatch_stats.events import Array
from shiftwatch_stats.fit import aggregate


class Toys:
    """The bookkeeping of a deal. `shares` are the reference rows' weights, summing to 1."""

    def __init__(self, deal: Deal, shares: Array, expected: float | None, like: Tensor) -> None:
        rounds, _, self.per_window, hand = deal.hands.shape
        self.deal, self.device = deal, like.device
        blocks = deal.hands.reshape(-1, hand)
        slots = (deal.hands * rounds + np.arange(rounds)[:, None, None, None]).reshape(-1, hand)
        holder = np.zeros(len(deal.rows) * rounds, np.int64)
        holder[slots] = np.arange(len(slots))[:, None]
        self.blocks, self._slots, self.holder = (
            torch.from_numpy(indices).to(self.device)
            for indices in (blocks, slots, holder.reshape(-1, rounds))
        )
        self.present = torch.from_numpy(deal.rows >= 0).to(like)
        self.shares = torch.from_numpy(shares[deal.rows] * (deal.rows >= 0)).to(like)
        self.even = bool(np.ptp(shares[deal.rows]) == 0)
        self.sizes = self.of_blocks(self.present.sum(1, keepdim=True)).double()
        self.expected = self.sizes if expected is None else torch.full_like(self.sizes, expected)
        self.window_shares = self.expected / self.in_window(self.expected)
        own = self.of_blocks(self.shares.double().sum(1, keepdim=True))
        self.remaining = 1 - self.in_window(own)
        # The weight that turns the shares left in the reference into expected counts.
        self.norm = self.expected / self.remaining
        self.own_norm = (self.expected / (1 - own)).to(like)

    def of_blocks(self, values: Tensor) -> Tensor:
        """Each toy's sum of its blocks' values: (K, c) to (J, c)."""
        return embedding_bag(self.blocks, values, mode="sum")

    def of_slots(self, values: Tensor) -> Tensor:
        """The same for values that differ by round: (K, T, c) to (J, c)."""
        return embedding_bag(self._slots, values.flatten(0, 1), mode="sum")

    def by_window(self, values: Tensor) -> Tensor:
        """(J, c) as (W, k, c)."""
        return torch.unflatten(values, 0, (-1, self.per_window))

    def in_window(self, values: Tensor) -> Tensor:
        """For each toy, the sum over its window."""
        return self.by_window(values).sum(1).repeat_interleave(self.per_window, 0)

    def absent(self, rows: Array) -> Tensor:
        """Which of these sorted reference rows each toy's window leaves in place: (J, rows)."""
        place = np.minimum(np.searchsorted(rows, self.deal.rows), len(rows) - 1)
        dealt = rows[place] == self.deal.rows
        block_of = np.full(len(rows), len(self.deal.rows))
        block_of[place[dealt]] = np.nonzero(dealt)[0]
        held = self.by_window(self.blocks).flatten(1)
        free = self.present.new_ones((len(held), len(self.deal.rows) + 1)).scatter_(1, held, 0)
        free = free.repeat_interleave(self.per_window, 0)
        return free.index_select(1, torch.from_numpy(block_of).to(self.device))


class DealtDesign:
    """The `Design` of a deal. `features` gives φ for rows of the reference."""

    def __init__(
        self, toys: Toys, features: Callable[[Array], Tensor], second_moment: Tensor, *, rows: bool
    ) -> None:
        """`rows` says that f will be needed at single events, so that Φ must be kept."""
        self._toys, self._source, self._spectrum = toys, features, second_moment
        self._crossed: tuple[Tensor, tuple[Tensor, Tensor]] | None = None
        count, length = toys.deal.rows.shape
        rank = len(second_moment)
        # A long block is cheaper as its Gram matrix, and its features need not stay in memory.
        compact = toys.even and rank < 1.5 * length
        parts = (
            [slice(None)] if rows or not compact else slices(count, length * rank // 8, toys.device)
        )
        self._grams = second_moment.new_empty((count, rank, rank)) if compact else None
        sums, left = [], []
        for blocks in parts:
            phi = self._features if blocks == slice(None) else self._features_of(blocks)
            sums.append(phi.sum(1).double())
            left.append(
                sums[-1] * toys.shares.max()
                if toys.even
                else (toys.shares[blocks, None] @ phi)[:, 0].double()
            )
            if self._grams is not None:
                torch.bmm(phi.mT, phi, out=self._grams[blocks])
        self.sums = toys.of_blocks(torch.cat(sums))
        self.left_out = toys.in_window(toys.of_blocks(torch.cat(left)))

    def _features_of(self, blocks: slice) -> Tensor:
        rows = self._toys.deal.rows[blocks]
        phi = self._source(np.maximum(rows, 0).ravel()).view(*rows.shape, -1)
        return phi if rows.min() >= 0 else phi.mul_(self._toys.present[blocks, :, None])

    @cached_property
    def _features(self) -> Tensor:
        return self._features_of(slice(None))

    def _to_slots(self, values: Tensor) -> Tensor:
        holder = self._toys.holder
        return values.index_select(0, holder.flatten()).view(*holder.shape, -1)

    def evaluate(self, theta: Tensor) -> Tensor:
        return self._to_slots(theta) @ self._features.mT

    def collect(self, values: Tensor) -> Tensor:
        return self._toys.of_slots(values @ self._features)

    @cached_property
    def _row_weights(self) -> Tensor:
        """A row counts once in the toy, less the weight that it no longer has in the reference."""
        return 1 - self._to_slots(self._toys.own_norm) * self._toys.shares[:, None]

    def second_moment(self, vectors: Tensor) -> Tensor:
        toys = self._toys
        if self._grams is None:
            own = self.collect(self.evaluate(vectors).mul_(self._row_weights))
        else:
            own = self._gram_product(vectors).mul_(1 - toys.own_norm * toys.shares.max())
        return own.addcmul_(vectors, toys.own_norm * self._spectrum)

    def _gram_product(self, vectors: Tensor) -> Tensor:
        assert self._grams is not None
        return self._toys.of_slots(self._to_slots(vectors) @ self._grams)

    def reference_square(self, theta: Tensor) -> Tensor:
        toys = self._toys
        if toys.per_window == 1 and self._grams is not None:
            left_out = (self._gram_product(theta) * theta).sum(1) * toys.shares.max()
        else:
            left_out = toys.by_window(toys.of_slots(self._across(theta)[0])).sum(1).flatten()
        return toys.norm[:, 0] * (theta.square() @ self._spectrum - left_out)

    def aggregated(self, theta: Tensor) -> Tensor:
        """Σ F over each toy's events, where F aggregates the fits of its window: (J, 1)."""
        return self._toys.of_slots(self._across(theta)[1])

    def _across(self, theta: Tensor) -> tuple[Tensor, Tensor]:
        """Every fit of a window on each of its blocks: Σ share · f², (K, T, k), and Σ F."""
        if self._crossed is not None and self._crossed[0] is theta:
            return self._crossed[1]
        toys = self._toys
        window = toys.holder // toys.per_window
        thetas, log_shares = (
            toys.by_window(theta),
            toys.by_window(toys.window_shares.log().to(theta)),
        )
        squares, merged = [], []
        size = window.shape[1] * toys.per_window * toys.present.shape[1]
        for blocks in slices(len(window), size * 2, toys.device):
            f = thetas[window[blocks]].flatten(1, 2) @ self._features[blocks].mT
            squares.append(f.square().mul_(toys.shares[blocks, None]).sum(2))
            if toys.per_window > 1:
                f = aggregate(
                    torch.unflatten(f, 1, (-1, toys.per_window)), log_shares[window[blocks]], 2
                )
                merged.append(f.mul_(toys.present[blocks, None]).sum(2, keepdim=True))
        sums = torch.cat(squares).view(*window.shape, -1)
        self._crossed = theta, (sums, torch.cat(merged) if merged else sums)
        return self._crossed[1]
