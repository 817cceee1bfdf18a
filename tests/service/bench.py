"""The API with its jobs run by hand, in this process, so that a test decides what happens when."""

import contextlib
import functools
from pkgutil import resolve_name

from shiftwatch_backend.calibration.nulls import stage_toys
from shiftwatch_backend.jobs import claims
from shiftwatch_backend.jobs.kinds import kind_named
from shiftwatch_stats.errors import InputError
from tests.support.events import expo_csv
from tests.support.inprocess import open_api
from tests.support.service import ok

QUICK = {"toys": 200, "widths": [0.5], "centres": 20, "scan": False}
REFERENCE = expo_csv(20_000, seed=0)


class Bench:
    def __init__(self, api):
        self.api = api
        self.service = api.app.state.service
        self._seed = 0

    @functools.cached_property
    def context(self):
        from shiftwatch_worker.context import Context  # Imports torch, which many tests never need.

        return Context(self.service.config, _Pipe(self.service))

    def monitor(self, name="m", reference=REFERENCE, settings=None, **fields):
        ok(self.api.post("/api/references", params={"name": name}, content=reference))
        body = {"name": name, "reference": name, "settings": QUICK | (settings or {}), **fields}
        return ok(self.api.post("/api/monitors", json=body))

    def fresh(self, n_events=250, scale=1.0):
        self._seed += 1
        return expo_csv(n_events, self._seed, scale)

    def send(self, events=None, monitor="m", headers=None, **labels):
        content = self.fresh() if events is None else events
        path = f"/api/monitors/{monitor}/batches"
        return self.api.post(path, params=labels, content=content, headers=headers)

    def upload(self, *arguments, **labels):
        return ok(self.send(*arguments, **labels))["id"]

    def judge(self, *arguments, **labels):
        batch_id = self.upload(*arguments, **labels)
        self.drain()
        return self.batch(batch_id)

    def get(self, path, **query):
        return ok(self.api.get(f"/api/{path}", params=query))

    def post(self, path, **body):
        return ok(self.api.post(f"/api/{path}", json=body))

    def patch(self, monitor="m", **body):
        return ok(self.api.patch(f"/api/monitors/{monitor}", json=body))

    def batch(self, batch_id):
        return self.get(f"batches/{batch_id}")

    def stored_files(self):
        root = self.service.storage.root
        return {path for path in root.glob("*/**/*") if path.is_file()}

    def claim(self, lane="live"):
        return claims.claim(self.service, lane)

    def compute(self, claim):
        if isinstance(claim.task, Exception):
            raise claim.task
        return resolve_name(kind_named(claim.kind).compute)(claim.task, self.context)

    def finish(self, claim):
        try:
            outcome = self.compute(claim)
        except InputError as error:
            claims.fail(self.service, claim, str(error), final=True)
        else:
            claims.complete(self.service, claim, outcome)

    def drain(self, lanes=("live", "calibration")):
        while claim := next(filter(None, map(self.claim, lanes)), None):
            self.finish(claim)


class _Pipe:
    """Answers a computation as the runner does."""

    def __init__(self, service):
        self._service = service

    def send(self, message):
        self._asked = message[1]

    def recv(self):
        with self._service.reading() as session:
            return stage_toys(session, *self._asked)


@contextlib.contextmanager
def open_bench(folder, **config):
    with open_api(folder, **{"window_wait_seconds": 3600} | config) as api:
        yield Bench(api)
