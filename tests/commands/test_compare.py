import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import shiftwatch as package
from shiftwatch.cli import COMMANDS
from tests.files.forms import FORMATS, FORMS, content, events
from tests.support.service import SHIFTWATCH

QUICK = {"toys": 200, "widths": [1.0], "centres": 30, "scan": False}
REFERENCE, GOOD = events(3000, seed=1), events(250, seed=2)
FAULTY = GOOD.assign(eta1=GOOD.eta1 + 1)


@pytest.fixture
def compare(shiftwatch):
    def run(*batches, options=(), reference=REFERENCE, **settings):
        paths = []
        for index, file in enumerate([reference, *batches]):
            paths.append(Path(f"file{index}"))
            paths[-1].write_bytes(file if isinstance(file, bytes) else content("csv", file))
        return shiftwatch("compare", *paths, "--settings", json.dumps(QUICK | settings), *options)

    return run


def results(outcome):
    assert outcome.status == 0, outcome.err
    return [json.loads(line) for line in outcome.out.splitlines()]


def test_the_same_events_give_the_same_t_in_every_form(compare):
    lines = results(compare(*(content(form, FAULTY) for form in FORMS), options=["--json"]))
    expected = package.compare(REFERENCE, FAULTY, **QUICK).model_dump(mode="json")
    assert lines == [{"batch": f"file{i + 1}", **expected} for i in range(len(FORMS))]


@pytest.mark.parametrize("form", [*FORMATS, "decimal commas", "pandas index", "another order"])
def test_the_form_of_the_reference_does_not_change_t(compare, form):
    options = ["--json", "--features", ",".join(REFERENCE)]
    clean, other = (
        results(compare(FAULTY, reference=reference, options=options))
        for reference in (REFERENCE, content(form, REFERENCE))
    )
    assert other == clean


@pytest.mark.parametrize(
    ("batches", "status"),
    [([GOOD], 0), ([GOOD, FAULTY], 1), ([GOOD, GOOD[:0]], 3), ([GOOD[:1], FAULTY], 1)],
)
def test_fail_above_sets_the_exit_status(compare, batches, status):
    assert compare(*batches, options=["--fail-above", 4]).status == status
    assert compare(*batches).status == 0


def test_a_window_over_the_limit_fails_too(compare):
    batches = [events(250, seed).eval("eta1 = eta1 + 0.2") for seed in range(10, 14)]
    reference = events(12_000, seed=1)
    lines = results(compare(*batches, reference=reference, options=["--json"], window=4))
    limit = max(line["z"] for line in lines) + 0.01
    assert lines[-1]["window"]["z"] > limit
    options = ["--fail-above", limit]
    assert compare(*batches, reference=reference, options=options, window=4).status == 1


def test_split_by_makes_batches_in_order_of_first_appearance_and_is_no_feature(compare):
    data = events(500, seed=3).assign(block=np.tile([9, 2], 250))
    data.loc[data.block == 2, "eta1"] += 1
    reference = REFERENCE.assign(block=np.arange(3000) % 30)
    first, second = results(
        compare(data, reference=reference, options=["--json", "--split-by", "Block"])
    )
    assert (first["batch"], second["batch"]) == ("file1, block 9", "file1, block 2")
    assert first["z"] < 4 < second["z"]


def test_words_and_the_report_say_where_the_events_differ(compare):
    outcome = compare(FAULTY, GOOD[:3], options=["--report", "report.html"], scan=True)
    assert "file1: 250 events, Z = " in outcome.out
    assert "  - eta1" in outcome.out
    assert "file2: 3 events, not judged." in outcome.out
    assert "eta1" in Path("report.html").read_text()


def test_a_cut_and_a_derived_feature_apply_to_both_sides(compare):
    options = ["--json", "--derive", "size=abs(eta1)", "--features", "size", "--cut", "hits > 30"]
    (result,) = results(compare(GOOD, options=options))
    assert result["n_events"] == (GOOD.hits > 30).sum()


def test_a_repeated_comparison_simulates_no_toys(compare):
    first = compare(GOOD, options=["--json"])
    written = {path: path.stat().st_ino for path in Path("cache").rglob("*")}
    assert written
    assert compare(GOOD, options=["--json"]) == first
    assert {path: path.stat().st_ino for path in Path("cache").rglob("*")} == written


@pytest.mark.parametrize(
    ("batch", "options", "cause"),
    [
        (GOOD.drop(columns="hits"), [], "file1: The file has no column 'hits'"),
        (GOOD, ["--features", "eta3"], "file0: .* Did you mean 'eta1'"),
        (GOOD, ["--split-by", "run"], "no column 'run'"),
        (GOOD, ["--settings", "{toys: 5}"], "--settings is not JSON"),
        (GOOD, ["--settings", '{"windw": 5}'], "'windw': there is no such setting"),
        (GOOD, ["--cut", "hits >"], "invalid syntax"),
        (GOOD, ["--cut", "hits < 0"], "No event of the reference passes the cut"),
        (GOOD, ["--report", "absent/report.html"], "'absent' for the report does not exist"),
        (GOOD, ["absent.csv"], "does not exist"),
        (pd.concat([GOOD, GOOD[:1].assign(pt1="12.x")]), [], "row 251: '12.x' is not a number"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_exits_with_2_and_names_the_cause(compare, batch, options, cause):
    outcome = compare(batch, options=[*options, "--json"])
    assert (outcome.status, outcome.out) == (2, "")
    assert re.search(cause, outcome.err)


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_has_help(shiftwatch, name):
    assert f"Usage: shiftwatch {name}" in shiftwatch(name, "--help").out


@pytest.mark.parametrize(
    ("code", "unwanted"),
    [
        ("import shiftwatch.cli as c; c._application(None)", {"numpy", "pydantic", "rich"}),
        ("from shiftwatch import Client, read_events", {"torch", "fastapi", "sqlalchemy"}),
    ],
)
def test_help_and_the_client_load_nothing_heavy(code, unwanted):
    command = [sys.executable, "-c", f"{code}; import sys; print(*sys.modules)"]
    assert unwanted.isdisjoint(subprocess.check_output(command, text=True).split())


@pytest.mark.skipif(sys.platform != "linux", reason="It reads the report of GNU's OpenMP.")
@pytest.mark.parametrize(("chosen", "spins"), [({}, False), ({"OMP_WAIT_POLICY": "ACTIVE"}, True)])
def test_a_commands_threads_spin_only_if_asked_to(chosen, spins, monkeypatch, tmp_path):
    monkeypatch.delenv("OMP_WAIT_POLICY", raising=False)
    (reference := tmp_path / "reference.csv").write_bytes(content("csv", REFERENCE))
    (batch := tmp_path / "batch.csv").write_bytes(content("csv", GOOD))
    monkeypatch.setenv("SHIFTWATCH_CACHE_DIR", str(tmp_path))
    env = os.environ | chosen | {"OMP_DISPLAY_ENV": "VERBOSE"}
    command = [SHIFTWATCH, "compare", reference, batch, "--settings", json.dumps(QUICK)]
    report = subprocess.run(command, env=env, capture_output=True, text=True, check=True).stderr
    assert bool(int(re.search(r"GOMP_SPINCOUNT = '(\d+)'", report)[1])) == spins
