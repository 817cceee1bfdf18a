"""What each release stored must open, whole, in this one."""

import json
import sqlite3
import zipfile
from contextlib import closing

import pytest

from tests.support.service import Service, ok
from tests.system import make_stored as stored

RELEASES = sorted(stored.FOLDER.glob("*.zip"))
each_release = pytest.mark.parametrize("archive", RELEASES, ids=[file.stem for file in RELEASES])


def as_far_as(recorded, answer):
    """`answer` without the fields that have been added since `recorded` was."""
    if isinstance(recorded, dict) and isinstance(answer, dict):
        return {key: as_far_as(recorded[key], answer[key]) for key in recorded if key in answer}
    if isinstance(recorded, list) and isinstance(answer, list) and len(recorded) == len(answer):
        return list(map(as_far_as, recorded, answer, strict=True))
    return answer


def assert_whole(service, archive):
    record = json.loads(archive.with_suffix(".json").read_text())
    for path, recorded in record["answers"].items():
        assert as_far_as(recorded, ok(service.api.get(path))) == recorded, path
    for sequence in range(1, stored.BATCHES + 1):
        events = service.api.get(f"/api/batches/{sequence}/events").content
        assert len(events.splitlines()) == 1 + stored.EVENTS
    ok(service.client().post("/api/session", json=stored.USER))

    # The stored model, null distributions and open window judge the next batch as they did then.
    batch, expected = stored.judge(service, stored.BATCHES + 1), record["next_result"]
    assert batch["id"] == stored.BATCHES + 1
    assert batch["result"]["z"] == pytest.approx(expected["z"], abs=0.05)
    assert batch["result"]["window"]["z"] == pytest.approx(expected["window"]["z"], abs=0.05)
    monitor = f"/api/monitors/{stored.MONITOR}"
    toys = record["answers"][monitor]["calibration"]["toys"]
    assert ok(service.api.get(monitor))["calibration"]["toys"] == toys


@each_release
def test_data_folder_of_an_earlier_release_opens_whole(archive, tmp_path):
    service = Service(tmp_path, admin_token=stored.TOKEN)
    with zipfile.ZipFile(archive) as files:
        files.extractall(service.data_dir)
    with service:
        assert_whole(service, archive)


@each_release
def test_backup_moves_an_embedded_installation_to_a_cluster(archive, tmp_path, postgres, redis):
    urls = {"database_url": postgres.new_database(), "broker_url": redis.new_database()}
    service = Service(tmp_path, admin_token=stored.TOKEN, **urls)
    restored = service.run("restore", archive)
    assert f"1 reference, 1 monitor, {stored.BATCHES} results" in restored.stderr
    with service:
        assert_whole(service, archive)


def test_older_program_refuses_a_newer_database_and_leaves_it_alone(tmp_path):
    service = Service(tmp_path)
    with zipfile.ZipFile(RELEASES[-1]) as files:
        files.extractall(service.data_dir)
    file = service.data_dir / "shiftwatch.sqlite"
    with closing(sqlite3.connect(file)) as database, database:
        database.execute("UPDATE alembic_version SET version_num = '9999'")
    before = file.read_bytes()

    refusal = service.run("serve", "--port", 0, timeout=120)

    assert refusal.returncode == 2
    assert "from a newer Shiftwatch" in refusal.stderr
    assert file.read_bytes() == before
