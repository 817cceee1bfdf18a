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
    run: int | None = None
    """A promoted batch's label, for files that have no run column of their own."""


class Reference(Base):
    __tablename__ = "reference_samples"
    __table_args__ = NEVER_REUSE_IDS

    id: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str] = mapped_column(unique=True)
    description: Mapped[str]
    n_events: Mapped[int]
    n_bytes: Mapped[int]
    kinds: Mapped[dict[str, Kind]] = mapped_column(Json(dict[str, Kind]))
    parts: Mapped[list[Part]] = mapped_column(Json(list[Part]), deferred=True)
    read: Mapped[list[dict[str, Any]]] = mapped_column(Json(list[dict[str, Any]]), deferred=True)
    health: Mapped[Health | None] = mapped_column(Json(Health))
    health_error: Mapped[str | None]
    created_at: Mapped[datetime] = mapped_column(default=utcnow)
    created_by: Mapped[str]
