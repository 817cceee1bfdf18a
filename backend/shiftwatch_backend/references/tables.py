from datetime import datetime
from typing import Any

from pydantic import BaseModel
from sqlalchemy.orm import Mapped, mapped_column

from shiftwatch_backend.database.base import NEVER_REUSE_IDS, Base, Json, utcnow
from shiftwatch_stats.results import Health
from shiftwatch_stats.sample import Kind


class Part(BaseModel):
    """One file of a reference, as it was sent, so that any selection can be applied to it."""

    key: str
    table: str | None = None
    selected_by: dict[str, Any] | None = None
    """The selection that promoted batches have been through already."""


class Reference(Base):
    __tablename__ = "reference_samples"
    __table_args__ = NEVER_REUSE_IDS

    id: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str] = mapped_column(unique=True)
    description: Mapped[str]
    n_events: Mapped[int]
    n_bytes: Mapped[int]
    digest: Mapped[str]
    kinds: Mapped[dict[str, Kind]] = mapped_column(Json(dict[str, Kind]), deferred=True)
    in_file: Mapped[list[str]] = mapped_column(Json(list[str]))
    """Names the columns of a batch that has no header."""
    parts: Mapped[list[Part]] = mapped_column(Json(list[Part]), deferred=True)
    read: Mapped[dict[str, Any]] = mapped_column(deferred=True)
    features: Mapped[list[str]] = mapped_column(Json(list[str]), deferred=True)
    excluded: Mapped[dict[str, str]] = mapped_column(Json(dict[str, str]), deferred=True)
    health: Mapped[Health | None] = mapped_column(Json(Health), deferred=True)
    health_error: Mapped[str | None]
    created_at: Mapped[datetime] = mapped_column(default=utcnow)
    created_by: Mapped[str]

    @property
    def n_files(self) -> int:
        return len(self.parts)

    @property
    def columns(self) -> list[str]:
        return list(self.kinds)
