"""Printing. Results go to stdout; notices and progress go to stderr."""

import json
import logging
import re
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from anchorkit.errors import notices

_LOG_SECONDS = 15


def printable(text: str) -> str:
    """Spell out a text's control characters, so that a name cannot drive the terminal."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff]", lambda match: ascii(match[0])[1:-1], text)


def say(text: str = "") -> None:
    print(printable(text))


def costs(file_bytes: int, activation_bytes: int | None) -> str:
    """Say what a model takes on a device."""
    memory = f", and its activations {activation_bytes:,} at their peak" if activation_bytes else ""
    return f"The model takes {file_bytes:,} bytes{memory}."


def say_json(**values: object) -> None:
    print(json.dumps(values, allow_nan=False))


def say_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """Print a table with its first column to the left and the others to the right. It never wraps."""
    cells = [[printable(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for first, *rest in cells:
        print("  ".join([first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])]).rstrip())


class _ToStderr(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print(printable(record.getMessage()), file=sys.stderr)


@contextmanager
def show_notices() -> Iterator[None]:
    handler = _ToStderr()
    level = notices.level
    notices.addHandler(handler)
    notices.setLevel(logging.INFO)
    try:
        yield
    finally:
        notices.removeHandler(handler)
        notices.setLevel(level)


@contextmanager
def progress_bar() -> Iterator[Callable[[float, str], None]]:
    """Give a function that shows a share and a text: as a bar on a terminal, else as an occasional line."""
    if not sys.stderr.isatty():
        due = time.monotonic() + _LOG_SECONDS / 3

        def log(done: float, text: str) -> None:
            nonlocal due
            if time.monotonic() >= due:
                due = time.monotonic() + _LOG_SECONDS
                print(f"{done:4.0%}  {text}", file=sys.stderr)

        yield log
        return

    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

    columns = BarColumn(14), TaskProgressColumn(), TextColumn("{task.description}", markup=False)
    console = Console(stderr=True)
    with Progress(
        *columns, console=console, transient=True, refresh_per_second=2, redirect_stdout=False
    ) as bar:
        task = bar.add_task("", total=1, visible=False)
        yield lambda done, text: bar.update(task, completed=done, description=text, visible=True)
