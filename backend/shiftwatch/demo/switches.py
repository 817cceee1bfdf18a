"""The routes by which a visitor breaks and mends the simulated detector."""

from fastapi import APIRouter, FastAPI, Request
from pydantic import BaseModel

from shiftwatch.demo.detector import CHAMBERS, FAULTS
from shiftwatch_backend.accounts.access import Shifter, Viewer
from shiftwatch_backend.errors import NotFound

NOTICE = "This detector is simulated. Switch a fault on, and see what the next batches say."

Active = dict[str, list[str]]
"""The faults that are on, for each chamber."""

router = APIRouter(prefix="/api/demo", tags=["demo"])


class Fault(BaseModel):
    name: str
    title: str
    description: str


class Demo(BaseModel):
    notice: str
    monitors: list[str]
    faults: list[Fault]
    active: Active


class Switch(BaseModel):
    on: bool


def all_off() -> Active:
    return {chamber.name: [] for chamber in CHAMBERS}


def install(app: FastAPI, active: Active) -> None:
    app.state.demo, app.state.faults = router.prefix, active
    app.include_router(router)


@router.get("")
async def get_demo(request: Request, _: Viewer) -> Demo:
    """The simulated chambers and their faults."""
    active = request.app.state.faults
    faults = [Fault(name=name, title=t, description=d) for name, (t, d) in FAULTS.items()]
    return Demo(notice=NOTICE, monitors=list(active), faults=faults, active=active)


@router.put("/monitors/{monitor}/faults/{fault}")
async def switch_fault(
    monitor: str, fault: str, switch: Switch, request: Request, caller: Shifter
) -> Demo:
    """Switch a fault on or off, from the next batch on."""
    active: Active = request.app.state.faults
    for kind, name, known in (("chamber", monitor, active), ("fault", fault, FAULTS)):
        if name not in known:
            raise NotFound(f"The demo has no {kind} {name!r}. It has {', '.join(known)}.")
    active[monitor] = [name for name in active[monitor] if name != fault] + [fault] * switch.on
    return await get_demo(request, caller)
