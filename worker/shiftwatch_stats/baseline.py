"""What a batch is held against: a family of members, and the variation that is harmless."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from shiftwatch_stats.events import Array, Events
from shiftwatch_stats.family import Family
from shiftwatch_stats.nuisances import Templates, declared
from shiftwatch_stats.null import Null
from shiftwatch_stats.run_spread import spread_between
from shiftwatch_stats.runs import Runs
from shiftwatch_stats.spread import Spread


@dataclass(frozen=True, eq=False)
class Baseline:
    family: Family
    spread: Spread | None
    templates: Templates | None

    @classmethod
    def of(cls, family: Family, runs: Runs | None, variations: Mapping[str, Events]) -> Baseline:
        spread, templates = declared(family, variations) or (None, None)
        if runs and (measured := spread_between(runs, family)):
            spread = measured + spread if spread else measured
        return cls(family, spread, templates)

    def evidence(self, counts: Array, expected_rate: float | None = None) -> Tensor:
        """The signed G/2 in each of the scan's regions, as a column. Without a rate, of shape."""
        family, scan, size = self.family, self.family.scan, self.family.events.effective_size
        expected = expected_rate or float(scan.grid.part(counts, 0).sum())
        seen = scan.sums(family.tensor(counts, torch.float32)[:, None])
        shares = family.region_shares.clone()
        wander = [self.spread.regions.sqrt()] if self.spread else []
        scan.bridge(seen, shares, *wander)
        evidence = family.surroundings.half_g(seen, shares * size, expected / size)
        if not expected_rate:
            evidence *= family.shape_gain
        if self.spread is None:
            return evidence
        predicted = expected * family.surroundings.expected(shares)
        return self.spread.profile(evidence, seen, predicted, expected * wander[0])

    def levels(self, null: Null, t: Array, size: float, batches: float = 1) -> Array:
        """−log p of each member, for `batches` batches of `size` events."""
        levels = null.member_levels(t[None])[0]
        if self.spread is not None:
            ridge = self.family.ridge(size)
            for index, basis in enumerate(self.family.bases):
                excess = (
                    batches * size**2 * basis.response(size, ridge) @ self.spread.kernels[index]
                )
                if excess > 0:
                    levels[index] = self.spread.kernel_level(
                        null.members[index], t[index], float(excess)
                    )
        return np.asarray(np.maximum(levels, 0))
