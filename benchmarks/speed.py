"""Shiftwatch and Falkon side by side: python -m benchmarks.speed [WORKLOAD...]

Each workload runs in a process of its own, so that its peak memory is its own. Times are for the
kernel members at all widths together, and are medians wherever a step is repeated.
"""

import argparse
import importlib.util
import multiprocessing
import resource
import statistics
from concurrent.futures import ProcessPoolExecutor
from itertools import cycle
from unittest.mock import patch

import numpy as np
import torch

from benchmarks.timing import ON_GPU, median_seconds, shown, steady_seconds, timed, without_replay
from benchmarks.validate.tools import table
from benchmarks.workloads import WORKLOADS
from shiftwatch_stats import fit
from shiftwatch_stats.calibration import simulate
from shiftwatch_stats.device import default_device
from shiftwatch_stats.encoded import Encoded
from shiftwatch_stats.falkon_solver import logistic_falkon
from shiftwatch_stats.plan import Rung
from shiftwatch_stats.sample import Sample
from shiftwatch_stats.solving import solve
from tests.stats.oracle import Oracle, agrees

PEER = "Falkon" if importlib.util.find_spec("falkon") else "the float64 oracle"
TOYS = 100_000
CONFIGURATIONS = {"plain": {}, "keops": {"keops_active": "force"}}


def machine_limits():
    """Float32 operations, float64 operations, and bytes read from memory, in a second."""
    size, device = 8192 if ON_GPU else 2048, default_device()
    matrices = (torch.rand(size, size, dtype=t, device=device) for t in (torch.float, torch.double))
    flops = [2 * size**3 / median_seconds(lambda m=m: m @ m, 7) for m in matrices]
    block = torch.rand(32 * size**2, device=device)
    return *flops, block.nbytes / median_seconds(block.sum, 7)


def peak_gigabytes():
    if ON_GPU:
        return torch.cuda.max_memory_allocated() / 2**30
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def iterations_of(call):
    """How many matrix products each solve takes."""
    counts, solver = [], fit.conjugate_gradients

    def counting(matrix, *arguments):
        calls = []
        solution = solver(lambda v: calls.append(1) or matrix(v), *arguments)
        counts.append(len(calls))
        return solution

    with patch.object(fit, "conjugate_gradients", counting), without_replay():
        call()
    return np.array(counts)


def samples(name):
    workload, rng = WORKLOADS[name], np.random.default_rng(1)
    return workload, *workload.samples(rng), Sample.of(workload.draw(rng, workload.n)), rng


def ours(name):
    workload, reference, centres, batch, rng = samples(name)
    # Start the libraries' threads, as they are in a worker that has been running.
    small = WORKLOADS["tube"].prepare(reference.take(slice(500)), centres.take(slice(50))).family
    solve(small, Encoded(small, batch.take(slice(100))), 100)
    prepare, model = timed(lambda: workload.prepare(reference, centres, scan=False, toys=TOYS))
    family = model.family

    def live(events=batch):
        return [float(s.t) for s in solve(family, Encoded(family, events), workload.n)]

    first, t = timed(live)
    slow = name == "large" and not ON_GPU
    fresh = cycle([Sample.of(workload.draw(rng, workload.n)) for _ in range(41)])
    # The chunks that workers get of a long calibration. The first also makes the pool's features.
    chunks = model.plan.stages(Rung(size=workload.n))[-1][: 1 if slow else 5 if ON_GPU else 3]
    found = {
        "prepare": prepare,
        "cold": prepare + first,
        "live": steady_seconds(lambda: live(next(fresh))),
        "toy": statistics.median(timed(lambda c=c: simulate(model, c))[0] / c.toys for c in chunks),
        "memory": peak_gigabytes(),
        "t": t,
        "points": [family.scaling.apply(each) for each in (batch, reference, centres)],
    }
    # The least work that each step's method takes. Preparation is in float64.
    steps, n = iterations_of(live), workload.n
    sizes = np.array([len(basis.mean) for basis in family.bases])
    widths = np.array([basis.projection.element_size() for basis in family.bases])
    ranks = np.array([basis.rank(n, family.ridge(n)) for basis in family.bases])
    probe = sum(phi.numel() for phi in family.probe_features)
    return found | {
        "prepare flops": 1.0 * workload.n_reference * sizes @ sizes,
        "live bytes": (2 * steps + 2) * widths @ (sizes * (n + sizes)) + 4 * probe,
        "toy flops": 2 * probe + (steps + 0.5) * ranks @ np.minimum(4 * n, 32 * ranks),
    }


