"""A detector whose gain differs by 1 % from one good run to the next."""

from functools import partial

import numpy as np
from scipy import special

from benchmarks.validate.tools import Monitor, generator, mean_and_error, table
from shiftwatch_backend.alarms.policy import Policy, thresholds
from shiftwatch_stats.sample import Sample
from shiftwatch_stats.settings import Settings

N, RUNS, RUN_EVENTS, GAIN_SPREAD = 2000, 20, 10_000, 0.01
PULLS = [-3, -2, 2, 3]
LUMINOSITY_BLOCK = 23.3
MODES = ["steady detector", "plain test", "20 reference runs", "declared tolerance"]


def detector(rng, n, gain=1.0, dead=0.0):
    """A calibration peak on a falling spectrum, and the hit's position, with a `dead` strip."""
    energy = np.where(rng.random(n) < 0.6, rng.normal(100, 2, n), rng.exponential(60, n))
    position = rng.uniform(0, 1 - dead, n)
    return {"energy": gain * energy, "position": position + dead * (position > 0.4)}


def new_gain(rng, mode):
    return 1.0 if mode == "steady detector" else rng.normal(1, GAIN_SPREAD)


def monitor_for(mode, rng, run_events=RUN_EVENTS, **settings):
    if mode == "20 reference runs":
        runs = [detector(rng, run_events, new_gain(rng, mode)) for _ in range(RUNS)]
        parts = [Sample.of(run | {"run": np.full(run_events, i)}) for i, run in enumerate(runs)]
        return Monitor(Sample.concatenate(parts), Settings(**settings), stages=1)
    if mode == "declared tolerance":
        settings["tolerances"] = {"energy": {"scale": GAIN_SPREAD}}
    return Monitor(detector(rng, RUNS * run_events), Settings(**settings), stages=1)


def outcomes(mode, trials, reference):
    """Rates at p ≤ 0.01: good batch, good window, dead strip, 8 % gain. Then two at Z ≥ 3."""
    rng = generator("runs", mode, reference)
    monitor = monitor_for(mode, rng, window=8)
    rows = []
    for _ in range(trials):
        gain = new_gain(rng, mode)
        judged = [monitor.judge(detector(rng, N, gain)) for _ in range(8)]
        window = monitor.window([each.fit for each in judged])
        dead = monitor.judge(detector(rng, N, gain, dead=0.008)).result
        drifted = monitor.judge(detector(rng, N, 1.08 * gain)).result
        good = np.mean([each.result.p_value <= 0.01 for each in judged])
        rows.append(
            [
                good,
                *(test.p_value <= 0.01 for test in (window, dead, drifted)),
                dead.z >= 3,
                drifted.z >= 3,
            ]
        )
    return np.mean(rows, 0)


def moving_gain(each, scale):
    rows = []
    for mode in MODES:
        found = np.array(list(each(partial(outcomes, mode, round(50 * scale)), range(6))))
        rows.append([mode, *(mean_and_error(column, 1, 100) for column in found.T)])
    header = [
        "%",
        "good batch",
        "good window",
        "dead strip",
        "8 % gain",
        "dead strip, Z ≥ 3",
        "8 % gain, Z ≥ 3",
    ]
    return table(header, rows)


def worst_z(mode, batches, reference):
    """The largest Z of any batch or window in one long run at each of `PULLS`."""
    rng = generator("long runs", mode, reference)
    monitor = monitor_for(mode, rng, window=8)
    found = []
    for pull in PULLS:
        fits, worst = [], -np.inf
        for _ in range(batches):
            judged = monitor.judge(detector(rng, N, 1 + pull * GAIN_SPREAD))
            fits = [*fits, judged.fit][-8:]
            worst = max(worst, judged.result.z, monitor.window(fits).z if len(fits) == 8 else 0)
        found.append(worst)
    return found


def long_runs(each, scale):
    """Each pull stands for all the runs between it and the next milder one.

    The runs beyond the outermost pulls count as alarms, so the last column is an upper estimate.
    """
    limit = thresholds(Policy(), LUMINOSITY_BLOCK, windowed=True).alarm_z
    shares = np.diff(special.ndtr(np.insert(PULLS, len(PULLS) // 2, 0)))
    rows = []
    for mode in MODES[2:]:
        z = np.array(list(each(partial(worst_z, mode, round(500 * scale)), range(3))))
        alarming = 1 - shares.sum() + (z >= limit).mean(0) @ shares
        rows.append([mode, *(f"{worst:.1f}" for worst in z.max(0)), f"{alarming:.2%}"])
    header = ["largest Z at a pull of", *PULLS, f"runs that reach Z = {limit:.2f}"]
    return table(header, rows)
