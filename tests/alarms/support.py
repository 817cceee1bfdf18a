"""Made-up results, and a control room that takes them in without any fitting."""

import contextlib
import itertools
from datetime import UTC, datetime, timedelta

from scipy import stats

from shiftwatch_backend.alarms import hooks, periodic, state
from shiftwatch_backend.alarms.observation import Observation
from shiftwatch_backend.database.base import utcnow
from shiftwatch_backend.monitors.lookup import monitor_named
from shiftwatch_backend.monitors.tables import Monitor
from shiftwatch_stats.results import Finding, Range, Result, Window
from tests.support.inprocess import open_api
from tests.support.service import ok

START = datetime(2026, 5, 1, tzinfo=UTC)


def finding(feature="eta", low=0.98, high=1.02, local_z=9):
    return Finding(
        features=[feature],
        text=f"{feature} {low} to {high}: 0 events seen, 19 expected",
        direction="deficit",
        ranges=[Range(feature=feature, low=low, high=high)],
        seen=0,
        expected=19,
        local_z=local_z,
    )


def result(z, *, window=None, span=8, findings=(), n_events=1000):
    if z is None:
        return Result(n_events=n_events, p_value=None, z=None, reason="Too few events.")
    if window is not None:
        p = stats.norm.sf(window)
        window = Window(
            batches=span, n_events=n_events * span, p_value=p, z=window, extrapolated=False
        )
    return Result(
        n_events=n_events, p_value=stats.norm.sf(z), z=z, window=window, findings=list(findings)
    )


def observation(index, z, *, window=None, findings=(), n_events=1000, **labels):
    judged = result(z, window=window, findings=findings, n_events=n_events)
    labels.setdefault("time", START + timedelta(seconds=20 * index))
    return Observation(batch_id=index, n_events=n_events, result=judged, **labels)


class Room:
    """An installation in this process. Its clock starts now and moves only by `wait`."""

    def __init__(self, api):
        self.api = api
        self.service = api.app.state.service
        self.now = utcnow()
        self._ids = itertools.count(1)

    def add(self, name, subsystem="", instructions="", **policy):
        with self.service.writing() as session:
            session.add(
                Monitor(name=name, subsystem=subsystem, instructions=instructions, policy=policy)
            )

    @contextlib.contextmanager
    def locked(self, name):
        with self.service.writing() as session:
            yield session, monitor_named(session, name, lock=True)

    def feed(self, name, *zs, every=0, taken_at=None, **labels):
        """Accept and pass a batch for each Z, and return the last one's id."""
        for z in zs:
            self.now += timedelta(seconds=every)
            batch = observation(next(self._ids), z, time=taken_at or self.now, **labels)
            with self.locked(name) as (session, monitor):
                hooks.on_accept(session, monitor, self.now, taken_at)
                hooks.on_advance(session, monitor, batch, self.now)
        return batch.batch_id

    def wait(self, seconds):
        self.now += timedelta(seconds=seconds)
        periodic.tick(self.service, self.now)

    def status(self, name, **progress):
        with self.service.reading() as session:
            monitor = monitor_named(session, name)
            found = state.statuses(session, {monitor: state.Progress(**progress)}, self.now)
            return found[monitor.id]

    def get(self, path, **params):
        return ok(self.api.get(f"/api{path}", params=params))

    def post(self, path, **body):
        return ok(self.api.post(f"/api{path}", json=body or None))

    def alarms(self, **filters):
        return self.get("/alarms", **filters)["items"][::-1]

    def actions(self, alarm):
        return [entry["action"] for entry in self.get(f"/alarms/{alarm['id']}")["log"]]


@contextlib.contextmanager
def open_room(folder, **config):
    with open_api(folder, **config) as api:
        yield Room(api)
