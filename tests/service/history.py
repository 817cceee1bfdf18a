"""A long history, written straight into the database."""

from datetime import UTC, datetime, timedelta

import numpy as np
from sqlalchemy import func, insert, select

from shiftwatch_backend.batches.peaks import BASE
from shiftwatch_backend.batches.tables import Batch, Verdict
from shiftwatch_backend.monitors.lookup import monitor_named, revision_for
from shiftwatch_stats.results import Result

START = datetime(2024, 1, 1, tzinfo=UTC)
RUN_LENGTH = 3000


def write_history(service, name, z, marked=True):
    """One judged batch a second from START, for each Z, on a monitor that has none yet."""
    z = np.asarray(z)
    peaks = _peaks(z) if marked else np.zeros(len(z), int)
    with service.writing() as session:
        monitor = monitor_named(session, name, lock=True)
        revision_id = revision_for(session, monitor.id, None).id
        first_id = 1 + (session.scalar(select(func.max(Batch.id))) or 0)
        for start in range(0, len(z), 10_000):
            indices = range(start, min(start + 10_000, len(z)))
            shared = {"monitor_id": monitor.id, "revision_id": revision_id, "status": "done"}
            shared |= {"digest": "", "n_events": 2000, "n_bytes": 0, "read": {}}
            batches = [
                shared
                | {"id": first_id + i, "position": i + 1, "run": i // RUN_LENGTH, "sequence": i}
                | dict.fromkeys(("received_at", "time"), START + timedelta(seconds=i))
                | {"worst_z": float(z[i]), "peak": int(peaks[i])}
                for i in indices
            ]
            verdicts = [
                {
                    "batch_id": first_id + i,
                    "revision_id": revision_id,
                    "result": Result(n_events=2000, p_value=0.5, z=z[i]),
                }
                for i in indices
            ]
            session.connection().execute(insert(Batch), batches)
            session.connection().execute(insert(Verdict), verdicts)
        monitor.accepted = monitor.fitted = monitor.advanced = len(z)
        monitor.spark = z[-40:].tolist()
    return peaks


def _peaks(z):
    peaks, level = np.zeros(len(z), int), 1
    while blocks := len(z) // BASE**level:
        size = BASE**level
        peaks[z[: blocks * size].reshape(blocks, size).argmax(1) + size * np.arange(blocks)] = level
        level += 1
    return peaks
