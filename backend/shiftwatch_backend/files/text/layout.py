"""Works out from a text table's first lines what separates its cells and where its header is."""

import csv
import re
from collections import Counter
from dataclasses import dataclass
from typing import Literal

from shiftwatch_backend.files.limits import Budget
from shiftwatch_backend.files.report import quoted
from shiftwatch_backend.files.text import spellings
from shiftwatch_stats.errors import InputError

ONE_COLUMN = "\x1f"
SPACES = " "
COMMENT = r"(?:#(?!N/A|NV\b|DIV/0!|NUM!|VALUE!|REF!)|//|%)"

_DELIMITERS = ("\t", ";", "|", ",", SPACES, ONE_COLUMN)
_COMMENT = re.compile(rf'\s*"?{COMMENT}')
_BLANK = re.compile(r"[\s,;|]*$|[-=+|*\s]{4,}$")
_UNIT = re.compile(
    r"\[.*\]|\(.*\)|[kMGT]?eV(/c\^?[2²]?)?|m?rad|deg|°C?|[pnµμum]?s|[nµμumc]?m|[kmµμu]?[VA]|"
    r"[kM]?Hz|[fp]C|ADC|counts?|p\.?e\.?|a\.u\.|%|[KTe-]|"
)
_Kind = Literal["number", "missing", "text"]


@dataclass(frozen=True)
class Layout:
    delimiter: str
    names: list[str] | None
    width: int
    header: str | None
    """The header's line, to know it if it comes again."""
    start: int
    """The number of lines before the first event."""
    decimal: spellings.Decimal | None
    notes: list[str]


