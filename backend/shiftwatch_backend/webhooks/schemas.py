"""Webhooks and their deliveries as the REST API gives and takes them."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, HttpUrl

from shiftwatch_backend.alarms.policy import Kind, Severity
from shiftwatch_backend.alarms.schemas import Words

Format = Literal["json", "slack", "mattermost", "alertmanager"]
DeliveryStatus = Literal["pending", "delivered", "failed"]
Names = Annotated[list[Words], Field(max_length=10_000)]


class WebhookIn(BaseModel):
    model_config = ConfigDict(extra="forbid")

    url: HttpUrl
    format: Format = "json"
    name: Words = ""
    monitors: Names = Field(default=[], description="Empty means all.")
    severity: Severity = Field(default="warning", description="The lowest that is sent.")


class WebhookChange(BaseModel):
    """What is left out stays as it is."""

    model_config = ConfigDict(extra="forbid")

    url: HttpUrl | None = None
    name: Words | None = None
    monitors: Names | None = None
    severity: Severity | None = None
    enabled: bool | None = None


class WebhookOut(BaseModel):
    model_config = ConfigDict(from_attributes=True)

    id: int
    name: str
    host: str = Field(description="The rest of the URL can be a secret, and is never shown.")
    format: Format
    monitors: list[str]
    severity: Severity
    enabled: bool
    created_at: datetime
    pending: int = 0
    last_success_at: datetime | None
    last_error: str | None = Field(description="Null once a delivery succeeds.")


class WebhookCreated(WebhookOut):
    secret: str = Field(description="Signs the json format. Shown only this once.")


class Announced(BaseModel):
    """An alarm as it stood when a message about it was written."""

    model_config = ConfigDict(from_attributes=True)

    id: int
    monitor: str
    subsystem: str
    kind: Kind | Literal["test"]
    severity: Severity
    status: Literal["active", "recovered", "closed"]
    title: str
    text: str
    instructions: str = ""
    z: float | None = None
    run: int | None = None
    batch_id: int | None = None
    raised_at: datetime
    acknowledged_by: str | None = None
    shelved_until: datetime | None = None
    url: str = ""


class Message(BaseModel):
    type: str = Field(description="Such as 'alarm.raised'.")
    timestamp: datetime
    alarms: list[Announced]
    by: str | None = None
    note: str = ""


class DeliveryOut(BaseModel):
    model_config = ConfigDict(from_attributes=True)

    id: int
    webhook_id: int
    message_id: str = Field(description="The header webhook-id; the same on every attempt.")
    message: Message
    status: DeliveryStatus
    attempts: int
    created_at: datetime
    next_attempt_at: datetime | None
    finished_at: datetime | None
    response_status: int | None
    error: str | None
