"""The service under load: 20 `expo` batches a second, then beside a calibration, then a burst.

Batches leave on schedule whether or not earlier ones were answered, and each time counts from the
moment at which its batch was due. The load comes from this machine and shares its cores.
"""

import argparse
import http.client
import itertools
import json
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from tests.support.events import expo_csv
from tests.support.service import running
from tests.support.waiting import wait_until

EXPO = {"scaling": "none", "centres": 1000, "widths": [0.1, 0.3, 0.7, 1.4, 3.0]}
RATE, BURST_RATE, BURST_SECONDS = 20, 200, 5


class Sender:
    """Uses `http.client`, which takes a tenth of the CPU time that a fuller client does."""

    def __init__(self, service):
        self._address = service.url.removeprefix("http://")
        token = service.new_token("uploader", monitors=["expo"])
        self._headers = {"Authorization": f"Bearer {token}"}
        self._files = [expo_csv(2000, [1, seed]) for seed in range(200)]
        self._sequence = itertools.count()

    def send(self, due, wait):
        """The seconds from `due` to the answer, which with `wait` holds the verdict."""
        sequence = next(self._sequence)
        connection = http.client.HTTPConnection(self._address)
        path = f"/api/monitors/expo/batches?run=1&sequence={sequence}&wait={wait}"
        connection.request("POST", path, self._files[sequence % len(self._files)], self._headers)
        response = connection.getresponse()
        body = json.load(response)
        connection.close()
        assert response.status == (200 if wait else 202), body
        assert not wait or body["result"]["z"] is not None, body
        return time.monotonic() - due

    def stream(self, rate, seconds, wait=600, stop=None):
        start, answers = time.monotonic(), []
        with ThreadPoolExecutor(500) as pool:
            for number in range(int(rate * seconds)):
                if stop is not None and stop.is_set():
                    break
                due = start + number / rate
                time.sleep(max(0, due - time.monotonic()))
                answers.append(pool.submit(self.send, due, wait))
        return np.array([answer.result() for answer in answers])


def in_words(seconds):
    median, p95, worst = 1000 * np.quantile(seconds, [0.5, 0.95, 1])
    return f"{len(seconds)} batches, median {median:.0f} ms, 95 % {p95:.0f} ms, max {worst:.0f} ms"


def megabytes(service):
    family = (member for process in service.processes for member in process.family())
    return sum(member.memory_info().rss for member in family) / 1e6


def wait_idle(service, lane):
    wait_until(lambda: service.queue(lane)["unfinished"] == 0, f"the {lane} lane", 1800, 0.5)


def steady(service, sender, seconds):
    with ThreadPoolExecutor(1) as pool:
        stream = pool.submit(sender.stream, RATE, seconds)
        memory, queue = [], []
        for _ in range(10):
            time.sleep(seconds / 10)
            memory.append(round(megabytes(service)))
            queue.append(service.queue("live")["unfinished"])
    print(f"  {RATE}/s for {seconds} s, upload to verdict: {in_words(stream.result())}")
    print(f"    at each tenth: queue {queue}, MB {memory}")


def beside_a_calibration(service, sender, seconds):
    stop = threading.Event()
    service.add_monitor("other", expo_csv(200_000, 2), EXPO)
    with ThreadPoolExecutor(1) as pool:
        stream = pool.submit(sender.stream, RATE, seconds, stop=stop)
        while not stream.done() and service.queue("calibration")["unfinished"]:
            time.sleep(0.5)
        stop.set()
    print(f"  during another monitor's calibration: {in_words(stream.result())}")
    service.api.delete("/api/monitors/other").raise_for_status()
    wait_idle(service, "calibration")


def burst(service, sender):
    start = time.monotonic()
    answers = sender.stream(BURST_RATE, BURST_SECONDS, wait=0)
    accepted = time.monotonic() - start
    wait_idle(service, "live")
    print(f"  burst of {BURST_RATE}/s for {BURST_SECONDS} s, upload to 202: {in_words(answers)}")
    print(f"    all accepted after {accepted:.1f} s, judged after {time.monotonic() - start:.1f} s")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mode", choices=["embedded", "cluster"], help="default: both")
    parser.add_argument("--seconds", type=int, default=600, help="of steady load")
    parser.add_argument("--quick", action="store_true", help="20 s of steady load, fewer toys")
    arguments = parser.parse_args()
    seconds, toys = (20, 400) if arguments.quick else (arguments.seconds, None)
    for mode in [arguments.mode] if arguments.mode else ["embedded", "cluster"]:
        print(mode, flush=True)
        with tempfile.TemporaryDirectory() as folder, running(mode, folder) as service:
            service.add_monitor("expo", expo_csv(200_000, 0), EXPO | {"toys": toys})
            sender = Sender(service)
            for _ in range(10):  # Batch and windows ask for their null distributions.
                sender.send(0, wait=600)
            wait_idle(service, "live")
            wait_idle(service, "calibration")
            steady(service, sender, seconds)
            beside_a_calibration(service, sender, min(seconds, 60))
            burst(service, sender)


if __name__ == "__main__":
    main()
