"""The one rule by which pixels of more than 8 bits become 8-bit pixels."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from anchorkit.geometry import Pixels

_INTEGER_WHITES = (255, 1023, 4095, 16383, 65535)  # of 8, 10, 12, 14 and 16 bits
_NARROW = 0.25  # an image that spans less than this share of black to white is stretched
_STUCK_SHARE = 0.001  # of pixels; so few at exactly 0 or 65535 are faults of the sensor
_NO_DATA = 1e30  # mapping programs mark missing pixels with the largest float


def to_8_bits(values: NDArray[Any]) -> Pixels:
    """Scale an image of any integer or float type to uint8, keeping its shape.

    White is the top of the smallest usual range that holds the values. An image that fills little of
    that range, or fits none, is stretched from its lowest value to its highest. NaN is black.
    """
    if values.dtype == np.uint8:
        return values
    is_float = values.dtype.kind == "f"
    if not is_float and _is_widened(values):
        return (values >> 8).astype(np.uint8)
    low, high = _extremes(values)
    whites = (1, *_INTEGER_WHITES) if is_float else _INTEGER_WHITES
    white = next((white for white in whites if low >= 0 and high <= white), None)
    if white is None or 0 < high - low < _NARROW * white:
        return _scaled(values, low, high)
    if is_float:
        return _scaled(values, 0, white)
    return np.minimum(values >> (white.bit_length() - 8), np.uint8(255)).astype(np.uint8)


def _is_widened(values: NDArray[Any]) -> bool:
    """Whether this is an 8-bit image that was saved in 16 bits, which multiplies each value by 257."""
    return bool(
        values.itemsize > 1 and 0 <= values.min() <= values.max() <= 65535 and not (values % 257).any()
    )


def _extremes(values: NDArray[Any]) -> tuple[float, float]:
    """The lowest and highest value, apart from missing pixels and a few stuck ones."""
    if values.dtype.kind == "f":
        measured = values[np.abs(values) < np.float64(_NO_DATA)]
    else:
        stuck = (values == 0) | (values == 65535)
        measured = values[~stuck] if 0 < stuck.mean() < _STUCK_SHARE else values
        if measured.min() == measured.max():  # on a flat background, those few pixels are the picture
            measured = values
    return (float(measured.min()), float(measured.max())) if measured.size else (0, 0)


def _scaled(values: NDArray[Any], black: float, white: float) -> Pixels:
    levels = values.astype(np.result_type(values.dtype, np.float32))
    np.clip(levels, black, white, out=levels)
    levels -= black
    levels /= (white - black) or 1
    levels *= 255
    return np.nan_to_num(levels, copy=False).round().astype(np.uint8)
