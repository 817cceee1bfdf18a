"""How often a monitor's batches come."""

from datetime import datetime

from pydantic import BaseModel

from shiftwatch_backend.alarms.policy import Policy

ASSUMED_SECONDS = 60.0
# A measured limit below this would alarm on every hiccup of the network.
SHORTEST_SILENCE = 10.0

_BURST_SECONDS = 1.0
_REMEMBERED = 48
_ENOUGH = 3


class Pace(BaseModel):
    """The last gaps between bursts. Batches from many builder nodes at once are one burst."""

    started: datetime | None = None
    batches: int = 0
    gaps: list[tuple[float, int]] = []
    """The seconds from one burst to the next, and the batches in it."""

    def note(self, time: datetime, *, after_pause: bool = False) -> None:
        gap = 0.0 if self.started is None else (time - self.started).total_seconds()
        if self.started is None or after_pause or gap < 0:
            self.started, self.batches = time, 0
        elif gap >= _BURST_SECONDS:
            self.gaps = [*self.gaps, (round(gap, 3), self.batches)][-_REMEMBERED:]
            self.started, self.batches = time, 0
        self.batches += 1

    @property
    def usual_gap(self) -> float | None:
        """The longest gap but for two outages. Irregular streams thus get more patience."""
        longest = sorted((gap for gap, _ in self.gaps), reverse=True)
        if len(longest) < _ENOUGH:
            return max(ASSUMED_SECONDS, *longest) if longest else None
        return longest[min(2, len(longest) // _ENOUGH)]

    @property
    def batch_seconds(self) -> float:
        """The mean time for each batch while data flow."""
        usual = self.usual_gap
        if usual is None or len(self.gaps) < _ENOUGH:
            return ASSUMED_SECONDS
        return sum(min(gap, usual) for gap, _ in self.gaps) / sum(n for _, n in self.gaps)


def allowed_silence(policy: Policy, usual_gap: float | None) -> float:
    """The seconds without a batch after which a monitor has no data."""
    if policy.no_data_seconds is not None:
        return policy.no_data_seconds
    if policy.batch_seconds is not None:
        return policy.no_data_intervals * policy.batch_seconds
    return max(SHORTEST_SILENCE, policy.no_data_intervals * (usual_gap or ASSUMED_SECONDS))
