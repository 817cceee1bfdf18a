"""What the command and the API both do to a search's input."""

from pathlib import Path

from shiftwatch_backend.files import Limits, Reading, Selection, read_events
from shiftwatch_stats.errors import InputError
from shiftwatch_stats.features import EVENT_NAMES, RUN_NAMES, WEIGHT_NAMES
from shiftwatch_stats.search.settings import IndependenceSettings, SearchSettings


def interval(text: str, name: str) -> tuple[float, float]:
    try:
        low, high = map(float, text.split(","))
    except ValueError:
        raise InputError(f"{name} is {text!r}; it takes two numbers, as in 3.3,3.7.") from None
    return low, high


def read_for(
    source: bytes | Path,
    settings: SearchSettings | IndependenceSettings,
    table: str | None = None,
    selection: Selection | None = None,
    limits: Limits | None = None,
) -> Reading:
    """An event file, of which only the columns that the settings need are parsed."""
    optional = [settings.event_column]
    columns: list[str] | None
    if isinstance(settings, SearchSettings):
        columns = settings.columns()
        optional += [settings.resonant, settings.weight_column]
    else:
        columns = list(settings.columns)
    return read_events(
        source,
        table=table,
        columns=columns,
        optional=[name for name in optional if name],
        usual=(*EVENT_NAMES, *RUN_NAMES, *WEIGHT_NAMES),
        selection=selection,
        limits=limits,
    )
