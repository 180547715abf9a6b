"""What an image file says of itself, without decoding it."""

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


class Header(NamedTuple):
    size: Size  # upright
    rotated: bool  # EXIF turns or mirrors the stored pixels


def is_image(path: Path) -> bool:
    """Whether a file is named like an image. Hidden files, such as macOS's `._x.jpg`, are not."""
    return path.suffix.lower() in IMAGE_SUFFIXES and not path.name.startswith(".")


def read_header(path: Path) -> Header:
    too_large = AnchorkitError(
        f"the image is over the limit of {MAX_IMAGE_PIXELS // 10**6} megapixels", "Cut or shrink it.", path
    )
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(path, formats=_FORMATS) as image:
            # The base method: a PNG's own would decode the whole picture.
            orientation = Image.Image.getexif(image).get(ExifTags.Base.Orientation, 1)
            width, height = image.size
            # Pillow gives the size of a TIFF already upright.
            turned = orientation in (5, 6, 7, 8) and image.format != "TIFF"
    except Image.DecompressionBombError as error:
        raise too_large from error
    except FileNotFoundError as error:
        raise AnchorkitError("no such image", "Check the path.", path) from error
    except (OSError, ValueError, SyntaxError) as error:
        raise AnchorkitError(
            "this is not a readable image", "Save it as JPEG, PNG, BMP, TIFF or WebP.", path
        ) from error
    if width * height > MAX_IMAGE_PIXELS:
        raise too_large
    return Header(Size(height, width) if turned else Size(width, height), orientation in range(2, 9))
