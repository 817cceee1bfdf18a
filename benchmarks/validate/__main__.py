"""python -m benchmarks.validate [STUDY...] [--scale X] [--jobs N]: prints Markdown tables."""

import argparse
import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor

import torch

from benchmarks.validate import detector, false_alarms, peaks, runs, widths, windows

STUDIES = {
    "null": peaks.null_of_t,
    "power": peaks.power,
    "windows": windows.power,
    "false-alarms": false_alarms.rates,
    "faults": detector.detection,
    "widths": widths.combination,
    "runs": runs.moving_gain,
    "long-runs": runs.long_runs,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="*", help=f"of {', '.join(STUDIES)}; default: all")
    parser.add_argument("--scale", type=float, default=1, help="times the usual number of trials")
    parser.add_argument("--jobs", type=int, default=os.process_cpu_count())
    arguments = parser.parse_args()
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(arguments.jobs, context, torch.set_num_threads, (1,)) as pool:
        for name in arguments.studies or STUDIES:
            print(f"## {name}\n\n{STUDIES[name](pool.map, arguments.scale)}\n", flush=True)


if __name__ == "__main__":
    main()
