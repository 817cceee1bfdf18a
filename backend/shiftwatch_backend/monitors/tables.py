from datetime import datetime
from typing import Any, Literal

from sqlalchemy import ForeignKey, Index, Text, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column, relationship

from shiftwatch_backend.batches.cursor import Cursor
from shiftwatch_backend.database.base import NEVER_REUSE_IDS, Base, Json, utcnow
from shiftwatch_backend.references.tables import Reference
from shiftwatch_stats.features import Schema
from shiftwatch_stats.plan import Plan
from shiftwatch_stats.settings import Settings

RevisionStatus = Literal["draft", "pending", "active", "retired"]


def folder_of(monitor_id: int) -> str:
    return f"monitors/{monitor_id}"


class Monitor(Base):
    """Whatever changes a monitor, its batches or its alarms holds this row's lock."""

    __tablename__ = "monitors"
    __table_args__ = NEVER_REUSE_IDS

    id: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str] = mapped_column(unique=True)
    subsystem: Mapped[str] = mapped_column(default="")
    instructions: Mapped[str] = mapped_column(default="")
    policy: Mapped[dict[str, Any]] = mapped_column(default=dict)
    created_at: Mapped[datetime] = mapped_column(default=utcnow)
    version: Mapped[int] = mapped_column(default=0)
    """Add one, under the lock, and browsers fetch the monitor again."""
    accepted: Mapped[int] = mapped_column(default=0)
    """The position of the last batch accepted. Positions count from 1, without gaps."""
    fitted: Mapped[int] = mapped_column(default=0)
    """The highest position that is done or has failed."""
    advanced: Mapped[int] = mapped_column(default=0)
    """The position up to which windows and alarms are settled."""
    cursor: Mapped[Cursor] = mapped_column(Json(Cursor), default=Cursor)
    spark: Mapped[list[float | None]] = mapped_column(Json(list[float | None]), default=list)
    has_exposure: Mapped[bool] = mapped_column(default=False)

    @property
    def folder(self) -> str:
        return folder_of(self.id)


class Revision(Base):
    """What a monitor's batches of one condition are compared with, and how.

    A draft only replays. A pending revision takes over from the active one once it is calibrated.
    """

    __tablename__ = "revisions"
    __table_args__ = (
        UniqueConstraint("monitor_id", "number"),
        Index(None, "status", "monitor_id"),
        NEVER_REUSE_IDS,
    )

    id: Mapped[int] = mapped_column(primary_key=True)
    monitor_id: Mapped[int] = mapped_column(ForeignKey("monitors.id", ondelete="CASCADE"))
    number: Mapped[int]
    condition: Mapped[str | None]
    status: Mapped[RevisionStatus] = mapped_column(Text)
    reference_id: Mapped[int] = mapped_column(ForeignKey("reference_samples.id"), index=True)
    settings: Mapped[Settings] = mapped_column(Json(Settings))
    selection: Mapped[dict[str, Any] | None]
    variations: Mapped[dict[str, str]] = mapped_column(Json(dict[str, str]), default=dict)
    """For each nuisance, the name of the reference that is varied by one standard deviation."""
    schema: Mapped[Schema] = mapped_column(Json(Schema))
    note: Mapped[str] = mapped_column(default="")
    created_at: Mapped[datetime] = mapped_column(default=utcnow)
    created_by: Mapped[str]
    expires_at: Mapped[datetime | None]
    """When the first of its masks expires."""
    model_file: Mapped[str | None]
    plan: Mapped[Plan | None] = mapped_column(Json(Plan))
    ready: Mapped[bool] = mapped_column(default=False)
    error: Mapped[str | None]
    replay_total: Mapped[int] = mapped_column(default=0)
    replay_error: Mapped[str | None]

    reference: Mapped[Reference] = relationship()

    @property
    def folder(self) -> str:
        return f"{folder_of(self.monitor_id)}/revisions/{self.id}"

    @property
    def window(self) -> int:
        return 1 if self.plan is None else self.plan.window

    @property
    def awaited(self) -> str | None:
        """The event that its jobs must wait for, while the model is being prepared."""
        return f"model/{self.id}" if self.plan is None and self.error is None else None
