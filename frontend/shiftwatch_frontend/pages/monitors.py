"""One monitor: its live trend, its batches, and each batch."""

from datetime import UTC, datetime, timedelta
from typing import Any

from fastapi import APIRouter, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import HTMLResponse

from shiftwatch_frontend.figures.style import Json
from shiftwatch_frontend.figures.trend import severity, trend
from shiftwatch_frontend.pages.page import Page, Refused, View
from shiftwatch_frontend.report import comparison_report
from shiftwatch_stats.details import Details
from shiftwatch_stats.plan import Plan
from shiftwatch_stats.results import Result

router = APIRouter()

_RECENT_BATCHES = 100
_POINTS = 400
_HOURS = {"1h": 1, "8h": 8, "24h": 24, "7d": 7 * 24, "30d": 30 * 24}


@router.get("/monitors/{name}")
async def monitor(
    page: Page,
    name: str,
    span: str = "",
    since: str = "",
    until: str = "",
    run: str = "",
    axis: str = "",
) -> Response:
    start, end = page.moment(since), page.moment(until)
    if start is None and span in _HOURS:
        start = datetime.now(UTC) - timedelta(hours=_HOURS[span])
    found = await page.get("monitors", name)
    results = await page.get(
        *("monitors", name, "trend"),
        since=start and start.isoformat(),
        until=end and end.isoformat(),
        run=run or None,
        last=None if start or end or run or span == "all" else _RECENT_BATCHES,
        points=_POINTS,
    )
    drawn = results["items"] and await run_in_threadpool(
        trend, results["items"], found["thresholds"], page.zone, by_time=axis != "run"
    )
    return await page.render(
        "monitor/live.html",
        monitor=found,
        results=results,
        drawn=drawn,
        spans=[
            (None, f"Last {_RECENT_BATCHES}"),
            *zip(_HOURS, _HOURS, strict=True),
            ("all", "All"),
        ],
        warning_rate=await page.get("monitors", name, "warning-rate"),
        demo=await page.demo(),
    )


@router.get("/monitors/{name}/batches")
async def batches(
    page: Page, name: str, run: str = "", status: str = "", after: str | None = None
) -> Response:
    wanted: Json = {"run": run or None, "status": status or None, "after": after}
    return await page.render(
        "monitor/batches.html",
        monitor=await page.get("monitors", name),
        batches=await page.get("monitors", name, "batches", limit=50, **wanted),
    )


@router.get("/batches/{batch_id}")
async def batch(page: Page, batch_id: str) -> Response:
    found = await page.get("batches", batch_id)
    owner = await page.get("monitors", found["monitor"])
    result = found["result"] and Result.model_validate(found["result"])
    state = severity(result.worst_z() if result else None, owner["thresholds"])
    return await page.render(
        "batch.html",
        batch=found,
        monitor=owner,
        result=result,
        state="not_judged" if state == "good" and result.z is None else state,
        details=await _details(page, found),
    )


@router.get("/batches/{batch_id}/report")
async def batch_report(page: Page, batch_id: str) -> Response:
    found = await page.get("batches", batch_id)
    if found["result"] is None or found["result"]["z"] is None:
        raise Refused(404, f"Batch {found['id']} has not been judged, so it has no report.")
    revision = await page.get("monitors", found["monitor"], "revisions", found["revision"])
    name = f"Batch {found['id']} of {found['monitor']}"
    judged = (name, Result.model_validate(found["result"]), await _details(page, found))
    report = await run_in_threadpool(
        comparison_report, revision["reference"], Plan.model_validate(revision["plan"]), [judged]
    )
    disposition = f'attachment; filename="batch-{found["id"]}.html"'
    return HTMLResponse(report, headers={"Content-Disposition": disposition})


async def _details(page: View, batch: Any) -> Details | None:
    if not (batch["has_events"] and batch["result"] and batch["result"]["z"] is not None):
        return None
    return Details.model_validate(await page.get("batches", batch["id"], "details"))
