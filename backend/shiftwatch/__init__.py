"""Shiftwatch from Python. Names are imported on first use, so `Client` never loads torch."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from shiftwatch.client import Client as Client
    from shiftwatch.errors import Refused as Refused
    from shiftwatch.errors import Unavailable as Unavailable
    from shiftwatch_backend.files import Selection as Selection
    from shiftwatch_backend.files import read_events as read_events
    from shiftwatch_stats.comparison import Comparison as Comparison
    from shiftwatch_stats.comparison import compare as compare
    from shiftwatch_stats.errors import InputError as InputError
    from shiftwatch_stats.sample import Sample as Sample
    from shiftwatch_stats.search.independence import independence as independence
    from shiftwatch_stats.search.run import search as search
    from shiftwatch_stats.settings import Settings as Settings

_HOMES = {
    "Client": "shiftwatch.client",
    "Comparison": "shiftwatch_stats.comparison",
    "InputError": "shiftwatch_stats.errors",
    "Refused": "shiftwatch.errors",
    "Sample": "shiftwatch_stats.sample",
    "Selection": "shiftwatch_backend.files",
    "Settings": "shiftwatch_stats.settings",
    "Unavailable": "shiftwatch.errors",
    "compare": "shiftwatch_stats.comparison",
    "independence": "shiftwatch_stats.search.independence",
    "read_events": "shiftwatch_backend.files",
    "search": "shiftwatch_stats.search.run",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'shiftwatch' has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return list(_HOMES)
