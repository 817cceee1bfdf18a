from fastapi import APIRouter, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import HTMLResponse

from shiftwatch_frontend.pages.page import Page, Refused
from shiftwatch_frontend.searches import figures
from shiftwatch_frontend.searches.report import search_report
from shiftwatch_stats.search.results import Independence, SearchResult

router = APIRouter(prefix="/searches")

_TREND_POINTS = 200


@router.get("")
async def searches(page: Page, monitor: str = "", after: str | None = None) -> Response:
    context = {"monitor": None, "schedule": None, "trend": None}
    if monitor:
        scheduled = await page.get("searches", monitor=monitor, scheduled=True, limit=_TREND_POINTS)
        done = [search for search in reversed(scheduled["items"]) if search["status"] == "done"]
        context |= await page.get("monitors", monitor, "search") | {
            "monitor": await page.get("monitors", monitor),
            "trend": figures.trend(done) if done else None,
        }
    return await page.render(
        "searches/list.html",
        listed=await page.get("searches", monitor=monitor or None, after=after, limit=25),
        monitors=[(item["name"],) * 2 for item in await page.all("monitors")],
        references=[item["name"] for item in await page.all("references")],
        **context,
    )


@router.get("/independence")
async def independence(page: Page) -> Response:
    asked = {key: value for key, value in page.request.query_params.items() if value}
    result, problem = None, None
    if "first" in asked:
        keys = ("first", "second", "batch", "monitor", "run", "reference")
        try:
            result = Independence(
                **await page.get("independence", **{k: asked.get(k) for k in keys})
            )
        except Refused as refusal:
            problem = str(refusal)
    return await page.render(
        "searches/independence.html",
        result=result,
        problem=problem,
        figures=figures,
        monitors=[item["name"] for item in await page.all("monitors")],
        references=[item["name"] for item in await page.all("references")],
    )


@router.get("/{search_id}")
async def search(page: Page, search_id: str) -> Response:
    found = await page.get("searches", search_id)
    result = found["result"] and SearchResult(**found["result"])
    return await page.render("searches/search.html", search=found, result=result, figures=figures)


@router.get("/{search_id}/report")
async def report(page: Page, search_id: str) -> Response:
    found = await page.get("searches", search_id)
    if found["result"] is None:
        raise Refused(404, f"Search {found['id']} has no result, so it has no report.")
    result = SearchResult(**found["result"])
    html = await run_in_threadpool(search_report, found["subject"], found["simulation"], result)
    saved = f'attachment; filename="search-{found["id"]}.html"'
    return HTMLResponse(html, headers={"Content-Disposition": saved})
