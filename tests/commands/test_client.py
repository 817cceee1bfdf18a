import json
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from shiftwatch import Client, Refused, Unavailable
from tests.commands.relay import LOSE_REPLY, Relay
from tests.support.events import expo_csv
from tests.support.service import ok

X = np.random.default_rng(1).exponential(size=250)


def batches(service, monitor):
    return ok(service.api.get(f"/api/monitors/{monitor}/batches"))["items"][::-1]


def test_arrays_frames_and_files_give_the_same_result(monitor, tmp_path):
    frame = pd.DataFrame({"x": X})
    frame.to_parquet(tmp_path / "events")
    forms = [frame, {"X": X}, {"x": X.tolist()}, X, X[:, None], tmp_path / "events"]
    with Client() as client:
        sent = [client.upload(monitor, f, run=1, sequence=i, wait=120) for i, f in enumerate(forms)]
    assert len({batch["id"] for batch in sent}) == len(forms)
    assert len({batch["result"]["members"][0]["t"] for batch in sent}) == 1


def test_labels_reach_the_service(monitor):
    labels = {"run": np.int64(0), "sequence": 2**60, "source": "bu 1&2", "exposure": 0.5}
    with Client() as client:
        batch = client.upload(monitor, X, taken_at=datetime(2024, 5, 1, tzinfo=UTC), **labels)
    assert {name: batch[name] for name in labels} == labels
    assert batch["taken_at"] == "2024-05-01T00:00:00Z"


@pytest.mark.parametrize("events", [X, X[:0], b"x\n"], ids=["events", "none", "header only"])
def test_a_batch_is_counted_once_through_lost_replies_and_bad_gateways(embedded, monitor, events):
    with Relay(embedded, LOSE_REPLY, 502, 429) as relay, Client(relay.url) as client:
        batch = client.upload(monitor, events)
    assert relay.uploads == 4
    assert [stored["id"] for stored in batches(embedded, monitor)] == [batch["id"]]


def test_a_refusal_is_not_retried_and_an_outage_ends_with_the_patience(embedded, monitor):
    with Relay(embedded) as relay, Client(relay.url, patience=0.5) as client:
        with pytest.raises(Refused, match="no column 'x'") as refusal:
            client.upload(monitor, {"y": X})
        assert (refusal.value.status, relay.uploads) == (422, 1)
        relay.down = True
        with pytest.raises(Unavailable, match="does not answer"):
            client.upload(monitor, X)


def test_upload_counts_sequences_up_passes_a_bad_file_and_can_be_repeated(
    embedded, monitor, shiftwatch
):
    for name, file in {"a": expo_csv(250, 1), "b": b"y\n1\n", "c": expo_csv(250, 2)}.items():
        Path(name).write_bytes(file)
    for _ in range(2):
        outcome = shiftwatch("upload", monitor, *"abc", "--run", 7, "--sequence", 10)
        assert outcome.status == 2
        assert "Error: b: The file has no column 'x'" in outcome.err
    assert [(b["run"], b["sequence"]) for b in batches(embedded, monitor)] == [(7, 10), (7, 12)]
    conflict = shiftwatch("upload", monitor, "c", "--run", 7, "--sequence", 10)
    assert "but other events" in conflict.err
    waited = shiftwatch("upload", monitor, "a", "--wait", 120, "--json")
    assert json.loads(waited.out)["result"]["n_events"] == 250


def test_upload_says_what_is_wrong_with_the_name_the_token_or_the_service(
    embedded, monitor, shiftwatch, monkeypatch
):
    Path("a").write_bytes(expo_csv(250, 1))
    assert "no monitor named 'absent'" in shiftwatch("upload", "absent", "a").err
    with Relay(embedded, 503) as relay:
        monkeypatch.setenv("SHIFTWATCH_URL", relay.url)
        assert shiftwatch("upload", monitor, "a", "--patience", 0).status == 4
    monkeypatch.delenv("SHIFTWATCH_TOKEN")
    assert "set SHIFTWATCH_TOKEN" in shiftwatch("upload", monitor, "a").err
