from datetime import datetime

from sqlalchemy import ForeignKey, Index, Text
from sqlalchemy.orm import Mapped, mapped_column, relationship

from shiftwatch_backend.database.base import NEVER_REUSE_IDS, Base, Json, utcnow
from shiftwatch_backend.monitors.tables import Monitor
from shiftwatch_backend.runs.schemas import Quality
from shiftwatch_stats.details import Details
from shiftwatch_stats.results import Result


class Tally(Base):
    """The sums over one monitor's batches of one run, so that no verdict reads them all again."""

    __tablename__ = "run_tallies"

    monitor_id: Mapped[int] = mapped_column(
        ForeignKey("monitors.id", ondelete="CASCADE"), primary_key=True
    )
    run: Mapped[int] = mapped_column(primary_key=True, index=True)
    batches: Mapped[int] = mapped_column(default=0)
    judged: Mapped[int] = mapped_column(default=0)
    events: Mapped[int] = mapped_column(default=0)
    tests: Mapped[int] = mapped_column(default=0)
    sum_log_p: Mapped[float] = mapped_column(default=0)
    least_log_p: Mapped[float] = mapped_column(default=0)
    worst_batch_id: Mapped[int | None]
    worst_finding: Mapped[str | None]
    first: Mapped[int | None]
    last: Mapped[int | None]
    """The unbroken range of sequence numbers that is still growing."""
    started_at: Mapped[datetime]
    ended_at: Mapped[datetime]


class Received(Base):
    """An unbroken range of sequence numbers that has ended."""

    __tablename__ = "run_sequences"
    __table_args__ = (Index(None, "run", "monitor_id"),)

    id: Mapped[int] = mapped_column(primary_key=True)
    monitor_id: Mapped[int] = mapped_column(ForeignKey("monitors.id", ondelete="CASCADE"))
    run: Mapped[int]
    first: Mapped[int]
    last: Mapped[int]


class Flag(Base):
    """An expert's word on a range of sequence numbers. Withdrawn, it stays on record."""

    __tablename__ = "run_flags"
    __table_args__ = NEVER_REUSE_IDS

    id: Mapped[int] = mapped_column(primary_key=True)
    run: Mapped[int] = mapped_column(index=True)
    monitor: Mapped[str | None]
    """By name, since deleting a monitor must not turn data that it showed to be bad into good."""
    quality: Mapped[Quality] = mapped_column(Text)
    first: Mapped[int | None]
    last: Mapped[int | None]
    reason: Mapped[str]
    by: Mapped[str]
    at: Mapped[datetime] = mapped_column(default=utcnow)
    withdrawn_by: Mapped[str | None]
    withdrawn_at: Mapped[datetime | None]


class RunComparison(Base):
    __tablename__ = "run_comparisons"
    __table_args__ = NEVER_REUSE_IDS

    id: Mapped[int] = mapped_column(primary_key=True)
    monitor_id: Mapped[int] = mapped_column(
        ForeignKey("monitors.id", ondelete="CASCADE"), index=True
    )
    run: Mapped[int]
    reference_run: Mapped[int]
    created_at: Mapped[datetime] = mapped_column(default=utcnow)
    error: Mapped[str | None]
    result: Mapped[Result | None] = mapped_column(Json(Result))
    details: Mapped[Details | None] = mapped_column(Json(Details))

    owner: Mapped[Monitor] = relationship()
