"""Deleting old raw events. Results, references and the batches behind alarms stay."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import timedelta

import structlog
from sqlalchemy import Select, func, select
from sqlalchemy.orm import Session, aliased

from shiftwatch_backend.alarms.queries import batches_behind_alarms
from shiftwatch_backend.alarms.tables import Alarm
from shiftwatch_backend.batches.tables import Batch
from shiftwatch_backend.database.base import utcnow
from shiftwatch_backend.monitors.tables import Monitor
from shiftwatch_backend.service import Service

BATCHES_PER_TRANSACTION = 200
BEFORE_ALARM, DURING_ALARM = 8, 100
"""Batches kept of each alarm. Keeping all of a fault that lasts for weeks would fill the disk."""

log = structlog.get_logger()


def expendable() -> Select[Batch]:
    """The batches whose events nothing needs any more, oldest first."""
    advanced = select(Monitor.advanced).where(Monitor.id == Batch.monitor_id).scalar_subquery()
    return (
        select(Batch)
        .where(
            Batch.file.is_not(None),
            Batch.status.in_(("done", "failed")),
            Batch.position <= advanced,
            Batch.id.not_in(batches_behind_alarms()),
            Batch.id.not_in(_onsets()),
        )
        .order_by(Batch.id)
    )


def delete_old_events(service: Service) -> None:
    deleted = 0
    for batches in _past_the_limits(service):
        by_monitor = defaultdict(list)
        for batch in batches:
            by_monitor[batch.monitor_id].append(batch.id)
        for monitor_id, ids in by_monitor.items():
            with service.writing() as session:
                deleted += _delete(service, session, monitor_id, ids)
    if deleted:
        log.info("old events deleted", batches=deleted)


def _onsets() -> Select[int]:
    first, kept = aliased(Batch), aliased(Batch)
    around = kept.position.between(first.position - BEFORE_ALARM, first.position + DURING_ALARM - 1)
    return (
        select(kept.id)
        .select_from(Alarm)
        .join(first, first.id == Alarm.first_batch_id)
        .join(kept, (kept.monitor_id == first.monitor_id) & around)
        .where(kept.id <= Alarm.last_batch_id)
    )


def _past_the_limits(service: Service) -> Iterator[list[Batch]]:
    days, size = service.config.keep_events_days, service.config.keep_events_bytes
    if days is None and size is None:
        return
    cutoff = None if days is None else utcnow() - timedelta(days=days)
    excess, after = 0, 0
    if size is not None:
        with service.reading() as session:
            stored = select(func.sum(Batch.n_bytes)).where(Batch.file.is_not(None))
            excess = int(session.scalar(stored) or 0) - size
    while True:
        with service.reading() as session:
            query = expendable().where(Batch.id > after).limit(BATCHES_PER_TRANSACTION)
            oldest = session.scalars(query).all()
        chosen = []
        for batch in oldest:
            if excess > 0 or (cutoff is not None and batch.received_at < cutoff):
                chosen.append(batch)
                excess -= batch.n_bytes
        if not chosen:
            return
        yield chosen
        after = oldest[-1].id


def _delete(service: Service, session: Session, monitor_id: int, ids: list[int]) -> int:
    # Asked again under the monitor's lock: a batch may have been sent to run again meanwhile.
    session.get(Monitor, monitor_id, with_for_update=True)
    batches = session.scalars(expendable().where(Batch.id.in_(ids))).all()
    for batch in batches:
        # Files first: that frees room for the commit on a full disk, and a crash leaves no orphan.
        service.storage.delete(batch.files)
        batch.file = None
    return len(batches)
