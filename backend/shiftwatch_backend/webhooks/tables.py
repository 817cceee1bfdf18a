from datetime import datetime
from urllib.parse import urlsplit

from sqlalchemy import ForeignKey, Index, Text
from sqlalchemy.orm import Mapped, mapped_column

from shiftwatch_backend.alarms.policy import Severity
from shiftwatch_backend.database.base import NEVER_REUSE_IDS, Base, Json, utcnow
from shiftwatch_backend.webhooks.schemas import DeliveryStatus, Format, Message


class Webhook(Base):
    __tablename__ = "webhooks"
    __table_args__ = NEVER_REUSE_IDS

    id: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str]
    url: Mapped[str]
    secret: Mapped[str]
    format: Mapped[Format] = mapped_column(Text)
    monitors: Mapped[list[str]] = mapped_column(Json(list[str]))
    severity: Mapped[Severity] = mapped_column(Text)
    enabled: Mapped[bool] = mapped_column(default=True)
    created_at: Mapped[datetime] = mapped_column(default=utcnow)
    busy_until: Mapped[datetime] = mapped_column(default=utcnow)
    """Keeps a second sender off, during an attempt and for the format's spacing after it."""
    refreshed_at: Mapped[datetime | None]
    last_success_at: Mapped[datetime | None]
    last_error: Mapped[str | None]

    @property
    def host(self) -> str:
        return urlsplit(self.url).netloc.rpartition("@")[2]

    def wants(self, monitor: str, severity: Severity) -> bool:
        return (not self.monitors or monitor in self.monitors) and self.severity in (
            "warning",
            severity,
        )


class Delivery(Base):
    """One message for one endpoint. It is marked delivered only after the endpoint said so."""

    __tablename__ = "deliveries"
    __table_args__ = (
        Index(None, "status", "webhook_id", "id"),
        Index(None, "webhook_id", "id"),
        NEVER_REUSE_IDS,
    )

    id: Mapped[int] = mapped_column(primary_key=True)
    webhook_id: Mapped[int] = mapped_column(ForeignKey("webhooks.id", ondelete="CASCADE"))
    message_id: Mapped[str]
    message: Mapped[Message] = mapped_column(Json(Message))
    group: Mapped[int | None]
    """Until its first attempt, a message can be joined with others about this group of alarms."""
    status: Mapped[DeliveryStatus] = mapped_column(Text, default="pending")
    attempts: Mapped[int] = mapped_column(default=0)
    created_at: Mapped[datetime]
    next_attempt_at: Mapped[datetime | None]
    finished_at: Mapped[datetime | None]
    response_status: Mapped[int | None]
    error: Mapped[str | None]


PENDING = Delivery.status == "pending"
