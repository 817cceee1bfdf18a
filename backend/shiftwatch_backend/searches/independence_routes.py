"""The independence test takes a moment, so it is answered at once and not stored."""

from typing import Annotated

from fastapi import APIRouter, Query, Request

from shiftwatch_backend.accounts.access import Shifter
from shiftwatch_backend.api import uploads
from shiftwatch_backend.api.common import Services
from shiftwatch_backend.searches.reading import read_for
from shiftwatch_backend.searches.schemas import FilePair, StoredPair
from shiftwatch_backend.searches.sources import source_of, stored_events
from shiftwatch_stats.search.independence import independence_of
from shiftwatch_stats.search.results import Independence

router = APIRouter(tags=["searches"])


@router.get("/independence")
async def independence_in_stored_events(
    pair: Annotated[StoredPair, Query()], request: Request, service: Services, _: Shifter
) -> Independence:
    """Are two columns of a batch, a monitor's run or a reference independent?"""
    settings = pair.parsed()
    columns = list(filter(None, [*settings.columns, settings.event_column]))

    def test() -> Independence:
        with service.reading() as session:
            events = stored_events(session, source_of(session, pair, service.config), columns)
        return independence_of(events.read(service.config), settings)

    return await uploads.in_large_pool(request, test)


@router.post("/independence", **uploads.TAKES_FILES)
async def independence_in_file(
    pair: Annotated[FilePair, Query()], request: Request, service: Services, _: Shifter
) -> Independence:
    """Are two columns of an event file independent?"""
    settings = pair.parsed()

    def test(files: list[uploads.Source]) -> Independence:
        sample = read_for(files[0], settings, pair.table, limits=service.config.limits).sample
        return independence_of(sample, settings)

    return await uploads.receive(request, test, most_files=1)
