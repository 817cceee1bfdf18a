"""Alarms, open and past, and the summary of a shift."""

from datetime import UTC, datetime, timedelta

from fastapi import APIRouter, Response

from shiftwatch_frontend.figures.style import Json
from shiftwatch_frontend.pages.page import Page, Refused

router = APIRouter()
_SHIFT = timedelta(hours=8)


@router.get("/alarms")
async def alarms(
    page: Page, monitor: str = "", severity: str = "", after: str | None = None
) -> Response:
    wanted: Json = {"monitor": monitor or None, "severity": severity or None}
    return await page.render(
        "alarms/list.html",
        current=await page.all("alarms", status="open", **wanted),
        past=await page.get("alarms", status="closed", after=after, limit=50, **wanted),
        budget=await page.get("alarm-budget"),
    )


@router.get("/alarms/{alarm_id}")
async def alarm(page: Page, alarm_id: str) -> Response:
    return await page.render("alarms/one.html", alarm=await page.get("alarms", alarm_id))


@router.get("/log")
async def log(page: Page, monitor: str | None = None, after: str | None = None) -> Response:
    entries = await page.get("log", monitor=monitor, after=after, limit=100)
    return await page.render("alarms/log.html", entries=entries)


@router.get("/summary")
async def summary(page: Page, start: str = "", end: str = "") -> Response:
    try:
        until = page.moment(end) or datetime.now(UTC)
        since = page.moment(start) or until - _SHIFT
    except OverflowError:
        raise Refused(422, "The shift's end is too early.") from None
    shift = await page.get(
        "shift-summary", start=since.isoformat(), end=until.isoformat(), zone=str(page.zone)
    )
    return await page.render(
        "alarms/summary.html",
        shift=shift,
        start=since.astimezone(page.zone),
        end=until.astimezone(page.zone),
    )
