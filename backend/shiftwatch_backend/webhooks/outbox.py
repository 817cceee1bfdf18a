"""Messages are written in the transaction that changes the alarm, and sent later."""

import uuid
from datetime import datetime, timedelta
from urllib.parse import quote

from sqlalchemy import select
from sqlalchemy.orm import Session

from shiftwatch_backend.alarms.schemas import Action
from shiftwatch_backend.alarms.tables import Alarm
from shiftwatch_backend.service import service_of
from shiftwatch_backend.webhooks.formats import FORMATS
from shiftwatch_backend.webhooks.schemas import Announced, Message
from shiftwatch_backend.webhooks.tables import PENDING, Delivery, Webhook

GATHER = timedelta(seconds=2)
"""How long a message waits for others about alarms that started together."""

_MOST_JOINED = 500


def announce(
    session: Session, alarm: Alarm, action: Action, now: datetime, *, by: str | None, note: str
) -> None:
    told = announced(alarm, service_of(session).config.public_url)
    message = Message(type=f"alarm.{action}", timestamp=now, alarms=[told], by=by, note=note)
    for webhook in session.scalars(select(Webhook).where(Webhook.enabled)).all():
        if (
            webhook.wants(alarm.monitor, alarm.severity)
            and action not in FORMATS[webhook.format].skips
        ):
            delivery = new_delivery(webhook, message, now)
            delivery.group, delivery.next_attempt_at = alarm.group, now if by else now + GATHER
            session.add(delivery)


def announced(alarm: Alarm, public_url: str) -> Announced:
    if alarm.search_id is not None:
        path = f"searches/{alarm.search_id}"
    elif alarm.batch_id is not None:
        path = f"batches/{alarm.batch_id}"
    else:
        path = f"monitors/{quote(alarm.monitor, safe='')}"
    return Announced.model_validate(alarm).model_copy(update={"url": f"{public_url}/{path}"})


def new_delivery(webhook: Webhook, message: Message, now: datetime) -> Delivery:
    return Delivery(
        webhook_id=webhook.id,
        message_id=f"msg_{uuid.uuid4().hex}",
        message=message,
        attempts=0,
        created_at=now,
        next_attempt_at=now,
    )


def join_followers(session: Session, head: Delivery) -> None:
    """Move into `head` the waiting messages that say the same about its group's other alarms."""
    if head.group is None:
        return
    waiting = select(Delivery).filter_by(webhook_id=head.webhook_id, group=head.group)
    waiting = waiting.where(PENDING, Delivery.id > head.id).order_by(Delivery.id)
    alarms = list(head.message.alarms)
    # No message may overtake an earlier one about the same alarm.
    passed = {alarm.id for alarm in alarms}
    for follower in session.scalars(waiting.limit(_MOST_JOINED)).all():
        (alarm,) = follower.message.alarms
        if alarm.id not in passed and _gist(follower.message) == _gist(head.message):
            alarms.append(alarm)
            session.delete(follower)
        passed.add(alarm.id)
    head.message, head.group = head.message.model_copy(update={"alarms": alarms}), None


def _gist(message: Message) -> tuple[str, str | None, str]:
    return message.type, message.by, message.note
