"""What a calibration consists of, in terms that need no torch: rungs, stages and chunks."""

import math

from pydantic import BaseModel, ConfigDict

MIN_EVENTS = 50
USUAL_SIZE = 1000

# A size this close to a rung, as a ratio's logarithm, uses that rung alone.
_SNAP = 0.02
_BATCH_STAGES = (1000, 4000, 10_000)
_WINDOW_STAGES = (400, 4000)
_MIN_TOYS = 200
_MOST_WINDOW_EVENTS = 512_000
# Toys that hold more events than this in all, at the first stage's usual count, are fewer.
_USUAL_STAGE_EVENTS = 10_000_000
# A monitor's first verdict waits for the first stage of its batches' toys.
_FIRST_VERDICT_EVENTS = 2_500_000
# A chunk should keep a GPU busy, yet hold up two cores for no more than about four seconds.
_CHUNK_WORK, _LARGEST_CHUNK = 10**10, 20_000
# In units of one event in one kernel direction: the probe in a direction, and a region of the scan.
_PROBE_WORK, _REGION_WORK = 700, 40
_LARGE, _LARGE_CHUNK = 20_000, 500


class Rung(BaseModel):
    """One null distribution: for `batches` batches of `size` events, with or without the rate."""

    model_config = ConfigDict(frozen=True)

    size: int
    batches: int = 1
    rate: bool = False

    @property
    def key(self) -> str:
        return f"{self.batches}x{self.size}{'r' * self.rate}"

    @property
    def large(self) -> bool:
        """Whether making a toy's features costs more than many rounds of fits."""
        return self.size >= _LARGE and self.batches == 1


class Chunk(BaseModel):
    """Separately seeded toys: the unit of work, whoever does it."""

    model_config = ConfigDict(frozen=True)

    rung: Rung
    stage: int
    index: int
    toys: int


class Uncalibrated(Exception):
    """The first stage of these rungs must be simulated before a verdict can be given."""

    def __init__(self, rungs: list[Rung]) -> None:
        super().__init__(rungs)
        self.rungs = rungs


class Plan(BaseModel):
    """What a prepared model tests, and the toys that it takes."""

    features: list[str]
    excluded: dict[str, str]
    members: list[str]
    directions: int
    """Of all kernels together. With the scan's `regions`, they tell what a toy costs."""
    regions: int
    n_reference: int
    max_events: int
    """The most events that toys can stand for; a larger batch is judged by permutation."""
    window: int
    expected_events: float | None
    rate_tolerance: float = 0
    toys: int | None
    notes: list[str]

    def first_rungs(self, n_events: int | None = None) -> list[Rung]:
        """The rungs worth simulating before any batch is judged. One of `n_events` may wait."""
        size = min(self.expected_events or n_events or USUAL_SIZE, self.max_events)
        return list(
            self.rungs_around(
                size, 1, rate=self.expected_events == size and not self.rate_tolerance
            )
        )

    def stages(self, rung: Rung) -> list[list[Chunk]]:
        """The chunks that each stage adds. Stage 0 gives verdicts; later ones refine them."""
        events = rung.size * rung.batches
        totals = list(_BATCH_STAGES if rung.batches == 1 else _WINDOW_STAGES)
        share = min(1, _USUAL_STAGE_EVENTS / (events * totals[0]))
        totals = [max(_MIN_TOYS * (stage + 1), int(t * share)) for stage, t in enumerate(totals)]
        if rung.batches == 1:
            totals[0] = min(totals[0], max(_MIN_TOYS, _FIRST_VERDICT_EVENTS // events))
        if self.toys is not None:
            totals = [total for total in totals if total < self.toys] + [self.toys]
        fewest = _LARGE_CHUNK if rung.large else _MIN_TOYS // 2
        work = self.directions * (events + _PROBE_WORK * rung.batches) + _REGION_WORK * self.regions
        per_chunk = min(_LARGEST_CHUNK, max(fewest, _CHUNK_WORK // work))
        stages = []
        for stage, (before, total) in enumerate(zip([0, *totals], totals, strict=False)):
            added = total - before
            count = math.ceil(added / per_chunk)
            sizes = [(added + index) // count for index in range(count)]
            stages.append(
                [Chunk(rung=rung, stage=stage, index=i, toys=n) for i, n in enumerate(sizes)]
            )
        return stages

    def longest_window(self, size: float) -> int:
        """How many batches of this size the reference is large enough to aggregate."""
        return max(
            k for k in self._lengths if k == 1 or k * size <= self.window_events * (1 + _SNAP)
        )

    @property
    def window_events(self) -> int:
        return min(self.max_events, _MOST_WINDOW_EVENTS)

    @property
    def _lengths(self) -> list[int]:
        return sorted({2**k for k in range(self.window.bit_length())} | {self.window})

    def rungs_around(self, size: float, batches: float, *, rate: bool) -> dict[Rung, float]:
        """The rungs to interpolate between, in log size and log batches, with their weights."""
        rungs: dict[Rung, float] = {}
        for length, outer in _between(batches, self._lengths):
            top = max(1, (self.max_events if length == 1 else self.window_events) // length)
            sizes = {round(USUAL_SIZE * 2.0**k) for k in range(-7, 20)}
            ladder = [*sorted(s for s in sizes if s < top * 0.8), top]
            for rung_size, inner in _between(size, ladder):
                rungs[Rung(size=rung_size, batches=length, rate=rate)] = outer * inner
        return rungs


def _between(value: float, ladder: list[int]) -> list[tuple[int, float]]:
    value = min(max(value, ladder[0]), ladder[-1])
    for step in ladder:
        if abs(math.log(value / step)) <= _SNAP:
            return [(step, 1.0)]
    low = max(step for step in ladder if step < value)
    high = min(step for step in ladder if step > value)
    share = math.log(value / low) / math.log(high / low)
    return [(low, 1 - share), (high, share)]
