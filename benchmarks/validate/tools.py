"""What the studies share."""

import zlib

import numpy as np
from scipy import special

from shiftwatch_stats.engine import Calibration, judge, judge_window, prepare, simulate
from shiftwatch_stats.null import Null
from shiftwatch_stats.plan import Uncalibrated
from shiftwatch_stats.sample import Sample

LEVEL_OF_Z3 = -special.log_ndtr(-3)


def generator(*labels):
    return np.random.default_rng(zlib.crc32(repr(labels).encode()))


class Monitor:
    """A model that calibrates as a worker would, up to `stages` stages (default: all)."""

    def __init__(self, reference, settings, stages=None):
        self.model = prepare(Sample.of(reference), settings)
        self.calibration, self.stages = Calibration(), stages

    def judge(self, batch):
        return self._calibrated(judge, Sample.of(batch))

    def window(self, fits):
        return self._calibrated(judge_window, fits)

    def toys(self, rung):
        self._calibrate([rung])
        return self.calibration.toys(rung)

    def _calibrated(self, test, tested):
        try:
            return test(self.model, self.calibration, tested)
        except Uncalibrated as missing:
            self._calibrate(missing.rungs)
        return test(self.model, self.calibration, tested)

    def _calibrate(self, rungs):
        for rung in rungs:
            for stage in self.model.plan.stages(rung)[self.calibration.stages(rung) : self.stages]:
                chunks = [simulate(self.model, chunk) for chunk in stage]
                self.calibration.add(rung, stage[0].stage, chunks)


def t_of(verdict):
    return [member.t for member in verdict.members]


def kernel_levels(toys, t, kernels=5):
    """−log p that the same fits and toys give with `scan` off."""
    null = Null.of(toys[:, :kernels], kernels, "min")
    return null.level(null.member_levels(np.asarray(t)[:, :kernels]))


def mean_and_error(values, digits=3, unit=1):
    """The mean over references, and its error from their scatter."""
    values = unit * np.asarray(values, float)
    error = values.std(ddof=1) / np.sqrt(len(values))
    return f"{values.mean():.{digits}f} ± {error:.{digits}f}"


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)
