"""Decoding no more of a large JPEG than is needed. Its decoder can give a half, a quarter or an eighth."""

from pathlib import Path
from typing import NamedTuple, cast

import cv2
import numpy as np

from anchorkit.errors import AnchorkitError
from anchorkit.files import read_bytes
from anchorkit.geometry import Pixels, Size
from anchorkit.media.headers import MAX_IMAGE_PIXELS, stored_jpeg_size
from anchorkit.media.images import MAX_IMAGE_BYTES, decode_image, size_of, to_channels

_FLAGS = {8: cv2.IMREAD_REDUCED_COLOR_8, 4: cv2.IMREAD_REDUCED_COLOR_4, 2: cv2.IMREAD_REDUCED_COLOR_2}
# A smaller image gains little, so it gives exactly what its pixels would as an array.
_LEAST_PIXELS = 2_000_000


class Reduced(NamedTuple):
    """An image's upright RGB pixels, which may be fewer than those of its `source` size."""

    pixels: Pixels
    source: Size


def read_reduced(path: Path, least_side: float | None) -> Reduced:
    """Read an image as `decode_reduced` does."""
    return decode_reduced(read_bytes(path, MAX_IMAGE_BYTES), least_side, path)


def decoding_error(path: Path) -> AnchorkitError | None:
    """Return why an image cannot be read, or None if it can."""
    try:
        read_reduced(path, least_side=1)
    except AnchorkitError as error:
        return error
    return None


def decode_reduced(content: bytes, least_side: float | None, path: Path | None = None) -> Reduced:
    """Decode an image so that neither side falls under `least_side`. With None, every pixel is kept."""
    stored = stored_jpeg_size(content)
    if (
        least_side is not None
        and stored
        and _LEAST_PIXELS <= stored.width * stored.height <= MAX_IMAGE_PIXELS
    ):
        factor = next((one for one in _FLAGS if min(stored) >= one * least_side), None)
        bgr = cv2.imdecode(np.frombuffer(content, np.uint8), _FLAGS[factor]) if factor else None
        if bgr is not None:
            height, width = bgr.shape[:2]
            if width != height or stored.width == stored.height:  # Otherwise its shape hides any turn.
                turned = (width > height) != (stored.width > stored.height)
                source = Size(stored.height, stored.width) if turned else stored
                return Reduced(to_channels(cast(Pixels, bgr), 3, bgr=True), source)
    pixels = decode_image(content, path)
    return Reduced(pixels, size_of(pixels))
