from typing import Annotated

from fastapi import APIRouter, Depends, Query
from sqlalchemy import select

from shiftwatch_backend.accounts.access import Expert, Viewer
from shiftwatch_backend.api.common import (
    MAX_INTEGER,
    After,
    Id,
    Label,
    Limit,
    Page,
    Services,
    Whole,
    split_page,
)
from shiftwatch_backend.api.spreadsheet import CsvResponse, spreadsheet
from shiftwatch_backend.database.base import utcnow
from shiftwatch_backend.errors import NotFound
from shiftwatch_backend.monitors.lookup import monitor_named
from shiftwatch_backend.monitors.tables import Monitor
from shiftwatch_backend.runs.certification import Run, runs_between
from shiftwatch_backend.runs.ranges import Ranges
from shiftwatch_backend.runs.schemas import FlagIn, FlagOut, RunOut, WarningRate
from shiftwatch_backend.runs.tables import Flag, Tally
from shiftwatch_backend.runs.views import run_out
from shiftwatch_backend.runs.warning_rate import warning_rate

router = APIRouter(tags=["runs"])

_VERDICT_COLUMNS = (
    *("monitor", "verdict", "p_value", "z", "batches", "unjudged", "events"),
    *("started_at", "ended_at", "reason"),
)


def _monitors(
    service: Services,
    monitor: Annotated[list[Label] | None, Query(description="Repeatable. Default: all.")] = None,
) -> list[str]:
    with service.reading() as session:
        return [monitor_named(session, name).name for name in dict.fromkeys(monitor or ())]


Monitors = Annotated[list[str], Depends(_monitors)]


def _exported(
    service: Services, monitors: Monitors, first_run: Whole = 0, last_run: Whole = MAX_INTEGER
) -> list[Run]:
    with service.reading() as session:
        return runs_between(session, first_run, last_run, monitors)


Exported = Annotated[list[Run], Depends(_exported)]


@router.get("/runs")
def list_runs(
    _: Viewer, service: Services, monitors: Monitors, limit: Limit = 50, after: After = None
) -> Page[RunOut]:
    """Each run's verdicts and flags, the highest number first."""
    highest = MAX_INTEGER if after is None else after - 1
    tallied = select(Tally.run).where(Tally.run <= highest).order_by(Tally.run.desc())
    flagged = select(Flag.run).where(Flag.run <= highest).order_by(Flag.run.desc())
    if monitors:
        tallied = tallied.join(Monitor).where(Monitor.name.in_(monitors))
        flagged = flagged.where(Flag.monitor.is_(None) | Flag.monitor.in_(monitors))
    with service.reading() as session:
        found = {
            number
            for query in (tallied, flagged)
            for number in session.scalars(query.distinct().limit(limit + 1))
        }
        numbers, next_run = split_page(sorted(found, reverse=True), limit, int)
        runs = runs_between(session, numbers[-1], numbers[0], monitors) if numbers else []
    return Page(items=[run_out(run) for run in reversed(runs)], next=next_run)


@router.get("/runs/{run}")
def get_run(_: Viewer, service: Services, run: Id, monitors: Monitors) -> RunOut:
    with service.reading() as session:
        found = runs_between(session, run, run, monitors)
    if not found:
        raise NotFound(f"No batch and no flag names the run {run}. GET /api/runs lists the runs.")
    return run_out(found[0])


@router.post("/runs/{run}/flags", status_code=201)
def flag_run(caller: Expert, service: Services, run: Id, body: FlagIn) -> FlagOut:
    """Mark a range of sequence numbers, or the whole run, as good or bad."""
    with service.writing() as session:
        if body.monitor is not None:
            monitor_named(session, body.monitor)
        flag = Flag(run=run, by=caller.name, **body.model_dump())
        session.add(flag)
    return FlagOut.model_validate(flag)


@router.delete("/runs/{run}/flags/{id}")
def withdraw_flag(caller: Expert, service: Services, run: Id, id: Id) -> FlagOut:
    """The flag stops counting, and stays on record."""
    with service.writing() as session:
        flag = session.scalar(select(Flag).filter_by(id=id, run=run))
        if flag is None:
            raise NotFound(f"Run {run} has no flag {id}. GET /api/runs/{run} lists its flags.")
        if flag.withdrawn_at is None:
            flag.withdrawn_by, flag.withdrawn_at = caller.name, utcnow()
    return FlagOut.model_validate(flag)


@router.get("/runs.csv", response_class=CsvResponse)
def export_verdicts(_: Viewer, runs: Exported) -> CsvResponse:
    """A row for each run and monitor."""
    rows = (
        [run.number, *(getattr(verdict, column) for column in _VERDICT_COLUMNS)]
        for run in runs
        for verdict in run_out(run).monitors
    )
    return spreadsheet("runs", ("run", *_VERDICT_COLUMNS), rows)


@router.get("/certification.json")
def export_certified_ranges(_: Viewer, runs: Exported) -> dict[str, Ranges]:
    """The certified-luminosity form: for each run, the ranges that are good for every monitor."""
    return {str(run.number): certified for run in runs if (certified := run.certified())}


@router.get("/certification.csv", response_class=CsvResponse)
def export_certification(_: Viewer, runs: Exported) -> CsvResponse:
    """A row for each run, monitor and range that is good, bad or unknown."""
    rows = (
        (run.number, monitor, *stretch)
        for run in runs
        for monitor in run.monitors
        for stretch in run.stretches(monitor)
    )
    header = ("run", "monitor", "first", "last", "quality", "reason", "by")
    return spreadsheet("certification", header, rows)


@router.get("/monitors/{monitor}/warning-rate")
def get_warning_rate(_: Viewer, service: Services, monitor: Label) -> WarningRate:
    """The rate of warnings on certified-good batches, beside the nominal one."""
    with service.reading() as session:
        return warning_rate(session, monitor_named(session, monitor))
