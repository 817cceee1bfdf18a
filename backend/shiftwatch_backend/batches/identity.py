"""What makes an upload a repeat of an earlier one."""

import hashlib
import json

from shiftwatch_backend.batches.tables import Batch


def identity_of(batch: Batch, key: str | None, *, empty: bool) -> str | None:
    """Two empty batches without a time are two pieces of news, so they have no identity."""
    labels: list[object]
    if key:
        labels = [key]
    elif batch.run is not None and batch.sequence is not None:
        labels = [batch.run, batch.sequence, batch.source]
    elif empty and batch.taken_at is None:
        return None
    else:
        labels = [batch.run, batch.sequence, batch.source, batch.condition, batch.exposure]
        labels += [str(batch.taken_at), batch.table, batch.digest]
    return hashlib.sha256(json.dumps(labels).encode()).hexdigest()[:32]
