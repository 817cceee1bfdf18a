"""How numbers, times and states are spelt."""

import math
from datetime import UTC, datetime
from typing import Any
from urllib.parse import quote

import pydantic_core

ABSENT = "–"
STATES = {
    "alarm": "Alarm",
    "no_data": "No data",
    "warning": "Warning",
    "not_judged": "Not judged",
    "calibrating": "Calibrating",
    "good": "Good",
    "paused": "Paused",
}
"""Each state's word, the most urgent first."""

_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
_UNITS = (("years", 365.25 * 86400), ("days", 86400), ("h", 3600), ("min", 60))


def z(value: float | None) -> str:
    if value is None:
        return ABSENT
    return f"{value:z.{0 if abs(value) >= 100 else 1}f}".replace("-", "−")


def p(value: float | None) -> str:
    if value is None:
        return ABSENT
    if value >= 1e-3:
        return f"{value:#.2g}"
    if value < 1e-300:
        return "< 10⁻³⁰⁰"
    digits, power = f"{value:.1e}".split("e")
    return f"{digits} × 10{str(int(power)).translate(_SUPERSCRIPTS)}"


def number(value: float | str | None) -> str:
    """Whole numbers in full, and others to four digits."""
    if value is None:
        return ABSENT
    if isinstance(value, str):
        return value
    if isinstance(value, int) or 1000 <= abs(value) < 1e9:
        return f"{round(value):,}"
    return f"{value:.4g}"


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def duration(seconds: float | None) -> str:
    """In the largest unit that gives at least two, rounded down as an age is."""
    if seconds is None:
        return ABSENT
    for unit, length in _UNITS:
        if seconds >= 2 * length:
            return f"{math.floor(seconds / length):,} {unit}"
    return f"{max(0, math.floor(seconds))} s"


def moment(value: str | datetime) -> datetime:
    return datetime.fromisoformat(value) if isinstance(value, str) else value


def age(value: str | datetime) -> float:
    return (datetime.now(UTC) - moment(value)).total_seconds()


def words(name: str) -> str:
    """A name of the API as a label."""
    return STATES.get(name) or name[:1].upper() + name[1:].replace("_", " ")


def ranges(spans: list[list[int]]) -> str:
    """Ranges of sequence numbers."""
    return ", ".join(f"{a}" if a == b else f"{a}–{b}" for a, b in spans) or ABSENT


def size(count: float) -> str:
    """A number of bytes."""
    power = min(4, int(math.log(max(count, 1), 1000)))
    return f"{count / 1000**power:.3g} {('B', 'kB', 'MB', 'GB', 'TB')[power]}"


def segment(name: object) -> str:
    """A name as one part of a URL's path, or of a form field's."""
    return quote(str(name), safe="")


def json(value: Any) -> str:
    """Compact JSON, with null for NaN. A template escapes it like any other text."""
    return pydantic_core.to_json(value, inf_nan_mode="null").decode()