class _Attempt:
    """The first lines as one delimiter would cut them."""

    def __init__(self, lines: dict[int, str], delimiter: str) -> None:
        self.delimiter = delimiter
        self.rows = {number: split(line, delimiter) for number, line in lines.items()}
        self.kinds = {number: [_kind(c) for c in row] for number, row in self.rows.items()}
        # Titles come first, so the later lines have more say.
        widths: Counter[int] = Counter()
        for rank, kinds in enumerate(self.kinds.values()):
            widths[len(kinds)] += (1000 + rank) * (3 if "number" in kinds else 1)
        self.width = widths.most_common(1)[0][0]
        full = [number for number, row in self.rows.items() if len(row) == self.width]
        late = [self.kinds[number] for number in full[len(full) // 2 :]]
        self.numeric = [
            index
            for index, column in enumerate(zip(*late, strict=True))
            if column.count("number") >= max(column.count("text"), 1)
        ]
        self.first = next((n for n in full if self._share(n, "number") > 0.5), None)
        self.header = self._header(full)
        in_words = self.header is not None and "number" not in self.kinds[self.header]
        self.score = (
            bool(self.numeric),
            in_words and self.width > 1 and len(full) > 1,
            round(sum(k.count("number") / len(k) for k in late) / len(late), 1),
            self.header is not None,
        )

    def _share(self, number: int, kind: _Kind) -> float:
        """Among the columns of numbers, the share in which this row has a cell of the kind."""
        kinds = self.kinds[number]
        cells = [kinds[index] for index in self.numeric if index < len(kinds)]
        # A title padded with empty cells is no event, but a row of numbers with gaps is one.
        gaps = 0 if "text" in kinds else cells.count("missing")
        return cells.count(kind) / max(len(cells) - gaps, 1)

    def _header(self, full: list[int]) -> int | None:
        if not self.numeric:
            return full[0]
        above = [n for n in self.rows if self.first is None or n < self.first]
        wordy = [n for n in above if self._fits(n) and self._share(n, "text") >= 0.5]
        named = [n for n in wordy if not self.is_units(n)] or wordy[:1]
        if named:
            return max(named, key=lambda n: (len(set(self.rows[n]) - {""}), n))
        # pandas numbers the columns of a frame that has no names.
        counting = [str(index) for index in range(self.width)]
        if self.width > 1 and self.rows[full[0]] in (counting, ["", *counting[:-1]]):
            below = (cell for n in full[1:] for cell in self.rows[n])
            return full[0] if any(re.search(r"\d[.,]\d", cell) for cell in below) else None
        return None

    def _fits(self, number: int) -> bool:
        """Whether the row has a cell for each column, but for a closing delimiter or row names."""
        row = self.rows[number]
        if self.first is None or len(row) == self.width:
            return len(row) == self.width
        data = self.rows[self.first]
        if len(_trimmed(row)) <= self.width and not any(data[len(row) :]):
            return len(row) >= len(_trimmed(data))
        return len(row) == self.width - 1 > 1 and data[0] in ("0", "1")

    def is_units(self, number: int) -> bool:
        row = self.rows[number]
        return ("text" in self.kinds[number] or "-" in row) and all(
            _UNIT.fullmatch(cell) for cell in row
        )


def is_content(line: str) -> bool:
    return not (_BLANK.match(line) or _COMMENT.match(line))


def split(line: str, delimiter: str) -> list[str]:
    if delimiter == SPACES:
        line = line.replace("\t", " ").strip()
    if '"' not in line:
        cells = line.split(None if delimiter == SPACES else delimiter)
    else:
        cells = next(
            csv.reader([line.replace("\n", " ")], delimiter=delimiter, skipinitialspace=True)
        )
    return [cell.strip() for cell in cells]


def find_layout(head: list[str], budget: Budget) -> Layout | None:
    """The layout of a table that starts with these lines, or None if it has no content."""
    lines = {number: line for number, line in enumerate(head) if is_content(line)}
    if not lines:
        return None
    late = list(lines.values())[len(lines) // 2 :]
    spaced = any(len(line.split()) > 1 for line in late)
    plausible = [
        delimiter
        for delimiter in _DELIMITERS[:-1]
        if (spaced if delimiter == SPACES else any(delimiter in line for line in late))
    ]
    budget.check_columns(max((len(split(late[-1], d)) for d in plausible), default=1))
    attempts = [_Attempt(lines, delimiter) for delimiter in plausible]
    attempts = [attempt for attempt in attempts if attempt.width > 1]
    if all(attempt.width == 2 or attempt.header is None for attempt in attempts):
        attempts.append(_Attempt(lines, ONE_COLUMN))
    best = max(attempts, key=lambda attempt: attempt.score)
    return _headed(best, head) if best.header is not None else _headless(best, head)


def _headed(attempt: _Attempt, head: list[str]) -> Layout:
    assert attempt.header is not None
    names: list[str] | None = attempt.rows[attempt.header]
    assert names is not None
    start, notes = attempt.header + 1, _skipped(head[: attempt.header])
    if attempt.first is not None and any(attempt.rows[attempt.first][len(names) :]):
        names = ["", *names]
    names = (names + [""] * attempt.width)[: attempt.width]
    names = [f"x{name}" for name in names] if names[0] == "0" and names[-1].isdigit() else names
    if names[:2] == ["", "0"]:
        names = ["", *(f"x{name}" for name in names[1:])]
    if attempt.numeric and start in attempt.rows and attempt.is_units(start):
        notes.append(f"Line {start + 1} holds units, and was skipped.")
        start += 1
    return _layout(attempt, names, head[attempt.header], start, notes)


def _headless(attempt: _Attempt, head: list[str]) -> Layout:
    full = [number for number, row in attempt.rows.items() if len(row) == attempt.width]
    start = next((n for n in full if "number" in attempt.kinds[n]), full[0])
    kinds = attempt.kinds[start]
    if len(attempt.rows) == 1 and kinds[0] == "text" and kinds.count("number") > 100:
        raise InputError(
            "The whole table is on one line. With curl, use --data-binary: -d removes line ends."
        )
    _refuse_unfit_header(attempt, head, start)
    start = min([start, *(n for n in full if "text" not in attempt.kinds[n])])
    # numpy.savetxt writes the header as a comment.
    for number in reversed(range(start)):
        if mark := _COMMENT.match(head[number]):
            for delimiter in (attempt.delimiter, ",", SPACES):
                names = split(head[number][mark.end() :], delimiter)
                if len(names) == attempt.width and "number" not in map(_kind, names):
                    note = f"The column names were taken from the comment in line {number + 1}."
                    return _layout(attempt, names, None, start, [*_skipped(head[:number]), note])
            break
    return _layout(attempt, None, None, start, _skipped(head[:start]))


def _refuse_unfit_header(attempt: _Attempt, head: list[str], start: int) -> None:
    """A line of several cells just above the numbers is a header or an event, and no title."""
    above = max((number for number in attempt.rows if number < start), default=None)
    if above is None or len(row := attempt.rows[above]) == attempt.width:
        return
    if len(_trimmed(row)) > 1 or "number" in attempt.kinds[above]:
        commas = " If it has decimal commas, separate the cells with semicolons."
        raise InputError(
            f"Line {above + 1}, {quoted(head[above])}, has {len(row)} cells, but the lines below "
            f"it have {attempt.width}. Give it one for each column, or start it with #."
            + commas
            * (attempt.delimiter == ",")
        )


def _layout(
    attempt: _Attempt, names: list[str] | None, header: str | None, start: int, notes: list[str]
) -> Layout:
    cells = (cell for number, row in attempt.rows.items() if number >= start for cell in row)
    signs = set(map(spellings.readings, cells))
    point, comma = (True, False) in signs, (False, True) in signs
    decimal: spellings.Decimal | None = None if point == comma else "." if point else ","
    if decimal == ",":
        notes = [*notes, "The numbers have decimal commas."]
    return Layout(attempt.delimiter, names, attempt.width, header, start, decimal, notes)


def _skipped(lines: list[str]) -> list[str]:
    filled = [line for line in lines if not _BLANK.match(line)]
    if not filled:
        return []
    return [f"Skipped {len(filled)} title or comment line(s) at the top: {quoted(filled[0])}."]


def _trimmed(row: list[str]) -> list[str]:
    return row[: max((index + 1 for index, cell in enumerate(row) if cell), default=0)]


def _kind(cell: str) -> _Kind:
    if any(spellings.readings(cell)):
        return "number"
    return "missing" if cell.lower() in spellings.MISSING_NUMBER else "text"
