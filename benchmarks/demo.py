"""How long `shiftwatch demo` takes to its first verdict, and to alarm on each fault.

python -m benchmarks.demo [--quick]
"""

import argparse
import re
import tempfile
import time
from pathlib import Path

from shiftwatch import Client
from shiftwatch.demo.detector import CHAMBERS, FAULTS
from tests.support.processes import Process, free_port
from tests.support.service import SHIFTWATCH, answers
from tests.support.waiting import wait_until


def timed(what, condition, start):
    value = wait_until(condition, what, timeout=600, interval=0.5)
    print(f"{time.perf_counter() - start:6.1f} s  {what}", flush=True)
    return value


def measure(client, start, faults):
    def judged():
        monitors = client.items("/api/monitors")
        return sum(monitor["state"] in ("good", "warning", "alarm") for monitor in monitors)

    timed("first verdict", judged, start)
    timed("a verdict for every chamber", lambda: judged() == len(CHAMBERS), start)
    for index, fault in enumerate(faults):
        name = CHAMBERS[index % len(CHAMBERS)].name
        switch = f"/api/demo/monitors/{name}/faults/{fault}"

        def state_is(state, name=name):
            return lambda: (monitor := client.monitor(name))["state"] == state and monitor

        wait_until(state_is("good"), f"{name} to be good", timeout=600, interval=0.5)
        client.request("PUT", switch, json={"on": True})
        monitor = timed(f"from the switch {fault} to alarm", state_is("alarm"), time.perf_counter())
        print(f"          {monitor['reason']}")
        client.request("PUT", switch, json={"on": False})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="Switch no fault on.")
    faults = [] if parser.parse_args().quick else list(FAULTS)
    port, start = free_port(), time.perf_counter()
    url = f"http://127.0.0.1:{port}"
    with (
        tempfile.TemporaryDirectory() as folder,
        Process(
            [SHIFTWATCH, "demo", "--port", port],
            Path(folder) / "log",
            lambda: answers(f"{url}/healthz"),
        ) as demo,
        Client(url, re.search(r"SHIFTWATCH_TOKEN=(\S+)", demo.output())[1]) as client,
    ):
        print(f"{time.perf_counter() - start:6.1f} s  the pages are served", flush=True)
        measure(client, start, faults)
