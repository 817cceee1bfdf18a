import base64
import secrets

from fastapi import APIRouter
from pydantic import HttpUrl
from sqlalchemy import func, select, update
from sqlalchemy.orm import Session

from shiftwatch_backend.accounts.access import Administrator
from shiftwatch_backend.alarms.queries import newest_first
from shiftwatch_backend.api.common import After, Id, Limit, Page, Services
from shiftwatch_backend.database.base import utcnow
from shiftwatch_backend.errors import Conflict, NotFound
from shiftwatch_backend.monitors.lookup import monitor_named
from shiftwatch_backend.webhooks import addresses, outbox
from shiftwatch_backend.webhooks.delivery import settle
from shiftwatch_backend.webhooks.post import post
from shiftwatch_backend.webhooks.schemas import (
    Announced,
    DeliveryOut,
    DeliveryStatus,
    Message,
    WebhookChange,
    WebhookCreated,
    WebhookIn,
    WebhookOut,
)
from shiftwatch_backend.webhooks.tables import PENDING, Delivery, Webhook

router = APIRouter(tags=["webhooks"])


@router.post("/webhooks", status_code=201)
def create_webhook(body: WebhookIn, service: Services, _: Administrator) -> WebhookCreated:
    """Tell an endpoint of every change to the alarms that pass its filters."""
    url = _checked(body.url)
    secret = "whsec_" + base64.b64encode(secrets.token_bytes(32)).decode()
    with service.writing() as session:
        for name in body.monitors:
            monitor_named(session, name)
        webhook = Webhook(**body.model_dump(exclude={"url"}), url=url, secret=secret)
        session.add(webhook)
        session.flush()
        return WebhookCreated.model_validate(webhook)


@router.get("/webhooks")
def list_webhooks(
    service: Services, _: Administrator, limit: Limit = 100, after: After = None
) -> Page[WebhookOut]:
    with service.reading() as session:
        rows, next_id = newest_first(session, select(Webhook), Webhook.id, limit, after)
        return Page(items=[_shown(session, webhook) for webhook in rows], next=next_id)


@router.get("/webhooks/{id}")
def get_webhook(id: Id, service: Services, _: Administrator) -> WebhookOut:
    with service.reading() as session:
        return _shown(session, _find(session, id))


@router.patch("/webhooks/{id}")
def change_webhook(id: Id, body: WebhookChange, service: Services, _: Administrator) -> WebhookOut:
    """Change a webhook. What is pending is tried again at once."""
    changes = body.model_dump(exclude_none=True)
    if body.url is not None:
        changes["url"] = _checked(body.url)
    with service.writing() as session:
        webhook = _find(session, id)
        for name in set(body.monitors or ()) - set(webhook.monitors):
            monitor_named(session, name)
        for field, value in changes.items():
            setattr(webhook, field, value)
        waiting = update(Delivery).filter_by(webhook_id=id).where(PENDING)
        session.execute(waiting.values(next_attempt_at=utcnow()))
        return _shown(session, webhook)


@router.delete("/webhooks/{id}", status_code=204)
def delete_webhook(id: Id, service: Services, _: Administrator) -> None:
    """Delete a webhook with its deliveries."""
    with service.writing() as session:
        session.delete(_find(session, id))


@router.post("/webhooks/{id}/test")
def test_webhook(id: Id, service: Services, caller: Administrator) -> DeliveryOut:
    """Send a test message now, ahead of the queue and only once, and say how that went."""
    with service.reading() as session:
        webhook = _find(session, id)
    now = utcnow()
    example = Announced(
        id=0,
        monitor="test",
        subsystem="",
        kind="test",
        severity=webhook.severity,
        status="active",
        title="This is a test",
        text="Alarms will arrive here.",
        raised_at=now,
        url=f"{service.config.public_url}/alarms",
    )
    message = Message(type="webhook.test", timestamp=now, alarms=[example], by=caller.name)
    delivery = outbox.new_delivery(webhook, message, now)
    delivery.attempts = 1
    outcome = post(webhook, delivery.message_id, message)
    with service.writing() as session:
        settle(_find(session, id), delivery, outcome, utcnow())
        session.add(delivery)
    return DeliveryOut.model_validate(delivery)


@router.get("/webhooks/{id}/deliveries")
def list_deliveries(
    id: Id,
    service: Services,
    _: Administrator,
    status: DeliveryStatus | None = None,
    limit: Limit = 100,
    after: After = None,
) -> Page[DeliveryOut]:
    """The delivery log, newest first."""
    with service.reading() as session:
        query = select(Delivery).filter_by(webhook_id=_find(session, id).id)
        if status is not None:
            query = query.filter_by(status=status)
        rows, next_id = newest_first(session, query, Delivery.id, limit, after)
        return Page(items=[DeliveryOut.model_validate(row) for row in rows], next=next_id)


@router.post("/deliveries/{id}/replay", status_code=202)
def replay_delivery(id: Id, service: Services, _: Administrator) -> DeliveryOut:
    """Queue a message again under its old `webhook-id`. One that is pending is tried at once."""
    now = utcnow()
    with service.writing() as session:
        delivery = session.get(Delivery, id)
        if delivery is None:
            raise NotFound(f"There is no delivery {id}. A webhook's log lists its deliveries.")
        webhook = _find(session, delivery.webhook_id)
        if not webhook.enabled:
            raise Conflict(f"Webhook {webhook.id} is disabled. Enable it first.")
        if delivery.status == "pending":
            delivery.next_attempt_at = now
        else:
            original, delivery = delivery, outbox.new_delivery(webhook, delivery.message, now)
            delivery.message_id = original.message_id
            session.add(delivery)
    return DeliveryOut.model_validate(delivery)


def _checked(url: HttpUrl) -> str:
    addresses.check_host((url.host or "").strip("[]"))
    return str(url)


def _find(session: Session, id: int) -> Webhook:
    webhook = session.get(Webhook, id)
    if webhook is None:
        raise NotFound(f"There is no webhook {id}. GET /api/webhooks lists them.")
    return webhook


def _shown(session: Session, webhook: Webhook) -> WebhookOut:
    pending = select(func.count()).where(PENDING, Delivery.webhook_id == webhook.id)
    return WebhookOut.model_validate(webhook).model_copy(
        update={"pending": session.scalar(pending)}
    )
