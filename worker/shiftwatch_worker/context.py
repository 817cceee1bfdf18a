"""What a job's computation may use. It has no database: it asks the runner, through a pipe."""

from dataclasses import dataclass, field
from multiprocessing.connection import Connection

from cachetools import LRUCache

from shiftwatch_backend.calibration.nulls import Calibrated
from shiftwatch_backend.config import MIB, Config
from shiftwatch_backend.storage import Storage
from shiftwatch_stats.engine import Calibration, Fit, Model
from shiftwatch_stats.errors import InputError

_FIT_CACHE_BYTES = 128 * MIB
_FIT_OVERHEAD_BYTES = 64 * 1024


@dataclass
class _Loaded:
    model: Model
    calibration: Calibration = field(default_factory=Calibration)


class Context:
    def __init__(self, config: Config, runner: Connection) -> None:
        self.config = config
        self.storage = Storage(config)
        self._runner = runner
        # A model larger than the bound is still kept, alone.
        self._loaded: LRUCache[str, _Loaded] = LRUCache(
            config.model_cache_bytes,
            getsizeof=lambda loaded: min(loaded.model.nbytes, config.model_cache_bytes),
        )
        self._fits: LRUCache[str, tuple[Fit, int]] = LRUCache(
            _FIT_CACHE_BYTES, getsizeof=lambda entry: min(entry[1], _FIT_CACHE_BYTES)
        )

    def progress(self, fraction: float) -> None:
        self._runner.send(("progress", fraction))

    def model(self, model_file: str) -> Model:
        return self._load(model_file).model

    def calibrated(self, stored: Calibrated) -> tuple[Model, Calibration]:
        loaded = self._load(stored.model_file)
        for rung, stages in stored.stages.items():
            for stage in range(loaded.calibration.stages(rung), stages):
                self._runner.send(("toys", (stored.revision_id, rung, stage)))
                loaded.calibration.add(rung, stage, self._runner.recv())
        return loaded.model, loaded.calibration

    def fit(self, file: str) -> Fit | None:
        """A restored backup or a power cut may lose the last few, which only shortens a window."""
        if file not in self._fits:
            path = self.storage.path(file)
            if not path.exists() or not (content := path.read_bytes()):
                return None
            self._fits[file] = Fit.from_bytes(content), len(content) + _FIT_OVERHEAD_BYTES
        return self._fits[file][0]

    def forget_fit(self, file: str) -> None:
        self._fits.pop(file, None)

    def _load(self, model_file: str) -> _Loaded:
        if model_file not in self._loaded:
            path = self.storage.path(model_file)
            if not path.exists():
                raise InputError(
                    f"The prepared model {path} is missing. All processes must share one "
                    "SHIFTWATCH_DATA_DIR."
                )
            self._loaded[model_file] = _Loaded(Model.from_bytes(path.read_bytes()))
        return self._loaded[model_file]
