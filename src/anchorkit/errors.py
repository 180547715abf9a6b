"""What anchorkit tells its user: errors, problems found in a dataset, and notices."""

import logging
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

Severity = Literal["error", "warning"]

# The command line prints this logger to stderr. Programs see it once they configure logging.
notices = logging.getLogger("anchorkit")
notices.addHandler(logging.NullHandler())


@contextmanager
def muted() -> Iterator[None]:
    """Drop the notices of a block whose work is not the user's concern, such as a trial reading."""
    notices.addFilter(silence := lambda record: False)
    try:
        yield
    finally:
        notices.removeFilter(silence)


def _located(message: str, file: Path | None, line: int | None) -> str:
    if file is None:
        return message
    return f"{file}: {message}" if line is None else f"{file}:{line}: {message}"


class AnchorkitError(Exception):
    """Input that cannot be used: what was found, where, and what to do about it.

    Every function raises this for bad input. The arguments are its attributes too.

    Args:
        message: What was found.
        remedy: What to do about it.
        file: The file at fault, if there is one.
        line: The line of that file, counted from 1.

    Example:
        >>> try:
        ...     anchorkit.read_dataset("nowhere")
        ... except anchorkit.AnchorkitError as error:
        ...     print(error.message)
        no such file or folder
    """

    def __init__(
        self, message: str, remedy: str = "", file: Path | None = None, line: int | None = None
    ) -> None:
        super().__init__(message, remedy, file, line)
        self.message = message
        self.remedy = remedy
        self.file = file
        self.line = line

    def __str__(self) -> str:
        return f"{_located(self.message, self.file, self.line)}\n{self.remedy}".rstrip()


@dataclass(frozen=True)
class Problem:
    """One fault in a dataset. It prints as `file:line: message`.

    Args:
        severity: `error` if the image cannot be used, and otherwise `warning`.
        kind: A plural phrase under which like faults are counted, such as "reversed boxes".
        message: What was found.
        file: The file at fault.
        line: The line of that file, counted from 1, if it has lines.
        remedy: What to do about it.
        count: How many faults it stands for. It is over 1 only for the last of a very long list.
        image: The image that a faulty box is in, or that a near-duplicate is like.
        box: The corners of that box, in the image's pixels.

    Example:
        >>> problems = anchorkit.check_labels("runs/demo/data").problems
        >>> [str(problem) for problem in problems if problem.severity == "error"]
        []
    """

    severity: Severity
    kind: str
    message: str
    file: Path
    line: int | None = None
    remedy: str = ""
    count: int = 1
    image: Path | None = None
    box: tuple[float, ...] = ()

    @classmethod
    def from_error(cls, error: AnchorkitError, kind: str, file: Path) -> "Problem":
        return cls("error", kind, error.message, error.file or file, error.line, error.remedy)

    def __str__(self) -> str:
        return _located(self.message, self.file, self.line)


def is_out_of_memory(error: BaseException) -> bool:
    """Return whether an error means that memory ran out.

    OpenCV and PyTorch on a CPU say so only in its text.
    """
    phrases = "Insufficient memory", "bad_alloc", "can't allocate memory", "out of memory"
    return isinstance(error, MemoryError) or any(phrase in str(error) for phrase in phrases)


def choose(value: str, choices: Collection[str], what: str) -> str:
    """Return the one of the lower-case `choices` that `value` names, in any letter case."""
    if value.lower() not in choices:
        raise AnchorkitError(f"unknown {what} {value!r}", f"Choose from: {', '.join(choices)}.")
    return value.lower()


def excerpt(text: str, length: int = 60) -> str:
    """Quote a user's text, and cut it to fit in a message."""
    return repr(text if len(text) <= length else text[:length] + "…")


def counted(count: int, noun: str) -> str:
    """Write a count with its noun, such as `1 box` or `2,000 boxes`."""
    return f"{count:,} {noun}{'' if count == 1 else 'es' if noun.endswith(('x', 's')) else 's'}"
