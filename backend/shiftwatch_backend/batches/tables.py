from datetime import datetime
from typing import Any, Literal

from sqlalchemy import ForeignKey, Index, Text, UniqueConstraint, text
from sqlalchemy.orm import Mapped, mapped_column

from shiftwatch_backend.database.base import NEVER_REUSE_IDS, Base, Json, utcnow
from shiftwatch_stats.results import Result

BatchStatus = Literal["queued", "running", "done", "failed"]

_STORED = text("file IS NOT NULL")


class Batch(Base):
    __tablename__ = "batches"
    __table_args__ = (
        UniqueConstraint("monitor_id", "position"),
        UniqueConstraint("monitor_id", "identity"),
        Index(None, "monitor_id", "run", "position"),
        Index(None, "monitor_id", "status", "position"),
        Index(None, "monitor_id", "peak", "position"),
        Index(None, "monitor_id", "time"),
        Index(None, "monitor_id", "received_at"),
        Index("ix_batches_stored", "id", "n_bytes", sqlite_where=_STORED, postgresql_where=_STORED),
        NEVER_REUSE_IDS,
    )

    id: Mapped[int] = mapped_column(primary_key=True)
    monitor_id: Mapped[int] = mapped_column(ForeignKey("monitors.id", ondelete="CASCADE"))
    revision_id: Mapped[int | None] = mapped_column(
        ForeignKey("revisions.id", ondelete="CASCADE"), index=True
    )
    """Null if the monitor has no reference for the batch's condition."""
    position: Mapped[int]
    identity: Mapped[str | None]
    digest: Mapped[str]
    status: Mapped[BatchStatus] = mapped_column(Text, default="queued")
    error: Mapped[str | None]

    run: Mapped[int | None]
    sequence: Mapped[int | None]
    source: Mapped[str | None]
    condition: Mapped[str | None]
    exposure: Mapped[float | None]
    exposure_required: Mapped[bool] = mapped_column(default=False)
    taken_at: Mapped[datetime | None]
    received_at: Mapped[datetime]
    time: Mapped[datetime]
    """When it was taken, or else when it was received."""

    n_events: Mapped[int]
    n_bytes: Mapped[int]
    file: Mapped[str | None]
    """The bytes as they were sent. Null once retention has deleted `files`."""
    table: Mapped[str | None]
    read: Mapped[dict[str, Any]] = mapped_column(default=dict)
    fit_file: Mapped[str | None]
    """Set from the fit until the cursor, which then owns the file, passes the batch."""

    worst_z: Mapped[float | None]
    peak: Mapped[int] = mapped_column(default=0)
    """The batch has the largest `worst_z` of its block of 4^peak positions."""

    @property
    def finished(self) -> bool:
        return self.status in ("done", "failed")

    @property
    def details_file(self) -> str:
        return f"{self.file}.details"

    @property
    def files(self) -> list[str]:
        """What retention may delete, once the cursor has passed the batch."""
        return [] if self.file is None else [self.file, self.details_file]


class Verdict(Base):
    """A batch's result under one revision: its own, or another in a replay."""

    __tablename__ = "results"
    __table_args__ = (UniqueConstraint("batch_id", "revision_id"),)

    id: Mapped[int] = mapped_column(primary_key=True)
    batch_id: Mapped[int] = mapped_column(ForeignKey("batches.id", ondelete="CASCADE"))
    revision_id: Mapped[int | None] = mapped_column(
        ForeignKey("revisions.id", ondelete="CASCADE"), index=True
    )
    replay: Mapped[bool] = mapped_column(default=False)
    result: Mapped[Result] = mapped_column(Json(Result))
    created_at: Mapped[datetime] = mapped_column(default=utcnow)


OWN_VERDICT = (Verdict.batch_id == Batch.id) & ~Verdict.replay
"""Joins a batch to the result that counts."""
