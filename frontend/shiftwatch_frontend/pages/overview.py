"""The one screen that a shifter watches."""

import math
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
    crowded = len(shown) > _MOST_FULL_TILES
    return await page.render(
        "overview.html",
        monitors=monitors,
        tally=Counter(monitor["state"] for monitor in monitors),
        subsystems=_grouped(shown),
        wall=bool(wall),
        crowded=crowded,
        wall_type=_wall_type(len(shown), crowded),
        demo=await page.demo(),
    )


def _grouped(monitors: list[Json]) -> dict[str, list[Json]]:
    """By subsystem, with the worst subsystem first, and the worst monitor first within each."""
    groups = defaultdict(list)
    for monitor in sorted(monitors, key=lambda m: (_URGENCY[m["state"]], m["name"])):
        groups[monitor["subsystem"]].append(monitor)
    return dict(sorted(groups.items(), key=lambda g: (_URGENCY[g[1][0]["state"]], g[0])))


def _wall_type(tiles: int, crowded: bool) -> float:
    """The type size, in hundredths of the screen's width, at which the tiles fill a wall."""
    tile_area = 70 if crowded else 170
    return round(min(2.4, math.sqrt(97 * 40 / (max(tiles, 1) * tile_area))), 2)
