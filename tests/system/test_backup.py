import contextlib
import stat
import zipfile

import pytest
from sqlalchemy import select

from shiftwatch_backend.config import Config
from shiftwatch_backend.errors import Conflict
from shiftwatch_backend.opening import open_service
from shiftwatch_backend.system import backup
from shiftwatch_backend.system.transfer import lasting_tables
from shiftwatch_stats.errors import InputError
from tests.support.events import expo_csv
from tests.support.service import Service, ok
from tests.system import make_stored as stored
from tests.system.conftest import SMALL_BACKUP


def everything(service):
    """All rows and all files."""
    with service.reading() as session:
        rows = {
            table.name: session.execute(select(table).order_by(*table.primary_key)).all()
            for table in lasting_tables()
        }
    root = service.config.data_dir
    files = (file for file in root.glob("*/**/*") if file.is_file())
    return rows, {file.relative_to(root): file.read_bytes() for file in files}


@pytest.fixture
def empty(tmp_path):
    with contextlib.closing(open_service(Config(data_dir=tmp_path / "empty"))) as service:
        yield service


def test_restore_gives_back_every_row_and_file(open_restored, database_url, empty, tmp_path):
    original = open_restored(tmp_path / "original", database_url=database_url).app.state.service
    backup.back_up(original, tmp_path / "backup.zip")
    backup.restore(empty, tmp_path / "backup.zip")
    assert everything(empty) == everything(original)
    assert stat.S_IMODE((tmp_path / "backup.zip").stat().st_mode) == 0o600


def test_backup_shows_one_moment_although_batches_keep_coming(
    open_restored, database_url, tmp_path, monkeypatch
):
    api = open_restored(tmp_path / "original", database_url=database_url)
    copy_rows = backup.copy_rows

    def upload_then_copy(source, target):
        ok(api.post(f"/api/monitors/{stored.MONITOR}/batches", content=expo_csv(100, 5)))
        copy_rows(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(backup, "copy_rows", upload_then_copy)
        backup.back_up(api.app.state.service, tmp_path / "backup.zip")

    restored = open_restored(tmp_path / "restored", tmp_path / "backup.zip")
    assert ok(api.get(f"/api/monitors/{stored.MONITOR}"))["n_batches"] == stored.BATCHES + 1
    assert ok(restored.get(f"/api/monitors/{stored.MONITOR}"))["n_batches"] == stored.BATCHES


def test_backup_without_events_keeps_those_still_needed(open_restored, tmp_path):
    api = open_restored(tmp_path / "original")
    queued = ok(api.post(f"/api/monitors/{stored.MONITOR}/batches", content=expo_csv(100, 5)))
    backup.back_up(api.app.state.service, tmp_path / "backup.zip", events=False)

    restored = open_restored(tmp_path / "restored", tmp_path / "backup.zip")
    assert restored.get("/api/batches/1/events").status_code == 410
    assert ok(restored.get("/api/batches/1"))["result"] == ok(api.get("/api/batches/1"))["result"]
    for needed in (stored.FAULTY[0], queued["id"]):
        assert restored.get(f"/api/batches/{needed}/events").status_code == 200
    assert api.get("/api/batches/1/events").status_code == 200


def test_backup_that_would_lack_a_reference_fails_and_leaves_no_file(open_restored, tmp_path):
    service = open_restored(tmp_path / "original").app.state.service
    service.storage.delete_folder("references")
    (tmp_path / "out").mkdir()
    with pytest.raises(Conflict, match="is missing"):
        backup.back_up(service, tmp_path / "out" / "backup.zip")
    assert not list((tmp_path / "out").iterdir())


def test_restore_overwrites_nothing(open_restored, tmp_path):
    service = open_restored(tmp_path / "used").app.state.service
    before = everything(service)
    with pytest.raises(Conflict, match="already holds"):
        backup.restore(service, SMALL_BACKUP)
    assert everything(service) == before


@pytest.mark.parametrize("damage", ["cut short", "one byte", "another zip", "no database"])
def test_damaged_backup_restores_nothing(damage, empty, tmp_path):
    content, file = bytearray(SMALL_BACKUP.read_bytes()), tmp_path / "damaged.zip"
    if damage == "cut short":
        file.write_bytes(content[:-1000])
    elif damage == "one byte":
        content[content.index(stored.batch_events(1)[:2]) + 1] ^= 1
        file.write_bytes(content)
    else:
        with zipfile.ZipFile(file, "w") as archive:
            archive.writestr("notes.txt" if damage == "another zip" else backup.DATABASE, "x" * 999)
    before = everything(empty)
    with pytest.raises(InputError, match="damaged, or is not a Shiftwatch backup"):
        backup.restore(empty, file)
    assert everything(empty) == before


def test_backup_of_a_mistyped_data_folder_is_refused_rather_than_empty(tmp_path):
    refusal = Service(tmp_path).run("backup", tmp_path / "backup.zip")
    assert refusal.returncode == 2
    assert "is empty" in refusal.stderr
    assert not (tmp_path / "backup.zip").exists()
