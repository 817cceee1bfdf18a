"""Where stored events lie and how to read them, in a form that a job's task can carry."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from shiftwatch_backend.batches.tables import Batch
from shiftwatch_backend.config import Config
from shiftwatch_backend.files import Reading, Selection, read_batch, read_events, read_reference
from shiftwatch_backend.monitors.tables import Revision
from shiftwatch_backend.references.tables import Part, Reference
from shiftwatch_stats.errors import InputError
from shiftwatch_stats.features import RUN_NAMES, Schema, plain_name
from shiftwatch_stats.sample import Column, Sample
from shiftwatch_stats.settings import Settings


class Events(Protocol):
    def read(self, config: Config) -> Sample: ...


def of_reference(
    reference: Reference, selection: dict[str, Any] | None = None, settings: Settings | None = None
) -> Events:
    """With `settings` that name features, only the columns that they need are parsed."""
    return _ReferenceEvents(reference.parts, selection, settings)


def of_batches(batches: Sequence[Batch], revision: Revision) -> Events:
    """The batches end to end: the revision's features, and all else that they have in common."""
    return _JoinedEvents([BatchFile.of(batch) for batch in batches], BatchReader.of(revision))


@dataclass(frozen=True)
class BatchFile:
    id: int
    key: str | None
    table: str | None
    run: int | None

    @classmethod
    def of(cls, batch: Batch) -> BatchFile:
        return cls(batch.id, batch.file, batch.table, batch.run)

    def path(self, config: Config) -> Path:
        if self.key is None or not (config.data_dir / self.key).exists():
            raise InputError(
                f"The events of batch {self.id} are not in the data folder. Retention may have "
                "deleted them, or a worker may have another SHIFTWATCH_DATA_DIR than the API."
            )
        return config.data_dir / self.key


@dataclass(frozen=True)
class BatchReader:
    """How a revision reads a batch: the same when it is accepted and when it is judged."""

    schema: Schema
    reference_columns: list[str]
    selection: Selection | None

    @classmethod
    def of(cls, revision: Revision) -> BatchReader:
        return cls(revision.schema, revision.reference.in_file, _selection(revision.selection))

    def read(self, source: bytes | Path, table: str | None, config: Config) -> Reading:
        return read_batch(
            source,
            self.schema,
            reference_columns=self.reference_columns,
            table=table,
            selection=self.selection,
            limits=config.limits,
        )


@dataclass(frozen=True)
class _ReferenceEvents:
    parts: list[Part]
    selection: dict[str, Any] | None
    settings: Settings | None

    def read(self, config: Config) -> Sample:
        first = self.parts[0]
        return read_reference(
            [config.data_dir / part.key for part in self.parts],
            settings=self.settings,
            table=first.table,
            selection=None if self.selection == first.selected_by else _selection(self.selection),
            limits=config.limits,
        ).sample


@dataclass(frozen=True)
class _JoinedEvents:
    files: list[BatchFile]
    reader: BatchReader

    def read(self, config: Config) -> Sample:
        parts = [part for file in self.files if len(part := self._read_one(file, config))]
        if not parts:
            raise InputError("These batches hold no events.")
        shared = [name for name in parts[0].names if all(name in p.columns for p in parts)]
        return Sample.concatenate([Sample({n: p.columns[n] for n in shared}) for p in parts])

    def _read_one(self, file: BatchFile, config: Config) -> Sample:
        path = file.path(config)
        needed = self.reader.read(path, file.table, config).sample
        if not len(needed):
            return needed
        everything = read_events(
            path, table=file.table, selection=self.reader.selection, limits=config.limits
        ).sample
        columns = dict(needed.columns)
        taken = set(map(plain_name, columns))
        columns |= {n: c for n, c in everything.columns.items() if plain_name(n) not in taken}
        if file.run is not None and not any(plain_name(name) in RUN_NAMES for name in columns):
            columns[self.reader.schema.run_column or "run"] = Column(np.full(len(needed), file.run))
        return Sample(columns)


def _selection(stored: dict[str, Any] | None) -> Selection | None:
    return None if stored is None else Selection.model_validate(stored)
