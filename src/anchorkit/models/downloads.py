"""The folder of published files, and downloads into it that appear whole or not at all."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from anchorkit.claims import LOCK_SUFFIX
from anchorkit.errors import AnchorkitError, notices
from anchorkit.progress import reported_to, tracked

_TIMEOUT_SECONDS = 8  # A server may stay silent for this long, so that an offline machine fails quickly.
_CHUNK_BYTES = 2**16
_HEADER_SLACK = 4  # A length that is worked out from a cfg lacks this much if the file has the long header.


class DownloadError(AnchorkitError):
    """A published file is not in the models folder, and could not be downloaded into it."""


def models_folder() -> Path:
    """Return the folder of published files: `ANCHORKIT_MODELS`, or else one in the user's cache."""
    cache = os.environ.get("XDG_CACHE_HOME") or "~/.cache"
    return Path(os.path.expanduser(os.environ.get("ANCHORKIT_MODELS") or Path(cache, "anchorkit", "models")))  # noqa: PTH111


@dataclass(frozen=True)
class PublishedFile:
    """A file that a model's authors offer for download.

    Attributes:
        addresses: Where the authors keep it. They are tried in order, and the first gives the file its name.
        size: Its length in bytes.
        digest: A hash function's name, a colon and the file's digest. It is None if none is published, and
            then a download is checked by its length alone.
    """

    addresses: tuple[str, ...]
    size: int
    digest: str | None

    @property
    def name(self) -> str:
        return self.addresses[0].rpartition("/")[2]

    @property
    def path(self) -> Path:
        return models_folder() / self.name

    @property
    def is_here(self) -> bool:
        return os.path.isfile(self.path)  # noqa: PTH113 (pathlib raises if the folder may not be read)

    def fetch(self) -> Path:
        """Return the file's path, after downloading it if it is not there. One that is there is trusted."""
        if self.is_here:
            return self.path
        if os.environ.get("ANCHORKIT_OFFLINE", "0") not in ("", "0"):
            raise self._failure("ANCHORKIT_OFFLINE is set")
        try:
            with _sole_writer(self.path) as partial:
                if not self.is_here:  # Another command may have brought it while this one waited.
                    self._download(partial)
                    partial.replace(self.path)
        except OSError as error:
            raise self._failure(f"the folder cannot be written: {error.strerror}") from error
        return self.path

    def _download(self, partial: Path) -> None:
        """Fill `partial` from the first address that gives the right bytes."""
        notices.info(f"Downloading {self.name} ({self.size / 1e6:.1f} MB) into {partial.parent}, once.")
        faults = []
        for address in self.addresses:
            try:
                with partial.open("wb") as file:
                    file.writelines(self._checked_chunks(address))
                    file.flush()
                    os.fsync(file.fileno())  # It is never checked again, so it must survive a power cut.
                return
            except _TransferError as fault:
                faults.append(str(fault))
        raise self._failure("; ".join(dict.fromkeys(faults)))

    def _checked_chunks(self, address: str) -> Iterator[bytes]:
        """Yield what the address gives, and raise at the end unless it was this file."""
        algorithm, _, pinned = (self.digest or "sha256:").partition(":")
        hashed = hashlib.new(algorithm)
        received = 0
        most = self.size + _HEADER_SLACK
        with reported_to(None):  # A caller's `progress` follows the caller's own work.
            for chunk in tracked(
                _chunks(address), f"downloading {self.name}", slow=True, total=most // _CHUNK_BYTES + 1
            ):
                received += len(chunk)
                if received > most:
                    raise _TransferError(f"the server sent more than the file's {self.size:,} bytes")
                hashed.update(chunk)
                yield chunk
        if received not in (self.size, most):
            raise _TransferError(f"the server sent {received:,} bytes, and the file has {self.size:,}")
        if pinned and hashed.hexdigest() != pinned:
            raise _TransferError(f"its {algorithm} digest is {hashed.hexdigest()}, not the pinned {pinned}")

    def _failure(self, cause: str) -> DownloadError:
        return DownloadError(
            f"cannot download {self.name} ({cause})",
            f"Get it from {self.addresses[0]}\nand put it in {models_folder()}, "
            "or set ANCHORKIT_MODELS to a folder that has it.",
        )


class _TransferError(Exception):
    """An address did not give the file. The text says why."""


def _chunks(address: str) -> Iterator[bytes]:
    """Yield a response's body. The system's proxy settings and certificates apply."""
    import ssl
    from http.client import HTTPException
    from urllib.error import HTTPError
    from urllib.request import Request, urlopen

    import truststore

    request = Request(address, headers={"User-Agent": "anchorkit"})  # Some hosts refuse Python's own.
    context = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    try:
        with urlopen(request, timeout=_TIMEOUT_SECONDS, context=context) as response:
            yield from iter(lambda: response.read(_CHUNK_BYTES), b"")
    except HTTPError as error:
        error.close()
        raise _TransferError(f"HTTP {error.code}") from error
    except (OSError, HTTPException, ValueError) as error:
        raise _TransferError(str(getattr(error, "reason", error))) from error


@contextmanager
def _sole_writer(path: Path) -> Iterator[Path]:
    """Wait until no other command is downloading `path`, and give a hidden file beside it to fill.

    That file has a fixed name, so the next download replaces one that a killed command left.
    """
    from filelock import FileLock, Timeout

    partial = path.with_name(f".{path.name}.part")
    marker = path.with_name(f".{path.name}{LOCK_SUFFIX}")
    path.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(marker)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        notices.info(f"Waiting for another command, which is downloading {path.name}.")
        lock.acquire()
    try:
        yield partial
    finally:
        for leftover in (partial, marker):
            with suppress(OSError):  # Windows keeps a held marker, and there filelock removes it.
                leftover.unlink()
        lock.release()
