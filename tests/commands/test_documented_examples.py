"""Runs the examples of docs/daq.md, in their order, against a real service."""

import os
import re
import subprocess
import sys
from pathlib import Path

from tests.files.forms import content, events
from tests.support.programs import program
from tests.support.service import SHIFTWATCH, ok

PAGE = Path(__file__).parents[2] / "docs" / "daq.md"


def test_the_examples_for_the_daq_work_as_printed(embedded, tmp_path):
    program("curl")
    (tmp_path / "outbox").mkdir()
    (tmp_path / "good.csv").write_bytes(content("csv", events(5000)))
    files = {"batch.csv": "csv", "next.parquet": "parquet", "outbox/run8_ls1.root": "ttree"}
    for seed, (name, form) in enumerate(files.items(), 1):
        (tmp_path / name).write_bytes(content(form, events(1000, seed)))
    env = os.environ | {
        "SHIFTWATCH_URL": embedded.url,
        "SHIFTWATCH_TOKEN": embedded.token,
        "XDG_STATE_HOME": str(tmp_path),
        "PATH": f"{SHIFTWATCH.parent}{os.pathsep}{os.environ['PATH']}",
    }
    runners = {"sh": ["bash", "-ec"], "python": [sys.executable, "-c"], "toml": None}
    printed = ""
    for language, code in re.findall(
        r"^```(sh|python|toml)\n(.*?)^```", PAGE.read_text(), re.S | re.M
    ):
        if runners[language] is None:
            (tmp_path / "monitors.toml").write_text(code)
            continue
        command = [*runners[language], code]
        done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
        assert done.returncode == 0, f"{code}\n{done.stdout}\n{done.stderr}"
        printed += done.stdout
    batches = ok(embedded.api.get("/api/monitors/muons/batches"))["items"]
    assert sorted((b["run"], b["sequence"]) for b in batches) == [(7, 1), (7, 2), (7, 3), (8, 1)]
    assert re.search(r"Z = -?\d", printed)
    assert "muons: changed" in printed
