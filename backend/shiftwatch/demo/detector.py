"""Cosmic muons in a chamber of four staggered layers of drift cells. Lengths in mm, times in ns.

A telescope outside the chamber triggers and measures the angle, so no fault changes the angle.
"""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

LAYERS, WIRES = 4, 16
CELL_WIDTH, CELL_HEIGHT = 42.0, 13.0
READOUT_WINDOW = (-50.0, 650.0)
TDC_STEP = 25 / 32
HOT_LAYER, HOT_WIRE = 2, 7

FAULTS = {
    "cathode": (
        "Lowered cathode voltage",
        "Electrons from far off the wire drift more slowly, and some are lost.",
    ),
    "threshold": (
        "Raised threshold",
        "Small pulses are missed, the others cross the threshold later, and noise falls.",
    ),
    "hot-channel": (
        "Hot channel",
        "One wire of layer 3 fires at a random time in a third of the events.",
    ),
    "dead-layer": ("Dead layer", "Layer 2 gives no hits."),
    "out-of-step": (
        "Two layers out of step",
        "Layers 3 and 4 are read from the previous event. Each histogram alone looks right.",
    ),
}
"""name: (title, description)"""


@dataclass(frozen=True)
class Chamber:
    name: str
    subsystem: str
    drift_velocity: float
    noise_hits: float
    """The mean number of hits in each layer and event that no muon made."""

    def record(
        self, n_events: int, rng: np.random.Generator, faults: Collection[str] = ()
    ) -> dict[str, NDArray[Any]]:
        """Each layer's first drift time on the track (NaN without a hit), the angle, the hits."""
        shape = (LAYERS, n_events)
        angle = _cosmic_angles(n_events, rng)
        wire, distance = _crossings(angle, rng)
        reach = distance / (CELL_WIDTH / 2)

        time = distance / self.drift_velocity
        # Inclined tracks pass nearer to the wire than they do in its plane.
        time *= 1 - 0.1 * np.sin(angle) ** 2
        efficiency = np.where(reach > 0.97, 0.6, 0.995)  # The walls between cells are blind.
        if "cathode" in faults:
            time *= 1 + 0.12 * reach**2
            efficiency *= 1 - 0.1 * reach**4
        pulse = rng.lognormal(0, 0.5, shape) / np.cos(angle)
        threshold = 0.45 if "threshold" in faults else 0.2
        time += 15 * threshold / pulse + rng.normal(0, 4.5, shape)
        hit = (pulse > threshold) & (rng.random(shape) < efficiency)

        # A knocked-out electron can reach the wire before the muon's own ionisation does.
        time *= np.where(rng.random(shape) < 0.04, rng.random(shape), 1)
        time = np.where(hit, time, np.nan)
        hits = hit + rng.poisson(self.noise_hits * (0.2 / threshold) ** 2, shape)

        if "hot-channel" in faults:
            fired = rng.random(n_events) < 1 / 3
            hits[HOT_LAYER] += fired
            masking = fired & (wire[HOT_LAYER] == HOT_WIRE)
            noise = np.where(masking, rng.uniform(*READOUT_WINDOW, n_events), np.nan)
            time[HOT_LAYER] = np.fmin(time[HOT_LAYER], noise)
        if "dead-layer" in faults:
            time[1], hits[1] = np.nan, 0
        if "out-of-step" in faults:
            time[2:], hits[2:] = np.roll(time[2:], 1, 1), np.roll(hits[2:], 1, 1)

        digitised = np.round(time / TDC_STEP) * TDC_STEP
        return {
            **{f"drift_time_{layer}": values for layer, values in enumerate(digitised, 1)},
            "angle": np.degrees(angle + rng.normal(0, 0.003, n_events)),
            "hits": hits.sum(0),
        }


def _cosmic_angles(n_events: int, rng: np.random.Generator) -> NDArray[np.float64]:
    """Radians from the vertical: cos²θ of the flux, times cos θ of a flat chamber, within 45°."""
    grid = np.linspace(-np.pi / 4, np.pi / 4, 501)
    integral = np.sin(grid) - np.sin(grid) ** 3 / 3
    return np.interp(rng.uniform(integral[0], integral[-1], n_events), integral, grid)


def _crossings(
    angle: NDArray[np.float64], rng: np.random.Generator
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """For each layer, the wire that a track passes and its distance from it."""
    layer = np.arange(LAYERS)[:, None]
    x = rng.uniform(1, WIRES - 1, len(angle)) * CELL_WIDTH
    x = x + (layer - (LAYERS - 1) / 2) * CELL_HEIGHT * np.tan(angle) + layer % 2 * CELL_WIDTH / 2
    wire, offset = np.divmod(x, CELL_WIDTH)
    return wire, np.abs(offset - CELL_WIDTH / 2)


CHAMBERS = (
    Chamber("chamber-1", "Upper station", drift_velocity=0.0543, noise_hits=0.05),
    Chamber("chamber-2", "Upper station", drift_velocity=0.0540, noise_hits=0.08),
    Chamber("chamber-3", "Lower station", drift_velocity=0.0546, noise_hits=0.06),
    Chamber("chamber-4", "Lower station", drift_velocity=0.0538, noise_hits=0.04),
)
