"""Progress on stderr: live on a terminal, plain lines in a log."""

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

from rich.console import Console
from rich.filesize import decimal
from rich.markup import escape
from rich.progress import (
    BarColumn,
    DownloadColumn,
    MofNCompleteColumn,
    Progress,
    ProgressColumn,
    TimeRemainingColumn,
)
from rich.text import Text

_SECONDS_BETWEEN_LINES = 5

Report = Callable[[int], None]

_console = Console(stderr=True, highlight=False, markup=False, emoji=False)


def show_status(message: str) -> None:
    _console.print(message, soft_wrap=True)


@contextmanager
def waiting_status(message: str) -> Iterator[None]:
    """Announce a wait of unknown length."""
    if _console.is_interactive:
        with _console.status(Text(message)):
            yield
    else:
        show_status(f"{message}...")
        yield


def transfer_progress(message: str, total: int) -> AbstractContextManager[Report]:
    """Show a download's progress. Yields a function to call with the bytes done so far."""
    return _bar(
        message, total, DownloadColumn(), lambda done: f"{decimal(done)} of {decimal(total)}"
    )


def count_progress(message: str, total: int, unit: str) -> AbstractContextManager[Report]:
    return _bar(message, total, MofNCompleteColumn(), lambda done: f"{done:,} of {total:,} {unit}")


@contextmanager
def _bar(
    message: str, total: int, amount: ProgressColumn, worded: Callable[[int], str]
) -> Iterator[Report]:
    if not _console.is_interactive:
        yield _occasional_lines(lambda done: f"{message}: {worded(done)}")
        return
    columns = ("{task.description}", BarColumn(), amount, TimeRemainingColumn())
    with Progress(*columns, console=_console, transient=True) as bar:
        task = bar.add_task(escape(message), total=total)
        yield lambda done: bar.update(task, completed=done)


def _occasional_lines(line: Callable[[int], str]) -> Report:
    last_line = time.monotonic()

    def report(done: int) -> None:
        nonlocal last_line
        if time.monotonic() - last_line >= _SECONDS_BETWEEN_LINES:
            last_line = time.monotonic()
            show_status(line(done))

    return report
