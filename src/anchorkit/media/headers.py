"""What an image file says of itself, without decoding it."""

import io
import struct
import threading
import warnings
from pathlib import Path
from typing import NamedTuple

from anchorkit.errors import AnchorkitError
from anchorkit.geometry import Size

IMAGE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".tif", ".tiff", ".webp", ".ppm", ".pgm"}
)
MAX_IMAGE_PIXELS = 170_000_000

_FORMATS = ("JPEG", "PNG", "BMP", "TIFF", "WEBP", "PPM")
_FILTERS = threading.Lock()  # warning filters are global, so one thread at a time may change them
_JPEG_START = 8192  # bytes
_FRAME_MARKERS, _SCAN_MARKER, _EXIF_MARKER = (0xFFC0, 0xFFC1, 0xFFC2), 0xFFDA, 0xFFE1
# Tables, comments, and every application segment but EXIF's.
_SKIPPED_MARKERS = frozenset({0xFFC4, 0xFFDB, 0xFFDD, 0xFFFE, 0xFFE0, *range(0xFFE2, 0xFFF0)})


class Header(NamedTuple):
    size: Size  # upright
    rotated: bool  # EXIF turns or mirrors the stored pixels


def is_image(path: Path) -> bool:
    """Whether a file is named like an image. Hidden files, such as macOS's `._x.jpg`, are not."""
    return path.suffix.lower() in IMAGE_SUFFIXES and not path.name.startswith(".")


def read_header(path: Path) -> Header:
    try:
        with io.FileIO(path) as file:
            start = file.read(_JPEG_START)
        header = _jpeg(start, _SKIPPED_MARKERS) or _any_image(path)
    except FileNotFoundError as error:
        raise AnchorkitError("no such image", "Check the path.", path) from error
    except (OSError, ValueError, SyntaxError, struct.error) as error:
        raise AnchorkitError(
            "this is not a readable image", "Save it as JPEG, PNG, BMP, TIFF or WebP.", path
        ) from error
    if header is None or header.size.width * header.size.height > MAX_IMAGE_PIXELS:
        raise AnchorkitError(
            f"the image is over the limit of {MAX_IMAGE_PIXELS // 10**6} megapixels",
            "Cut or shrink it.",
            path,
        )
    return header


def check_pixels(path: Path, content: bytes) -> None:
    """Refuse what `read_header` does. A JPEG's orientation, the slow part of its header, is left unread."""
    header = _jpeg(content, _SKIPPED_MARKERS | {_EXIF_MARKER})
    if header is None or header.size.width * header.size.height > MAX_IMAGE_PIXELS:
        read_header(path)


def _jpeg(start: bytes, skipped: frozenset[int]) -> Header | None:
    """The header of a JPEG with no other segments than these, in a fifth of Pillow's time; else None."""
    place = 2 if start.startswith(b"\xff\xd8") else len(start)
    header = None
    while place + 9 <= len(start):
        marker, length, bits, height, width = struct.unpack_from(">HHBHH", start, place)
        if marker == _SCAN_MARKER:
            return header
        if marker in _FRAME_MARKERS and bits == 8 and width and height and not header:
            header = Header(Size(width, height), False)
        elif marker not in skipped:
            break
        place += 2 + length
    return None


def _any_image(path: Path) -> Header | None:
    """None if Pillow finds it too large to open."""
    from PIL import ExifTags, Image

    try:
        with _FILTERS, warnings.catch_warnings(action="ignore"), Image.open(path, formats=_FORMATS) as image:
            exif = image.getexif() if image.format == "TIFF" else Image.Exif()
            if "exif" in image.info:  # `getexif` would also take XMP's orientation, which decoding does not
                exif.load(image.info["exif"])
            orientation = exif.get(ExifTags.Base.Orientation, 1)
            width, height = image.size
            # Pillow gives the size of a TIFF already upright.
            turned = orientation in (5, 6, 7, 8) and image.format != "TIFF"
    except Image.DecompressionBombError:
        return None
    return Header(Size(height, width) if turned else Size(width, height), orientation in range(2, 9))
