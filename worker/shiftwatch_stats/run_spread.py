"""The spread between a reference's good runs, less what chance alone gives."""

import numpy as np
import torch
from torch import Tensor

from shiftwatch_stats.device import slices
from shiftwatch_stats.events import Array
from shiftwatch_stats.family import Family
from shiftwatch_stats.regions import Scale
from shiftwatch_stats.run_drift import drift_variances
from shiftwatch_stats.runs import Runs
from shiftwatch_stats.spread import Spread

# A region, or a kernel, whose scatter is this many standard errors above chance varies.
_CLEAR_REGION, _CLEAR_KERNEL = 6, 2.5
_CLEAR_FEATURE = 0.003
_NEIGHBOURS = 17
# A peak's top changes with the square of a run's pull, so its tail is longer than the pull's.
_CURVATURE = 1.5


def spread_between(runs: Runs, family: Family) -> Spread | None:
    """The DerSimonian–Laird estimate, raised by its standard error where the runs do differ."""
    events = family.events
    shares = runs.shares
    concentration = float(shares @ shares)
    # From the scatter Σ share · (run's mean − mean)² to the variance of a new run about the mean.
    gain = _CURVATURE * (1 + concentration) / (1 - concentration)
    chance = (len(shares) - 1) / len(events)
    error = float(np.sqrt(2 / (len(shares) - 1)))
    scatter = _scatter(runs, family)
    clearly = runs.varying(_CLEAR_FEATURE / len(runs.tables))
    regions = torch.maximum(
        gain * _regions(runs, family, scatter, chance, error),
        drift_variances(runs, family, clearly, scatter / (1 - concentration)) * (1 + concentration),
    )
    inflation = float(np.mean([table.inflation for table in runs.tables.values()]))
    kernels = _kernels(runs, family, chance * inflation, error, clearly=bool(clearly))
    if not regions.any() and not any(variance.any() for variance in kernels):
        return None
    freedom = max(1.0, (1 / concentration + len(shares)) / 2 - 1)
    return Spread([gain * variance for variance in kernels], regions, freedom)


def _scatter(runs: Runs, family: Family) -> Tensor:
    """Σ share · (run's mean − mean)² in each region."""
    events, scan, grid = family.events, family.scan, family.scan.grid
    shares = runs.shares
    counts = grid.count(events.sample, events.shares, runs.index)
    scatter = torch.zeros_like(family.region_shares)
    for rows in slices(len(shares), len(scatter) // 16, family.device):
        offsets = (counts[rows] - np.outer(shares[rows], family.cell_shares)).T / np.sqrt(
            shares[rows]
        )
        scatter += scan.sums(family.tensor(offsets, torch.float32)).square().sum(1, keepdim=True)
    return scatter


def _regions(runs: Runs, family: Family, scatter: Tensor, chance: float, error: float) -> Tensor:
    events, scan, grid = family.events, family.scan, family.scan.grid
    features = [
        [grid.axes[i].feature for i in grid.members(h)] for h in range(len(grid.starts) - 1)
    ]
    inflation = np.array([max(runs.tables[name].inflation for name in names) for names in features])
    # A hint of variation widens the wide regions alone; the narrow ones take a clear sign.
    hinted, varies = (
        np.array([not set(names).isdisjoint(found) for names in features])[scan.histogram]
        for found in (runs.varying(), runs.varying(_CLEAR_FEATURE / len(runs.tables)))
    )
    varies |= hinted & (scan.scale == Scale.WIDE)
    noise = family.tensor(chance * inflation[scan.histogram, None], torch.float32)
    noise *= family.region_shares / family.shape_gain
    # A few stray events in a nearly empty region are chance, however far they are in sigma.
    stray = 25 / (len(events) ** 2 * float(np.median(runs.shares)))
    clear = scatter > noise * (1 + _CLEAR_REGION * error) + stray
    alone = (scatter - noise).clamp(min=0) + error * noise
    narrow = family.tensor(scan.scale[:, None] == Scale.NARROW)
    estimate = torch.where(narrow & ~clear, _with_neighbours(scatter, noise, error), alone)
    return estimate * (clear | family.tensor(varies[:, None]))


def _with_neighbours(scatter: Tensor, noise: Tensor, error: float) -> Tensor:
    """One narrow region's scatter is mostly chance, which would hide a dead channel there."""
    ratio = (scatter / noise).nan_to_num_(1).clamp_(max=1 + _CLEAR_REGION * error)
    nearby = torch.nn.functional.avg_pool1d(ratio.T, _NEIGHBOURS, 1, _NEIGHBOURS // 2).T
    pooled = (nearby - 1).clamp_(min=0) + error * (2 / _NEIGHBOURS) ** 0.5
    return torch.maximum(pooled * noise, scatter - noise * (1 + 2 * error))


def _kernels(
    runs: Runs, family: Family, chance: float, error: float, *, clearly: bool
) -> list[Array]:
    events = family.events
    scatters = [np.zeros(len(basis.mean)) for basis in family.bases]
    sums: list[list[Array]] = [[] for _ in family.bases]
    shares = runs.shares
    for run in range(len(shares)):
        rows = np.flatnonzero(runs.index == run)
        points, weights = (
            family.points(events.sample.take(rows)),
            family.tensor(events.shares[rows]),
        )
        for found, basis in zip(sums, family.bases, strict=True):
            found.append(basis.sums(points, weights[None])[0].cpu().numpy())
    for scatter, found, basis in zip(scatters, sums, family.bases, strict=True):
        mean = np.sum(found, 0)
        noise = chance * np.maximum(basis.spectrum - mean**2, 0)
        excess = shares @ np.square(np.array(found) / shares[:, None] - mean) - noise
        size = len(events) / len(shares)
        response = basis.response(size, family.ridge(size))
        relative_error = error * np.linalg.norm(response * noise) / max(response @ noise, 1e-300)
        margin = relative_error * noise
        if clearly or response @ excess > _CLEAR_KERNEL * (response @ margin):
            scatter += excess * (response @ excess > 0) + margin
    return scatters
