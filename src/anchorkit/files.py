"""Bounded reads, and writes that appear whole or not at all."""

import io
import os
import re
import shutil
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import webencodings

from anchorkit import claims
from anchorkit.errors import AnchorkitError
from anchorkit.process import gentle_interrupt

PathLike = str | os.PathLike[str]

MEGABYTE = 2**20
MAX_TEXT_BYTES = 256 * MEGABYTE

_PARTIAL = re.compile(r"\.[0-9a-f]{8}\.part")  # how `staged` names a file that is being written


def read_bytes(path: Path, limit: int) -> bytes:
    """Return a file's content, or refuse it unread if it is longer than `limit`."""
    try:
        status = path.stat()
        size = status.st_size
        if not stat.S_ISREG(status.st_mode):
            raise AnchorkitError("this is not a file", "Check the path.", path)
        if size > limit:
            raise AnchorkitError(
                f"{size / MEGABYTE:,.0f} MB is over the {limit // MEGABYTE:,} MB limit for such a file",
                "Check that this is the file you meant.",
                path,
            )
        claims.note_read(status)
        with io.FileIO(path) as file:
            return file.readall()
    except (FileNotFoundError, NotADirectoryError, ValueError) as error:
        raise AnchorkitError("no such file", "Check the path.", path) from error
    except OSError as error:
        raise AnchorkitError(f"cannot be read: {error.strerror}", "Check its permissions.", path) from error


def read_verbatim(path: Path, limit: int) -> str:
    """Read text whose meaning is all ASCII, such as a cfg. `encode_verbatim` gives back its every byte."""
    return read_bytes(path, limit).decode(errors="surrogateescape")


def encode_verbatim(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def read_text(path: Path, limit: int = MAX_TEXT_BYTES) -> str:
    """Read UTF-8, or the UTF-16 that a byte-order mark declares, leaving line ends as they are."""
    try:
        return webencodings.decode(read_bytes(path, limit), webencodings.UTF8, "strict")[0]
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise AnchorkitError("this is not UTF-8 text", "Save the file as UTF-8.", path, line) from error


def text_chunks(file: io.BufferedIOBase, size: int, errors: str = "strict") -> Iterator[str]:
    """Yield what `read_text` gives, about `size` bytes at a time."""
    return webencodings.iter_decode(iter(lambda: file.read(size), b""), webencodings.UTF8, errors)[0]


def text_start(path: Path, size: int) -> str:
    """Return the start of a file, to tell its format by."""
    with path.open("rb") as file:
        return next(text_chunks(file, size, "replace"), "")


def numbered_lines(text: str) -> Iterator[tuple[int, str]]:
    """Yield each line that holds something, stripped, with its number counted from 1."""
    for number, line in enumerate(text.splitlines(), 1):
        if stripped := line.strip():
            yield number, stripped


def check_replaceable(path: Path, overwrite: bool, inputs: Iterable[Path] = ()) -> None:
    """Refuse an output that would replace an input of the job, or any other file unless told to."""
    if path.is_dir():
        raise AnchorkitError("this is a folder", "Name a file to write.", path)
    claims.refuse_input(path, inputs)
    if path.exists() and not overwrite and not claims.is_device(path):
        raise AnchorkitError("this file already exists", "Choose another path, or pass --overwrite.", path)


def check_free(path: Path, overwrite: bool, inputs: Iterable[Path] = ()) -> None:
    """Claim an output file for the rest of the job, provided that it passes `check_replaceable`."""
    claims.lock_file(path)
    check_replaceable(path, overwrite, inputs)


def check_output(path: PathLike, suffix: str, overwrite: bool, inputs: Iterable[Path] = ()) -> None:
    """Claim an output file that must end in `suffix`, so that an input cannot be named by mistake."""
    if Path(path).suffix.lower() != suffix:
        raise AnchorkitError(
            f"the name does not end in {suffix}", f"Name a {suffix} file to write.", Path(path)
        )
    check_free(Path(path), overwrite, inputs)


def claim_folder(folder: Path) -> set[str]:
    """Claim an output folder for the rest of the job, and return the names of what it holds.

    Locks, and the partial files that a killed job left, are not counted.
    """
    if folder.exists() and not folder.is_dir():
        raise claims.UnwritableError("this is a file", "Name a folder to write to.", folder)
    claims.lock_folder(folder)
    names = (path.name for path in folder.iterdir()) if folder.exists() else ()
    return {name for name in names if not (_PARTIAL.match(name) or name.endswith(claims.LOCK_SUFFIX))}


def claim_empty_folder(folder: Path) -> None:
    """Claim an output folder that must be new or empty."""
    if claim_folder(folder):
        raise AnchorkitError("this already exists", "Give --out a new or empty folder.", folder)


def remove_partial_files(folder: Path) -> None:
    """Delete the files that a killed job was writing in a folder that is now claimed."""
    for path in folder.glob(".*"):
        if _PARTIAL.match(path.name):
            (shutil.rmtree if path.is_dir() else Path.unlink)(path)


def keep_copy(path: Path) -> Path:
    """Copy a file that is about to be replaced to the first free name of `NAME.1.bak`, `NAME.2.bak`, …"""
    names = (path.with_name(f"{path.name}.{number}.bak") for number in count(1))
    copy = next(name for name in names if not name.exists())
    with staged(copy) as temporary:
        shutil.copyfile(path, temporary)
    return copy


@contextmanager
def staged(path: Path, *, updates_input: bool = False) -> Iterator[Path]:
    """Give a temporary path beside `path`, which replaces it if the block ends without an error.

    An input of the job is refused, unless `updates_input` says that the caller has seen to its safety.
    """
    temporary = path.with_name(_partial_name() + path.suffix[:8])
    try:
        if claims.is_device(path):
            yield from _staged_for_device(path)
            return
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield temporary
            if not updates_input:
                claims.refuse_input(path)
            claims.note_written(temporary)
            temporary.replace(path)
        finally:
            temporary.unlink(missing_ok=True)
    except OSError as error:
        raise claims.UnwritableError.caused_by(error, path) from error


def _staged_for_device(path: Path) -> Iterator[Path]:
    """Give a temporary path, whose content is then copied to a device or a pipe.

    A device or a pipe is written to, because replacing it would destroy it.
    """
    from tempfile import TemporaryDirectory

    claims.refuse_input(path)
    with TemporaryDirectory() as folder:
        yield (temporary := Path(folder, path.name))
        with temporary.open("rb") as content, path.open("ab") as device:
            shutil.copyfileobj(content, device)


@contextmanager
def staged_folder(folder: Path) -> Iterator[Path]:
    """Give a temporary folder, whose content moves into the claimed, empty `folder` on success."""
    remove_partial_files(folder)
    (temporary := folder / _partial_name()).mkdir()
    try:
        yield temporary
        with gentle_interrupt():  # The work is done, so a signal must not leave half of it.
            for entry in list(temporary.iterdir()):
                entry.rename(folder / entry.name)
    finally:
        shutil.rmtree(temporary)


def _partial_name() -> str:
    return f".{os.urandom(4).hex()}.part"


def write_file(
    path: Path, content: bytes | str, *, updates_input: bool = False, durable: bool = False
) -> None:
    """Write a whole file, as `staged` does. Text is saved as UTF-8 with its line ends as given.

    With `durable`, the earlier file stays until this one is wholly on the disk.
    """
    with staged(path, updates_input=updates_input) as temporary, temporary.open("wb") as file:
        file.write(content.encode(errors="replace") if isinstance(content, str) else content)
        if durable:
            file.flush()
            os.fsync(file.fileno())
