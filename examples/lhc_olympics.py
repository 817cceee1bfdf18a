"""Search the LHC Olympics 2020 dijets, from their high-level feature files.

    python examples/lhc_olympics.py DATA.features.h5 SIMULATION.features.h5

Each file has, for the jets j1 and j2, the columns px, py, pz, m (GeV), tau1 and tau2, as in
`pxj1`. A truth column `label` is never shown to the search.
"""

import sys

import numpy as np

import shiftwatch


def load(path):
    """The dijet mass in TeV, and the four usual features, with the jets ordered by mass."""
    columns = shiftwatch.read_events(path).sample.columns
    px, py, pz, mass, tau1, tau2 = (
        np.array([columns[f"{name}j{jet}"].numbers() for jet in (1, 2)])
        for name in ("px", "py", "pz", "m", "tau1", "tau2")
    )
    energy = np.sqrt(px**2 + py**2 + pz**2 + mass**2)
    mjj = np.sqrt(energy.sum(0) ** 2 - px.sum(0) ** 2 - py.sum(0) ** 2 - pz.sum(0) ** 2)
    tau21 = np.divide(tau2, tau1, out=np.zeros_like(tau2), where=tau1 > 0)
    light, heavy = np.take_along_axis(tau21, mass.argsort(0), 0)
    return {
        "mjj": mjj / 1000,
        "m_light": mass.min(0),
        "delta_m": np.ptp(mass, axis=0),
        "tau21_light": light,
        "tau21_heavy": heavy,
    }


if __name__ == "__main__":
    data, simulation = map(load, sys.argv[1:])
    result = shiftwatch.search(
        data, simulation, resonant="mjj", region=(3.3, 3.7), sidebands=(3.1, 3.9)
    )
    print(f"Z = {result.z:.2f}. {result.decorrelation.text}")
