"""Decoding, encoding and resampling. Pixels are always upright RGB."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

import cv2
import numpy as np

from anchorkit.errors import AnchorkitError
from anchorkit.files import MEGABYTE, read_bytes
from anchorkit.geometry import Floats, Pixels, Resize, Size
from anchorkit.media.headers import check_pixels

MAX_IMAGE_BYTES = 1024 * MEGABYTE
GREY = 128  # Darknet's letterbox fill, 0.5


def read_image(path: Path) -> Pixels:
    """Any greyscale, palette, alpha or 16-bit image as 8-bit RGB, with its EXIF orientation applied."""
    check_pixels(path, content := read_bytes(path, MAX_IMAGE_BYTES))
    image = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_COLOR_RGB)
    if image is None:
        raise AnchorkitError("the image is truncated or damaged", "Replace it with a whole copy.", path)
    return cast(Pixels, image)


def encode_image(image: Pixels, suffix: str) -> bytes:
    """The bytes of an image file of the type that `suffix` names."""
    _, data = cv2.imencode(suffix, cv2.cvtColor(image, cv2.COLOR_RGB2BGR))
    return data.tobytes()


def size_of(image: Pixels) -> Size:
    return Size(image.shape[1], image.shape[0])


def fit(image: Pixels, resize: Resize) -> Pixels:
    """The image as a network sees it, in training and in inference alike."""
    if resize.mode == "stretch":
        return cast(Pixels, cv2.resize(image, resize.size))
    return _letterboxed(image, resize, cv2.resize, GREY)


def fit_like_darknet(image: Pixels, resize: Resize) -> Floats:
    """`fit` by Darknet's resampling, in float32 from 0 to 255."""
    return _letterboxed(image, resize, _corner_aligned, 255 / 2)


def _letterboxed(image: Pixels, resize: Resize, resample: Callable[[Pixels, Size], Any], grey: float) -> Any:
    (left, top), (width, height) = (pair.tolist() for pair in resize.placement(size_of(image)))
    borders = top, resize.size.height - top - height, left, resize.size.width - left - width
    return cv2.copyMakeBorder(
        resample(image, Size(width, height)), *borders, cv2.BORDER_CONSTANT, value=(grey,) * 3
    )


def _corner_aligned(image: Pixels, size: Size) -> Floats:
    """Bilinear, with the first and last pixels of a side on those of the source."""
    values: Any = image
    for axis, count in enumerate((size.height, size.width)):
        places = np.linspace(0, image.shape[axis] - 1, count)
        share = (places % 1).astype(np.float32).reshape(-1, *[1] * (2 - axis))
        low, high = (values.take(near(places).astype(np.int64), axis) for near in (np.floor, np.ceil))
        values = low * (1 - share) + high * share
    return values


RESAMPLERS: dict[str, Callable[[Pixels, Resize], Any]] = {"opencv": fit, "darknet": fit_like_darknet}


def shrink(image: Pixels, longest_side: int) -> Pixels:
    """A smooth copy for display, no larger than the original."""
    scale = min(1.0, longest_side / max(size_of(image)))
    width, height = (max(1, round(side * scale)) for side in size_of(image))
    return cast(Pixels, cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA))


def to_channels(image: Pixels, channels: int, *, bgr: bool = False) -> Pixels:
    """H×W×`channels`: RGB for 3, luminance for 1."""
    if channels == 1:
        return cast(Pixels, cv2.cvtColor(image, cv2.COLOR_BGR2GRAY if bgr else cv2.COLOR_RGB2GRAY)[..., None])
    return cast(Pixels, cv2.cvtColor(image, cv2.COLOR_BGR2RGB)) if bgr else image
