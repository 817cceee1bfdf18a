"""What the experts' flags say of single batches."""

from collections.abc import Callable, Collection

from sqlalchemy.orm import Session

from shiftwatch_backend.monitors.tables import Monitor
from shiftwatch_backend.runs.certification import runs_between
from shiftwatch_backend.runs.ranges import Ranges


def is_flagged_bad(
    session: Session, monitor: Monitor, runs: Collection[int]
) -> Callable[[int | None, int | None], bool]:
    """A test of a run and a sequence number. Without a number, any bad flag on the run counts."""
    found = runs_between(session, min(runs), max(runs), [monitor.name]) if runs else []
    bad: dict[int | None, Ranges] = {run.number: run.bad(monitor.name) for run in found}
    return lambda run, sequence: any(
        sequence is None or first <= sequence <= last for first, last in bad.get(run, [])
    )
