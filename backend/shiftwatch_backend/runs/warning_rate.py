"""A monitor that warns on data which experts certify as good has a stale reference."""

from bisect import bisect_right

from scipy import special
from sqlalchemy import select
from sqlalchemy.orm import Session

from shiftwatch_backend.alarms.tables import Watch
from shiftwatch_backend.alarms.watch import new_watch, policy_of
from shiftwatch_backend.batches.tables import Batch
from shiftwatch_backend.monitors.tables import Monitor, Revision
from shiftwatch_backend.runs.certification import Run, runs_between
from shiftwatch_backend.runs.schemas import WarningRate
from shiftwatch_backend.runs.tables import Flag, Tally

RECENT_RUNS = 50
RECENT_BATCHES = 10_000
STALE_P = 1e-3


def warning_rate(session: Session, monitor: Monitor) -> WarningRate:
    """Over the recent certified batches that the active revisions judged, at today's level."""
    track = (session.get(Watch, monitor.id) or new_watch(monitor)).track
    limits = track.thresholds(policy_of(monitor))
    level = limits.alarm_z if limits.warning_z is None else limits.warning_z
    nominal = min(1, (limits.warning_p or limits.alarm_p) * (1 + track.windowed))
    runs = _certified_z(session, monitor)
    batches = sum(map(len, runs))
    warned = [sum(z >= level for z in run) for run in runs]
    # Warnings come in clusters, since windows overlap and a run's batches share its offset.
    # So the evidence is the number of runs with any, whose mean is at most the nominal count.
    clusters = sum(map(bool, warned))
    stale = bool(clusters and special.gammainc(clusters, nominal * batches) < STALE_P)
    text = (
        f"{sum(warned):,} of {batches:,} certified-good batches warned; "
        f"chance accounts for {nominal * batches:.2g}."
        if batches
        else "No batch judged against the present reference is certified as good yet."
    )
    if stale:
        text += " The reference looks stale: promote recent good runs to a new one."
    return WarningRate(
        batches=batches,
        warnings=sum(warned),
        observed=sum(warned) / batches if batches else None,
        nominal=nominal,
        warning_z=level,
        stale=stale,
        text=text,
    )


def _certified_z(session: Session, monitor: Monitor) -> list[list[float]]:
    """For each run, the worst Z of each certified batch."""
    flagged = select(Flag.run).filter_by(quality="good", withdrawn_at=None)
    flagged = flagged.where(Flag.monitor.is_(None) | (Flag.monitor == monitor.name))
    recent = select(Tally.run).where(Tally.monitor_id == monitor.id, Tally.run.in_(flagged))
    numbers = session.scalars(recent.order_by(Tally.run.desc()).limit(RECENT_RUNS)).all()
    if not numbers:
        return []
    active = set(
        session.scalars(select(Revision.id).filter_by(monitor_id=monitor.id, status="active"))
    )
    found, room = [], RECENT_BATCHES
    for run in reversed(runs_between(session, numbers[-1], numbers[0], [monitor.name])):
        if run.number in numbers and room:
            batches = select(Batch.revision_id, Batch.sequence, Batch.worst_z)
            batches = batches.filter_by(monitor_id=monitor.id, run=run.number)
            rows = session.execute(batches.order_by(Batch.position.desc()).limit(room)).all()
            judged = [(at, z) for revision, at, z in rows if revision in active and z is not None]
            found.append(_only_good(run, monitor.name, judged))
            room -= len(rows)
    return found


def _only_good(run: Run, monitor: str, batches: list[tuple[int | None, float]]) -> list[float]:
    edges = [edge for first, last in run.good(monitor) for edge in (first, last + 1)]
    wholly_good = not run.bad(monitor) and any(
        flag.first is None for flag in run.standing(monitor, "good")
    )
    return [z for at, z in batches if (wholly_good if at is None else bisect_right(edges, at) % 2)]
