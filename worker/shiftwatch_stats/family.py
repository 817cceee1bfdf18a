"""The family of members, prepared for one set of reference rows."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from shiftwatch_stats.basis import Basis, default_widths, prepare_basis
from shiftwatch_stats.device import default_device
from shiftwatch_stats.events import Array, Events
from shiftwatch_stats.grid import Grid
from shiftwatch_stats.null import Null
from shiftwatch_stats.probe import PROBE_ROWS, THOROUGH_ROWS, Probe
from shiftwatch_stats.sample import Sample
from shiftwatch_stats.scaling import Scaling
from shiftwatch_stats.scan import Scan
from shiftwatch_stats.settings import Settings
from shiftwatch_stats.surroundings import Surroundings

_MOST_CENTRES = 600


@dataclass(frozen=True, eq=False)
class Family:
    """The kernel and scan members. Toys are drawn from the rows from `pool_start` on."""

    settings: Settings
    events: Events
    pool_start: int
    scaling: Scaling
    bases: list[Basis]
    probe: Probe
    scan: Scan
    surroundings: Surroundings
    cell_shares: Array

    @classmethod
    def prepare(
        cls,
        events: Events,
        settings: Settings,
        *,
        choose_from: int,
        pool_start: int,
        centres: Sample | None = None,
    ) -> Family:
        """Choose scaling, centres and cells from the first rows of the shuffled `events`."""
        device = default_device()
        chosen = events.sample.take(slice(choose_from))
        scaling = Scaling.choose(chosen, settings.scaling)
        points = torch.from_numpy(scaling.apply(events.sample)).to(device)
        if centres is None:
            count = settings.centres or min(_MOST_CENTRES, math.ceil(2 * math.sqrt(len(events))))
            candidates = points[: min(count, choose_from)]
        else:
            candidates = torch.from_numpy(scaling.apply(centres)).to(device)
        shares = torch.tensor(events.shares, device=device)
        prepared = [
            prepare_basis(width, candidates, points, shares, settings)
            for width in settings.widths or default_widths(points[:choose_from])
        ]
        densities = [density.cpu().numpy() for _, density in prepared]
        rng = np.random.default_rng([settings.seed, 1])
        probe = Probe.draw(events.shares, densities, points.cpu().numpy(), rng)
        grid = Grid.choose(chosen)
        scan = Scan.choose(grid, grid.count(chosen)[0], device)
        bases = [basis for basis, _ in prepared]
        cell_shares = _cell_shares(grid, events)
        around = Surroundings.choose(scan, cell_shares * events.effective_size)
        return cls(settings, events, pool_start, scaling, bases, probe, scan, around, cell_shares)

    def facing(self, reference: Events) -> Family:
        """The same members, with these shuffled events as the reference for scan and plots."""
        probe = Probe.first(PROBE_ROWS, of=len(reference))
        shares = _cell_shares(self.scan.grid, reference)
        return replace(self, events=reference, probe=probe, cell_shares=shares)

    @cached_property
    def thorough(self) -> Family:
        """For a live fit's further steps: after a fault, e^f can be huge at a few rows."""
        return replace(self, probe=Probe.first(THOROUGH_ROWS, of=len(self.events)))

    @property
    def device(self) -> torch.device:
        return self.bases[0].mean.device

    @property
    def names(self) -> list[str]:
        """The members, kernels first."""
        return [basis.name for basis in self.bases] + self.scan.names * self.settings.scan

    def null(self, t: Array) -> Null:
        """The null from toys (toys, members).

        Where the scan runs it sees most of what the narrower kernels see, so they get a smaller
        share of the false alarms. The widest kernel alone sees smooth changes, and keeps its own.
        """
        weights = np.ones(len(self.names))
        if self.settings.scan:
            widths = np.array([basis.kernel.width for basis in self.bases])
            scans = [2 if name == "scan narrow" else 3 for name in self.scan.names]
            weights = np.append(np.where(widths == widths.max(), 2, 0.5), scans)
        return Null.of(t, len(self.bases), self.settings.combine, weights, self.events.clumping)

    def tensor(self, array: Array, dtype: torch.dtype | None = None) -> Tensor:
        return torch.tensor(array, dtype=dtype, device=self.device)

    def points(self, sample: Sample) -> Tensor:
        return torch.from_numpy(self.scaling.apply(sample)).to(self.device)

    def ridge(self, n_events: float) -> float:
        """4λ(N_R + n), the penalty's part of the Newton step's matrix."""
        return 4 * self.settings.penalty * (len(self.events) + n_events)

    @cached_property
    def probe_features(self) -> list[Tensor]:
        """φ at the probe, in the directions that matter in the reference for any batch size."""
        points = self.points(self.events.sample.take(self.probe.rows))
        size = len(self.events) / (1 if self.pool_start == 0 else 4)
        # After one step the probe gives only third powers of f, which need few digits.
        bases = [b.rough() if self.settings.newton_steps == 1 else b for b in self.bases]
        return [basis.features(points, basis.rank(size, self.ridge(0))) for basis in bases]

    @cached_property
    def probe_shares(self) -> Tensor:
        return self.at_probe(self.events.shares)

    def at_probe(self, shares: Array) -> Tensor:
        """The probe's weights, where the reference's rows have these."""
        weights = shares[self.probe.rows] * self.probe.multiplicity
        return self.tensor(weights, self.bases[0].second_moment.dtype)

    @cached_property
    def region_shares(self) -> Tensor:
        """The reference's share in each of the scan's regions, as a column."""
        return self.scan.sums(self.tensor(self.cell_shares, torch.float32)[:, None])

    @cached_property
    def shape_gain(self) -> Tensor:
        """With the total fixed, a region's count varies less, so the same excess means more."""
        return 1 / (1 - self.region_shares).clamp(min=0.25)


def _cell_shares(grid: Grid, events: Events) -> Array:
    counts = grid.count(events.sample, events.weights)[0]
    return np.asarray(counts / grid.part(counts, 0).sum())
