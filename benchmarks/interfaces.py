"""The same work through Python, the command, REST and the page.

python -m benchmarks.interfaces [CASE...] [--no-pages]
"""

import argparse
import contextlib
import json
import statistics
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.features import per_batch
from benchmarks.timing import median_seconds, shown, timed
from benchmarks.validate.dimuons import FAULTS, dimuons
from benchmarks.validate.tools import Monitor, table
from shiftwatch_stats.search.dijets import REGION, dijets
from shiftwatch_stats.search.run import search
from shiftwatch_stats.settings import Settings
from tests.browser.scripts import DRAWN
from tests.support.browser import running_chromium
from tests.support.events import csv_bytes
from tests.support.service import Service, ok
from tests.support.waiting import wait_until


def in_runs(rng, n):
    return dimuons(rng, n) | {"run": np.arange(n) % 20}


def wide(rng, n):
    return {f"x{i}": column for i, column in enumerate(rng.standard_normal((100, n)))}


def hits(rng, n):
    """Four rows an event, with integers, text and gaps."""
    return {
        "event": np.arange(n) // 4,
        "wire": rng.binomial(95, rng.beta(2, 2, n)),
        "side": rng.choice(["left", "right", "both"], n, p=[0.5, 0.45, 0.05]),
        "drift": np.where(rng.random(n) < 0.02, np.nan, rng.uniform(0, 390, n).round()),
        "charge": rng.lognormal(2, 0.6, n),
    }


# What draws the reference and its size, the same for a batch, and the settings.
MONITORS = {
    "usual": (dimuons, 50_000, dimuons, 1000, {}),
    "between": (dimuons, 50_000, dimuons, 5700, {}),
    "faulty": (dimuons, 50_000, FAULTS["10 % sign flips"][0], 1000, {}),
    "runs": (in_runs, 50_000, dimuons, 1000, {}),
    "tolerance": (dimuons, 50_000, dimuons, 1000, {"tolerances": {"pt1": {"scale": 0.01}}}),
    "small": (dimuons, 3000, dimuons, 150, {}),
    "wide": (wide, 50_000, wide, 1000, {}),
    "hits": (hits, 500_000, hits, 12_000, {}),
}
SEARCHES = {"small-search": 20_000, "search": 250_000}


@contextlib.contextmanager
def idle_service(folder):
    """One that has been running, so that its lanes have their processes."""

    def ready():
        return sum(bool(w["device"]) for w in ok(service.api.get("/api/system"))["workers"]) > 1

    with Service(folder) as service:
        wait_until(ready, "the lanes' processes")
        yield service


def command(folder, *arguments):
    def run():
        assert "z" in json.loads(Service(folder, cache_dir=folder).run(*arguments, "--json").stdout)

    return timed(run)[0]


def drawn(browser, service, path):
    """From the request to the last figure painted, once the browser has the scripts."""
    if browser is None:
        return None
    with contextlib.closing(browser.new_page(viewport={"width": 1920, "height": 1080})) as page:
        page.goto(service.sign_in_link(path))
        times = [page.goto(service.url + path) and page.evaluate(DRAWN) for _ in range(5)]
    return statistics.median(times) / 1000


def monitor_times(name, folder, browser):
    draw_reference, n_reference, draw, n, settings = MONITORS[name]
    rng = np.random.default_rng(2)
    reference, batch = draw_reference(rng, n_reference), draw(rng, n)

    def first_in_python():
        monitor = Monitor(reference, Settings(**settings).for_monitor(), stages=1)
        monitor.judge(batch)
        return monitor

    python_first, monitor = timed(first_in_python)
    python_later = per_batch(monitor, lambda: draw(rng, n))
    files = [folder / "reference.csv", folder / "batch.csv"]
    for file, events in zip(files, (reference, batch), strict=True):
        file.write_bytes(csv_bytes(**events))
    compared = [
        command(folder, "compare", *files, "--settings", json.dumps(settings)) for _ in "12"
    ]
    unsent = iter([csv_bytes(**draw(rng, n)) for _ in range(19)])

    def first_through_rest():
        service.add_monitor("m", files[0].read_bytes(), settings)
        return service.judge("m", files[1].read_bytes())

    def verdict():
        assert service.upload("m", next(unsent), wait=120)["status"] == "done"

    with idle_service(folder) as service:
        rest_first, judged = timed(first_through_rest)
        assert judged["result"]["z"] is not None
        median_seconds(verdict, 8)  # The windows ask for their toys.
        rest_later = median_seconds(verdict, 11)
        page = drawn(browser, service, f"/batches/{judged['id']}")
    return python_first, rest_first, *compared, python_later, rest_later, page


def search_times(name, folder, browser):
    data, simulation = (dijets(SEARCHES[name], seed=seed) for seed in (0, 1))
    python = timed(lambda: search(data, simulation, resonant="mjj", region=REGION))[0]
    (file := folder / "data.csv").write_bytes(csv_bytes(**data))
    (simulated := folder / "simulation.csv").write_bytes(csv_bytes(**simulation))
    region = ",".join(map(str, REGION))
    options = "--reference", simulated, "--resonant", "mjj", "--region", region
    by_command = command(folder, "search", file, *options)

    def through_rest():
        post = service.api.post
        ok(post("/api/references", params={"name": "s"}, content=simulated.read_bytes()))
        asked = {"resonant": "mjj", "region": region, "simulation": "s"}
        started = ok(post("/api/searches/file", params=asked, content=file.read_bytes()))
        path = f"/searches/{started['id']}"
        wait_until(lambda: ok(service.api.get(f"/api{path}"))["result"], "the search")
        return path

    with idle_service(folder) as service:
        rest, path = timed(through_rest)
        return python, rest, by_command, drawn(browser, service, path)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    cases = [*MONITORS, *SEARCHES]
    parser.add_argument("cases", nargs="*", default=cases, help=", ".join(cases))
    parser.add_argument("--no-pages", action="store_true", help="do without Chromium")
    arguments = parser.parse_args()
    first = ["first verdict: Python", "REST", "`compare`", "repeated"]
    studies = [
        (MONITORS, monitor_times, [*first, "later batches: Python", "REST", "page"]),
        (SEARCHES, search_times, ["Python", "REST", "`search`", "page"]),
    ]
    with contextlib.nullcontext() if arguments.no_pages else running_chromium() as browser:
        for known, measure, header in studies:
            print("\n" + table(["", *header], []))
            for name in filter(known.__contains__, arguments.cases):
                with tempfile.TemporaryDirectory() as folder:
                    times = measure(name, Path(folder), browser)
                print(
                    f"| `{name}` | {' | '.join(shown(t) if t else '' for t in times)} |", flush=True
                )


if __name__ == "__main__":
    main()
