"""Finding alarms."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import CompoundSelect, Select, select, union
from sqlalchemy.orm import InstrumentedAttribute, Session

from shiftwatch_backend.alarms.tables import Alarm, Entry
from shiftwatch_backend.api.common import split_page
from shiftwatch_backend.errors import NotFound
from shiftwatch_backend.monitors.lookup import lock_monitor


def alarm_numbered(session: Session, alarm_id: int) -> Alarm:
    alarm = session.get(Alarm, alarm_id)
    if alarm is None:
        raise NotFound(f"There is no alarm {alarm_id}. GET /api/alarms lists them.")
    return alarm


def lock_alarms(session: Session, alarm_ids: Sequence[int]) -> list[Alarm]:
    """The alarms as they are once their monitors are locked, in the order that avoids deadlock."""
    owners = session.scalars(select(Alarm.monitor_id).where(Alarm.id.in_(alarm_ids)))
    for monitor_id in sorted(set(owners)):
        lock_monitor(session, monitor_id)
    session.expire_all()
    return [alarm_numbered(session, alarm_id) for alarm_id in alarm_ids]


def batches_behind_alarms() -> CompoundSelect[Any]:
    """The ids of the batches that an alarm or its log points at."""
    columns = (Entry.batch_id, Alarm.last_batch_id)
    return union(*(select(column).where(column.is_not(None)) for column in columns))


def newest_first[Row](
    session: Session,
    query: Select[Row],
    key: InstrumentedAttribute[int],
    limit: int,
    after: int | None,
) -> tuple[Sequence[Row], int | None]:
    """One page of rows, and its `next`."""
    if after is not None:
        query = query.where(key < after)
    rows = session.scalars(query.order_by(key.desc()).limit(limit + 1)).all()
    return split_page(rows, limit, lambda row: getattr(row, key.key))
