"""A small monitor that calibrates quickly, and batches for it."""

import itertools

import numpy as np

from tests.support.events import csv_bytes
from tests.support.service import ok, unique

QUICK = {"toys": 200, "widths": [1], "centres": 30, "window": 1}
# The tests' batches come in bursts, which the default policy would take for a dying detector.
PATIENT = {"batch_seconds": 60, "no_data_seconds": 86_400}


def events(count, seed, *, hot=0, feature="energy"):
    """`hot` of the events sit at one energy."""
    random = np.random.default_rng(seed)
    energy = random.exponential(size=count)
    energy[:hot] = random.normal(3, 0.01, hot)
    return csv_bytes(**{feature: energy, "angle": random.normal(size=count)})


class Detector:
    def __init__(self, service, feature="energy", settings=None, **fields):
        self.service, self.name, self._feature = service, unique("drift"), feature
        self.api = f"/api/monitors/{self.name}"
        self.page = f"/monitors/{self.name}"
        self.overview = f"/?find={self.name}"
        self._seeds = itertools.count(1)
        reference = events(8000, 0, feature=feature)
        fields = {"policy": PATIENT, "subsystem": self.name} | fields
        service.add_monitor(self.name, reference, QUICK | (settings or {}), **fields)

    def send(self, hot=0, count=1000, **labels):
        batch = events(count, next(self._seeds), hot=hot, feature=self._feature)
        return self.service.upload(self.name, batch, wait=120, **labels)

    def monitor(self):
        return ok(self.service.api.get(self.api))

    def open_alarm(self):
        query = {"monitor": self.name, "status": "open"}
        (alarm,) = ok(self.service.api.get("/api/alarms", params=query))["items"]
        return alarm
