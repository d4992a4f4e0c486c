"""What all commands share: common options, plain output and progress bars."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console
from rich.markup import escape
from rich.progress import Progress as Bars
from rich.progress import TaskID

from ml_backend.progress import Progress

WorkspaceOption = Annotated[
    Path | None,
    typer.Option(
        "--workspace",
        help="The folder that holds the pool, its answers and its models. "
        "Default: REID_WORKSPACE, or else ./reid-workspace.",
    ),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]

_LOG_EVERY_SECONDS = 30


def say(text: str, *, err: bool = False) -> None:
    typer.echo(_printable(text), err=err)


def _printable(text: str) -> str:
    """File names and servers' replies end up on the terminal, so control characters are spelled out."""
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)


@contextmanager
def progress_bars() -> Iterator[Progress]:
    """Bars on a terminal; elsewhere, a line now and then."""
    console = Console(stderr=True)
    tasks: dict[str, TaskID] = {}
    last_line = time.monotonic()

    def report(what: str, done: int, total: int) -> None:
        nonlocal last_line
        if what not in tasks:
            tasks[what] = bars.add_task(escape(_printable(what)), total=total)
        bars.update(tasks[what], completed=done, total=total)
        if done >= total:
            bars.remove_task(tasks.pop(what))
        if not console.is_terminal and time.monotonic() - last_line > _LOG_EVERY_SECONDS:
            last_line = time.monotonic()
            say(f"{what}: {done:,} of {total:,}", err=True)

    with Bars(console=console, transient=True, disable=not console.is_terminal) as bars:
        yield report
