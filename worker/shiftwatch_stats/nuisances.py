"""Declared tolerances and varied references: the spread that they add, and their fitted values."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np
import torch

from shiftwatch_stats.cells import Cells
from shiftwatch_stats.events import Array, Events
from shiftwatch_stats.family import Family
from shiftwatch_stats.results import Nuisance
from shiftwatch_stats.sample import Column, Sample
from shiftwatch_stats.settings import Tolerance
from shiftwatch_stats.spread import Spread

# The pulls at which a tolerance is tried. An edge moves further than a slope at 0 would say.
PULLS = (-4, -2, 2, 4)
_KERNEL_ROWS, _SCAN_ROWS = 30_000, 1_000_000


@dataclass(frozen=True)
class Templates:
    """How a pull of 1 moves the shares of the features' coarse bins: (nuisances, bins)."""

    names: list[str]
    units: list[float]
    slopes: Array

    def fitted(self, family: Family, counts: Array, n_events: int) -> list[Nuisance]:
        """Least squares on the bins, each pull held by its own standard normal."""
        seen, expected = _coarse(family, counts), n_events * _coarse(family, family.cell_shares)
        variance = (seen + expected + 1) / 2 * (1 + n_events / family.events.effective_size)
        slopes = n_events * self.slopes
        curvature = slopes / variance @ slopes.T + np.eye(len(slopes))
        pulls = np.linalg.solve(curvature, slopes / variance @ (seen - expected))
        found = []
        for name, unit, pull in zip(self.names, self.units, pulls, strict=True):
            # Smearing adds variance, so its effect goes with the square.
            size = np.sign(pull) * np.sqrt(abs(pull)) if name.endswith(" smearing") else pull
            found.append(Nuisance(name=name, value=size * unit, pull=size))
        return found


def declared(family: Family, variations: Mapping[str, Events]) -> tuple[Spread, Templates] | None:
    """The spread and templates of the settings' tolerances and of references varied by +1σ."""
    parts = [*_tolerances(family), *(_variation(family, *named) for named in variations.items())]
    if not parts:
        return None
    names, units, spreads, slopes = zip(*parts, strict=True)
    return sum(spreads[1:], spreads[0]), Templates(list(names), list(units), np.stack(slopes))


@dataclass(frozen=True)
class _Moments:
    means: list[Array]
    cells: Array

    @classmethod
    def of(cls, family: Family, events: Events, kernel_rows: int | None = None) -> _Moments:
        few = events.take(slice(kernel_rows))
        points, shares = family.points(few.sample), family.tensor(few.shares)[None]
        means = [basis.sums(points, shares)[0].cpu().numpy() for basis in family.bases]
        return cls(means, family.scan.grid.count(events.sample, events.shares)[0])

    def spread_from(self, nominal: _Moments, family: Family, pull: float) -> Spread:
        kernels = [((a - b) / pull) ** 2 for a, b in zip(self.means, nominal.means, strict=True)]
        moved = family.tensor((self.cells - nominal.cells) / pull, torch.float32)
        return Spread(kernels, family.scan.sums(moved[:, None]).square())


def _tolerances(family: Family) -> Iterator[tuple[str, float, Spread, Array]]:
    wanted = [
        (axis, kind, size)
        for axis in family.scan.grid.axes
        if isinstance(tolerance := family.settings.tolerances.get(axis.feature), Tolerance)
        for kind, size in tolerance
        if size
    ]
    if not wanted:
        return
    events = family.events.take(slice(_SCAN_ROWS))
    nominal = _Moments.of(family, events, _KERNEL_ROWS)
    rng = np.random.default_rng([family.settings.seed, 3])
    for axis, kind, size in wanted:
        pulls = [pull for pull in PULLS if pull > 0 or kind != "smearing"]
        moved = {
            pull: _Moments.of(family, _morphed(events, axis, kind, pull * size, rng), _KERNEL_ROWS)
            for pull in pulls
        }
        spreads = [moments.spread_from(nominal, family, pull) for pull, moments in moved.items()]
        widest = Spread(
            [np.max(kernel, 0) for kernel in zip(*(s.kernels for s in spreads), strict=True)],
            torch.stack([spread.regions for spread in spreads]).amax(0),
        )
        slope = _coarse(family, moved[2].cells - moved.get(-2, nominal).cells) / 4
        yield f"{axis.feature} {kind}", size, widest, slope


def _morphed(
    events: Events, axis: Cells, kind: str, size: float, rng: np.random.Generator
) -> Events:
    before = events.sample.columns[axis.feature].numbers()
    if kind == "scale":
        after = before * max(1 + size, 0.01)
    else:
        after = before + size * (rng.standard_normal(len(before)) if kind == "smearing" else 1)
    column = moved_column(axis, before, after, rng)
    return replace(events, sample=Sample({**events.sample.columns, axis.feature: column}))


def moved_column(axis: Cells, before: Array, after: Array, rng: np.random.Generator) -> Column:
    """The values `after` a move, as the detector would record them."""
    if axis.whole:
        after = np.floor(after + rng.random(len(after)))
    if not axis.discrete:
        # A value that stands for "no hit" is the same at any gain.
        after = np.where(np.isin(before, axis.atoms), before, after)
    return Column(after)


def _variation(family: Family, name: str, varied: Events) -> tuple[str, float, Spread, Array]:
    nominal, moved = _Moments.of(family, family.events), _Moments.of(family, varied)
    spread = moved.spread_from(nominal, family, 1)
    if len(varied) != len(family.events):
        # These are other events, not the reference's own reweighted or moved: remove their noise.
        noise = 1 / varied.effective_size + 1 / family.events.effective_size
        kernels = [
            k - noise * b.spectrum for k, b in zip(spread.kernels, family.bases, strict=True)
        ]
        spread = Spread(kernels, spread.regions)
    return name, 1.0, spread, _coarse(family, moved.cells - nominal.cells)


def _coarse(family: Family, counts: Array) -> Array:
    """Each feature in its quantile bins, and each pair in four by four."""
    grid = family.scan.grid
    parts = [np.bincount(bins, grid.part(counts, i)) for i, bins in enumerate(grid.bins)]
    for histogram in range(len(grid.axes), len(grid.starts) - 1):
        table = grid.part(counts, histogram)
        for axis, length in enumerate(table.shape):
            table = np.add.reduceat(table, np.unique(np.arange(4) * length // 4), axis)
        parts.append(table.ravel())
    return np.concatenate(parts)
