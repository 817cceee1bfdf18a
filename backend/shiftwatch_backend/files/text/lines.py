"""A text table's lines: the first few for the layout, then blocks that hold only events."""

import io
import json
import re
from collections import Counter
from collections.abc import Iterator

from shiftwatch_backend.files.limits import TooLarge
from shiftwatch_backend.files.source import Source
from shiftwatch_backend.files.text.layout import COMMENT, ONE_COLUMN, SPACES, Layout, is_content
from shiftwatch_stats.errors import InputError

BLOCK_CHARACTERS = 2**22
_LONGEST_LINE = 2**20
_HEAD_CHARACTERS = 2**22
_HEAD_LINES = 100_000
# The head ends after this many lines in a row that look like events, or this many of any content.
_EVENT_LINES = 16
_CONTENT_LINES = 200
_CELL = re.compile(r'"(?:[^"]|"")*"|\S+')


def head_of(source: Source) -> list[str]:
    text = _open(source)
    head: list[str] = []
    size = content = streak = 0
    while streak < _EVENT_LINES and content < _CONTENT_LINES and (line := _line(text)):
        head.append(line.rstrip("\n"))
        size += len(line)
        if is_content(head[-1]):
            content += 1
            digits = sum(map(line.count, "0123456789"))
            streak = streak + 1 if 2 * digits >= len(line.replace(" ", "")) - 1 else 0
        if size > _HEAD_CHARACTERS or len(head) > _HEAD_LINES:
            if not content:
                raise InputError(f"The file's first {len(head):,} lines are empty or comments.")
            break
    return head


def blocks_of(source: Source, layout: Layout) -> Iterator[bytes]:
    """Whole lines as UTF-8, without comments, empty rows and repeats of the header."""
    text = _open(source)
    for _ in range(layout.start):
        _line(text)
    unwanted, dropped = _unwanted(layout), Counter[str]()

    def drop(match: re.Match[str]) -> str:
        dropped[match.lastgroup or ""] += 1
        return ""

    while block := text.read(BLOCK_CHARACTERS):
        block = f"\n{block}{_line(text)}"
        if '"' in block:
            block = _with_quotes_closed(block, text)
            pieces = re.split(_quoted_break(layout), block)
        else:
            pieces = [block]
        # Every other piece is a quoted cell with a line break, in which no line starts.
        pieces[-1] = pieces[-1].removesuffix("\n").removesuffix("\x1a") + "\n"
        pieces[::2] = [unwanted.sub(drop, piece) for piece in pieces[::2]]
        block = "".join(pieces)
        if layout.delimiter == SPACES:
            cells = _CELL.findall if '"' in block else str.split
            block = "\n".join(" ".join(cells(line)) for line in block.split("\n"))
        elif ' "' in block:
            block = re.sub(rf'({re.escape(layout.delimiter)}) +"', r'\1"', block)
        if block.strip("\n"):
            yield block.encode()
    for kind, count in dropped.items():
        source.note(f"Skipped {count} {kind.replace('_', ' ')}(s) among the events.")


def _unwanted(layout: Layout) -> re.Pattern[str]:
    filler = " \t" if layout.delimiter == ONE_COLUMN else f' \t"{re.escape(layout.delimiter)}'
    kinds = [
        f"(?P<empty_row>[{filler}]*)",
        f"(?P<comment_line>[ \t]*{COMMENT}.*)",
        r"(?P<ruled_line>[-=+|* ]{4,})",
    ]
    if layout.header:
        kinds.append(f"(?P<repeated_header>\ufeff?{re.escape(layout.header)})")
    return re.compile(rf"\n(?:{'|'.join(kinds)})(?=\n)")


def _quoted_break(layout: Layout) -> str:
    start = rf"(?<=[\n{re.escape(layout.delimiter)}]\")"
    return rf'("{start}(?![\n{re.escape(layout.delimiter)}])[^"\n]*+\n[^"]*+")'


def _with_quotes_closed(block: str, text: io.TextIOWrapper) -> str:
    """Read on, a little, while the block ends inside a quoted cell."""
    more, odd = [block], block.count('"') % 2
    while odd and len(more) < 100:
        more.append(_line(text))
        odd ^= more[-1].count('"') % 2
    return "".join(more)


def _open(source: Source) -> io.TextIOWrapper:
    encoding = json.detect_encoding(source.open().read(4))
    return source.stack.enter_context(io.TextIOWrapper(source.open(), encoding))


def _line(text: io.TextIOWrapper) -> str:
    line = text.readline(_LONGEST_LINE)
    if len(line) == _LONGEST_LINE:
        raise TooLarge(
            f"The file has a line of over {_LONGEST_LINE:,} characters. Write one event per line."
        )
    return line
