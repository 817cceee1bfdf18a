"""A batch as it enters a test: checked, masked, and with the count that is expected of it."""

from dataclasses import dataclass

import numpy as np

from shiftwatch_stats.errors import InputError
from shiftwatch_stats.events import Array, Events, unmasked
from shiftwatch_stats.model import Model
from shiftwatch_stats.sample import Sample

# A count this many times off its expectation is not what the rate's toys stand for.
_FAR_OFF_RATE = 3


@dataclass(frozen=True)
class Intake:
    events: Events
    rows: Array
    """Where the events lie in the batch."""
    rate: float | None
    """The count that the exposure predicts, if the rate is tested."""
    joint: bool
    """Whether the fits test that count too, or only the shape."""
    notes: list[str]

    @classmethod
    def of(cls, model: Model, batch: Sample, exposure: float | None, required: bool) -> Intake:
        """`required` says that a batch without an exposure is not one of exposure 1."""
        plan = model.plan
        model.schema.check(batch)
        kept = unmasked(batch, model.family.settings.masks)
        events = Events.of(batch if kept.all() else batch.take(kept), model.schema)
        notes = [f"{len(batch) - len(events):,} masked events were left out."] * (not kept.all())
        rate = _expected_count(model, exposure, required, notes)
        near = rate is not None and 1 / _FAR_OFF_RATE < len(events) / rate < _FAR_OFF_RATE
        joint = near and not plan.rate_tolerance and (rate or 0) <= plan.max_events
        return cls(events, np.flatnonzero(kept), rate, joint, notes)

    @property
    def expected(self) -> float:
        """The count that the reference is scaled to."""
        return self.rate if self.rate and self.joint else len(self.events)


def _expected_count(
    model: Model, exposure: float | None, required: bool, notes: list[str]
) -> float | None:
    if exposure is not None and not 0 <= exposure < 1e100:
        raise InputError(
            f"The exposure {exposure} cannot be used: it must be finite and not negative."
        )
    if model.plan.expected_events is None:
        return None
    if exposure == 0 or (exposure is None and required):
        notes.append("The batch has no exposure, so only its shape was tested, not its rate.")
        return None
    return max(model.plan.expected_events * (exposure or 1), 1e-100)
