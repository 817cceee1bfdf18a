"""What a worker needs: prepare, simulate, judge. Importing this imports torch."""

from shiftwatch_stats.calibration import Calibration, simulate
from shiftwatch_stats.health import check_reference
from shiftwatch_stats.judge import Judgement, judge
from shiftwatch_stats.live import Fit
from shiftwatch_stats.model import Model, prepare
from shiftwatch_stats.pool import release_memory
from shiftwatch_stats.window import judge_window

__all__ = [
    "Calibration",
    "Fit",
    "Judgement",
    "Model",
    "check_reference",
    "judge",
    "judge_window",
    "prepare",
    "release_memory",
    "simulate",
]
