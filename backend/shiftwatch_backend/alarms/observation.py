"""What the alarms need to know of one batch."""

from dataclasses import dataclass
from datetime import datetime

from shiftwatch_stats.results import Result


@dataclass(frozen=True, kw_only=True)
class Observation:
    batch_id: int
    time: datetime
    """When the batch was taken, or else received."""
    n_events: int
    result: Result | None
    """With its window. None if the test failed."""
    error: str | None = None
    run: int | None = None
    sequence: int | None = None
    condition: str | None = None
    exposure: float | None = None
    windowed: bool = True
    """Whether the revision aggregates batches at all."""
    late: bool = False
    """Taken before a batch that came earlier."""
    again: bool = False
    """Failed when the cursor passed it, and judged since."""

    @property
    def judged(self) -> bool:
        return self.result is not None and self.result.z is not None

    @property
    def reason(self) -> str:
        """Why the batch was not judged."""
        return (self.result and self.result.reason) or self.error or "The test failed."
