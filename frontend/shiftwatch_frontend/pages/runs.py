"""Runs: verdicts, the expert's flags, and comparisons of two runs."""

from fastapi import APIRouter, Response

from shiftwatch_frontend.pages.page import Page
from shiftwatch_stats.details import Details
from shiftwatch_stats.results import Result

router = APIRouter()


@router.get("/runs")
async def runs(page: Page, monitor: str = "", after: str | None = None) -> Response:
    return await page.render(
        "runs/list.html",
        runs=await page.get("runs", monitor=monitor or None, after=after, limit=25),
        monitors=await page.all("monitors"),
    )


@router.get("/runs/{run}")
async def run(page: Page, run: str) -> Response:
    return await page.render("runs/one.html", run=await page.get("runs", run))


@router.get("/run-comparisons/{comparison_id}")
async def comparison(page: Page, comparison_id: str) -> Response:
    found = await page.get("run-comparisons", comparison_id)
    return await page.render(
        "runs/comparison.html",
        comparison=found,
        result=found["result"] and Result.model_validate(found["result"]),
        details=found["details"] and Details.model_validate(found["details"]),
    )
