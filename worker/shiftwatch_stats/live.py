"""What is kept of a real batch's fits."""

import hashlib
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from shiftwatch_stats import packing
from shiftwatch_stats.events import Array
from shiftwatch_stats.fit import Solution
from shiftwatch_stats.sample import Column, Sample


@dataclass(frozen=True, eq=False)
class Fit:
    """What a window needs of a batch: its events, and for each kernel θ and the two terms of t."""

    sample: Sample
    key: str
    expected: float
    """The count that the reference was scaled to."""
    expected_rate: float | None
    """The count that the exposure predicts, if the rate is tested."""
    joint_rate: bool
    """Whether the fits test that count too, or only the shape."""
    thetas: list[Tensor]
    data_terms: Array
    reference_terms: Array

    @classmethod
    def of(
        cls,
        sample: Sample,
        key: str,
        expected: float,
        rate: float | None,
        joint: bool,
        fits: list[Solution],
    ) -> Fit:
        terms = torch.stack([torch.cat([s.data_term, s.reference_term]) for s in fits], 1)
        return cls(
            sample, key, expected, rate, joint, [s.theta[0] for s in fits], *terms.cpu().numpy()
        )

    @property
    def t(self) -> Array:
        return np.asarray(2 * (self.data_terms - self.reference_terms))

    def to_bytes(self) -> bytes:
        return packing.pack(self)

    @staticmethod
    def from_bytes(data: bytes) -> Fit:
        fitted: Fit = packing.unpack(data, (Fit, Sample, Column))
        return fitted


def key_of(sample: Sample) -> str:
    """A fingerprint of the events."""
    digest = hashlib.sha256()
    for name, column in sample.columns.items():
        digest.update(repr((name, column.values.dtype, len(column), column.labels)).encode())
        for array in (column.values, column.missing):
            digest.update(b"" if array is None else np.ascontiguousarray(array).data)
    return digest.hexdigest()
