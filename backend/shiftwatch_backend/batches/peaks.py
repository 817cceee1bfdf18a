"""An index of spikes, so that a trend over a million batches reads a few thousand rows.

Of each block of 4^k positions, the batch with the largest Z has `peak` >= k.
"""

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from shiftwatch_backend.batches.tables import Batch

BASE = 4
TOP_LEVEL = 15


def mark_peaks(session: Session, monitor_id: int, position: int) -> None:
    """Mark the peak of each block that ends at this position."""
    level = 1
    while position % BASE**level == 0:
        highest = (
            select(Batch.id)
            .where(
                Batch.monitor_id == monitor_id,
                Batch.peak == level - 1,
                Batch.position.between(position - BASE**level + 1, position),
            )
            .order_by(Batch.worst_z.desc().nulls_last())
            .limit(1)
        )
        session.execute(
            update(Batch).where(Batch.id == highest.scalar_subquery()).values(peak=level),
            execution_options={"synchronize_session": False},
        )
        level += 1
