from datetime import datetime

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from shiftwatch_backend.database.base import Base, Json, utcnow
from shiftwatch_stats.plan import Rung


class Null(Base):
    """A null distribution that a revision needs. It grows in immutable, numbered stages."""

    __tablename__ = "nulls"

    revision_id: Mapped[int] = mapped_column(
        ForeignKey("revisions.id", ondelete="CASCADE"), primary_key=True
    )
    key: Mapped[str] = mapped_column(primary_key=True)
    rung: Mapped[Rung] = mapped_column(Json(Rung))
    stages: Mapped[int] = mapped_column(default=0)
    """How many stages are complete."""
    toys: Mapped[int] = mapped_column(default=0)
    first_toys: Mapped[int]
    """The toys of stage 0, which give verdicts."""
    all_toys: Mapped[int]
    error: Mapped[str | None]
    created_at: Mapped[datetime] = mapped_column(default=utcnow)


class Toys(Base):
    """One separately seeded chunk of a stage."""

    __tablename__ = "toys"

    revision_id: Mapped[int] = mapped_column(
        ForeignKey("revisions.id", ondelete="CASCADE"), primary_key=True
    )
    key: Mapped[str] = mapped_column(primary_key=True)
    stage: Mapped[int] = mapped_column(primary_key=True)
    index: Mapped[int] = mapped_column(primary_key=True)
    content: Mapped[bytes]
