import os

import pytest

from shiftwatch.watching.folder import Folder
from shiftwatch.watching.pattern import Pattern
from shiftwatch_stats.errors import InputError
from tests.commands.relay import LOSE_REPLY, Relay
from tests.support.events import expo_csv
from tests.support.processes import Process
from tests.support.service import SHIFTWATCH, ok
from tests.support.waiting import wait_until


@pytest.mark.parametrize(
    ("pattern", "name", "labels"),
    [
        ("run{run}_ls{sequence}.root", "run0042_ls7.root", {"run": 42, "sequence": 7}),
        ("run{run:06d}/*_{source}.csv", "run000001/a_bu-2.csv", {"run": 1, "source": "bu-2"}),
        ("{run}/r{run}.csv", "1/r2.csv", None),
        ("run{run}.root", "run1xroot", None),
        ("*", "events.csv", {}),
        ("*", ".events.csv.Ab12", None),
        ("*", "events.csv.part", None),
    ],
)
def test_labels_come_from_the_name(pattern, name, labels):
    assert Pattern(pattern).labels(name) == labels


def test_an_unknown_label_is_refused():
    with pytest.raises(InputError, match="which is none of"):
        Pattern("run{number}.csv")


def test_a_file_is_not_finished_while_it_changes_or_is_open_for_writing(tmp_path):
    def finished(folder):
        return [file.name for file in folder.finished(lambda *_: True)]

    at_once = Folder(tmp_path, Pattern("*"), settle=0)
    with (tmp_path / "a").open("w"):
        assert finished(at_once) == []
    assert finished(at_once) == ["a"]
    assert finished(Folder(tmp_path, Pattern("*"), settle=3600)) == []


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "daq").mkdir()
    return tmp_path / "daq"


def sequences(service, monitor):
    items = ok(service.api.get(f"/api/monitors/{monitor}/batches"))["items"]
    return [batch["sequence"] for batch in reversed(items)]


def test_each_file_is_sent_once_through_a_refusal_an_outage_and_a_kill(embedded, monitor, folder):
    def write(sequence, events=None):
        (folder / f"run7_ls{sequence}.csv").write_bytes(events or expo_csv(250, sequence))

    def arrived(*expected):
        wait_until(lambda: sequences(embedded, monitor) == list(expected), f"batches {expected}")

    write(10), write(9), write(3, b"y\n1\n")
    pattern = "run{run}_ls{sequence}.csv"
    command = [SHIFTWATCH, "watch", monitor, folder, "--pattern", pattern, "--settle", 0.1]
    with Relay(embedded, None, LOSE_REPLY) as relay:
        env = os.environ | {"SHIFTWATCH_URL": relay.url, "XDG_STATE_HOME": str(folder.parent)}
        with Process(command, folder.parent / "log", env=env) as watcher:
            arrived(9, 10)
            assert "run7_ls3.csv: refused. The file has no column 'x'" in watcher.output()
            write(3)
            arrived(9, 10, 3)
            wait_until(lambda: "run7_ls3.csv: sent" in watcher.output())
            relay.down, before = True, relay.uploads
            write(11)
            wait_until(lambda: relay.uploads > before + 1)
            watcher.kill()
            watcher.start()
            wait_until(lambda: "3 sent before" in watcher.output())
            write(12)
            relay.down = False
            arrived(9, 10, 3, 11, 12)
            assert watcher.stop() == 0


def test_files_without_labels_are_sent_once_even_if_the_journal_is_lost(
    embedded, monitor, folder, shiftwatch
):
    def watch(journal):
        return shiftwatch("watch", monitor, folder, "--once", "--settle", 0, "--journal", journal)

    for name in ("a.csv", "b.csv"):
        (folder / name).write_bytes(b"x\n")
    assert [watch(journal).status for journal in ("one", "two")] == [0, 0]
    os.utime(folder / "a.csv", (1, 1))
    (folder / "b.csv").write_bytes(b"x\n1.5\n")
    outcome = watch("two")
    assert outcome.status == 2
    assert "b.csv: refused. It grew after it was sent" in outcome.err
    assert len(sequences(embedded, monitor)) == 2
