"""A monitor's results over any span, thinned so that no spike is lost."""

import math
from collections.abc import Sequence
from datetime import datetime

from pydantic import BaseModel, Field
from sqlalchemy import ColumnElement, Row, Select, select, union_all
from sqlalchemy.orm import Session, defer

from shiftwatch_backend.api.common import Whole
from shiftwatch_backend.batches.peaks import BASE, TOP_LEVEL
from shiftwatch_backend.batches.queries import JOINED, point
from shiftwatch_backend.batches.schemas import Instant, Trend
from shiftwatch_backend.batches.tables import Batch
from shiftwatch_backend.monitors.tables import Monitor

_CANDIDATES_PER_POINT = 8
_EDGE = 500
_Slim = tuple[int, int, float | None, datetime, int | None]


class Span(BaseModel):
    since: Instant | None = None
    until: Instant | None = None
    run: Whole | None = None
    last: Whole | None = Field(default=None, description="Only the monitor's newest batches.")
    points: int = Field(default=500, ge=2, le=5000, description="The most items to return.")

    def holds(self, row: Row[*_Slim]) -> bool:
        return (
            (self.since is None or row.time >= self.since)
            and (self.until is None or row.time <= self.until)
            and (self.run is None or row.run == self.run)
        )


def trend(session: Session, monitor: Monitor, span: Span) -> Trend:
    start = 1 if span.last is None else max(1, monitor.accepted - span.last + 1)
    found = {row.position: row for row in _candidates(session, monitor, span, start)}
    rows = [row for at, row in sorted(found.items()) if at >= start and span.holds(row)]
    step = 1
    if len(rows) > span.points:
        first = rows[0].position
        step = math.ceil((rows[-1].position - first) / (span.points - 1))
        by_z = sorted(rows[:-1], key=lambda row: -math.inf if row.worst_z is None else row.worst_z)
        rows = [*{(row.position - first) // step: row for row in by_z}.values(), rows[-1]]
    chosen = JOINED.where(Batch.id.in_([row.id for row in rows])).options(defer(Batch.read))
    items = [point(*row[:3]) for row in session.execute(chosen)]
    return Trend(items=sorted(items, key=lambda item: item.position), step=step)


def _candidates(session: Session, monitor: Monitor, span: Span, start: int) -> list[Row[*_Slim]]:
    """All of a short span; of a long one, both its ends and the peaks in between."""
    slim = select(Batch.id, Batch.position, Batch.worst_z, Batch.time, Batch.run).where(
        Batch.monitor_id == monitor.id
    )
    rows, first, last = [], start, monitor.accepted
    if span.run is not None or span.since or span.until:
        rows = list(_ends(session, slim, span))
        if len(rows) < _EDGE:
            return rows
        first = max(start, min(row.position for row in rows))
        last = max(row.position for row in rows)
    crowding = (last - first + 1) / (span.points * _CANDIDATES_PER_POINT)
    level = math.ceil(math.log(max(crowding, 1), BASE))
    within = Batch.position.between
    # Peaks are marked only in whole blocks that the cursor has passed.
    end = min(last, monitor.advanced)
    if level == 0 or first > end:
        return [*rows, *session.execute(slim.where(within(first, last)))]
    parts: list[ColumnElement[bool]] = [
        Batch.peak.in_(range(level, TOP_LEVEL + 1)) & within(first, end)
    ]
    # The peak of a block that the span cuts may lie outside it, so smaller blocks fill its ends.
    parts += [within(first, min(first + BASE, last)), within(max(end - BASE, first), last)]
    for lower in range(1, level):
        reach = min(BASE ** (lower + 1), end - first)
        parts += [(Batch.peak == lower) & within(at, at + reach) for at in (first, end - reach)]
    return [*rows, *session.execute(union_all(*map(slim.where, parts)))]


def _ends(session: Session, slim: Select[*_Slim], span: Span) -> Sequence[Row[*_Slim]]:
    """The first and last batches of a run or a time span, each by one index."""
    query, order = slim, Batch.time if span.run is None else Batch.position
    if span.run is not None:
        query = query.where(Batch.run == span.run)
    else:
        query = query.where(Batch.time >= span.since) if span.since else query
        query = query.where(Batch.time <= span.until) if span.until else query
    rows = session.execute(query.order_by(order).limit(_EDGE)).all()
    if len(rows) < _EDGE:
        return rows
    return [*rows, *session.execute(query.order_by(order.desc()).limit(_EDGE))]
