"""Every job is claim, compute, commit. A kind says what each step does."""

from collections.abc import Callable
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any

from sqlalchemy.orm import Session

from shiftwatch_backend.jobs.tables import Job, Lane

KINDS = {
    "run_comparison": "shiftwatch_backend.runs.comparisons:COMPARISON",
    "fit": "shiftwatch_backend.batches.fitting:FIT",
    "window": "shiftwatch_backend.batches.fitting:WINDOW",
    "prepare": "shiftwatch_backend.calibration.jobs:PREPARE",
    "toys": "shiftwatch_backend.calibration.jobs:TOYS",
    "health": "shiftwatch_backend.references.health:HEALTH",
    "replay": "shiftwatch_backend.monitors.replay:REPLAY",
    "search": "shiftwatch_backend.searches.jobs:SEARCH",
}


@dataclass(frozen=True)
class Kind:
    """`commit` and `fail` run once in all, with the job's monitor locked and its row deleted."""

    lane: Lane
    load: Callable[[Session, Job], Any]
    """Gives the task, which is pickled to the lane's process. Runs within the claim."""
    compute: str
    """'module:function' of (task, shiftwatch_worker.context.Context). It has no database."""
    commit: Callable[[Session, Job, Any], None]
    """Stores what `compute` returned."""
    fail: Callable[[Session, Job, str], None]
    """Stores the reason: at once after an InputError, else when the attempts are used up."""
    requeued: Callable[[Session, Job], None] | None = None
    """Undoes what `load` noted, when an attempt ends without an outcome."""


class OtherLane(Exception):
    """Raised by `load` to move a job that would hold up its lane."""

    def __init__(self, lane: Lane) -> None:
        self.lane = lane


def kind_named(name: str) -> Kind:
    kind: Kind = resolve_name(KINDS[name])
    return kind
