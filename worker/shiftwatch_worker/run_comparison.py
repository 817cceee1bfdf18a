"""Testing one run's events against another's."""

from shiftwatch_backend.runs.comparisons import MOST_EVENTS, Task
from shiftwatch_stats.comparison import Comparison
from shiftwatch_stats.details import Details
from shiftwatch_stats.results import Result
from shiftwatch_worker.context import Context


def compare(task: Task, context: Context) -> tuple[Result, Details | None]:
    notes, samples = list(task.notes), []
    for events in (task.reference, task.tested):
        sample = events.read(context.config)
        if len(sample) > 2 * MOST_EVENTS:
            notes.append(f"Of {len(sample):,} events, the first {2 * MOST_EVENTS:,} were used.")
        samples.append(sample.take(slice(2 * MOST_EVENTS)))
    comparison = Comparison(
        samples[0], task.settings, progress=lambda done, total: context.progress(done / total)
    )
    judgement = comparison.judge(samples[1])
    result = judgement.result
    return result.model_copy(update={"notes": [*result.notes, *notes]}), judgement.details()
