"""The simulated data acquisition. It knows the service only as any other client does."""

import itertools
import threading
from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from shiftwatch.client import Client
from shiftwatch.demo.detector import CHAMBERS, Chamber
from shiftwatch.demo.switches import Active
from shiftwatch.errors import Refused
from shiftwatch_stats.search.dijets import REGION, dijets

BATCH_EVENTS = 1000
REFERENCE_EVENTS = 60_000
BATCHES_PER_RUN = 60
FIRST_RUN = 1001
# Fewer than the defaults, so that a laptop soon has all four chambers calibrated.
SETTINGS = {"centres": 150, "toys": 1000}

INSTRUCTIONS = (
    "This chamber is simulated. On an alarm, read the finding, acknowledge the alarm, and mend "
    "the chamber by switching its fault off."
)


def take_data(client: Client, active: Active, seconds: float, stop: threading.Event) -> None:
    """Set the monitors up, and post a batch for each chamber every `seconds` until `stop`."""
    rng = np.random.default_rng()
    for chamber in CHAMBERS:
        _add_monitor(client, chamber, seconds, rng)
    searched = False
    for run, sequence in _luminosity_blocks():
        for chamber in CHAMBERS:
            events = chamber.record(BATCH_EVENTS, rng, active[chamber.name])
            with suppress(Refused):  # The visitor may have deleted or changed the monitor.
                client.upload(chamber.name, events, run=run, sequence=sequence)
            if stop.wait(seconds / len(CHAMBERS)):
                return
        # The search would slow the first calibration, so it waits for that.
        if not searched and all(m["state"] != "calibrating" for m in client.items("/api/monitors")):
            _start_search(client)
            searched = True


def _luminosity_blocks() -> Iterator[tuple[int, int]]:
    for run in itertools.count(FIRST_RUN):
        for sequence in range(1, BATCHES_PER_RUN + 1):
            yield run, sequence


def _add_monitor(
    client: Client, chamber: Chamber, seconds: float, rng: np.random.Generator
) -> None:
    reference = f"simulated-{chamber.name}"
    client.add_reference(reference, chamber.record(REFERENCE_EVENTS, rng))
    client.create_monitor(
        chamber.name,
        reference,
        settings=SETTINGS,
        subsystem=f"{chamber.subsystem} (simulated)",
        instructions=INSTRUCTIONS,
        policy={"batch_seconds": seconds, "no_data_seconds": max(60, 5 * seconds)},
    )


def _start_search(client: Client) -> None:
    data, simulation = "generated-dijets-with-signal", "generated-dijets-background"
    client.add_reference(data, dijets(60_000, 1000, seed=0))
    client.add_reference(simulation, dijets(120_000, seed=1))
    settings = {"resonant": "mjj", "region": REGION}
    search = {"data": {"reference": data}, "simulation": simulation, "settings": settings}
    client.request("POST", "/api/searches", json=search)
