"""Faults are seen, and named."""

import numpy as np
import pytest

from benchmarks.validate.dimuons import FAULTS, dimuons
from benchmarks.validate.tools import Monitor
from shiftwatch_stats.details import Details
from shiftwatch_stats.settings import Settings


def hits(rng, n):
    return {
        "charge": rng.gamma(3, 10, n),
        "channel": rng.choice(np.setdiff1d(np.arange(96), [17]), n),
        "voltage": np.full(n, 3600.0),
        "chamber": rng.choice(["MB1", "MB2", "MB3"], n),
    }


@pytest.fixture(scope="module")
def monitor():
    return Monitor(hits(np.random.default_rng(0), 40_000), Settings(centres=60), stages=1)


@pytest.mark.parametrize(
    ("feature", "rows", "value", "words"),
    [
        ("charge", 5, 9999, "charge = 9999: 5 events seen, none expected"),
        ("charge", 600, np.nan, "charge missing: 600 events seen, none expected"),
        ("charge", 6, -np.inf, "charge up to"),
        ("channel", 6, 17, "17"),
        ("channel", 6, 4095, "4095"),
        ("channel", 70, 40, "channel = 40"),
        ("voltage", 2000, np.linspace(3590, 3610, 2000), "voltage"),
        ("chamber", 6, "MB4", "MB4"),
    ],
)
def test_an_odd_value_is_detected_and_named(monitor, feature, rows, value, words):
    batch = hits(np.random.default_rng(1), 2000)
    batch[feature][:rows] = value
    judged = monitor.judge(batch)
    assert judged.result.z > 3
    assert judged.result.findings[0].features == [feature]
    assert words in judged.result.findings[0].text
    assert judged.details().histograms[0].axis.feature == feature


def test_two_dead_channels_are_two_findings(monitor):
    batch = hits(np.random.default_rng(2), 2000)
    dead = np.isin(batch["channel"], [5, 60])
    batch["channel"][dead] = np.random.default_rng(3).integers(20, 50, dead.sum())
    findings = monitor.judge(batch).result.findings
    assert {(f.ranges[0].low, f.seen, f.direction) for f in findings[:2]} == {
        (5, 0, "deficit"),
        (60, 0, "deficit"),
    }


def test_the_plots_show_the_batch_and_the_reweighted_reference(monitor):
    batch = hits(np.random.default_rng(4), 2000)
    batch["charge"] *= 1.2
    details = Details.model_validate_json(monitor.judge(batch).details().model_dump_json())
    charge = details.histograms[0]
    assert sum(charge.batch) + sum(part.seen for part in charge.outside) == 2000
    before, after = (
        np.abs(np.subtract(charge.batch, m)).sum() for m in (charge.reference, charge.reweighted)
    )
    assert after < 0.7 * before
    assert sum(details.nulls[0].probability) == pytest.approx(1, abs=0.01)
    assert all(e.values["charge"] == batch["charge"][e.row - 1] for e in details.events)


def test_faults_that_live_in_correlations_are_named():
    rng = np.random.default_rng(5)
    monitor = Monitor(dimuons(rng, 40_000), Settings(centres=60), stages=1)
    for name in ("10 % sign flips", "dead strip"):
        draw, features = FAULTS[name]
        results = [monitor.judge(draw(rng, 2000)).result for _ in range(10)]
        assert np.median([result.p_value for result in results]) <= 0.01
        assert sum(features[0] in r.findings[0].features for r in results if r.findings) >= 8
