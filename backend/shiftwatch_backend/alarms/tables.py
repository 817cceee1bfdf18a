from datetime import datetime
from typing import Literal

from sqlalchemy import ForeignKey, Index, Text
from sqlalchemy.orm import Mapped, mapped_column, relationship

from shiftwatch_backend.alarms.pace import Pace
from shiftwatch_backend.alarms.policy import TITLES, Kind, Severity
from shiftwatch_backend.alarms.rules import Track
from shiftwatch_backend.alarms.schemas import Action
from shiftwatch_backend.database.base import NEVER_REUSE_IDS, Base, Json
from shiftwatch_backend.monitors.tables import Monitor
from shiftwatch_stats.results import Finding


class Watch(Base):
    """What the alarms remember of one monitor."""

    __tablename__ = "watches"

    monitor_id: Mapped[int] = mapped_column(
        ForeignKey("monitors.id", ondelete="CASCADE"), primary_key=True
    )
    track: Mapped[Track] = mapped_column(Json(Track))
    arrivals: Mapped[Pace] = mapped_column(Json(Pace))
    usual_gap: Mapped[float | None]
    heard_at: Mapped[datetime | None]
    """When the last batch came that was not late."""
    newest_taken_at: Mapped[datetime | None]
    advanced_at: Mapped[datetime | None]
    silent: Mapped[bool] = mapped_column(default=False)
    stalled: Mapped[bool] = mapped_column(default=False)
    pause: Mapped[str | None]
    """Who paused the monitor, and why."""
    paused_until: Mapped[datetime | None]
    resumed_at: Mapped[datetime | None]
    """Set from a resumption until the next batch."""


class Alarm(Base):
    """One fault. A monitor has at most one open alarm of each kind."""

    __tablename__ = "alarms"
    __table_args__ = (
        Index(None, "closed_at", "monitor_id"),
        Index(None, "monitor_id", "id"),
        NEVER_REUSE_IDS,
    )

    id: Mapped[int] = mapped_column(primary_key=True)
    monitor_id: Mapped[int] = mapped_column(ForeignKey("monitors.id", ondelete="CASCADE"))
    kind: Mapped[Kind] = mapped_column(Text)
    severity: Mapped[Severity] = mapped_column(Text)
    text: Mapped[str]
    findings: Mapped[list[Finding]] = mapped_column(Json(list[Finding]))
    """The places that it has named, the newest first."""
    z: Mapped[float | None]
    batches: Mapped[int]
    batch_id: Mapped[int | None]
    first_batch_id: Mapped[int | None]
    last_batch_id: Mapped[int | None]
    search_id: Mapped[int | None]
    run: Mapped[int | None]
    leader_id: Mapped[int | None] = mapped_column(index=True)
    """The first of the alarms that it started together with; null for that one itself."""
    raised_at: Mapped[datetime] = mapped_column(index=True)
    remind_from: Mapped[datetime]
    recovered_at: Mapped[datetime | None]
    acknowledged_at: Mapped[datetime | None]
    acknowledged_by: Mapped[str | None]
    shelved_until: Mapped[datetime | None]
    shelved_reason: Mapped[str | None]
    closed_at: Mapped[datetime | None]

    owner: Mapped[Monitor] = relationship(lazy="joined", innerjoin=True)

    @property
    def monitor(self) -> str:
        return self.owner.name

    @property
    def subsystem(self) -> str:
        return self.owner.subsystem

    @property
    def instructions(self) -> str:
        return self.owner.instructions

    @property
    def title(self) -> str:
        return TITLES[self.kind]

    @property
    def group(self) -> int:
        return self.leader_id or self.id

    @property
    def status(self) -> Literal["active", "recovered", "closed"]:
        if self.closed_at:
            return "closed"
        return "recovered" if self.recovered_at else "active"

    @property
    def unattended(self) -> bool:
        return self.acknowledged_at is None and self.shelved_until is None


OPEN = Alarm.closed_at.is_(None)
UNATTENDED = OPEN & Alarm.acknowledged_at.is_(None) & Alarm.shelved_until.is_(None)


class Entry(Base):
    """One line of the log: what happened to an alarm or a monitor, and who did it."""

    __tablename__ = "alarm_log"
    __table_args__ = (Index(None, "monitor_id", "id"), NEVER_REUSE_IDS)

    id: Mapped[int] = mapped_column(primary_key=True)
    at: Mapped[datetime] = mapped_column(index=True)
    monitor_id: Mapped[int] = mapped_column(ForeignKey("monitors.id", ondelete="CASCADE"))
    alarm_id: Mapped[int | None] = mapped_column(
        ForeignKey("alarms.id", ondelete="CASCADE"), index=True
    )
    action: Mapped[Action] = mapped_column(Text)
    by: Mapped[str | None]
    text: Mapped[str]
    batch_id: Mapped[int | None]

    owner: Mapped[Monitor] = relationship(lazy="joined", innerjoin=True)

    @property
    def monitor(self) -> str:
        return self.owner.name
