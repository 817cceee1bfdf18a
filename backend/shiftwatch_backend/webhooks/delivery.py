"""Sending what is pending. Each endpoint has its own sender, so a dead one delays no other."""

import threading
import time
from datetime import datetime, timedelta

import structlog
from sqlalchemy import delete, select, update
from sqlalchemy.orm import Session

from shiftwatch_backend.alarms.tables import OPEN, Alarm
from shiftwatch_backend.database.base import utcnow
from shiftwatch_backend.periodic import logged
from shiftwatch_backend.service import Service
from shiftwatch_backend.webhooks import outbox
from shiftwatch_backend.webhooks.formats import FORMATS
from shiftwatch_backend.webhooks.post import TIMEOUT_SECONDS, Outcome, post
from shiftwatch_backend.webhooks.schemas import Message
from shiftwatch_backend.webhooks.tables import PENDING, Delivery, Webhook

LONGEST_BACKOFF = 60
LONGEST_RETRY_AFTER = 3600
GIVE_UP_AFTER = timedelta(days=3)
KEEP_LOG = timedelta(days=90)

_CLAIM = timedelta(seconds=TIMEOUT_SECONDS + 5)
# These say that the message is at fault. It must not block the ones behind it for days.
_REJECTIONS = (400, 413, 422)
_ATTEMPTS_IF_REJECTED = 5

log = structlog.get_logger()


def dispatch(service: Service) -> list[threading.Thread]:
    """Start a sender for each endpoint that has something due."""
    now = utcnow()
    with service.reading() as session:
        free = session.scalars(select(Webhook).where(Webhook.enabled, Webhook.busy_until <= now))
        due = [webhook.id for webhook in free.all() if _is_due(session, webhook, now)]
    senders = [threading.Thread(target=_drain, args=(service, id), daemon=True) for id in due]
    for sender in senders:
        sender.start()
    return senders


def prune(service: Service) -> None:
    with service.writing() as session:
        session.execute(delete(Delivery).where(Delivery.finished_at < utcnow() - KEEP_LOG))


def _head(session: Session, webhook: Webhook) -> Delivery | None:
    pending = select(Delivery).filter_by(webhook_id=webhook.id).where(PENDING)
    return session.scalar(pending.order_by(Delivery.id).limit(1))


def _is_due(session: Session, webhook: Webhook, now: datetime) -> bool:
    if head := _head(session, webhook):
        return (head.next_attempt_at or now) <= now
    seconds, last = FORMATS[webhook.format].refresh, webhook.refreshed_at
    return seconds is not None and (last is None or now - last >= timedelta(seconds=seconds))


def _drain(service: Service, webhook_id: int) -> None:
    with logged("webhook"):
        while claimed := _claim(service, webhook_id):
            webhook, delivery = claimed
            outcome = None
            if delivery.message.alarms:
                outcome = post(webhook, delivery.message_id, delivery.message)
            spacing = FORMATS[webhook.format].spacing
            with service.writing() as session:
                now = utcnow()
                mine = {"id": webhook_id, "busy_until": webhook.busy_until}
                release = update(Webhook).values(busy_until=now + timedelta(seconds=spacing))
                session.execute(release.filter_by(**mine))
                if outcome and (current := session.get(Webhook, webhook_id)):
                    settle(current, session.get(Delivery, delivery.id or 0), outcome, now)
            time.sleep(spacing)


def _claim(service: Service, webhook_id: int) -> tuple[Webhook, Delivery] | None:
    with service.writing() as session:
        now = utcnow()
        webhook = session.get(Webhook, webhook_id, with_for_update={"key_share": True})
        if webhook is None or not webhook.enabled or webhook.busy_until > now:
            return None
        if not _is_due(session, webhook, now):
            return None
        webhook.busy_until = now + _CLAIM
        if delivery := _head(session, webhook):
            outbox.join_followers(session, delivery)
            delivery.attempts += 1
            return webhook, delivery
        webhook.refreshed_at = now
        return webhook, _refresher(session, webhook, service.config.public_url, now)


def _refresher(session: Session, webhook: Webhook, public_url: str, now: datetime) -> Delivery:
    """The alarms that are active now. This is not stored: the next one makes up for its loss."""
    active = select(Alarm).where(OPEN).filter_by(recovered_at=None, shelved_until=None)
    alarms = [
        outbox.announced(alarm, public_url)
        for alarm in session.scalars(active)
        if webhook.wants(alarm.monitor, alarm.severity)
    ]
    message = Message(type="alarm.refreshed", timestamp=now, alarms=alarms)
    return outbox.new_delivery(webhook, message, now)


def settle(webhook: Webhook, delivery: Delivery | None, outcome: Outcome, now: datetime) -> None:
    """Note an attempt's outcome, and plan the next attempt."""
    webhook.last_error = outcome.error
    if outcome.error is None:
        webhook.last_success_at = now
    else:
        log.warning("webhook failed", webhook=webhook.id, status=outcome.status)
    if outcome.status == 410:
        webhook.enabled = False
    if delivery is None or delivery.status == "delivered":
        return
    delivery.response_status, delivery.error = outcome.status, outcome.error
    if outcome.error is None or _is_hopeless(delivery, now):
        delivery.status = "failed" if outcome.error else "delivered"
        delivery.finished_at, delivery.next_attempt_at = now, None
    else:
        backoff = min(2 ** min(delivery.attempts - 1, 10), LONGEST_BACKOFF)
        wait = max(backoff, min(outcome.retry_after, LONGEST_RETRY_AFTER))
        delivery.next_attempt_at = now + timedelta(seconds=wait)


def _is_hopeless(delivery: Delivery, now: datetime) -> bool:
    rejected = delivery.response_status in _REJECTIONS
    return (
        delivery.response_status == 410
        or delivery.message.type == "webhook.test"
        or (rejected and delivery.attempts >= _ATTEMPTS_IF_REJECTED)
        or now - delivery.created_at > GIVE_UP_AFTER
    )
