"""The forms in which a program may give an image: a path, bytes, a file, a Pillow image or an array."""

import os
import sys
import threading
import weakref
from collections import deque
from dataclasses import dataclass
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, NamedTuple, cast

import numpy as np

from anchorkit.errors import AnchorkitError
from anchorkit.files import MEGABYTE, PathLike
from anchorkit.geometry import Pixels, Size
from anchorkit.media.images import MAX_IMAGE_BYTES, from_pillow, read_image, size_of, to_channels
from anchorkit.media.reduced import decode_reduced, read_reduced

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


class Decoded(NamedTuple):
    """H×W×3 pixels, which may be fewer than those of the `source` size. `original` can give them all."""

    pixels: Pixels
    source: Size
    bgr: bool
    original: Path | bytes | Pixels


def decoded(image: ImageLike, *, bgr: bool = False, least_side: int | None = None) -> Decoded:
    """Decode an image. Only an array can be `bgr`. A large JPEG may be reduced, as far as `least_side`."""
    if is_path(image):
        path = Path(cast(PathLike, image))
        return Decoded(*read_reduced(path, least_side), False, path)
    if is_encoded(image):
        return Decoded(*decode_reduced(content := _content(image), least_side), False, content)
    pixels = from_pillow(cast("Image", image)) if is_pillow(image) else np.asarray(image)
    if pixels.dtype != np.uint8 or pixels.shape[2:] != (3,) or not pixels.size:
        raise AnchorkitError(
            f"the image is a {pixels.dtype} array of shape {pixels.shape}",
            "Give a path, a file or its bytes, a Pillow image, or an H×W×3 RGB uint8 array.",
        )
    return Decoded(pixels, size_of(pixels), bgr and not is_pillow(image), pixels)


def rgb_pixels(image: ImageLike | Decoded, *, bgr: bool = False) -> Pixels:
    """Return every pixel of an image."""
    if not isinstance(image, Decoded):
        image = decoded(image, bgr=bgr)
    elif size_of(image.pixels) != image.source:
        image = decoded(image.original)
    return to_channels(image.pixels, 3, bgr=image.bgr)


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
    image: Decoded


class _Recent(threading.local):
    """Each thread's latest images."""

    def __init__(self) -> None:
        self.images: deque[_InMemory] = deque(maxlen=_RECENT)

    def keep(self, image: _InMemory) -> None:
        while (
            self.images and sum(one.image.pixels.nbytes for one in (image, *self.images)) > _MOST_KEPT_BYTES
        ):
            self.images.popleft()
        self.images.append(image)


_recent = _Recent()


class Picture:
    """Gives a result's image again, to draw on. Calling it returns RGB pixels, or None if they are gone.

    A path is read again. Of other images only the latest few are kept, or a program that collects the
    results of a video would hold every frame. An array is not copied.
    """

    def __init__(self, image: Decoded) -> None:
        self._path = image.original.absolute() if isinstance(image.original, Path) else None
        self._in_memory = None
        if self._path is None:
            _recent.keep(kept := _InMemory(image))
            self._in_memory = weakref.ref(kept)

    def __call__(self) -> Pixels | None:
        if self._path:
            return read_image(self._path)
        kept = self._in_memory() if self._in_memory else None
        return rgb_pixels(kept.image) if kept else None

    def __getstate__(self) -> dict[str, object]:
        """A weak reference cannot go to another process."""
        return {**vars(self), "_in_memory": None}
