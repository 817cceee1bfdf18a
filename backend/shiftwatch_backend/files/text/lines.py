"""A text table's lines: the first few for the layout, then blocks that hold only events."""

import io
import itertools
import json
import re
from collections import Counter
from collections.abc import Iterator

from shiftwatch_backend.files.limits import TooLarge
from shiftwatch_backend.files.report import quoted
from shiftwatch_backend.files.source import Source
from shiftwatch_backend.files.text.layout import COMMENT, ONE_COLUMN, SPACES, Layout, is_content
from shiftwatch_stats.errors import InputError

BLOCK_CHARACTERS = 2**20
_LONGEST_LINE = 2**20
_LINES_IN_A_CELL = 100
_HEAD_CHARACTERS = 2**22
_HEAD_LINES = 100_000
# The head ends after this many lines in a row that look like events, or this many of any content.
_EVENT_LINES = 12
_CONTENT_LINES = 100
_CELL = re.compile(r'"(?:[^"]|"")*+"|\S+')
_OPENS_CELL = re.compile(r'(?:^|[,;|\s])"')


def head_of(source: Source) -> list[str]:
    head: list[str] = []
    size = content = streak = 0
    for line in _records(_lines(_open(source))):
        head.append(line)
        size += len(line)
        if is_content(line):
            content += 1
            digits = sum(map(line.count, "0123456789"))
            streak = streak + 1 if 2 * digits >= len(line.replace(" ", "")) else 0
        if size > _HEAD_CHARACTERS or len(head) > _HEAD_LINES:
            if not content:
                raise InputError(f"The file's first {len(head):,} lines are empty or comments.")
            break
        if streak == _EVENT_LINES or content == _CONTENT_LINES:
            break
    return head


def blocks_of(source: Source, layout: Layout) -> Iterator[bytes]:
    """Whole rows as UTF-8, without comments, empty rows and repeats of the header."""
    text = _open(source)
    list(itertools.islice(_records(_lines(text)), layout.start))
    unwanted, dropped = _unwanted(layout), Counter[str]()

    def drop(match: re.Match[str]) -> str:
        dropped[match.lastgroup or ""] += 1
        return ""

    while block := text.read(BLOCK_CHARACTERS):
        block = (block + next(_lines(text), "")).removesuffix("\x1a").removesuffix("\n")
        if '"' in block:
            # A line break inside a cell travels as \r, of which universal newlines leave none.
            records = _records(iter(block.split("\n")), _lines(text))
            block = "\n".join(record.replace("\n", "\r") for record in records)
        block = unwanted.sub(drop, f"\n{block}\n")
        if layout.delimiter == SPACES:
            cells = _CELL.findall if '"' in block else str.split
            block = "\n".join(" ".join(cells(line)) for line in block.split("\n"))
        elif ' "' in block:
            block = _without_padding(block, layout.delimiter)
        if not block.isspace():
            yield block.replace("\r", "\n").encode()
    for kind, count in dropped.items():
        source.note(f"Skipped {count} {kind.replace('_', ' ')}(s) among the events.")


def _unwanted(layout: Layout) -> re.Pattern[str]:
    filler = " \t" if layout.delimiter == ONE_COLUMN else f' \t"{re.escape(layout.delimiter)}'
    kinds = [
        f"(?P<empty_row>[{filler}]*+)",
        f"(?P<comment_line>[ \t]*+{COMMENT}.*)",
        r"(?P<ruled_line>[-=+|* ]{4,}+)",
    ]
    if layout.header:
        kinds.append(f"(?P<repeated_header>\ufeff?{re.escape(layout.header)})")
    return re.compile(rf"\n(?:{'|'.join(kinds)})(?=\n)")


def _without_padding(block: str, delimiter: str) -> str:
    """Arrow takes a quote for one only at the very start of a cell."""
    cell = rf'([\n{re.escape(delimiter)}]) *+("(?:[^"]|"")*+")'
    return re.sub(cell, r"\1\2", block)


def _records(lines: Iterator[str], beyond: Iterator[str] | None = None) -> Iterator[str]:
    """The lines, with those that a quoted cell spans joined, if need be with some from `beyond`."""
    for line in lines:
        if line.count('"') % 2 and _OPENS_CELL.search(line) and is_content(line):
            parts = [line]
            for part in itertools.islice(itertools.chain(lines, beyond or ()), _LINES_IN_A_CELL):
                parts.append(part)
                if part.count('"') % 2:
                    break
            else:
                raise InputError(f"The line {quoted(line)} opens a quote that is never closed.")
            line = "\n".join(parts)
        yield line


def _open(source: Source) -> io.TextIOWrapper:
    encoding = json.detect_encoding(source.open().read(4))
    return source.stack.enter_context(io.TextIOWrapper(source.open(), encoding))


def _lines(text: io.TextIOWrapper) -> Iterator[str]:
    while line := text.readline(_LONGEST_LINE):
        if len(line) == _LONGEST_LINE:
            raise TooLarge(
                f"The file has a line of over {_LONGEST_LINE:,} characters. "
                "Write one event on each line."
            )
        yield line.removesuffix("\n")
