"""What the tiles show, for any number of monitors in a fixed number of queries."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime

from sqlalchemy import ColumnElement, select
from sqlalchemy.orm import Session, defer

from shiftwatch_backend.alarms import state
from shiftwatch_backend.alarms.policy import Policy
from shiftwatch_backend.batches.queries import JOINED, point
from shiftwatch_backend.batches.tables import Batch
from shiftwatch_backend.calibration.tables import Null
from shiftwatch_backend.database.base import utcnow
from shiftwatch_backend.monitors.revisions import test_of
from shiftwatch_backend.monitors.schemas import (
    CalibrationProgress,
    Latest,
    MonitorOut,
    RevisionOut,
)
from shiftwatch_backend.monitors.setup import IN_USE, tests_of, written_down
from shiftwatch_backend.monitors.tables import Monitor, Revision
from shiftwatch_stats.results import Result

_TILE_FINDINGS = 3


def describe_monitors(session: Session, monitors: Sequence[Monitor]) -> list[MonitorOut]:
    ids = [monitor.id for monitor in monitors]
    rows = session.scalars(IN_USE.where(Revision.monitor_id.in_(ids))).all()
    in_use: dict[int, dict[Revision, RevisionOut]] = defaultdict(dict)
    for revision, described in zip(rows, describe_revisions(session, rows), strict=True):
        in_use[revision.monitor_id][revision] = described
    newest = JOINED.where(Monitor.id.in_(ids), Batch.position == Monitor.fitted)
    latest = {
        row.Batch.monitor_id: _latest(*row[:3])
        for row in session.execute(newest.options(defer(Batch.read)))
    }
    last_received = _received_at(session, ids, Batch.position == Monitor.accepted)
    behind_since = _received_at(session, ids, Batch.position == Monitor.advanced + 1)
    progress = {
        monitor: state.Progress(
            calibrating=_is_calibrating(monitor, in_use[monitor.id].values()),
            behind=monitor.accepted - monitor.advanced,
            behind_since=behind_since.get(monitor.id),
            newest_z=_newest_z(monitor, latest.get(monitor.id)),
        )
        for monitor in monitors
    }
    statuses = state.statuses(session, progress, utcnow())
    tiles = []
    for monitor in monitors:
        revisions = list(in_use[monitor.id].values())
        active = [revision for revision in revisions if revision.status == "active"]
        status, setup = statuses[monitor.id], written_down(tests_of(in_use[monitor.id]))
        error = next((revision.error for revision in active if revision.error), None)
        if error and status.state not in ("alarm", "paused"):
            status.state, status.reason = "not_judged", f"The calibration failed: {error}"
        masks = {mask.model_dump_json(): mask for r in active for mask in r.settings.masks}
        tiles.append(
            MonitorOut(
                **dict(status),
                **{"reference": None, **setup.given()},
                conditions=setup.conditions or {},
                id=monitor.id,
                name=monitor.name,
                subsystem=monitor.subsystem,
                instructions=monitor.instructions,
                policy=Policy.model_validate(monitor.policy),
                created_at=monitor.created_at,
                version=monitor.version,
                n_batches=monitor.accepted,
                backlog=monitor.accepted - monitor.advanced,
                last_received_at=last_received.get(monitor.id),
                latest=latest.get(monitor.id),
                spark=monitor.spark,
                masks=list(masks.values()),
                calibration=_in_all([revision.calibration for revision in revisions]),
                revisions=revisions,
            )
        )
    return tiles


def describe_revisions(session: Session, revisions: Sequence[Revision]) -> list[RevisionOut]:
    sizes = select(Null.revision_id, Null.toys, Null.first_toys, Null.all_toys)
    parts: dict[int, list[CalibrationProgress]] = defaultdict(list)
    for revision_id, toys, first, final in session.execute(
        sizes.where(Null.revision_id.in_([revision.id for revision in revisions]))
    ):
        parts[revision_id].append(
            CalibrationProgress(
                done=min(toys, first),
                total=first,
                toys=toys,
                final_toys=final,
                finished=toys >= final,
            )
        )
    return [
        RevisionOut(
            **dict(test_of(revision)),
            number=revision.number,
            condition=revision.condition,
            status=revision.status,
            reference_created_at=revision.reference.created_at,
            features=revision.schema.features,
            excluded=revision.schema.excluded,
            plan=revision.plan,
            ready=revision.ready,
            calibration=_in_all(parts[revision.id]),
            error=revision.error,
            note=revision.note,
            created_at=revision.created_at,
            created_by=revision.created_by,
        )
        for revision in revisions
    ]


def _in_all(parts: Sequence[CalibrationProgress]) -> CalibrationProgress:
    return CalibrationProgress(
        done=sum(part.done for part in parts),
        total=sum(part.total for part in parts),
        toys=sum(part.toys for part in parts),
        final_toys=sum(part.final_toys for part in parts),
        finished=bool(parts) and all(part.finished for part in parts),
    )


def _is_calibrating(monitor: Monitor, revisions: Iterable[RevisionOut]) -> bool:
    """Nothing can be judged yet, or batches wait while toys for their size are made."""
    working = [r for r in revisions if r.status == "active" and r.error is None]
    if monitor.accepted > monitor.fitted:
        return any(not r.ready or r.calibration.done < r.calibration.total for r in working)
    return bool(working) and not monitor.fitted and not any(r.ready for r in working)


def _newest_z(monitor: Monitor, latest: Latest | None) -> float | None:
    return latest.worst_z if latest and monitor.fitted > monitor.advanced else None


def _received_at(
    session: Session, monitor_ids: list[int], which: ColumnElement[bool]
) -> dict[int, datetime]:
    query = select(Monitor.id, Batch.received_at).join(Batch).where(Monitor.id.in_(monitor_ids))
    return dict(session.execute(query.where(which)).all())


def _latest(batch: Batch, result: Result | None, revision: int | None) -> Latest:
    findings = result.findings if result else []
    if result and result.window and result.window.z == result.worst_z():
        findings = result.window.findings or findings
    return Latest(
        **dict(point(batch, result, revision)),
        received_at=batch.received_at,
        condition=batch.condition,
        extrapolated=result is not None and result.extrapolated,
        findings=findings[:_TILE_FINDINGS],
    )
