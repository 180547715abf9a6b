"""A zipped dataset, unpacked within limits."""

import shutil
import zipfile
import zlib
from pathlib import Path, PureWindowsPath

from anchorkit.data.folders import MAX_FOLDER_DEPTH
from anchorkit.errors import AnchorkitError, excerpt
from anchorkit.files import MEGABYTE

MAX_MEMBERS = 2_000_000
MAX_UNPACKED_BYTES = 200 * 1024 * MEGABYTE
MAX_GROWTH = 200  # times the archive's own size; labels compress about tenfold, and images hardly at all
_UTF8_FLAG = 0x800


def unpack(archive: Path, folder: Path) -> Path:
    """Unpack into `folder`, and return it, or the one folder that the archive wraps everything in."""
    try:
        with zipfile.ZipFile(archive) as zipped:
            members = zipped.infolist()
            _check(archive, members, shutil.disk_usage(folder.parent).free)
            for member in members:
                target = folder.joinpath(*PureWindowsPath(_name(member)).parts)
                if not member.filename.endswith(("/", "\\")):
                    target.parent.mkdir(parents=True, exist_ok=True)
                    with zipped.open(member) as source, target.open("wb") as copy:
                        shutil.copyfileobj(source, copy)
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError) as error:
        raise AnchorkitError(
            f"cannot be unpacked: {error}", "Unpack it yourself, or copy it again.", archive
        ) from error
    folder.mkdir(exist_ok=True)
    inside = [path for path in folder.iterdir() if not path.name.startswith((".", "__MACOSX"))]
    return inside[0] if len(inside) == 1 and inside[0].is_dir() else folder


def _name(member: zipfile.ZipInfo) -> str:
    """macOS writes UTF-8 names without the flag that says so, and Python then reads code page 437."""
    if member.flag_bits & _UTF8_FLAG:
        return member.filename
    try:
        return member.filename.encode("cp437").decode()
    except UnicodeError:
        return member.filename


def _check(archive: Path, members: list[zipfile.ZipInfo], free_bytes: int) -> None:
    """Python's reader stops at each member's stated size, so the stated sizes can be trusted."""
    total = sum(member.file_size for member in members)
    limit = min(MAX_UNPACKED_BYTES, free_bytes, max(256 * MEGABYTE, MAX_GROWTH * archive.stat().st_size))
    if len(members) > MAX_MEMBERS or total > limit:
        raise AnchorkitError(
            f"it would unpack to {len(members):,} files and {total // MEGABYTE:,} MB, "
            f"over the limits here of {MAX_MEMBERS:,} files and {limit // MEGABYTE:,} MB",
            "If you trust it, unpack it yourself.",
            archive,
        )
    for member in members:
        path = PureWindowsPath(member.filename)
        if path.anchor or ".." in path.parts or len(path.parts) > MAX_FOLDER_DEPTH:
            message = f"{excerpt(member.filename)} leads outside the archive, or too deep"
            raise AnchorkitError(message, "Zip the dataset again, from its own folder.", archive)
