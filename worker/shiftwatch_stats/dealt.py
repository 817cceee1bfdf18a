"""A deal's toys as a design for the fit, each toy left out of the reference that it faces.

Shapes: K blocks of b rows, T rounds, W windows of k toys, J = W·k toys, r directions.
"""

from collections.abc import Callable
from functools import cached_property

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from shiftwatch_stats.deal import Deal
from shiftwatch_stats.device import slices
from shiftwatch_stats.fit import aggregate


class Toys:
    """The bookkeeping of a deal. `shares` are the reference rows' weights, summing to 1.

    Where all rows weigh the same, that one number stands for them.
    """

    def __init__(
        self, deal: Deal, shares: Tensor | float, expected: float | None, like: Tensor
    ) -> None:
        rounds, _, self.per_window, hand = deal.hands.shape
        self.windows, self.device = deal.windows, like.device
        hands, rows = (torch.from_numpy(each).to(self.device) for each in (deal.hands, deal.rows))
        self.blocks = hands.reshape(-1, hand)
        turns = torch.arange(rounds, device=self.device)[:, None, None, None]
        self._slots = (hands * rounds + turns).reshape(-1, hand)
        toys = torch.arange(len(self._slots), device=self.device)
        self.holder = hands.new_zeros((len(rows), rounds))
        self.holder.view(-1)[self._slots] = toys[:, None]
        self.rows, self.present = rows.clamp(min=0), (rows >= 0).to(like)
        self.padded = bool(deal.rows.min() < 0)
        self.even_share = None if isinstance(shares, Tensor) else shares
        self.alike = self.even_share is not None and not self.padded
        self.shares = self.present * (shares[self.rows] if isinstance(shares, Tensor) else shares)
        sizes = self.of_blocks(self.present.sum(1, keepdim=True)).double()
        self.expected = sizes if expected is None else torch.full_like(sizes, expected)
        self.window_shares = self.expected / self.in_window(self.expected)
        own = self.of_blocks(self.shares.sum(1, keepdim=True, dtype=torch.float64))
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
        return values if self.per_window == 1 else self.to_toys(self.by_window(values).sum(1))

    def to_toys(self, values: Tensor) -> Tensor:
        """(W, c) as (J, c)."""
        return values[:, None].expand(-1, self.per_window, -1).flatten(0, 1)

    def histogram(
        self, bins: Callable[[Tensor], Tensor], size: int, weights: Tensor, batches: int
    ) -> Tensor:
        """The weights of each window's first batches, as (W, size). A row can have several bins."""
        counts = weights.new_zeros((len(self.rows), size))
        for blocks in slices(len(self.rows), self.rows.shape[1] * 128, self.device):
            rows = self.rows[blocks]
            found = bins(rows.flatten()).view(*rows.shape, -1).long()
            each = weights[blocks, :, None].expand_as(found)
            counts[blocks].scatter_add_(1, found.flatten(1), each.flatten(1))
        held = self.by_window(self.blocks)[:, :batches].flatten(1)
        return embedding_bag(held, counts, mode="sum")


class DealtDesign:
    """The `Design` of a deal. `features` gives φ for rows of the reference."""

    def __init__(
        self, toys: Toys, features: Callable[[Tensor], Tensor], second_moment: Tensor, *, rows: bool
    ) -> None:
        """`rows` says that f will be needed at single events, so that Φ must be kept."""
        self._toys, self._source, self._spectrum = toys, features, second_moment
        self._crossed: tuple[Tensor, tuple[Tensor, Tensor]] | None = None
        (count, length), rank, share = toys.rows.shape, len(second_moment), toys.even_share
        compact = share is not None and _worth_grams(length, rank, toys.holder.shape[1])
        whole = rows or not compact
        self._grams = second_moment.new_empty((count, rank, rank)) if compact else None
        sums, left = [], []
        for blocks in [slice(None)] if whole else slices(count, length * rank // 8, toys.device):
            phi = self._features if whole else self._features_of(blocks)
            sums.append(phi.sum(1).double())
            if share is None:
                left.append((toys.shares[blocks, None] @ phi)[:, 0].double())
            if self._grams is not None:
                torch.bmm(phi.mT, phi, out=self._grams[blocks])
        self.sums = toys.of_blocks(torch.cat(sums))
        own = toys.of_blocks(torch.cat(left)) if share is None else self.sums * share
        self.left_out = toys.in_window(own)
        self._reference_diagonal = toys.own_norm * second_moment

    def _features_of(self, blocks: slice) -> Tensor:
        rows = self._toys.rows[blocks]
        phi = self._source(rows.flatten()).view(*rows.shape, -1)
        return phi.mul_(self._toys.present[blocks, :, None]) if self._toys.padded else phi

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
        """A row counts once in the toy, less the weight that it no longer has in the reference.

        With even shares that is one number for each toy.
        """
        toys = self._toys
        if toys.even_share is not None:
            return 1 - toys.own_norm * toys.even_share
        return 1 - self._to_slots(toys.own_norm) * toys.shares[:, None]

    def second_moment(self, vectors: Tensor) -> Tensor:
        if self._toys.even_share is None:
            own = self.collect(self.evaluate(vectors).mul_(self._row_weights))
        else:
            own = self._gram_product(vectors).mul_(self._row_weights)
        return own.addcmul_(vectors, self._reference_diagonal)

    def _gram_product(self, vectors: Tensor) -> Tensor:
        if self._grams is None:
            return self.collect(self.evaluate(vectors))
        return self._toys.of_slots(torch.bmm(self._to_slots(vectors), self._grams))

    def reference_square(self, theta: Tensor) -> Tensor:
        toys = self._toys
        if toys.per_window == 1 and toys.even_share is not None and self._grams is not None:
            left_out = (self._gram_product(theta) * theta).sum(1) * toys.even_share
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


def _worth_grams(length: int, rank: int, rounds: int) -> bool:
    """Whether a block is cheaper as its Gram matrix, in time or, if it is very long, in memory."""
    # A solve takes about six products, and those of few rounds are bound by memory.
    uses = 6 * max(rounds, 32)
    return rank * (length + uses) < 2 * uses * length or length > 4 * rank
