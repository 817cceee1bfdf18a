"""A narrow region is held against its surroundings only where the reference is smooth."""

import numpy as np
import pytest

from shiftwatch_stats.engine import prepare
from shiftwatch_stats.regions import Scale
from shiftwatch_stats.sample import Sample
from shiftwatch_stats.settings import Settings


def family_of(values):
    return prepare(Sample.of(values), Settings(widths=[1], centres=10)).family


def smoothed(family):
    """For each cell, whether it is held against its surroundings."""
    scan, size = family.scan, family.scan.grid.axes[0].size
    cells = np.flatnonzero((scan.width == 1) & (scan.scale == Scale.NARROW))[:size]
    return (family.surroundings.ratio[cells, 0] < 1).cpu().numpy(), cells


def test_the_surroundings_predict_a_cell_better_than_its_own_count():
    family = family_of(np.random.default_rng(0).exponential(size=50_000))
    smooth, cells = smoothed(family)
    assert smooth.mean() > 0.9
    truth = -np.diff(np.exp(-family.scan.grid.axes[0].edges.clip(0)), prepend=1, append=[0, 0])
    own, around = (
        np.square(shares[cells, 0].cpu().numpy() - truth)[smooth] @ (1 / truth[smooth])
        for shares in (family.region_shares, family.surroundings.expected(family.region_shares))
    )
    assert around < 0.1 * own


def test_a_line_in_the_reference_keeps_its_own_count():
    rng = np.random.default_rng(1)
    family = family_of(np.append(rng.exponential(size=50_000), rng.normal(3, 0.003, 150)))
    edges = family.scan.grid.axes[0].edges
    assert not smoothed(family)[0][np.searchsorted(edges, [2.997, 3, 3.003])].any()


@pytest.mark.parametrize("step", [0.003, 0.05])
def test_values_on_a_grid_keep_their_own_counts(step):
    family = family_of(step * np.round(np.random.default_rng(2).uniform(0, 4, 50_000) / step))
    assert smoothed(family)[0].mean() < 0.05
