"""Finds the columns that are asked for among those that a file has."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection
from typing import Literal, NamedTuple

from shiftwatch_backend.files.report import listing, quoted
from shiftwatch_backend.files.table import Field
from shiftwatch_stats.errors import InputError

_ELEMENT = re.compile(r"(.+)\[(-?\d{1,9})\]")
_LENGTH = re.compile(r"len\((.+)\)")
_INDEX = re.compile(r"|Unnamed: \d+|__index_level_\d+__")

# Arrays of a fixed length up to this become columns by themselves; longer ones are waveforms.
_SPREAD_WIDTH = 64


class Pick(NamedTuple):
    """Where a wanted column's values are."""

    field: str
    part: int | Literal["length"] | None = None


def folded(name: str) -> str:
    """A name without letter case, spaces and underscores. Other signs count, as in mu+ and mu-."""
    return re.sub(r"[\s_]+", "", unicodedata.normalize("NFKC", name)).casefold()


def is_index(name: str) -> bool:
    """Whether this is what pandas and R call the row numbers that they save."""
    return bool(_INDEX.fullmatch(name))


def default_names(fields: list[Field]) -> list[str]:
    """The columns that are read when none are named."""
    names: list[str] = []
    for field in fields:
        if not field.is_list:
            names.append(field.name)
        elif not needs_element(field):
            names += [f"{field.name}[{index}]" for index in range(field.width or 0)]
    return names or [f"len({field.name})" for field in fields]


def needs_element(field: Field) -> bool:
    return field.is_list and not 0 < (field.width or 0) <= _SPREAD_WIDTH


class Finder:
    def __init__(self, fields: list[Field], taken: Collection[str]) -> None:
        """`taken` names stand for themselves: with M and m both wanted, m is never M's match."""
        self._fields = {field.name: field for field in fields}
        self._alike = defaultdict(list)
        for name in self._fields:
            if name not in taken:
                self._alike[folded(name)].append(name)

    def find(self, name: str) -> Pick | None:
        if field := self._field(name):
            if field.is_list:
                raise InputError(
                    f"Column {quoted(name)} holds several values per event. Name one of them, as "
                    f"in '{field.name}[0]', or their number, as in 'len({field.name})'."
                )
            return Pick(field.name)
        if (match := _ELEMENT.fullmatch(name)) and (field := self._list(match[1])):
            return Pick(field.name, int(match[2]))
        if (match := _LENGTH.fullmatch(name)) and (field := self._list(match[1])):
            return Pick(field.name, "length")
        return None

    def _list(self, name: str) -> Field | None:
        field = self._field(name)
        return field if field and field.is_list else None

    def _field(self, name: str) -> Field | None:
        if name in self._fields:
            return self._fields[name]
        alike = self._alike.get(folded(name), [])
        if len(alike) > 1:
            raise InputError(
                f"Column {quoted(name)} could be any of {listing(alike)}. Spell it exactly."
            )
        return self._fields[alike[0]] if alike else None
