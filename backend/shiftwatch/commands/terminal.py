"""What commands show beside their results. It all goes to standard error."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import typer


def remark(text: str) -> None:
    typer.echo(printable(text), err=True)


def printable(text: str) -> str:
    """The text with control characters spelt out, since a file's names could steer a terminal."""
    return "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in text)


@contextmanager
def progress_bar(description: str) -> Iterator[Callable[[int, int], None]]:
    """Yield a `show(done, total)`. The bar is there only on a terminal, while work is left."""
    from rich import progress
    from rich.console import Console

    console = Console(stderr=True)
    bar = progress.Progress(
        progress.TextColumn(description, markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(),
        console=console,
        transient=True,
        redirect_stdout=False,
    )
    task = bar.add_task(description)

    def show(done: int, total: int) -> None:
        bar.update(task, completed=done, total=total)
        if done < total and console.is_terminal:
            bar.live.start()
        else:
            bar.live.stop()

    try:
        yield show
    finally:
        bar.live.stop()
