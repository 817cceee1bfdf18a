"""The Python interface: compare batches with a reference, calibrating as their sizes demand."""

from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from shiftwatch_stats.aggregation import aggregate_batches
from shiftwatch_stats.cache import Cache
from shiftwatch_stats.calibration import Calibration
from shiftwatch_stats.judge import Judgement, judge
from shiftwatch_stats.live import Fit
from shiftwatch_stats.plan import Plan, Rung, Uncalibrated
from shiftwatch_stats.results import Aggregation, Result, Window
from shiftwatch_stats.sample import Sample
from shiftwatch_stats.settings import Settings
from shiftwatch_stats.toys import Progress
from shiftwatch_stats.window import judge_window

# Between these p-values a verdict may turn on the toys' own noise, so it gets more of them.
_WORTH_REFINING = (1e-6, 0.02)


class Comparison:
    """A prepared reference. Samples are data frames, Arrow tables, mappings of arrays or arrays.

    `progress(done, total)` is told about the toys being simulated. With `cache`, a folder, the
    model and its toys are kept for the next comparison with the same reference and settings.
    """

    def __init__(
        self,
        reference: Any,
        settings: Settings | Mapping[str, Any] | None = None,
        *,
        variations: Mapping[str, Any] | None = None,
        progress: Progress | None = None,
        cache: Path | None = None,
    ) -> None:
        chosen = Settings.model_validate(settings or {}).now()
        varied = {name: Sample.of(events) for name, events in (variations or {}).items()}
        self._cache = Cache(Sample.of(reference), chosen, varied, cache)
        self.model = self._cache.model
        self._progress = progress
        self._first, self._refined = Calibration(), Calibration()
        self._fits: deque[Fit] = deque(maxlen=self.plan.window)
        self._had_exposure = False

    @property
    def plan(self) -> Plan:
        return self.model.plan

    def judge(self, batch: Any, exposure: float | None = None) -> Judgement:
        """Test a batch, and the window that it ends if the setting `window` is above 1."""
        sample, required = Sample.of(batch), self._had_exposure
        judgement = self._settled(
            lambda toys: judge(self.model, toys, sample, exposure, required, self._progress)
        )
        self._had_exposure |= exposure is not None
        if judgement.fit is None or self.plan.window == 1:
            return judgement
        self._fits.append(judgement.fit)
        window = self._settled(lambda toys: judge_window(self.model, toys, list(self._fits)))
        return replace(judgement, result=judgement.result.model_copy(update={"window": window}))

    def restart_window(self) -> None:
        """Forget the batches so far, as at the start of a run."""
        self._fits.clear()

    def aggregate(
        self,
        batches: Sequence[Any],
        tested: int | None = None,
        exposures: Sequence[float] | None = None,
    ) -> Aggregation:
        """Test the first `tested` batches (default: all) against what all of them teach."""
        samples = [Sample.of(batch) for batch in batches]
        return aggregate_batches(self.model, samples, tested, exposures, self._progress)

    def _settled[Outcome: (Judgement, Window | None)](
        self, test: Callable[[Calibration], Outcome]
    ) -> Outcome:
        if self.plan.toys:
            return self._calibrated(test, self._refined, stages=None)
        outcome = self._calibrated(test, self._first, stages=1)
        verdict = outcome.result if isinstance(outcome, Judgement) else outcome
        by_toys = outcome.fit is not None if isinstance(outcome, Judgement) else outcome is not None
        low, high = _WORTH_REFINING
        if by_toys and verdict and verdict.p_value and low < verdict.p_value < high:
            return self._calibrated(test, self._refined, stages=2)
        return outcome

    def _calibrated[Outcome: (Judgement, Window | None)](
        self, test: Callable[[Calibration], Outcome], calibration: Calibration, stages: int | None
    ) -> Outcome:
        try:
            return test(calibration)
        except Uncalibrated as missing:
            self._calibrate(calibration, missing.rungs, stages)
        return test(calibration)

    def _calibrate(self, calibration: Calibration, rungs: list[Rung], stages: int | None) -> None:
        wanted = [stage for rung in rungs for stage in self.plan.stages(rung)[:stages]]
        done, total = 0, sum(chunk.toys for stage in wanted for chunk in stage)
        for stage in wanted:
            toys = []
            for chunk in stage:
                if self._progress:
                    self._progress(done, total)
                toys.append(self._cache.toys(chunk))
                done += chunk.toys
            calibration.add(stage[0].rung, stage[0].stage, toys)
        if self._progress:
            self._progress(total, total)


def compare(
    reference: Any, batch: Any, *, exposure: float | None = None, **settings: Any
) -> Result:
    """Test one batch against a reference. The keywords are those of `Settings`.

    >>> import numpy as np
    >>> rng = np.random.default_rng(1)
    >>> result = compare({"pt": rng.exponential(1, 5000)}, {"pt": rng.exponential(1.5, 500)})
    >>> result.z > 5, result.findings[0].features
    (True, ['pt'])
    """
    return Comparison(reference, settings).judge(batch, exposure).result
