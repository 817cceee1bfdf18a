"""Shiftwatch itself, run as its users run it: the commands, in processes of their own."""

import contextlib
import os
import secrets
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlencode

import httpx2

from tests.support.processes import Process, free_port
from tests.support.servers import running_postgres, running_redis
from tests.support.waiting import wait_until

SHIFTWATCH = Path(sys.executable).with_name("shiftwatch")


def unique(prefix):
    """A name that no other test on a shared service uses."""
    return f"{prefix}-{secrets.token_hex(3)}"


def answers(url):
    try:
        return httpx2.get(url, trust_env=False, verify=False).is_success
    except httpx2.TransportError:
        return False


def ok(response):
    """The JSON body of a response that has to be a success."""
    assert response.is_success, f"{response.status_code} {response.text}"
    return response.json() if response.content else None


class Service:
    """One installation. `config` holds further settings: `lease_seconds=2` sets
    SHIFTWATCH_LEASE_SECONDS. With `database_url` and `broker_url` it is a cluster.
    """

    def __init__(self, folder, workers=1, **config):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.data_dir = self.folder / "data"
        config = {
            "data_dir": self.data_dir,
            "admin_token": secrets.token_hex(24),
            "window_wait_seconds": 600,  # A slow machine must not cost a batch its window.
        } | config
        self.token = config["admin_token"]
        self.env = os.environ | {
            f"SHIFTWATCH_{key.upper()}": str(value)
            for key, value in config.items()
            if value is not None
        }
        self.mode = "cluster" if config.get("broker_url") else "embedded"
        self.processes = []
        self.serve, self.url = self.add_serve()
        self.workers = [self.add_worker() for _ in range(workers if self.mode == "cluster" else 0)]
        self._clients = []
        self.api = self.client(self.token)

    def __enter__(self):
        try:
            self.serve.start()
            for worker in self.workers:
                worker.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for client in self._clients:
            client.close()
        for process in reversed(self.processes):
            process.stop()

    def add_serve(self):
        """A `serve` process, not yet started, and its URL."""
        port = free_port()
        url = f"http://127.0.0.1:{port}"
        return self._add(["serve", "--port", port], lambda: answers(f"{url}/healthz")), url

    def add_worker(self, *options):
        """A `worker` process, not yet started."""
        return self._add(["worker", *options], lambda: True)

    def _add(self, arguments, ready):
        log = self.folder / f"{arguments[0]}-{len(self.processes)}.log"
        process = Process([SHIFTWATCH, *arguments], log, ready, env=self.env, cwd=self.folder)
        self.processes.append(process)
        return process

    def run(self, *arguments, **options):
        """Run a `shiftwatch` command against this installation, as its administrator."""
        return subprocess.run(
            [SHIFTWATCH, *map(str, arguments)],
            env=self.env | {"SHIFTWATCH_URL": self.url, "SHIFTWATCH_TOKEN": self.token or ""},
            capture_output=True,
            text=True,
            **options,
        )

    def logs(self):
        return "\n".join(process.output() for process in self.processes if process.log.exists())

    def client(self, token=None, url=None):
        """An HTTP client that is closed with the service."""
        client = httpx2.Client(
            base_url=url or self.url,
            headers={"Authorization": f"Bearer {token}"} if token else {},
            timeout=150,
            trust_env=False,
            verify=False,  # Plain HTTP; loading the system's certificates is slow.
        )
        self._clients.append(client)
        return client

    def new_token(self, role, name=None, **fields):
        body = {"name": name or unique(role), "role": role, **fields}
        return ok(self.api.post("/api/tokens", json=body))["token"]

    def sign_in_link(self, path="/", token=None):
        """Signs a browser in, as the administrator unless given a token, and leads to `path`."""
        return f"{self.url}/auth/link?{urlencode({'token': token or self.token, 'next': path})}"

    def add_monitor(self, name, reference, settings=None, **fields):
        """Register the bytes of an event file as a reference, and a monitor on it."""
        ok(self.api.post("/api/references", params={"name": name}, content=reference))
        body = {"name": name, "reference": name, "settings": settings or {}, **fields}
        return ok(self.api.post("/api/monitors", json=body))

    def upload(self, monitor, events, **labels):
        return ok(self.api.post(f"/api/monitors/{monitor}/batches", params=labels, content=events))

    def finished(self, batch_id):
        """The batch, once it is done or has failed."""

        def batch():
            found = ok(self.api.get(f"/api/batches/{batch_id}"))
            return found["status"] in ("done", "failed") and found

        return wait_until(batch, f"batch {batch_id} to be judged")

    def judge(self, monitor, events, **labels):
        return self.finished(self.upload(monitor, events, **labels)["id"])

    def items(self, path, **params):
        """Every item of a list, over all its pages."""
        page = ok(self.api.get(path, params={"limit": 1000, **params}))
        more = page["next"] is not None
        return page["items"] + (
            self.items(path, **params | {"after": page["next"]}) if more else []
        )

    def queue(self, lane):
        """The lane's counts of jobs, and their sum as `unfinished`."""
        [queue] = [q for q in ok(self.api.get("/api/system"))["queues"] if q["lane"] == lane]
        return queue | {"unfinished": queue["queued"] + queue["waiting"] + queue["running"]}


@contextlib.contextmanager
def running(mode, folder, **config):
    """An installation with servers of its own, whose commits wait for the disk."""
    with contextlib.ExitStack() as stack:
        if mode == "cluster":
            config["database_url"] = stack.enter_context(running_postgres(True)).new_database()
            config["broker_url"] = stack.enter_context(running_redis()).new_database()
        yield stack.enter_context(Service(folder, **config))
