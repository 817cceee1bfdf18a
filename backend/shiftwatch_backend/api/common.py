"""The dependency, field types and list shape that all routes use."""

from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from typing import Annotated

from fastapi import Depends, Path, Query, Request
from pydantic import AfterValidator, BaseModel, Field

from shiftwatch_backend.service import Service

MAX_INTEGER = 2**63 - 1


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


def _in_utc(moment: datetime) -> datetime:
    if not 1970 <= moment.year < 3000:
        raise ValueError("The year must be from 1970 to 2999.")
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


Services = Annotated[Service, Depends(_service)]
Id = Annotated[int, Path(ge=0, le=MAX_INTEGER)]
Whole = Annotated[int, Field(ge=0, le=MAX_INTEGER)]
Time = Annotated[datetime, AfterValidator(_in_utc)]
Name = Annotated[
    str,
    Field(
        pattern=r"^\w([\w .:+@()-]*[\w)+-])?$",
        max_length=100,
        description="Letters, digits, spaces and _ . : + @ ( ) -",
    ),
]
# Postgres cannot store the character NUL.
Label = Annotated[str, Field(pattern=r"^[^\x00-\x1f]*$", max_length=200)]
Prose = Annotated[str, Field(pattern=r"^[^\x00]*$", max_length=20_000)]

Limit = Annotated[int, Query(ge=1, le=1000, description="The most items to return.")]
After = Annotated[
    int | None, Query(ge=0, le=MAX_INTEGER, description="The `next` of the previous page.")
]


class Page[T](BaseModel):
    items: list[T]
    next: int | None = Field(default=None, description="Pass as `after` for more; null at the end.")


def split_page[Row](
    rows: Sequence[Row], limit: int, key: Callable[[Row], int]
) -> tuple[Sequence[Row], int | None]:
    """A page's rows and its `next`, from a query that asked for `limit + 1` rows."""
    return rows[:limit], key(rows[limit - 1]) if len(rows) > limit else None
