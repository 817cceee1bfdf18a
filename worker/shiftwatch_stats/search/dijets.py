"""Generated dijet-like events, shaped after the LHC Olympics' four features. Not a simulation."""

import numpy as np
import scipy
from numpy.typing import NDArray
from scipy import special

SPAN = (3.1, 3.9)
REGION = (3.3, 3.7)
RESONANCE, RESOLUTION = 3.5, 0.15
_POWER = 8
_BADLY_MEASURED = 0.25


def dijets(
    background: int, signal: int = 0, *, correlation: float = 0.1, shift: float = 0, seed: int = 0
) -> dict[str, NDArray[np.float64]]:
    """Shuffled events with the columns mjj (TeV), m_light, delta_m (GeV), tau21_light, tau21_heavy.

    The background falls as mjj⁻⁸. Each of its features is a monotone function of a standardised
    variable that has this `correlation` with mjj, and that `shift` moves to mimic a mismodelled
    simulation. The signal decays to two-pronged jets of 100 and 500 GeV.

    >>> list(dijets(1000, 10))
    ['mjj', 'm_light', 'delta_m', 'tau21_light', 'tau21_heavy']
    """
    rng = np.random.default_rng(seed)
    spectrum = scipy.stats.truncpareto(_POWER - 1, SPAN[1] / SPAN[0], scale=SPAN[0])
    mjj = spectrum.ppf(rng.random(background))
    z = correlation * (mjj - spectrum.mean()) / spectrum.std() + shift
    z = z + np.sqrt(1 - correlation**2) * rng.normal(size=(4, background))
    qcd = [
        mjj,
        80 * np.exp(0.6 * z[0]),
        130 * np.exp(0.85 * z[1]),
        *special.expit(0.3 + 0.9 * z[2:]),
    ]

    limits = (np.array(SPAN) - RESONANCE) / RESOLUTION
    mjj = scipy.stats.truncnorm(*limits, RESONANCE, RESOLUTION).ppf(rng.random(signal))
    z = rng.normal(size=(4, signal))
    spread = np.where(rng.random(signal) < _BADLY_MEASURED, 4, 1)
    masses = [100 * np.exp(0.12 * spread * z[0]), 400 * np.exp(0.09 * spread * z[1])]
    resonance = [mjj, *masses, *special.expit(-1 + 0.8 * z[2:])]

    columns = np.concatenate([qcd, resonance], axis=1)[:, rng.permutation(background + signal)]
    return dict(
        zip(("mjj", "m_light", "delta_m", "tau21_light", "tau21_heavy"), columns, strict=True)
    )
