"""The short version. `python -m benchmarks.faults` sends 2,000 batches."""

import pytest

from tests.system import faults

BATCHES = 180


@pytest.fixture(scope="module")
def undisturbed(embedded):
    faults.calibrate(embedded)
    outcome = faults.upload_stream(embedded, BATCHES)
    for name in faults.MONITORS:
        assert outcome.alarms[name]
        assert sum(result["window"] is not None for _, result in outcome.batches[name]) > 80
    return outcome


def test_cluster_judges_each_batch_once_and_alike_whatever_is_killed(undisturbed, tmp_path):
    outcome, _ = faults.disturbed_cluster(tmp_path, BATCHES)
    assert outcome.batches == undisturbed.batches
    assert outcome.alarms == undisturbed.alarms


def test_embedded_mode_judges_each_batch_once_and_alike_whatever_is_killed(undisturbed, tmp_path):
    outcome = faults.disturbed_embedded(tmp_path, BATCHES)
    assert outcome.batches == undisturbed.batches
    assert outcome.alarms == undisturbed.alarms
