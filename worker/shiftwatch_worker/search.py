"""The computation of a search."""

from shiftwatch_backend.searches.jobs import Task
from shiftwatch_stats.search import run
from shiftwatch_stats.search.results import SearchResult
from shiftwatch_worker.context import Context


def search(task: Task, context: Context) -> SearchResult:
    return run.search(
        task.data.read(context.config),
        task.simulation and task.simulation.read(context.config),
        progress=lambda done, total: context.progress(done / total),
        **dict(task.settings),
    )
