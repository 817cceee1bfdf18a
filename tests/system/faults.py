"""Uploading a fixed stream of batches while the installation's parts are killed and frozen."""

import itertools
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import httpx2

from tests.support.events import expo_csv
from tests.support.servers import running_postgres, running_redis
from tests.support.service import Service, ok
from tests.support.waiting import wait_until

MONITORS = ("fault-barrel", "fault-endcap")
LEASE_SECONDS = 3
EVENTS, WINDOW = 250, 4
_START = datetime(2025, 1, 1, tzinfo=UTC)


@dataclass(frozen=True)
class Outcome:
    batches: dict
    """By monitor: each batch's sequence and whole result, in order."""
    alarms: dict
    """By monitor: what happened to its statistical alarms, and at which sequence."""


def calibrate(service):
    """Create the monitors, and finish every null distribution that the stream will need."""
    policy = {"batch_seconds": 60, "remind_minutes": None}
    for seed, name in enumerate(MONITORS):
        settings = {"window": WINDOW, "toys": 400, "centres": 50}
        service.add_monitor(name, expo_csv(20_000, seed), settings, policy=policy)
        for sequence in range(WINDOW):
            service.upload(name, expo_csv(EVENTS, [seed, sequence]), run=0, sequence=sequence)
    _wait_for_cursors(service)
    wait_until(lambda: service.queue("calibration")["unfinished"] == 0, "the calibration", 600)


def upload_stream(service, n_batches, faults=(), urls=()):
    """Send the stream in as many slices as there are faults, each of which strikes one slice."""
    per_monitor = n_batches // len(MONITORS)
    slices = max(len(faults), 1)
    accepted = {name: [] for name in MONITORS}
    with ThreadPoolExecutor(len(MONITORS)) as pool:
        for number, fault in enumerate(faults or [None]):
            sequences = range(number * per_monitor // slices, (number + 1) * per_monitor // slices)
            under_way = threading.Event()
            senders = [
                pool.submit(_send, service, urls, name, sequences, accepted[name], under_way)
                for name in MONITORS
            ]
            if fault:
                assert under_way.wait(300), "No upload was accepted."
                fault()
            for sender in senders:
                sender.result()
            # The next fault should find the workers at work, not still starting.
            service.finished(accepted[MONITORS[0]][-1])
    _wait_for_cursors(service)
    return _outcome(service, accepted)


def cluster_faults(service, postgres, redis, second_serve, hits):
    """`hits` counts the faults that caught a worker in the middle of a batch."""

    def kill_workers():
        hits["killed"] += _freeze_at_work(service)
        _kill_and_start(*service.workers)

    def freeze_workers_past_their_lease():
        hits["frozen"] += _freeze_at_work(service)
        time.sleep(LEASE_SECONDS + 2)
        for worker in service.workers:
            worker.thaw()

    def freeze_redis():
        redis.freeze()
        try:
            newest = ok(service.api.get(f"/api/monitors/{MONITORS[0]}/batches?limit=1"))["items"]
            service.finished(newest[0]["id"])
            time.sleep(3)  # Longer than the clients wait for an answer.
        finally:
            redis.thaw()

    return [
        kill_workers,
        lambda: _kill_and_start(service.serve, second_serve),
        lambda: _kill_and_start(redis),
        lambda: _kill_and_start(postgres),
        freeze_redis,
        freeze_workers_past_their_lease,
    ]


def embedded_faults(service):
    def kill_computing_children():
        for child in service.serve.family()[1:]:
            child.kill()

    return [kill_computing_children, lambda: _kill_and_start(service.serve)]


def _send(service, urls, monitor, sequences, accepted, under_way):
    """As a DAQ script does: in order, retrying blindly, and now and then twice for no reason."""
    clients = itertools.cycle([service.client(service.token, url) for url in urls or [None]])
    for sequence in sequences:
        # A gross fault that comes and goes, and one so slight that mostly the window sees it.
        scale = {2: 1.8, 5: 1.2}.get(sequence // 5 % 8, 1)
        events = expo_csv(EVENTS, [MONITORS.index(monitor), 1, sequence], scale)
        taken_at = (_START + timedelta(minutes=sequence)).isoformat()
        labels = {"run": 1 + sequence // 50, "sequence": sequence, "taken_at": taken_at}

        def post(events=events, labels=labels):
            try:
                response = next(clients).post(
                    f"/api/monitors/{monitor}/batches", params=labels, content=events
                )
            except httpx2.TransportError:
                return None
            return response.status_code != 503 and ok(response)["id"]

        accepted.append(wait_until(post, "an upload to be accepted", 300))
        if sequence % 10 == 0:
            assert wait_until(post, "a repeated upload", 300) == accepted[-1]
        if sequence > sequences[0]:
            under_way.set()


def _kill_and_start(*processes):
    for process in processes:
        process.kill()
    for process in processes:
        process.start(wait=False)
    for process in processes:
        process.wait_ready()


def _freeze_at_work(service):
    """Freeze all workers, if possible while one of them holds a batch. Says whether one does."""
    for _ in range(50):
        for worker in service.workers:
            worker.freeze()
        if service.queue("live")["running"]:
            return True
        for worker in service.workers:
            worker.thaw()
        time.sleep(0.01)
    for worker in service.workers:
        worker.freeze()
    return False


def _caught_up(service):
    newest = (service.api.get(f"/api/monitors/{name}/batches?limit=1") for name in MONITORS)
    return all(ok(response)["items"][0]["settled"] for response in newest)


def _wait_for_cursors(service):
    wait_until(lambda: _caught_up(service), "every batch to be settled", 600)


def _outcome(service, accepted):
    batches, alarms = {}, {}
    for name in MONITORS:
        listed = [b for b in service.items(f"/api/monitors/{name}/batches")[::-1] if b["run"]]
        # A batch with two results would be listed twice.
        assert [batch["id"] for batch in listed] == accepted[name]
        assert Counter(batch["status"] for batch in listed) == {"done": len(listed)}
        batches[name] = [(batch["sequence"], batch["result"]) for batch in listed]
        sequence_of = {batch["id"]: batch["sequence"] for batch in listed}
        alarms[name] = []
        for alarm in service.items("/api/alarms", monitor=name, kind="shift"):
            log = ok(service.api.get(f"/api/alarms/{alarm['id']}"))["log"]
            steps = [(entry["action"], sequence_of.get(entry["batch_id"])) for entry in log]
            alarms[name].append((alarm["severity"], alarm["z"], alarm["batches"], steps))
    return Outcome(batches, alarms)


def disturbed_cluster(folder, n_batches, rounds=1, durable=False):
    """Two API processes and two workers, on a Postgres and a Redis of their own."""
    with running_postgres(durable) as postgres, running_redis() as redis:
        urls = {"database_url": postgres.new_database(), "broker_url": redis.new_database()}
        with Service(folder, workers=2, lease_seconds=LEASE_SECONDS, **urls) as service:
            second_serve, second_url = service.add_serve()
            second_serve.start()
            calibrate(service)
            hits = Counter()
            faults = cluster_faults(service, postgres, redis, second_serve, hits) * rounds
            return upload_stream(service, n_batches, faults, [service.url, second_url]), hits


def disturbed_embedded(folder, n_batches, rounds=1):
    with Service(folder, lease_seconds=LEASE_SECONDS) as service:
        calibrate(service)
        return upload_stream(service, n_batches, embedded_faults(service) * rounds)
