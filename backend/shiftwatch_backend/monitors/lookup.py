"""Finding and locking monitors and revisions."""

from sqlalchemy import bindparam, select
from sqlalchemy.orm import Session

from shiftwatch_backend.errors import NotFound
from shiftwatch_backend.monitors.tables import Monitor, Revision, RevisionStatus

_LOCKING = select(Monitor).with_for_update(key_share=True).execution_options(populate_existing=True)
_LOCKING_BY_ID = _LOCKING.where(Monitor.id == bindparam("id"))


def monitor_named(session: Session, name: str, *, lock: bool = False) -> Monitor:
    query = (_LOCKING if lock else select(Monitor)).where(Monitor.name == name)
    monitor = session.scalar(query) if name.isprintable() else None
    if monitor is None:
        raise no_monitor(name)
    return monitor


def no_monitor(name: str) -> NotFound:
    return NotFound(f"There is no monitor named {name!r}. GET /api/monitors lists them.")


def lock_monitor(session: Session, monitor_id: int) -> Monitor | None:
    """Take this lock before any other. None if the monitor has been deleted."""
    return session.scalar(_LOCKING_BY_ID, {"id": monitor_id})


def revision_for(
    session: Session, monitor_id: int, condition: str | None, status: RevisionStatus = "active"
) -> Revision | None:
    return session.scalar(
        select(Revision).where(
            Revision.status == status,
            Revision.monitor_id == monitor_id,
            Revision.condition == condition,
        )
    )


def revision_numbered(session: Session, monitor: Monitor, number: int) -> Revision:
    revision = session.scalar(
        select(Revision).where(Revision.monitor_id == monitor.id, Revision.number == number)
    )
    if revision is None:
        raise NotFound(f"Monitor {monitor.name!r} has no revision {number}.")
    return revision
