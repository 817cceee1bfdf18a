"""The four workloads on which the fit's accuracy and speed are measured."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from shiftwatch_stats.engine import prepare
from shiftwatch_stats.sample import Sample
from shiftwatch_stats.settings import Settings


def exponential(rng, n):
    return rng.exponential(size=(n, 1))


def five_features(rng, n):
    z = rng.standard_normal((4, n))
    columns = np.exp(z[0] / 2), np.exp((0.8 * z[0] + 0.6 * z[1]) / 2), z[2], z[2] / 2 + z[3]
    return np.column_stack([*columns, rng.random(n)])


@dataclass(frozen=True)
class Workload:
    draw: Callable
    n_reference: int
    n: int
    centres: int
    penalty: float
    widths: tuple[float, ...]
    scaling: str = "standard"

    def settings(self, **changes):
        given = {"centres": self.centres, "penalty": self.penalty, "widths": list(self.widths)}
        return Settings(**given | {"scaling": self.scaling} | changes)

    def samples(self, rng):
        """A reference, and centres from it: there are more than it could set aside."""
        reference = Sample.of(self.draw(rng, self.n_reference))
        return reference, reference.take(slice(self.centres))

    def prepare(self, reference, centres, **changes):
        return prepare(reference, self.settings(**changes), centres=centres)


WORKLOADS = {
    "expo": Workload(exponential, 200_000, 2000, 1000, 1e-6, (0.1, 0.3, 0.7, 1.4, 3.0), "none"),
    "tube": Workload(five_features, 2000, 500, 2000, 1e-7, (4.5,)),
    "mid": Workload(five_features, 50_000, 2000, 1000, 1e-6, (1.3, 2.1, 2.9, 3.7, 5.0)),
    "large": Workload(five_features, 100_000, 20_000, 10_000, 1e-6, (1.19, 1.79, 2.49, 3.57)),
}
