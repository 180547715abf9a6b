"""What an image file says of itself, without decoding it."""

import io
import struct
import warnings
from pathlib import Path
from typing import NamedTuple

from PIL import ExifTags, Image

from anchorkit.errors import AnchorkitError
from anchorkit.geometry import Size

IMAGE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".tif", ".tiff", ".webp", ".ppm", ".pgm"}
)
MAX_IMAGE_PIXELS = 170_000_000

_FORMATS = ("JPEG", "PNG", "BMP", "TIFF", "WEBP", "PPM")
_JPEG_START = 8192  # bytes
_FRAME_MARKERS = (0xFFC0, 0xFFC1, 0xFFC2)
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
        header = _plain_jpeg(path) or _any_image(path)
    except Image.DecompressionBombError:
        header = None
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


def _plain_jpeg(path: Path) -> Header | None:
    """The header of a JPEG without EXIF, in a fifth of Pillow's time; None for any other file."""
    with io.FileIO(path) as file:
        start = file.read(_JPEG_START)
    place = 2 if start.startswith(b"\xff\xd8") else len(start)
    while place + 9 <= len(start):
        marker, length, bits, height, width = struct.unpack_from(">HHBHH", start, place)
        if marker in _FRAME_MARKERS:
            return Header(Size(width, height), False) if bits == 8 and width and height else None
        if marker not in _SKIPPED_MARKERS:
            break
        place += 2 + length
    return None


def _any_image(path: Path) -> Header:
    with warnings.catch_warnings(action="ignore"), Image.open(path, formats=_FORMATS) as image:
        # The base method: a PNG's own would decode the whole picture.
        orientation = Image.Image.getexif(image).get(ExifTags.Base.Orientation, 1)
        width, height = image.size
        # Pillow gives the size of a TIFF already upright.
        turned = orientation in (5, 6, 7, 8) and image.format != "TIFF"
    return Header(Size(height, width) if turned else Size(width, height), orientation in range(2, 9))
