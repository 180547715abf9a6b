"""The one rule for outputs: a job never replaces its own inputs, and one job at a time writes to a path.

A job is a command, or a call of a public function. `files` notes what a job reads and writes, and asks here
before it replaces anything.
"""

import hashlib
import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from pathlib import Path

from anchorkit.errors import AnchorkitError

LOCK_SUFFIX = ".anchorkit-lock"

# A file's device, inode and time of change. The time tells a new file from a deleted one with its inode.
Identity = tuple[int, int, int]


@dataclass(frozen=True)
class _Job:
    """A job inside another shares its records, but releases its own locks."""

    read: set[Identity] = field(default_factory=set)
    written: set[Identity] = field(default_factory=set)
    locked: set[Path] = field(default_factory=set)
    releases: ExitStack = field(default_factory=ExitStack)


_current: ContextVar[_Job | None] = ContextVar("job", default=None)


@contextmanager
def job() -> Iterator[None]:
    """Run a block, or a decorated function, as a job. Its locks are released when it ends."""
    with ExitStack() as releases:
        token = _current.set(replace(_current.get() or _Job(), releases=releases))
        try:
            yield
        finally:
            _current.reset(token)


def note_read(status: os.stat_result) -> None:
    """Count the file with this status among the job's inputs, unless the job wrote it."""
    if (current := _current.get()) and _identity(status) not in current.written:
        current.read.add(_identity(status))


def note_written(path: Path) -> None:
    """Let the job read this file back, and still replace it later."""
    if current := _current.get():
        current.written.add(_identity(path.stat()))


def refuse_input(path: Path, inputs: Iterable[Path] = ()) -> None:
    """Refuse to replace a file that the job has read, or one of `inputs`, under any of its names."""
    if not path.is_file():
        return
    current = _current.get()
    identity = _identity(path.stat())
    was_read = current is not None and identity in current.read
    if was_read or any(other.is_file() and _identity(other.stat()) == identity for other in inputs):
        raise AnchorkitError("the output would replace an input", "Write to another path.", path)


def is_device(path: Path) -> bool:
    """Whether this is a device, a pipe or a descriptor, such as /dev/null, which must never be replaced."""
    if path.parent == Path("/dev/fd") or path in (Path("/dev/stdout"), Path("/dev/stderr")):
        return True  # even if it leads to an ordinary file
    return path.exists() and not (path.is_file() or path.is_dir())


def lock_file(path: Path) -> None:
    """Keep other jobs from writing this file until the present job ends."""
    if is_device(path):
        return
    # A digest keeps the lock's name short, however long the file's is.
    digest = hashlib.sha256(os.fsencode(path.name)).hexdigest()[:8]
    _lock(path.parent / f".{digest}{LOCK_SUFFIX}", path)


def lock_folder(folder: Path) -> None:
    """Keep other jobs from writing to this folder until the present job ends."""
    _lock(folder / LOCK_SUFFIX, folder)


def _lock(marker: Path, output: Path) -> None:
    """The system holds the lock, so the marker that a killed process leaves keeps nobody out."""
    current = _current.get()
    parents = marker.parents
    marker = Path(os.path.realpath(marker))
    if current is None or marker in current.locked:
        return
    from filelock import FileLock, Timeout

    for folder in reversed(parents):
        if not Path(os.path.realpath(folder)).exists():
            current.releases.callback(_remove_if_empty, folder)
    try:
        # The folders are made as written, or later checks would not see the file behind `new/../file`.
        parents[0].mkdir(parents=True, exist_ok=True)
        current.releases.enter_context(FileLock(marker, blocking=False))
    except Timeout as error:
        raise AnchorkitError(
            "another anchorkit command is writing here", "Wait for it, or write to another path.", output
        ) from error
    except OSError as error:
        raise UnwritableError.caused_by(error, output) from error
    current.locked.add(marker)
    current.releases.callback(current.locked.discard, marker)
    current.releases.callback(_remove_marker, marker)


class UnwritableError(AnchorkitError):
    """The system refused to write an output."""

    @classmethod
    def caused_by(cls, error: OSError, path: Path) -> "UnwritableError":
        reason = "part of its path is a file" if isinstance(error, FileExistsError) else error.strerror
        return cls(f"cannot be written: {reason}", "Check the path, its permissions and free space.", path)


def _remove_marker(marker: Path) -> None:
    with suppress(OSError):  # Windows refuses while it is held, and there filelock removes it
        marker.unlink()


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


def _identity(status: os.stat_result) -> Identity:
    return status.st_dev, status.st_ino, status.st_mtime_ns
