"""The forms in which a program may give an image: a path, bytes, a file, a Pillow image or an array."""

import os
import sys
import threading
import weakref
from collections import deque
from dataclasses import dataclass
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, cast

import numpy as np

from anchorkit.errors import AnchorkitError
from anchorkit.files import MEGABYTE, PathLike
from anchorkit.geometry import Pixels
from anchorkit.media.images import MAX_IMAGE_BYTES, decode_image, from_pillow, read_image, to_channels

if TYPE_CHECKING:
    from PIL.Image import Image

type ImageLike = PathLike | bytes | bytearray | memoryview | IO[bytes] | Pixels | Image

_RECENT = 8
_MOST_KEPT_BYTES = 256 * MEGABYTE


def is_path(image: object) -> bool:
    return isinstance(image, str | os.PathLike)


def is_pillow(image: object) -> bool:
    """Check without importing Pillow, which is already imported if anyone has one of its images."""
    return isinstance(image, getattr(sys.modules.get("PIL.Image"), "Image", ()))


def is_encoded(image: object) -> bool:
    """Return whether this is the content of an image file, or an open one."""
    return isinstance(image, bytes | bytearray | memoryview) or hasattr(image, "read")


def to_pixels(image: ImageLike, *, bgr: bool = False) -> tuple[Pixels, bool]:
    """Return H×W×3 pixels, and whether they are in BGR order. Only an array can be, if `bgr` says so."""
    if is_path(image):
        return read_image(Path(cast(PathLike, image))), False
    if is_encoded(image):
        return decode_image(_content(image)), False
    pixels = from_pillow(cast("Image", image)) if is_pillow(image) else np.asarray(image)
    if pixels.dtype != np.uint8 or pixels.shape[2:] != (3,) or not pixels.size:
        raise AnchorkitError(
            f"the image is a {pixels.dtype} array of shape {pixels.shape}",
            "Give a path, a file or its bytes, a Pillow image, or an H×W×3 RGB uint8 array.",
        )
    return pixels, bgr and not is_pillow(image)


def rgb_pixels(image: ImageLike, *, bgr: bool = False) -> Pixels:
    pixels, bgr = to_pixels(image, bgr=bgr)
    return to_channels(pixels, 3, bgr=bgr)


def private_copy(image: ImageLike, *, bgr: bool) -> ImageLike:
    """Return a copy that no one else can change, close or read at the same time as a worker."""
    if is_pillow(image):
        return to_channels(rgb_pixels(image), 3, bgr=bgr)
    if is_encoded(image):
        return _content(image)
    return image.copy() if isinstance(image, np.ndarray) else image


def _content(file: Any) -> bytes:
    """Return a file's bytes from its start, even if it has just been written or read."""
    if not hasattr(file, "read"):
        return bytes(file)
    if hasattr(file, "encoding"):
        raise AnchorkitError("the image file is open as text", 'Open it with the mode "rb".')
    if getattr(file, "closed", False):
        raise AnchorkitError("the image file is closed", "Give an open file, or its path.")
    if hasattr(file, "seekable") and file.seekable():
        file.seek(0)
    return bytes(file.read(MAX_IMAGE_BYTES + 1))


@dataclass
class _InMemory:
    pixels: Pixels
    bgr: bool


class _Recent(threading.local):
    """Each thread's latest images."""

    def __init__(self) -> None:
        self.images: deque[_InMemory] = deque(maxlen=_RECENT)

    def keep(self, image: _InMemory) -> None:
        while self.images and sum(one.pixels.nbytes for one in (image, *self.images)) > _MOST_KEPT_BYTES:
            self.images.popleft()
        self.images.append(image)


_recent = _Recent()


class Picture:
    """Gives a result's image again, to draw on. Calling it returns RGB pixels, or None if they are gone.

    A path is read again. Of other images only the latest few are kept, or a program that collects the
    results of a video would hold every frame. An array is not copied.
    """

    def __init__(self, image: ImageLike, pixels: Pixels, bgr: bool) -> None:
        self._path = Path(cast(PathLike, image)).absolute() if is_path(image) else None
        self._in_memory = None
        if self._path is None:
            _recent.keep(kept := _InMemory(pixels, bgr))
            self._in_memory = weakref.ref(kept)

    def __call__(self) -> Pixels | None:
        if self._path:
            return read_image(self._path)
        kept = self._in_memory() if self._in_memory else None
        return to_channels(kept.pixels, 3, bgr=kept.bgr) if kept else None

    def __getstate__(self) -> dict[str, object]:
        """A weak reference cannot go to another process."""
        return {**vars(self), "_in_memory": None}
