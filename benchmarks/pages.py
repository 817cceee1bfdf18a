"""The dashboard in Chromium: time to draw, time to the lost-connection banner, and memory.

`draw` uses 200 monitors and a million results, most of them on the monitor that is drawn.
`memory` records a page as batches arrive, and plays the recordings through the page's own update
function, without the pauses that a live page keeps.
"""

import argparse
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
import structlog

from tests.browser.detector import PATIENT, Detector
from tests.browser.scripts import DRAWN, PLAY
from tests.service.bench import open_bench
from tests.service.history import write_history
from tests.support.browser import running_chromium
from tests.support.inprocess import ADMIN_TOKEN
from tests.support.service import Service, running

SPIKE_Z = 9.0


def fill(folder, monitors, results):
    random = np.random.default_rng(0)
    structlog.configure(logger_factory=structlog.ReturnLoggerFactory())
    with open_bench(folder) as bench:
        for index in range(monitors):
            name = f"m{index}"
            full = {"widths": None, "scan": True, "window": 2} if index == 0 else {"window": 1}
            bench.monitor(name, settings=full, subsystem=f"part {index % 10}", policy=PATIENT)
            z = random.normal(size=results - 1000 * (monitors - 1) if index == 0 else 1000)
            z[len(z) // 3] = SPIKE_Z
            write_history(bench.service, name, z)
            for _ in range(100 if index == 0 else 1):
                bench.upload(monitor=name)
            bench.drain()
        bench.drain(["analysis"])


def draw(browser, folder, quick):
    monitors, results = (20, 50_000) if quick else (200, 1_000_000)
    fill(folder / "data", monitors, results)
    print(f"{monitors} monitors, {results:,} results; from the request to the last figure painted")
    with Service(folder, admin_token=ADMIN_TOKEN) as service:
        page = browser.new_page(viewport={"width": 1920, "height": 1080})
        page.goto(service.sign_in_link("/account", ADMIN_TOKEN))
        for path in ("/", "/?wall=1", "/monitors/m0", "/monitors/m0?span=all"):
            times = []
            for _ in range(6):
                page.goto(service.url + path)
                times.append(page.evaluate(DRAWN))
            print(
                f"{path:24} first {times[0]:5.0f} ms, then {statistics.median(times[1:]):5.0f} ms"
            )
        shown = page.evaluate("document.getElementById('trend').data.flatMap((t) => t.text ?? [])")
        print(f"The one spike is drawn: {any(f'Z {SPIKE_Z}' in text for text in shown)}")
        page.close()


def banner(browser, folder, _quick):
    with running("cluster", folder) as service:
        page = browser.new_page()
        page.goto(service.sign_in_link("/"))
        for name, process in (("server", service.serve), ("worker", service.workers[0])):
            page.locator("body:not(.offline)").wait_for(timeout=120_000)
            process.freeze()
            try:
                start = time.monotonic()
                page.locator("body.offline .banner:visible").wait_for()
                print(f"From a frozen {name} to the banner: {time.monotonic() - start:.1f} s")
            finally:
                process.thaw()


def memory(browser, folder, quick):
    updates = 200 if quick else 10_000
    with Service(folder) as service:
        detector = Detector(service, settings={"window": 2})
        recordings = {"/": [], detector.page: []}
        for sequence in range(40):
            detector.send(count=500, hot=60 * (20 <= sequence < 25), run=1, sequence=sequence)
            for path, recorded in recordings.items():
                recorded.append(service.api.get(path).text)
        for path, recorded in recordings.items():
            page = browser.new_page()
            page.goto(service.sign_in_link(path))
            page.evaluate("(pages) => { window.recorded = pages; }", recorded)
            tools = page.context.new_cdp_session(page)
            print("overview" if path == "/" else "monitor")
            for step in range(1, 11):
                page.evaluate(PLAY, updates // 10)
                tools.send("HeapProfiler.collectGarbage")
                heap = tools.send("Runtime.getHeapUsage")["usedSize"] / 1e6
                counts = tools.send("Memory.getDOMCounters")
                print(
                    f"{step * updates // 10:8,} updates: {heap:5.1f} MB, "
                    f"{counts['nodes']:,} nodes, {counts['jsEventListeners']} listeners",
                    flush=True,
                )
            page.close()


def main():
    parts = {"draw": draw, "banner": banner, "memory": memory}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=parts, default="draw")
    parser.add_argument("--quick", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, running_chromium() as browser:
        parts[options.part](browser, Path(folder), options.quick)


if __name__ == "__main__":
    main()