def theirs(name, points, configuration):
    workload = WORKLOADS[name]
    batch, reference, centres = points

    def falkon(width):
        tensors = map(torch.from_numpy, points)
        options = CONFIGURATIONS[configuration]
        _, f = logistic_falkon(*tensors, width, workload.n, [workload.penalty], **options)
        return float(2 * (f[: len(batch)].sum() - len(batch) * f[len(batch) :].expm1().mean()))

    def oracle(width):
        return Oracle(reference, centres, width, workload.penalty).t(batch)

    if PEER == "Falkon":
        # KeOps compiles on first use, which is not counted.
        few = (torch.from_numpy(each[:100]) for each in points)
        logistic_falkon(*few, 1.0, 100, [1e-3], **CONFIGURATIONS[configuration])
    t = {}
    fit_one = falkon if PEER == "Falkon" else oracle
    seconds = steady_seconds(lambda: t.update({w: fit_one(w) for w in workload.widths}))
    return seconds, list(t.values())


def alone(call, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(call, *arguments).result()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=list(WORKLOADS))
    parser.add_argument("--no-peer", action="store_true", help="time Shiftwatch alone")
    parser.add_argument("--falkon", choices=CONFIGURATIONS, help="default: both, and the faster")
    arguments = parser.parse_args()
    flops, double_flops, bandwidth = alone(machine_limits)
    device = torch.cuda.get_device_name() if ON_GPU else "the CPU"
    print(f"Against {PEER}, on {device} with {torch.get_num_threads()} threads.")
    print(
        f"It does {flops / 1e9:,.0f} GFLOP/s in float32 and {double_flops / 1e9:,.0f} in float64,"
    )
    print(f"and reads {bandwidth / 1e9:,.0f} GB/s.\n")
    steps, times, limits = ("live", "toy", "cold"), [], []
    for name in arguments.workloads:
        found, peer = alone(ours, name), ["not run"] * 5
        if not arguments.no_peer:
            ways = [arguments.falkon] if arguments.falkon else list(CONFIGURATIONS)
            runs = {
                way: alone(theirs, name, found["points"], way)
                for way in ways[: 1 + (PEER == "Falkon")]
            }
            seconds, t = min(runs.values())
            print(
                name,
                {way: shown(run[0]) for way, run in runs.items()},
                np.round([found["t"], t], 2).tolist(),
            )
            ratios = (f"{seconds / found[step]:,.1f}×" for step in steps)
            peer = [shown(seconds), *ratios, f"{agrees(found['t'], t).sum()} of {len(t)}"]
        times.append([name, *(shown(found[step]) for step in ("prepare", "live", "toy")), *peer])
        shares = (
            found["prepare flops"] / double_flops / found["prepare"],
            found["live bytes"] / bandwidth / found["live"],
            found["toy flops"] / flops / found["toy"],
        )
        limits.append([name, f"{found['memory']:.1f} GB", *(f"{share:.0%}" for share in shares)])
        print(times[-1], limits[-1], flush=True)
    ratios = [f"{step}, ratio" for step in steps]
    print("\n" + table(["", "prepare", "live batch", "toy", PEER, *ratios, "t agrees"], times))
    header = ["", "peak memory", "prepare, of arithmetic", "live, of memory", "toy, of arithmetic"]
    print("\n" + table(header, limits))


if __name__ == "__main__":
    main()
