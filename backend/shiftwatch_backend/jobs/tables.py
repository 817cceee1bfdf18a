"""Unfinished work, and who is there to do it. A finished job's row is deleted."""

from datetime import datetime
from typing import Any, Literal, get_args

from sqlalchemy import ForeignKey, Index, Text
from sqlalchemy.orm import Mapped, mapped_column

from shiftwatch_backend.database.base import NEVER_REUSE_IDS, Base, utcnow

Lane = Literal["live", "calibration", "analysis"]
"""Each lane has its own process, so no batch waits behind a calibration or a search."""
LANES: tuple[Lane, ...] = get_args(Lane)

URGENT, NORMAL, IDLE = 0, 10, 20


class Job(Base):
    __tablename__ = "jobs"
    __table_args__ = (
        Index(None, "status", "lane", "priority", "id"),
        Index(None, "monitor_id", "kind", "subject"),
        NEVER_REUSE_IDS,
    )

    id: Mapped[int] = mapped_column(primary_key=True)
    kind: Mapped[str]
    subject: Mapped[int]
    """The id of the row that the job is about; its kind knows the table."""
    key: Mapped[str] = mapped_column(unique=True)
    payload: Mapped[dict[str, Any]]
    monitor_id: Mapped[int | None] = mapped_column(ForeignKey("monitors.id", ondelete="CASCADE"))
    lane: Mapped[Lane] = mapped_column(Text)
    priority: Mapped[int]
    status: Mapped[Literal["queued", "waiting", "running"]] = mapped_column(Text, default="queued")
    waits_for: Mapped[str | None] = mapped_column(index=True)
    attempt: Mapped[int] = mapped_column(default=0)
    """Counts claims. Only the holder of the current one may commit."""
    failures: Mapped[int] = mapped_column(default=0)
    lease_until: Mapped[datetime | None]
    progress: Mapped[float] = mapped_column(default=0)
    created_at: Mapped[datetime] = mapped_column(default=utcnow)


class Worker(Base):
    """One lane of one worker. It writes `last_seen` every few seconds, and leaves no row behind."""

    __tablename__ = "workers"

    id: Mapped[str] = mapped_column(primary_key=True)
    host: Mapped[str]
    lane: Mapped[Lane] = mapped_column(Text)
    device: Mapped[str | None]
    """Null until the lane's first job has started its process."""
    started_at: Mapped[datetime]
    last_seen: Mapped[datetime]


class Lease(Base):
    """Work that only one of several API processes may do."""

    __tablename__ = "leases"

    name: Mapped[str] = mapped_column(primary_key=True)
    holder: Mapped[str]
    until: Mapped[datetime]
