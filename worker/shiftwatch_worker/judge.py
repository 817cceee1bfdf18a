"""Computations on batches."""

import zlib

from shiftwatch_backend.batches.fitting import Aggregated, FitTask, Fitted, WindowTask
from shiftwatch_stats import engine
from shiftwatch_stats.plan import Rung, Uncalibrated
from shiftwatch_stats.results import Window
from shiftwatch_worker.context import Context


def fit(task: FitTask, context: Context) -> Fitted | list[Rung]:
    """The batch's verdict, or else the rungs that must be calibrated first."""
    model, calibration = context.calibrated(task.calibrated)
    source = task.file.path(context.config)
    batch = task.reader.read(source, task.file.table, context.config).sample
    try:
        judgement = engine.judge(
            model,
            calibration,
            batch,
            exposure=task.exposure,
            exposure_required=task.exposure_required,
        )
    except Uncalibrated as needed:
        return needed.rungs
    if task.details_file and (details := judgement.details()):
        packed = zlib.compress(details.model_dump_json().encode(), level=1)
        context.storage.write(task.details_file, packed, durable=False)
    if judgement.fit is None or task.fit_file is None or model.plan.window == 1:
        return Fitted(judgement.result)
    context.storage.write(task.fit_file, judgement.fit.to_bytes(), durable=False)
    window = aggregate(WindowTask(task.calibrated, [task.window]), context)
    return Fitted(judgement.result, task.fit_file, window.windows, window.missing)


def aggregate(task: WindowTask | None, context: Context) -> Aggregated:
    """The windows in order, as far as they are calibrated."""
    if task is None:
        return Aggregated()
    model, calibration = context.calibrated(task.calibrated)
    windows: dict[tuple[str, ...], Window | None] = {}
    for files in task.windows:
        fits = [fit for file in files if (fit := context.fit(file)) is not None]
        try:
            windows[tuple(files)] = (
                engine.judge_window(model, calibration, fits) if len(fits) > 1 else None
            )
        except Uncalibrated as needed:
            return Aggregated(windows, needed.rungs, task.calibrated.revision_id)
        if len(files) == model.plan.window:
            context.forget_fit(files[0])
    return Aggregated(windows)
