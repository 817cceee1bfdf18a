"""The one toy sampler: which rows of the reference make up each toy.

A deal shuffles events into K blocks. In each of T rounds it hands the blocks out anew, a few to
each toy. Every toy is a fair draw without replacement, yet a block's rows serve T toys at once,
which turns the fits' memory-bound products into matrix products. The toys of one window are
handed out in the same round, and so share no event.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from shiftwatch_stats.events import Array, Events
from shiftwatch_stats.plan import Rung

_DEAL_ROWS = 32_000


@dataclass(frozen=True)
class Deal:
    rows: Array
    """(K, rows in the longest block); −1 pads the others."""
    hands: Array
    """The blocks of each toy: (T rounds, windows in a round, toys in a window, blocks in a toy)."""

    @property
    def windows(self) -> int:
        return int(self.hands.shape[0] * self.hands.shape[1])

    @classmethod
    def side_by_side(cls, deals: Sequence[Deal]) -> Deal:
        """As one deal, in which a row can be in several blocks. Short ones repeat their rounds."""
        if len(deals) == 1:
            return deals[0]
        starts = np.cumsum([0, *(len(deal.rows) for deal in deals)])
        rows = np.full((starts[-1], max(deal.rows.shape[1] for deal in deals)), -1, np.int32)
        for start, deal in zip(starts, deals, strict=False):
            rows[start : start + len(deal.rows), : deal.rows.shape[1]] = deal.rows
        rounds = np.arange(max(len(deal.hands) for deal in deals))
        hands = [
            start + deal.hands.take(rounds, 0, mode="wrap")
            for start, deal in zip(starts, deals, strict=False)
        ]
        return cls(rows, np.concatenate(hands, 1))

    def halves(self) -> list[Deal]:
        return [replace(self, hands=hands) for hands in np.array_split(self.hands, 2)]


class Dealer:
    """Deals the rows from `pool_start` on, in whole events, each as likely as its weight."""

    def __init__(self, events: Events, pool_start: int, rung: Rung) -> None:
        self._rung = rung
        self._starts = events.starts[np.searchsorted(events.starts, pool_start) :]
        self._chances, self._grouped = None, events.event is not None
        rows_per_event = (len(events) - pool_start) / (len(self._starts) - 1)
        if events.weights is not None:
            lengths = np.diff(self._starts)
            weights = np.add.reduceat(events.weights, self._starts[:-1]) / lengths
            self._chances = weights / weights.sum()
            rows_per_event = float(self._chances @ lengths)
        self._events = max(1.0, rung.size / rows_per_event)
        self._wanted = max(_DEAL_ROWS / rows_per_event, 4 * self._events * rung.batches)
        # Equal blocks should add up to the toy's size as nearly as they can.
        usual = 48 if rung.large else 16 if rung.batches == 1 else 8
        choices = [n for n in range(usual // 2, usual * 2) if n <= self._events] or [1]
        self._hand = min(choices, key=lambda n: (_misfit(self._events, n), abs(n - usual)))

    def chances(self) -> Array | None:
        """For a weighted reference, the chance that each pool row is in a given window."""
        if self._chances is None:
            return None
        chances = self._chances * self._events * self._rung.batches
        return np.repeat(np.minimum(chances, 0.9), np.diff(self._starts))

    def deals(self, rng: np.random.Generator, windows: int) -> Iterator[Deal]:
        """Deals until there are `windows` toy windows, or a few more."""
        while windows > 0:
            yield (deal := self.deal(rng, windows))
            windows -= deal.windows

    def deal(self, rng: np.random.Generator, windows: int) -> Deal:
        """One deal, of no more rounds than it takes to make `windows` toy windows."""
        per_window = self._hand * self._rung.batches
        blocks = self._blocks(rng, windows)
        while len(blocks) < per_window:
            blocks = self._blocks(rng, windows)
        in_round = len(blocks) // per_window
        rounds = min(128 if self._rung.large else 16, math.ceil(windows / in_round))
        order = rng.permuted(np.tile(np.arange(len(blocks)), (rounds, 1)), axis=1)
        shape = rounds, in_round, self._rung.batches, self._hand
        return Deal(blocks, order[:, : in_round * per_window].reshape(shape))

    def _blocks(self, rng: np.random.Generator, windows: int) -> Array:
        wanted = min(self._wanted, max(4, windows / 16) * self._events * self._rung.batches * 1.02)
        if self._chances is None:
            pool = len(self._starts) - 1
            events = rng.choice(pool, min(pool, math.ceil(wanted)), replace=False)
        else:
            chances = self._chances * min(wanted, 1 / self._chances.max())
            events = rng.permutation(np.flatnonzero(rng.random(len(chances)) < chances))
        mean = self._events / self._hand
        if self._rung.rate:
            sizes = rng.poisson(mean, int(len(events) / mean) + 1)
        else:
            sizes = np.full(len(events) // round(mean), round(mean))
        ends = np.cumsum(sizes)
        ends = ends[ends <= len(events)]
        rows = self._starts[0] + events
        if self._grouped:
            lengths = self._starts[events + 1] - self._starts[events]
            before = np.concatenate([[0], np.cumsum(lengths)])
            rows = np.repeat(self._starts[events] - before[:-1], lengths) + np.arange(before[-1])
            ends = before[ends]
        lengths = np.diff(ends, prepend=0)
        rows, shape = rows[: lengths.sum()].astype(np.int32), (len(ends), lengths.max(initial=1))
        if len(rows) == math.prod(shape):
            return np.asarray(rows.reshape(shape))
        blocks = np.full(shape, -1, np.int32)
        blocks[np.arange(shape[1]) < lengths[:, None]] = rows
        return blocks


def _misfit(events: float, hand: int) -> float:
    return round(abs(round(events / hand) * hand / events - 1), 2)
