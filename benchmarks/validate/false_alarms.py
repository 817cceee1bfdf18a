"""How often a healthy detector fires, with default settings and the first stage of toys alone."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import stats

from benchmarks.validate.dimuons import dimuons
from benchmarks.validate.tools import Monitor, generator, mean_and_error, table
from benchmarks.workloads import exponential
from shiftwatch.demo.detector import CHAMBERS
from shiftwatch_stats.settings import Settings


def thirty(rng, n):
    z = rng.standard_normal((n, 30))
    z[:, 1:] += 0.5 * z[:, :-1]
    return np.where(np.arange(30) % 3, z, np.exp(z / 2))


def heavy_tails(rng, n):
    return {"cauchy": rng.standard_cauchy(n), "pareto": rng.pareto(1.5, n)}


def discrete(rng, n):
    return {
        "channel": (rng.beta(2, 3, n) * 200).astype(int),
        "hits": rng.poisson(3, n),
        "trigger": rng.choice(["muon", "jet", "random"], n, p=[0.7, 0.29, 0.01]),
    }


def duplicated(rng, n):
    rounded = rng.standard_normal(n).round(1)
    return {
        "a": rounded,
        "copy": rounded,
        "charge": rng.exponential(size=n) * (rng.random(n) < 0.6),
    }


def two_normals(rng, n):
    return {"x": rng.standard_normal(n), "y": rng.standard_normal(n)}


def reweighted(rng, n):
    """Drawn too wide and off centre, with the weights that make it `two_normals`."""
    x = rng.normal(0.4, 1.3, n)
    return {
        "x": x,
        "y": rng.standard_normal(n),
        "weight": stats.norm.pdf(x) / stats.norm.pdf(x, 0.4, 1.3),
    }


def hits(rng, n):
    """About six rows for each event, which share its time and lie near its track."""
    event = np.repeat(np.arange(n // 6), 1 + rng.poisson(5, n // 6))
    time, track = rng.standard_normal((2, n // 6))[:, event]
    return {"event": event, "time": time, "x": track + 0.2 * rng.standard_normal(len(event))}


@dataclass(frozen=True)
class Scenario:
    draw: Callable
    n_reference: int = 25_000
    sizes: tuple[int, int] = (250, 250)
    draw_reference: Callable | None = None


SCENARIOS = {
    "1 feature": Scenario(exponential, 100_000, (1000, 1000)),
    "6 features": Scenario(dimuons),
    "30 features": Scenario(thirty),
    "heavy tails": Scenario(heavy_tails),
    "discrete and text": Scenario(discrete),
    "duplicated values": Scenario(duplicated),
    "sizes vary tenfold": Scenario(two_normals, 50_000, (70, 700)),
    "weighted reference": Scenario(two_normals, 40_000, draw_reference=reweighted),
    "small reference": Scenario(dimuons, 5000),
    "the demo's drift tubes": Scenario(lambda rng, n: CHAMBERS[0].record(n, rng)),
    "six rows an event": Scenario(hits, 50_000, (500, 500)),
}


def p_values(name, batches, reference, window=8):
    """The p-values of fresh batches, and of every second full window."""
    scenario, rng = SCENARIOS[name], generator("false alarms", name, reference)
    events = (scenario.draw_reference or scenario.draw)(rng, scenario.n_reference)
    monitor = Monitor(events, Settings(window=window), stages=1)
    own, windows, fits = [], [], []
    for index in range(batches):
        size = round(np.exp(rng.uniform(*np.log(scenario.sizes))))
        judged = monitor.judge(scenario.draw(rng, size))
        own.append(judged.result.p_value)
        fits = [*fits, judged.fit][-window:]
        if window > 1 and len(fits) == window and index % 2:
            windows.append(monitor.window(fits).p_value)
    return np.array(own), np.array(windows)


def rates(each, scale):
    rows, pooled = [], []
    for name, scenario in SCENARIOS.items():
        own, windows = zip(
            *each(partial(p_values, name, round(400 * scale)), range(12)), strict=True
        )
        pooled.append((np.concatenate(own), np.concatenate(windows)))
        sizes = " to ".join(map(str, sorted(set(scenario.sizes))))
        fired = (mean_and_error(np.mean(np.array(p) <= 0.01, 1), 2, 100) for p in (own, windows))
        rows.append([name, f"{scenario.n_reference:,}", sizes, *fired])
        print(rows[-1], file=sys.stderr)
    batches, windows = (np.concatenate(p) for p in zip(*pooled, strict=True))
    rates = table(["", "N_R", "n", "batch, %", "window, %"], rows)
    return f"{rates}\n\n{_counted({'all batches above': batches, 'all windows above': windows})}"


def _counted(found):
    levels = 1e-3, 1e-4, 1e-5
    return table(
        ["", "tests", *(f"p ≤ {level:g}" for level in levels)],
        [
            [
                name,
                f"{len(p):,}",
                *(f"{np.sum(p <= x)} ({len(p) * x:.3g} expected)" for x in levels),
            ]
            for name, p in found.items()
        ],
    )
