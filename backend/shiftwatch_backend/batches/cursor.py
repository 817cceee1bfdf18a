"""Which batches form a window, as a pure function of their order and labels."""

from datetime import datetime
from typing import NamedTuple

from pydantic import BaseModel


class Step(NamedTuple):
    cursor: Cursor
    window: list[str]
    """The fits of the batch's window, oldest first and its own last. Empty if it joins none."""
    late: bool


class Cursor(BaseModel):
    """What the batches passed so far leave for the next one."""

    fits: list[str] = []
    labels: tuple[int | None, int | None] = (None, None)
    """The revision and run that `fits` share. A revision has one condition."""
    not_before: datetime | None = None
    reached: datetime | None = None

    def step(
        self,
        *,
        fit: str | None,
        revision_id: int | None,
        run: int | None,
        taken_at: datetime | None,
        received_at: datetime,
        length: int,
    ) -> Step:
        """Pass one batch. `fit` is None for a batch that was not judged."""
        cursor = self.model_copy()
        if taken_at is not None:
            late = self.not_before is not None and taken_at < self.not_before
            # One stamp from a clock that runs ahead must not make all that follow late.
            credible = min(taken_at, received_at)
            cursor.reached = max(credible, self.reached or credible)
            cursor.not_before = cursor.reached if late else max(taken_at, cursor.reached)
            if late:
                return Step(cursor, [], late=True)
        if (revision_id, run) != self.labels:
            cursor.fits, cursor.labels = [], (revision_id, run)
        if fit is None:
            return Step(cursor, [], late=False)
        window = [*cursor.fits, fit]
        cursor.fits = window[max(0, len(window) - length + 1) :]
        return Step(cursor, window, late=False)
