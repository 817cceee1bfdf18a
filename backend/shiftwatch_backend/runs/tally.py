"""Adding a batch to its run's sums."""

import math

from sqlalchemy.orm import Session

from shiftwatch_backend.alarms.observation import Observation
from shiftwatch_backend.monitors.tables import Monitor
from shiftwatch_backend.runs.tables import Received, Tally


def add(session: Session, monitor: Monitor, batch: Observation) -> None:
    if batch.run is None:
        return
    tally = session.get(Tally, (monitor.id, batch.run))
    if tally is None:
        tally = Tally(
            monitor_id=monitor.id, run=batch.run, started_at=batch.time, ended_at=batch.time
        )
        session.add(tally)
        session.flush()
    if not batch.again:
        tally.batches += 1
        tally.events += batch.n_events
    tally.judged += batch.judged
    tally.started_at = min(tally.started_at, batch.time)
    tally.ended_at = max(tally.ended_at, batch.time)
    if batch.sequence is not None:
        _receive(session, tally, batch.sequence)
    if (result := batch.result) is None:
        return
    own_p = result.rate.p_value if result.p_value is None and result.rate else result.p_value
    tests = [] if own_p is None else [(own_p, result.findings)]
    if result.window:
        tests.append((result.window.p_value, result.window.findings))
    for p, findings in tests:
        tally.tests += 1
        tally.sum_log_p += math.log(p)
        if tally.worst_batch_id is None or math.log(p) < tally.least_log_p:
            tally.least_log_p, tally.worst_batch_id = math.log(p), batch.batch_id
            tally.worst_finding = findings[0].text if findings else None


def _receive(session: Session, tally: Tally, sequence: int) -> None:
    first, last = tally.first, tally.last
    if first is not None and last is not None:
        if first - 1 <= sequence <= last + 1:
            tally.first, tally.last = min(first, sequence), max(last, sequence)
            return
        session.add(Received(monitor_id=tally.monitor_id, run=tally.run, first=first, last=last))
    tally.first = tally.last = sequence
