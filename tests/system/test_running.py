"""Running installations, watched from outside: heartbeat, workers, log, and a disk that fills."""

import json
import sqlite3
import threading
import time
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer

import psutil
import pytest

from shiftwatch_backend.config import Config
from shiftwatch_backend.system import logs
from tests.support.events import expo_csv
from tests.support.service import Service, ok
from tests.support.waiting import wait_until
from tests.system import make_stored as stored
from tests.system.conftest import SMALL_BACKUP

BATCHES = f"/api/monitors/{stored.MONITOR}/batches"


class Watcher(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.beats.append(self.path)
        self.send_response(200)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def watcher():
    with HTTPServer(("127.0.0.1", 0), Watcher) as server:
        server.beats = []
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="module")
def watched(tmp_path_factory, watcher, postgres, redis):
    service = Service(
        tmp_path_factory.mktemp("watched"),
        database_url=postgres.new_database(),
        broker_url=redis.new_database(),
        heartbeat_url=f"http://127.0.0.1:{watcher.server_port}/ping/a-secret-path",
        heartbeat_seconds=1,
        log_level="debug",
    )
    service.run("restore", SMALL_BACKUP, check=True)
    with service:
        yield service


def test_heartbeat_and_health_check_stop_with_the_worker_and_return_with_it(watched, watcher):
    [worker] = watched.workers
    wait_until(lambda: watcher.beats, "a heartbeat")
    assert watched.run("health").returncode == 0
    status = ok(watched.api.get("/api/system"))
    assert (status["mode"], status["broker_reachable"], status["problems"]) == ("cluster", True, [])

    worker.stop()
    assert not ok(watched.api.get("/api/system/pulse"))["judging"]
    assert watched.run("health").returncode == 1
    time.sleep(0.5)  # For one that was already on its way.
    watcher.beats.clear()
    time.sleep(2.5)
    assert not watcher.beats

    worker.start()
    assert wait_until(lambda: watcher.beats, "the heartbeat to return")[0] == "/ping/a-secret-path"


def test_one_calibration_spreads_over_all_workers(watched):
    with watched.add_worker("--lanes", "calibration"):
        monitor = {"name": "long", "reference": stored.MONITOR, "settings": {"toys": 500_000}}
        ok(watched.api.post("/api/monitors", json=monitor))
        wait_until(lambda: watched.queue("calibration")["running"] == 2, "both to simulate toys")
        ok(watched.api.delete("/api/monitors/long"))


def test_log_is_json_that_says_who_did_what_and_holds_no_secret(watched):
    token = watched.new_token("viewer", "wall")
    browser = watched.client()
    browser.get("/auth/link", params={"token": token})
    ok(browser.post("/api/session", json=stored.USER))
    ok(browser.post("/api/resume", json={}))

    log = watched.logs()
    lines = [json.loads(line) for line in log.splitlines() if line.startswith("{")]
    [resumed] = [line for line in lines if line.get("path") == "/api/resume"]
    assert (resumed["caller"], resumed["status"], resumed["level"]) == ("shifter", 200, "info")
    assert any(line.get("path") == "/auth/link" for line in lines)
    secrets = [token, watched.token, stored.USER["password"], *browser.cookies.values()]
    assert not [secret for secret in [*secrets, "a-secret-path"] if secret in log]


@pytest.mark.parametrize(
    "quoted",
    [
        "postgresql://shiftwatch:SECRET@db/shiftwatch",
        "redis://:p@SECRET@redis:6379/0",
        "GET /auth/link?next=/&token=SECRET",
        "Bearer sw_SECRETSECRETSECRETSECRET",
        "the preset SECRET-admin",
    ],
)
def test_secret_that_a_library_quotes_is_blanked_out(quoted):
    redact = logs.redactor(Config(admin_token="SECRET-admin"))
    line = json.loads(redact(None, "error", json.dumps({"event": f"failed: {quoted}."})))
    assert line["event"].startswith("failed: ")
    assert "SECRET" not in line["event"]


def test_write_that_fails_halfway_gets_507_and_corrupts_nothing(tmp_path):
    service = Service(tmp_path)
    service.run("restore", SMALL_BACKUP, check=True)
    large = expo_csv(300_000, 5)
    with service:
        files = set(service.data_dir.glob("*/**/*"))
        serve = psutil.Process(service.serve.popen.pid)
        unlimited = serve.rlimit(psutil.RLIMIT_FSIZE)
        serve.rlimit(psutil.RLIMIT_FSIZE, (len(large) // 2, unlimited[1]))

        refusal = service.api.post(BATCHES, content=large)

        assert refusal.status_code == 507
        assert "disk is full" in refusal.json()["detail"]
        assert not [file for file in set(service.data_dir.glob("*/**/*")) - files if file.is_file()]
        assert len(service.items(BATCHES)) == stored.BATCHES
        serve.rlimit(psutil.RLIMIT_FSIZE, unlimited)
        assert stored.judge(service, stored.BATCHES + 1)["result"]["window"]
    with closing(sqlite3.connect(service.data_dir / "shiftwatch.sqlite")) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
