"""The one screen that a shifter watches."""

import re
from collections import Counter, defaultdict

from fastapi import APIRouter, Response

from shiftwatch_frontend.figures.style import Json
from shiftwatch_frontend.formats import STATES
from shiftwatch_frontend.pages.page import Page

router = APIRouter()

_URGENCY = {state: rank for rank, state in enumerate(STATES)}
# Past this many, a wall's tiles keep only name, state and Z.
_MOST_FULL_TILES = 24


@router.get("/")
async def overview(
    page: Page, subsystem: str | None = None, state: str = "", find: str = "", wall: str = ""
) -> Response:
    monitors = await page.all("monitors", subsystem=subsystem)
    shown = [
        monitor
        for monitor in monitors
        if state in ("", monitor["state"]) and find.casefold() in monitor["name"].casefold()
    ]
    return await page.render(
        "overview.html",
        monitors=monitors,
        tally=Counter(monitor["state"] for monitor in monitors),
        subsystems=_grouped(shown),
        wall=bool(wall),
        crowded=len(shown) > _MOST_FULL_TILES,
        demo=await page.demo(),
    )


def _grouped(monitors: list[Json]) -> dict[str, list[Json]]:
    """By subsystem, with the worst subsystem first, and the worst monitor first within each."""
    groups = defaultdict(list)
    for monitor in sorted(monitors, key=lambda m: (_URGENCY[m["state"]], _as_numbered(m["name"]))):
        groups[monitor["subsystem"]].append(monitor)
    return dict(
        sorted(groups.items(), key=lambda g: (_URGENCY[g[1][0]["state"]], _as_numbered(g[0])))
    )


def _as_numbered(name: str) -> str:
    """A key that puts chamber 2 before chamber 10."""
    return re.sub("[0-9]+", lambda number: number[0].zfill(20), name)
