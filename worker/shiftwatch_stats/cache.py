"""A model and its toys, kept in a folder so that a repeated comparison need not make them again."""

import hashlib
import shutil
import tempfile
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path

from shiftwatch_stats.calibration import simulate
from shiftwatch_stats.live import key_of
from shiftwatch_stats.model import Model, prepare
from shiftwatch_stats.plan import Chunk
from shiftwatch_stats.sample import Sample
from shiftwatch_stats.settings import Settings

_KEPT_MODELS = 16


class Cache:
    """Without a folder, toys are kept only for the life of this object."""

    def __init__(
        self,
        reference: Sample,
        settings: Settings,
        varied: Mapping[str, Sample],
        folder: Path | None,
    ) -> None:
        self._toys: dict[Chunk, bytes] = {}
        self._folder = None
        if folder is None:
            self.model = prepare(reference, settings, varied)
            return
        samples = {name: key_of(sample) for name, sample in varied.items()}
        identity = _code(), key_of(reference), settings.model_dump_json(), samples
        self._folder = folder / f"model-{_digest(repr(identity).encode())}"
        stored = self._kept("model", lambda: prepare(reference, settings, varied).to_bytes())
        self.model = Model.from_bytes(stored)
        # Toys hold only for the very model that made them, and rounding differs between devices.
        self._prefix = _digest(stored)
        self._folder.touch()
        used = sorted(folder.glob("model-*"), key=lambda path: -path.stat().st_mtime)
        for stale in used[_KEPT_MODELS:]:
            shutil.rmtree(stale, ignore_errors=True)

    def toys(self, chunk: Chunk) -> bytes:
        if chunk not in self._toys:
            if self._folder is None:
                self._toys[chunk] = simulate(self.model, chunk)
            else:
                name = f"{self._prefix}-{chunk.rung.key}-{chunk.stage}-{chunk.index}"
                self._toys[chunk] = self._kept(name, lambda: simulate(self.model, chunk))
        return self._toys[chunk]

    def _kept(self, name: str, make: Callable[[], bytes]) -> bytes:
        assert self._folder is not None
        path = self._folder / name
        if path.exists():
            return path.read_bytes()
        data = make()
        # The model holds the reference's events, so only its owner may read it.
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=self._folder, delete=False) as file:
            file.write(data)
        Path(file.name).replace(path)
        return data


@cache
def _code() -> str:
    """Any change to the statistics starts a new cache."""
    return _digest(b"".join(p.read_bytes() for p in sorted(Path(__file__).parent.glob("*.py"))))


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:24]
