"""What an image file says of itself, without decoding it."""

import io
import struct
import threading
import warnings
from pathlib import Path
from typing import Any, NamedTuple

from anchorkit.errors import AnchorkitError
from anchorkit.geometry import Size

IMAGE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".tif", ".tiff", ".webp", ".avif", ".ppm", ".pgm"}
)
# Pictures that cannot be decoded. They are counted, so that none is passed over in silence.
UNREADABLE_SUFFIXES = frozenset(
    {".heic", ".heif", ".hif", ".jxl", ".jxr", ".jp2", ".j2k", ".jpx", ".gif", ".psd", ".tga", ".pcx"}
    | {".exr", ".hdr", ".pfm", ".pbm", ".pnm", ".pam", ".mpo", ".jpe", ".dib", ".dcm", ".fits", ".qoi"}
    | {".dng", ".cr2", ".cr3", ".crw", ".nef", ".nrw", ".arw", ".sr2", ".srf", ".orf", ".raf", ".rw2"}
    | {".pef", ".srw", ".x3f", ".3fr", ".iiq", ".raw"}
)
READABLE_FORMATS = "JPEG, PNG, BMP, TIFF, WebP or AVIF"  # for messages
MAX_IMAGE_PIXELS = 170_000_000

PILLOW_FORMATS = ("JPEG", "PNG", "BMP", "TIFF", "WEBP", "AVIF", "PPM")
_FILTERS = threading.Lock()  # warning filters are global, so one thread at a time may change them
_JPEG_START = 8192  # bytes
_FRAME_MARKERS = 0xFFC0, 0xFFC1, 0xFFC2
_SCAN_MARKER = 0xFFDA
_EXIF_MARKER = 0xFFE1
# Tables, comments, and every application segment but EXIF's.
_SKIPPED_MARKERS = frozenset({0xFFC4, 0xFFDB, 0xFFDD, 0xFFFE, 0xFFE0, *range(0xFFE2, 0xFFF0)})


class Header(NamedTuple):
    size: Size  # upright
    orientation: int = 1  # EXIF's, from 1 to 8

    @property
    def rotated(self) -> bool:
        """Whether EXIF turns or mirrors the stored pixels."""
        return self.orientation > 1


def is_image(path: Path) -> bool:
    """Return whether a file is named like an image. Hidden files, such as macOS's `._x.jpg`, are not."""
    return path.suffix.lower() in IMAGE_SUFFIXES and not path.name.startswith(".")


def is_tiff(content: bytes) -> bool:
    """Return whether a file's bytes start as those of a TIFF or a BigTIFF."""
    return content.startswith((b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"))


def read_header(path: Path) -> Header:
    return _checked_header(path, path)


def _checked_header(file: Path | io.BytesIO, path: Path | None) -> Header:
    try:
        if isinstance(file, Path):
            with io.FileIO(file) as opened:
                start = opened.read(_JPEG_START)
        else:
            start = file.getvalue()[:_JPEG_START]
        header = _jpeg(start, _SKIPPED_MARKERS) or (_tiff(file) if is_tiff(start) else _any_image(file))
    except FileNotFoundError as error:
        raise AnchorkitError("no such image", "Check the path.", path) from error
    except (OSError, ValueError, SyntaxError, RuntimeError, struct.error) as error:
        raise AnchorkitError(
            "this is not a readable image", f"Save it as {READABLE_FORMATS}.", path
        ) from error
    if header is None or header.size.width * header.size.height > MAX_IMAGE_PIXELS:
        raise AnchorkitError(
            f"the image is over the limit of {MAX_IMAGE_PIXELS // 10**6} megapixels",
            "Cut or shrink it.",
            path,
        )
    return header


def check_pixels(content: bytes, path: Path | None) -> None:
    """Refuse what `read_header` does. A JPEG's orientation, the slow part of its header, is left unread."""
    size = stored_jpeg_size(content)
    if size is None or size.width * size.height > MAX_IMAGE_PIXELS:
        _checked_header(io.BytesIO(content), path)


def stored_jpeg_size(content: bytes) -> Size | None:
    """Return a usual JPEG's size before any EXIF orientation, or None for any other file."""
    header = _jpeg(content, _SKIPPED_MARKERS | {_EXIF_MARKER})
    return header and header.size


def _jpeg(start: bytes, skipped: frozenset[int]) -> Header | None:
    """Read a JPEG's header in a fifth of Pillow's time. Return None if it has a segment not in `skipped`."""
    place = 2 if start.startswith(b"\xff\xd8") else len(start)
    header = None
    while place + 9 <= len(start):
        marker, length, bits, height, width = struct.unpack_from(">HHBHH", start, place)
        if marker == _SCAN_MARKER:
            return header
        if marker in _FRAME_MARKERS and bits == 8 and width and height and not header:
            header = Header(Size(width, height))
        elif marker not in skipped:
            break
        place += 2 + length
    return None


def _any_image(file: Path | io.BytesIO) -> Header | None:
    """Read the header with Pillow. Return None if it finds the image too large to open."""
    from PIL import Image

    try:
        with (
            _FILTERS,
            warnings.catch_warnings(action="ignore"),
            Image.open(file, formats=PILLOW_FORMATS) as image,
        ):
            orientation = exif_orientation(image)
            width, height = image.size
    except Image.DecompressionBombError:
        return None
    return _upright(width, height, orientation)


def exif_orientation(image: Any) -> Any:
    """Return a Pillow image's EXIF orientation. `getexif` would also take XMP's, which decoding does not."""
    from PIL import ExifTags, Image

    exif = Image.Exif()
    exif.load(image.info.get("exif", b""))
    return exif.get(ExifTags.Base.Orientation, 1)


def _tiff(file: Path | io.BytesIO) -> Header:
    """Pillow refuses to open some TIFFs that can be decoded, such as those of float RGB."""
    from anchorkit.media.tiff import read_tags

    tags = read_tags(file)
    return _upright(*tags.size, tags.orientation)


def _upright(width: int, height: int, orientation: int) -> Header:
    size = Size(height, width) if orientation in (5, 6, 7, 8) else Size(width, height)
    return Header(size, orientation if orientation in range(2, 9) else 1)
