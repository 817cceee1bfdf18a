from datetime import datetime

from sqlalchemy import ForeignKey, Index, Text
from sqlalchemy.orm import Mapped, mapped_column

from shiftwatch_backend.database.base import NEVER_REUSE_IDS, Base, Json, utcnow
from shiftwatch_backend.searches.schemas import Schedule, Status
from shiftwatch_backend.searches.sources import Source
from shiftwatch_stats.search.results import SearchResult
from shiftwatch_stats.search.settings import SearchSettings


class Search(Base):
    __tablename__ = "searches"
    __table_args__ = (Index(None, "monitor_id", "id"), NEVER_REUSE_IDS)

    id: Mapped[int] = mapped_column(primary_key=True)
    monitor_id: Mapped[int | None] = mapped_column(ForeignKey("monitors.id", ondelete="CASCADE"))
    source: Mapped[Source] = mapped_column(Json(Source))
    simulation: Mapped[str | None]
    settings: Mapped[SearchSettings] = mapped_column(Json(SearchSettings))
    scheduled: Mapped[bool]
    status: Mapped[Status] = mapped_column(Text, default="queued")
    """Stays 'queued' while there is a job, which knows whether it is running."""
    error: Mapped[str | None]
    p_value: Mapped[float | None]
    z: Mapped[float | None]
    result: Mapped[SearchResult | None] = mapped_column(Json(SearchResult), deferred=True)
    created_at: Mapped[datetime] = mapped_column(default=utcnow)
    created_by: Mapped[str]


class Routine(Base):
    """A monitor's schedule, and how far it has come."""

    __tablename__ = "search_schedules"

    monitor_id: Mapped[int] = mapped_column(
        ForeignKey("monitors.id", ondelete="CASCADE"), primary_key=True
    )
    schedule: Mapped[Schedule] = mapped_column(Json(Schedule))
    covered: Mapped[int]
    """No batch up to this position is left to search."""
    covered_in_run: Mapped[dict[int, int]] = mapped_column(Json(dict[int, int]), default=dict)
    """The same for single runs that are further on, since the batches of runs may interleave."""
