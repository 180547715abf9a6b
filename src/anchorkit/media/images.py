"""Decoding, encoding and resampling. Pixels are always upright RGB."""

import io
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import cv2
import numpy as np

from anchorkit.errors import AnchorkitError
from anchorkit.files import MEGABYTE, read_bytes
from anchorkit.geometry import Floats, Pixels, Resize, Size
from anchorkit.media.depth import to_8_bits
from anchorkit.media.headers import check_pixels, exif_orientation, is_tiff

if TYPE_CHECKING:
    from PIL.Image import Image

MAX_IMAGE_BYTES = 1024 * MEGABYTE
GREY = 128  # Darknet's letterbox fill, 0.5
_WEBP_EXIF_FLAG = 0x08
_AS_STORED = cv2.IMREAD_ANYCOLOR | cv2.IMREAD_ANYDEPTH  # but upright, and without alpha
_LONGEST_SIDES = {".webp": 16_383, ".jpg": 65_500, ".jpeg": 65_500, ".png": 1_000_000}


def read_image(path: Path) -> Pixels:
    """Read any greyscale, palette, alpha or deep image as 8-bit RGB, with its EXIF orientation applied."""
    return decode_image(read_bytes(path, MAX_IMAGE_BYTES), path)


def decode_image(content: bytes, path: Path | None = None) -> Pixels:
    """Decode an image file's bytes as `read_image` does. An error names `path`."""
    if len(content) > MAX_IMAGE_BYTES:
        raise AnchorkitError(f"the image is over {MAX_IMAGE_BYTES // MEGABYTE:,} MB", "Shrink it.", path)
    check_pixels(content, path)
    image = _decode(content)
    if image is None:
        raise AnchorkitError(
            "the image is truncated or damaged, or its pixel type is not supported",
            "Replace it with a whole copy, in greyscale or RGB; a TIFF is safest without compression.",
            path,
        )
    return image


def from_pillow(image: "Image") -> Pixels:
    """Convert a Pillow image of any mode as `read_image` would read its file. The image is left as it is."""
    from PIL import ImageOps

    # Pillow would keep only the top 8 bits of deep colour, so an untouched file is decoded here instead.
    file = getattr(image, "fp", None)
    if file and getattr(image, "tile", None) and image.format in ("PNG", "TIFF", "PPM") and not image.tell():
        file.seek(0)
        if (pixels := _decode(file.read())) is not None:
            return pixels
    image.load()
    upright = ImageOps.exif_transpose(image) if exif_orientation(image) != 1 else image
    if upright.mode.startswith(("I", "F")):
        return _as_rgb(to_8_bits(np.asarray(upright)))
    if upright.mode in ("P", "La"):  # Pillow warns of these, or refuses them, unless alpha is a step between
        upright = upright.convert("RGBA" if upright.mode == "P" else "LA")
    return np.asarray(upright.convert("RGB"))


def _decode(content: bytes) -> Pixels | None:
    """Return the pixels of an image file, or None if they cannot be decoded."""
    is_avif = content[4:8] == b"ftyp"
    is_webp_with_exif = content[8:16] == b"WEBPVP8X" and int.from_bytes(content[20:21]) & _WEBP_EXIF_FLAG
    if is_avif or is_webp_with_exif:
        return _decode_with_pillow(content)
    data = np.frombuffer(content, np.uint8)
    try:
        if content.startswith(b"\xff\xd8"):  # a JPEG has 8 bits, and decodes straight to RGB
            return cast(Pixels | None, cv2.imdecode(data, cv2.IMREAD_COLOR_RGB))
        if is_tiff(content):
            return _decode_tiff(content)
        stored = cv2.imdecode(data, _AS_STORED)
    except (cv2.error, ValueError):
        return None
    return None if stored is None else _as_rgb(to_8_bits(stored))


def _decode_tiff(content: bytes) -> Pixels | None:
    from anchorkit.media.tiff import read_samples, read_tags

    tags = read_tags(io.BytesIO(content))
    data = np.frombuffer(content, np.uint8)
    stored = cv2.imdecode(data, _AS_STORED) if tags.suits_opencv else read_samples(content, tags.orientation)
    if stored is not None:
        pixels = _as_rgb(to_8_bits(stored))
        return ~pixels if tags.white_is_zero else pixels
    # OpenCV reads the top 8 bits of any 16-bit layout. They are the picture only if it uses over 14 bits.
    top_bits = cv2.imdecode(data, cv2.IMREAD_COLOR_RGB)
    return cast(Pixels, top_bits) if top_bits is not None and top_bits.max() >= 64 else None


