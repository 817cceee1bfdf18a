"""The search's false-alarm rate and power, on generated dijet-like events.

python -m benchmarks.search [level] [small] [power] [mismodelled] [--quick]
"""

import argparse

import numpy as np

from shiftwatch_stats.search.dijets import REGION, dijets
from shiftwatch_stats.search.run import search

SIGNAL_FRACTIONS = (0, 0.0025, 0.005, 0.01)


def repeat(repetitions, background, signal=0, simulation_size=1, mismodelling=None, **settings):
    """Whole searches, each with new data, a new simulation and a new training."""
    return [
        search(
            dijets(background, signal, seed=2 * seed),
            dijets(simulation_size * background, seed=2 * seed + 1, **(mismodelling or {})),
            resonant="mjj",
            region=REGION,
            seed=seed,
            **settings,
        )
        for seed in range(repetitions)
    ]


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def header(*cells):
    print()
    row(*cells)
    row(*["---"] * len(cells))


def fired(name, p_values):
    p = np.array(p_values)
    row(name, len(p), *(f"{100 * (p <= level).mean():.1f} %" for level in (0.5, 0.05, 0.01)))


def plain_information(results, decorrelation):
    wanted = ("mutual information", decorrelation)
    return [m.p_value for r in results for m in r.methods if (m.name, m.decorrelation) == wanted]


def level(quick):
    repetitions = 10 if quick else 300
    header("no signal, 40,000 events", "repetitions", "p ≤ 0.5", "p ≤ 0.05", "p ≤ 0.01")
    for size in (1, 10):
        results = repeat(repetitions, 40_000, simulation_size=size, comparison=size == 1)
        fired(f"default, simulation × {size}", [r.p_value for r in results])
        fired("the same, permutation null", [r.permutation_p_value for r in results])
        fired("the same scores, simulation not subtracted", plain_information(results, 1))
        if size == 1:
            fired("plain CWoLa", plain_information(results, 0))


def small(quick):
    header("no signal, 2,000 events", "repetitions", "p ≤ 0.5", "p ≤ 0.05", "p ≤ 0.01")
    results = repeat(10 if quick else 300, 2000, comparison=False, permutations=99)
    fired("default, simulation × 1", [r.p_value for r in results])


def median(values):
    values = [value for value in values if value is not None]
    return f"{np.median(values):.1f}" if values else "–"


def power(quick):
    background, repetitions = (40_000, 1) if quick else (250_000, 9)
    runs = [repeat(repetitions, background, round(f * background)) for f in SIGNAL_FRACTIONS]
    header("median Z", "λ", "ε", *(f"S/B = {100 * f:g} %" for f in SIGNAL_FRACTIONS))
    row("S/√B", "", "", *(f"{f * background**0.5:.2f}" for f in SIGNAL_FRACTIONS))
    for index, method in enumerate(runs[0][0].methods):
        labels = ["" if v is None else f"{v:g}" for v in (method.decorrelation, method.efficiency)]
        row(method.name, *labels, *(median(r.methods[index].z for r in run) for run in runs))
    print("\nEach Z of the default:", *([round(r.z, 1) for r in run] for run in runs))


def mismodelled(quick):
    background, repetitions = (40_000, 1) if quick else (250_000, 3)
    header("median Z; the simulation has", "S/B = 0", "S/B = 1 %")
    for name, fault in {
        "features shifted by 0.1 σ": {"shift": 0.1},
        "a correlation of 9 %": {"correlation": 0.09},
        "a correlation of 5 %": {"correlation": 0.05},
    }.items():
        runs = [
            repeat(repetitions, background, signal, mismodelling=fault, comparison=False)
            for signal in (0, background // 100)
        ]
        row(name, *(median(r.z for r in run) for run in runs))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (level, small, power, mismodelled)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts), help=", ".join(parts))
    parser.add_argument("--quick", action="store_true")
    arguments = parser.parse_args()
    for name in arguments.parts:
        parts[name](arguments.quick)
