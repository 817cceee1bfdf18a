"""The distribution, installed outside the checkout, and its demo.

To stay quick and offline, the new environments borrow this one's dependencies.
"""

import json
import os
import re
import subprocess
import sys
import sysconfig
import venv
from contextlib import contextmanager
from pathlib import Path

import httpx2
import pytest
from playwright.sync_api import expect

from tests.support.events import expo_csv
from tests.support.processes import Process, free_port
from tests.support.programs import program
from tests.support.service import answers
from tests.support.waiting import wait_until

CHECKOUT = Path(__file__).parents[2]
OFFLINE = ["--quiet", "--no-deps", "--no-index", "--no-build-isolation"]


def pip(*arguments):
    subprocess.run([sys.executable, "-m", "pip", *map(str, arguments), *OFFLINE], check=True)


def install(folder, requirement):
    """A new environment's site-packages."""
    venv.create(folder, symlinks=True)
    site = Path(sysconfig.get_path("purelib", "venv", {"base": folder}))
    (site / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    pip("--python", folder / "bin/python", "install", "--ignore-installed", requirement)
    return site


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    pip("wheel", CHECKOUT, "--wheel-dir", folder)
    install(folder / "venv", next(folder.glob("*.whl")))
    return folder


@contextmanager
def running_demo(home, scratch):
    """Under the configuration of a real installation, which it must leave alone."""
    real = {
        "SHIFTWATCH_DATA_DIR": str(scratch / "real"),
        "SHIFTWATCH_DATABASE_URL": f"sqlite:///{scratch / 'real.db'}",
    }
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    with Process(
        [home / "venv/bin/shiftwatch", "demo", "--port", port],
        home / f"demo-{port}.log",
        lambda: answers(f"{url}/healthz"),
        cwd=scratch,
        env=os.environ | real | {"TMPDIR": str(scratch)},
    ) as process:
        link, token = re.search(r"(http\S+token=([\w-]+)\S*)", process.output()).groups()
        headers = {"Authorization": f"Bearer {token}"}
        with httpx2.Client(base_url=url, headers=headers, timeout=60, trust_env=False) as api:
            yield api, link


def test_demo_judges_live_alarms_on_a_fault_from_the_page_and_leaves_nothing(home, tmp_path, page):
    with running_demo(home, tmp_path) as (api, link):

        def state_is(state):
            return lambda: api.get("/api/monitors/chamber-1").json().get("state") == state

        wait_until(state_is("good"), "the first verdict", timeout=300, interval=0.5)
        page.goto(link)
        expect(page.get_by_text("Simulated detector.")).to_be_visible()
        page.goto(f"{api.base_url}/monitors/chamber-1")
        expect(page.locator(".plot .point").first).to_be_visible()
        page.get_by_text("Two layers out of step").click()
        wait_until(state_is("alarm"), "the fault to raise an alarm", interval=0.5)
        assert api.put("/api/demo/monitors/x/faults/cathode", json={"on": True}).status_code == 404
    left = [path.name for path in tmp_path.iterdir()]
    assert not [name for name in left if name.startswith(("real", "shiftwatch"))]


def test_compare_works_from_the_wheel_with_its_report(home, tmp_path):
    (tmp_path / "reference.csv").write_bytes(expo_csv(5000, 0))
    (tmp_path / "data.csv").write_bytes(expo_csv(500, 1, scale=1.5))
    command = ["compare", "reference.csv", "data.csv", "--json", "--report", "report.html"]
    printed = subprocess.check_output(
        [home / "venv/bin/shiftwatch", *command, "--settings", '{"toys": 200}'],
        cwd=tmp_path,
        env=os.environ | {"XDG_CACHE_HOME": str(tmp_path)},
    )
    assert json.loads(printed)["z"] > 3
    assert "plotly" in (tmp_path / "report.html").read_text()


def test_a_git_url_installs_every_committed_file_of_the_packages(tmp_path):
    if not (CHECKOUT / ".git").exists():
        pytest.skip("This is not a git checkout.")
    site = install(tmp_path, f"git+{CHECKOUT.as_uri()}")
    listing = ["ls-tree", "-r", "--name-only", "HEAD", "backend", "frontend", "worker"]
    files = subprocess.check_output([program("git"), *listing], cwd=CHECKOUT, text=True).split()
    assert [name for name in files if not (site / name.partition("/")[2]).exists()] == []
    assert b"demo" in subprocess.check_output([tmp_path / "bin/shiftwatch", "--help"], cwd=tmp_path)