def _decode_with_pillow(content: bytes) -> Pixels | None:
    """OpenCV 4.11 decodes no AVIF, and ignores a WebP's orientation."""
    from PIL import Image

    try:
        with Image.open(io.BytesIO(content), formats=["AVIF", "WEBP"]) as image:
            return from_pillow(image)
    except (OSError, ValueError, SyntaxError, RuntimeError):
        return None


def _as_rgb(grey_or_bgr: Pixels) -> Pixels:
    conversion = cv2.COLOR_GRAY2RGB if grey_or_bgr.ndim == 2 else cv2.COLOR_BGR2RGB
    return cast(Pixels, cv2.cvtColor(grey_or_bgr, conversion))


def encode_image(image: Pixels, suffix: str) -> bytes:
    """Return the bytes of an image file of the type that `suffix` names."""
    if limit := _LONGEST_SIDES.get(suffix.lower()):
        check_side(size_of(image), limit, suffix, "Save it as .tif.")
    encoded, data = cv2.imencode(suffix, cv2.cvtColor(image, cv2.COLOR_RGB2BGR))
    if not encoded:
        raise AnchorkitError(f"a picture of {size_of(image)} cannot be saved as {suffix}", "Save it as .tif.")
    return data.tobytes()


def check_side(size: Size, limit: int, suffix: str, remedy: str) -> None:
    """Refuse a picture with a side over `limit`, the longest that a file with this suffix can hold."""
    if max(size) > limit:
        raise AnchorkitError(
            f"a {suffix} file holds at most {limit:,} pixels a side, and the picture is {size}", remedy
        )


def size_of(image: Pixels) -> Size:
    return Size(image.shape[1], image.shape[0])


def fit(image: Pixels, resize: Resize, source: Size | None = None) -> Pixels:
    """Return the image as a network sees it, in training and in inference alike.

    `source` is the image's true size, if these pixels were decoded at a smaller one.
    """
    if resize.mode == "stretch":
        return cast(Pixels, cv2.resize(image, resize.size))
    return _letterboxed(image, source, resize, cv2.resize, GREY)


def fit_like_darknet(image: Pixels, resize: Resize, source: Size | None = None) -> Floats:
    """Do what `fit` does with Darknet's resampling, in float32 from 0 to 255."""
    return _letterboxed(image, source, resize, _corner_aligned, 255 / 2)


def _letterboxed(
    image: Pixels, source: Size | None, resize: Resize, resample: Callable[[Pixels, Size], Any], grey: float
) -> Any:
    (left, top), (width, height) = (pair.tolist() for pair in resize.placement(source or size_of(image)))
    borders = top, resize.size.height - top - height, left, resize.size.width - left - width
    return cv2.copyMakeBorder(
        resample(image, Size(width, height)), *borders, cv2.BORDER_CONSTANT, value=(grey,) * 3
    )


def _corner_aligned(image: Pixels, size: Size) -> Floats:
    """Resample bilinearly, with the first and last pixels of a side on those of the source."""
    values: Any = image
    for axis, count in enumerate((size.height, size.width)):
        places = np.linspace(0, image.shape[axis] - 1, count)
        share = (places % 1).astype(np.float32).reshape(-1, *[1] * (2 - axis))
        low, high = (values.take(near(places).astype(np.int64), axis) for near in (np.floor, np.ceil))
        values = low * (1 - share) + high * share
    return values


RESAMPLERS: dict[str, Callable[[Pixels, Resize, Size | None], Any]] = {
    "opencv": fit,
    "darknet": fit_like_darknet,
}


def shrink(image: Pixels, longest_side: int) -> Pixels:
    """Return a smooth copy for display, no larger than the original."""
    scale = min(1.0, longest_side / max(size_of(image)))
    width, height = (max(1, round(side * scale)) for side in size_of(image))
    return cast(Pixels, cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA))


def to_channels(image: Pixels, channels: int, *, bgr: bool = False) -> Pixels:
    """Return H×W×`channels` pixels: RGB for 3 channels, and luminance for 1."""
    if channels == 1:
        return cast(Pixels, cv2.cvtColor(image, cv2.COLOR_BGR2GRAY if bgr else cv2.COLOR_RGB2GRAY)[..., None])
    return cast(Pixels, cv2.cvtColor(image, cv2.COLOR_BGR2RGB)) if bgr else image
