"""The stored null distributions of one model, by rung."""

import io
from collections.abc import Sequence

import numpy as np

from shiftwatch_stats.events import Array
from shiftwatch_stats.model import Model
from shiftwatch_stats.null import Null
from shiftwatch_stats.plan import Chunk, Rung, Uncalibrated
from shiftwatch_stats.toys import Simulation


def simulate(model: Model, chunk: Chunk) -> bytes:
    """A chunk's toys: each member's t, as a NumPy file. The chunk alone fixes the seed."""
    rung = chunk.rung
    seed = model.family.settings.seed, rung.size, rung.batches, rung.rate, chunk.stage, chunk.index
    statistics = Simulation(model.family, rung).run(chunk.toys, np.random.default_rng(seed))
    file = io.BytesIO()
    np.save(file, statistics.t.astype(np.float32))
    return file.getvalue()


class Calibration:
    """Toys grow in numbered stages, which never change once added."""

    def __init__(self) -> None:
        self._stages: dict[Rung, list[Array]] = {}
        self._nulls: dict[Rung, Null] = {}

    def add(self, rung: Rung, stage: int, chunks: Sequence[bytes]) -> None:
        """Add a whole stage, from its chunks in order."""
        if stage != self.stages(rung):
            raise ValueError(f"Rung {rung.key} needs stage {self.stages(rung)} next, not {stage}.")
        toys = np.concatenate([np.load(io.BytesIO(chunk)) for chunk in chunks])
        self._stages.setdefault(rung, []).append(toys)
        self._nulls.pop(rung, None)

    def stages(self, rung: Rung) -> int:
        return len(self._stages.get(rung, ()))

    def toys(self, rung: Rung) -> Array:
        """Each member's t, as (toys, members)."""
        return np.concatenate(self._stages[rung])

    def null(self, model: Model, rungs: dict[Rung, float]) -> Null:
        """The null between these rungs, given their weights."""
        if missing := [rung for rung in rungs if rung not in self._stages]:
            raise Uncalibrated(missing)
        for rung in rungs.keys() - self._nulls.keys():
            self._nulls[rung] = model.family.null(self.toys(rung))
        return Null.between([self._nulls[rung] for rung in rungs], list(rungs.values()))
