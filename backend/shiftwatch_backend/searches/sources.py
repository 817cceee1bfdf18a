"""Which events a search is about, and how to read them."""

from collections.abc import Sequence
from dataclasses import dataclass

from pydantic import BaseModel
from sqlalchemy import ColumnElement, and_, func, select
from sqlalchemy.orm import Session

from shiftwatch_backend import events
from shiftwatch_backend.batches.queries import batch_numbered
from shiftwatch_backend.batches.tables import Batch
from shiftwatch_backend.config import Config
from shiftwatch_backend.errors import NotFound
from shiftwatch_backend.files.limits import Budget
from shiftwatch_backend.monitors.lookup import monitor_named
from shiftwatch_backend.monitors.tables import Revision
from shiftwatch_backend.references.registry import reference_named
from shiftwatch_backend.searches.reading import read_for
from shiftwatch_backend.searches.schemas import Stored
from shiftwatch_stats.errors import InputError
from shiftwatch_stats.sample import Sample
from shiftwatch_stats.search.settings import SearchSettings
from shiftwatch_stats.settings import Settings


class Stretch(BaseModel):
    """A monitor's batches of one condition from one position to another, of one run if given."""

    monitor_id: int
    condition: str | None
    first: int
    last: int
    run: int | None = None

    @property
    def holds(self) -> ColumnElement[bool]:
        return and_(
            Batch.monitor_id == self.monitor_id,
            Batch.position.between(self.first, self.last),
            Batch.condition == self.condition,
            *([] if self.run is None else [Batch.run == self.run]),
        )

    def batches(self, session: Session) -> Sequence[Batch]:
        return session.scalars(select(Batch).where(self.holds).order_by(Batch.position)).all()

    def count(self, session: Session) -> int:
        return session.scalar(select(func.count()).where(self.holds)) or 0

    def revision(self, session: Session) -> Revision:
        """The revision of the newest batch, which says how all are read."""
        newest = select(Revision).join(Batch).where(self.holds).order_by(Batch.position.desc())
        revision = session.scalar(newest.limit(1))
        if revision is None:
            raise InputError(f"The monitor has no reference for the condition {self.condition!r}.")
        return revision


class Source(BaseModel):
    """One of: a stretch of batches, a reference, an uploaded file."""

    subject: str
    stretch: Stretch | None = None
    reference: str | None = None
    file: str | None = None
    table: str | None = None


@dataclass(frozen=True)
class Uploaded:
    key: str
    table: str | None
    settings: SearchSettings

    def read(self, config: Config) -> Sample:
        path = config.data_dir / self.key
        return read_for(path, self.settings, self.table, limits=config.limits).sample


def source_of(session: Session, stored: Stored, config: Config) -> Source:
    if stored.reference is not None:
        name = reference_named(session, stored.reference).name
        return Source(subject=f"Reference {name}", reference=name)
    if stored.batch is not None:
        newest = batch_numbered(session, stored.batch)
        first, subject = newest.position, f"Batch {newest.id}"
    else:
        monitor = monitor_named(session, stored.monitor or "")
        of_run = select(Batch).filter_by(monitor_id=monitor.id, run=stored.run)
        found = session.scalar(of_run.order_by(Batch.position.desc()).limit(1))
        if found is None:
            raise NotFound(f"Monitor {monitor.name!r} has no batch of run {stored.run}.")
        newest, first, subject = found, 1, f"Run {stored.run}"
    stretch = Stretch(
        monitor_id=newest.monitor_id,
        condition=newest.condition,
        first=first,
        last=newest.position,
        run=newest.run,
    )
    n_events = session.scalar(select(func.sum(Batch.n_events)).where(stretch.holds))
    Budget(config.limits, config.limits.bytes).check_rows(int(n_events or 0))
    return Source(subject=subject, stretch=stretch)


def stored_events(session: Session, source: Source, columns: list[str] | None) -> events.Events:
    """The events of a stretch or of a reference. Of the latter, `columns` and roles are parsed."""
    if source.stretch:
        return events.of_batches(source.stretch.batches(session), source.stretch.revision(session))
    return reference_events(session, source.reference or "", None, columns)


def reference_events(
    session: Session, name: str, revision: Revision | None, columns: list[str] | None
) -> events.Events:
    selection = revision.selection if revision else None
    return events.of_reference(
        reference_named(session, name), selection, Settings(features=columns)
    )
