"""Upload 2,000 batches while every part is killed or frozen; compare with an undisturbed run."""

import argparse
import os
import sys
import tempfile
from pathlib import Path

from tests.support.service import Service
from tests.system import faults


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="200 batches, each fault once")
    n_batches, rounds = (200, 1) if parser.parse_args().quick else (2000, 3)
    os.environ["OMP_NUM_THREADS"] = "1"
    with tempfile.TemporaryDirectory() as folder:
        with Service(Path(folder, "undisturbed")) as service:
            faults.calibrate(service)
            expected = faults.upload_stream(service, n_batches)
        cluster, hits = faults.disturbed_cluster(Path(folder, "cluster"), n_batches, rounds, True)
        embedded = faults.disturbed_embedded(Path(folder, "embedded"), n_batches, rounds)
    print(f"Each fault struck {rounds} times. Workers caught holding a batch: {dict(hits)}")
    for mode, outcome in (("cluster", cluster), ("embedded", embedded)):
        report(mode, outcome, expected)
    sys.exit(not cluster == embedded == expected)


def report(mode, outcome, expected):
    pairs = [
        (result, wanted)
        for name in faults.MONITORS
        for (_, result), (_, wanted) in zip(
            outcome.batches[name], expected.batches[name], strict=True
        )
    ]
    steps = sum(len(alarm[-1]) for alarms in expected.alarms.values() for alarm in alarms)
    print(
        f"{mode}: {len(pairs)} batches with one result each, "
        f"{sum(result['window'] is not None for result, _ in pairs)} with a window; "
        f"{sum(result != wanted for result, wanted in pairs)} differ from the undisturbed run; "
        f"its {steps} alarm steps {'are equal' if outcome.alarms == expected.alarms else 'DIFFER'}"
    )


if __name__ == "__main__":
    main()
