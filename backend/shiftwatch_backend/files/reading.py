"""The way in: from a file's bytes or path to a sample, and a report of what was read."""

import functools
import os
import threading
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from shiftwatch_backend.files import formats, isolation
from shiftwatch_backend.files.limits import Limits, limits_in_force
from shiftwatch_backend.files.loading import Request, read
from shiftwatch_backend.files.report import Reading
from shiftwatch_backend.files.selection import Selection
from shiftwatch_backend.files.source import opened


def read_events(
    source: bytes | str | os.PathLike[str],
    *,
    table: str | None = None,
    columns: Sequence[str] | None = None,
    optional: Sequence[str] = (),
    usual: Collection[str] = (),
    selection: Selection | None = None,
    limits: Limits | None = None,
    by_position: Iterable[Sequence[str]] = (),
) -> Reading:
    """Read an event file, given as its content or its path. The format is told by the content.

    Only `columns` are parsed (by default, all), and those of `optional` that the file has. Names
    match whatever their letter case and spaces, and may be `Muon_pt[0]` or `len(Muon_pt)`.
    So are those whose `plain_name` is among `usual`.
    A file that names no columns takes the first list in `by_position` of the right length.

    >>> read_events(b"pt;eta\\n41,5;0,25\\n").sample.columns["pt"].tolist()
    [41.5]
    """
    request = Request(
        table, columns, optional, usual, selection or Selection(), list(map(list, by_position))
    )
    content = source if isinstance(source, bytes) else Path(source)
    with opened(content, limits or limits_in_force()) as file:
        with formats.blaming_the_file("compressed"):
            file.unpack()
        format = formats.recognise(file)
        job = functools.partial(read, file.content, file.budget, format, request)
        # A thread shares the interpreter with others, such as those that answer requests.
        shared = threading.current_thread() is not threading.main_thread()
        if format.can_crash or (shared and file.size > isolation.LARGE_BYTES):
            return isolation.run(job, file.size)
        return job()
