"""The expert's pages: references, a monitor's settings, and its revisions."""

from fastapi import APIRouter, Response

from shiftwatch_backend.alarms.policy import Policy
from shiftwatch_backend.files import Selection
from shiftwatch_frontend.figures.style import Json
from shiftwatch_frontend.figures.trend import replay
from shiftwatch_frontend.pages.page import Page
from shiftwatch_frontend.schema import Field, fields
from shiftwatch_stats.settings import Settings

router = APIRouter()

_SETTINGS, _SELECTION, _POLICY = (
    model.model_json_schema() for model in (Settings, Selection, Policy)
)


@router.get("/setup")
async def setup(page: Page) -> Response:
    return await page.render(
        "setup/index.html",
        monitors=await page.all("monitors"),
        references=await page.all("references"),
    )


@router.get("/references/{name}")
async def reference(page: Page, name: str) -> Response:
    found = await page.get("references", name)
    test = {"settings": {}, "selection": {}, "variations": {}, "features": found["features"]}
    return await page.render(
        "setup/reference.html", reference=found, test=test, generated=_test_fields(test)
    )


@router.get("/monitors/{name}/settings")
async def settings(page: Page, name: str, revision: str = "") -> Response:
    """The test form starts from the given revision, or else from the newest one in use."""
    monitor = await page.get("monitors", name)
    if revision:
        test = await page.get("monitors", name, "revisions", revision)
    else:
        test = max(monitor["revisions"], key=lambda r: (r["condition"] is None, r["number"]))
    references = await page.all("references")
    return await page.render(
        "monitor/settings.html",
        monitor=monitor,
        test=test,
        references=references,
        reference=next(found for found in references if found["name"] == test["reference"]),
        generated=_test_fields(test),
        policy=fields(_POLICY, monitor["policy"], "policy"),
        budget=await page.get("alarm-budget"),
    )


@router.get("/monitors/{name}/revisions")
async def revisions(page: Page, name: str, after: str | None = None) -> Response:
    return await page.render(
        "monitor/revisions.html",
        monitor=await page.get("monitors", name),
        revisions=await page.get("monitors", name, "revisions", after=after, limit=25),
        warning_rate=await page.get("monitors", name, "warning-rate"),
    )


@router.get("/monitors/{name}/revisions/{number}")
async def revision(page: Page, name: str, number: str) -> Response:
    monitor = await page.get("monitors", name)
    replayed = await page.get("monitors", name, "revisions", number, "replay")
    drawn = replayed["items"] and replay(
        replayed["items"], replayed["original"], monitor["thresholds"]
    )
    found = await page.get("monitors", name, "revisions", number)
    defaults = Settings().model_dump(mode="json") | Selection().model_dump(mode="json")
    given = found["settings"] | found["selection"]
    return await page.render(
        "monitor/revision.html",
        monitor=monitor,
        revision=found,
        changed={k: v for k, v in given.items() if v != defaults[k] and k != "features"},
        replay=replayed,
        drawn=drawn,
    )


def _test_fields(test: Json) -> dict[str, list[Field]]:
    drawn_by_hand = ("features", "tolerances", "masks")
    return {
        "settings": fields(_SETTINGS, test["settings"], "settings", skip=drawn_by_hand),
        "selection": fields(_SELECTION, test["selection"], "selection"),
    }
