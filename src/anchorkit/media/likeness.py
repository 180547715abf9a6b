"""Whether two pictures are alike, at three levels of strictness."""

from functools import cache
from typing import cast

import cv2
import numpy as np

from anchorkit.geometry import Floats, Pixels, Size
from anchorkit.media.images import to_channels

_THUMBNAIL = Size(32, 32)
_FREQUENCIES = 12  # in each direction
FINGERPRINT_LENGTH = _FREQUENCIES**2
NEAR_DUPLICATE = 0.9  # the least dot product of two near-duplicates' fingerprints
_LEAST_CONTRAST = 1.0  # in grey levels; a flatter thumbnail is mostly rounding
_FRAME_LEVELS = 24
_JPEG_BLOCK = 8
_SAVING_LEVELS = 4  # JPEG keeps the mean brightness of each of its blocks within this.


def thumbnail(image: Pixels) -> Pixels:
    return cast(Pixels, cv2.resize(image, _THUMBNAIL, interpolation=cv2.INTER_AREA))


def fingerprint(image: Pixels) -> Floats:
    """Return a unit vector that resizing, compression and a change of exposure barely move.

    It holds the low frequencies of the grey picture. Each is weighted by its frequency, or a smooth gradient
    would outweigh all that tells two pictures apart. A blank picture gives zeros, and so is like no other.
    """
    grey = thumbnail(to_channels(image, 1)).astype(np.float32)
    weighted = (cv2.dct(grey)[:_FREQUENCIES, :_FREQUENCIES] * _weights()).ravel()
    if grey.std() < _LEAST_CONTRAST:
        return np.zeros_like(weighted)
    return weighted / max(float(np.linalg.norm(weighted)), 1e-6)


def is_same_view(first_thumbnail: Pixels, second_thumbnail: Pixels) -> bool:
    """Return whether two frames are nearly the same. A change in one small part is enough to differ."""
    return bool(cv2.absdiff(first_thumbnail, second_thumbnail).max() <= _FRAME_LEVELS)


def is_same_picture(first: Pixels, second: Pixels) -> bool:
    """Return whether two pictures of one size differ by no more than saving one again would cause."""
    difference = to_channels(first, 1)[..., 0].astype(np.float32) - to_channels(second, 1)[..., 0]
    means = cv2.blur(difference, (_JPEG_BLOCK, _JPEG_BLOCK), anchor=(0, 0))[::_JPEG_BLOCK, ::_JPEG_BLOCK]
    return bool(np.abs(means).max() <= _SAVING_LEVELS)


@cache
def _weights() -> Floats:
    return np.hypot(*np.mgrid[:_FREQUENCIES, :_FREQUENCIES]).astype(np.float32)
