"""Computations on a reference."""

from shiftwatch_backend.calibration.jobs import PrepareTask
from shiftwatch_backend.references.health import HealthTask
from shiftwatch_stats import engine
from shiftwatch_stats.plan import Chunk, Plan
from shiftwatch_stats.results import Health
from shiftwatch_worker.context import Context


def prepare(task: PrepareTask, context: Context) -> tuple[str, Plan]:
    """The model is stored, since all workers must use the one that the toys were made with."""
    variations = {name: events.read(context.config) for name, events in task.variations.items()}
    model = engine.prepare(task.reference.read(context.config), task.settings, variations)
    return context.storage.put(task.folder, model.to_bytes()), model.plan


def simulate(task: tuple[str, Chunk], context: Context) -> bytes:
    model_file, chunk = task
    return engine.simulate(context.model(model_file), chunk)


def check_health(task: HealthTask, context: Context) -> Health:
    reference = task.reference.read(context.config)
    return engine.check_reference(reference, task.check.settings, task.check.batch_events)
