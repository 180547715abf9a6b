"""The one rule by which pixels of more than 8 bits become 8-bit pixels."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from anchorkit.geometry import Pixels

_INTEGER_WHITES = (255, 1023, 4095, 16383, 65535)  # of 8, 10, 12, 14 and 16 bits
_NARROW = 0.25  # an image that spans less than this share of black to white is stretched
_FAULTY_SHARE = 0.001  # of pixels; if more stand out, they are part of the picture
_NO_DATA = (-9999, -32767, -32768)  # mapping programs mark missing pixels with these
_HUGE = 1e30  # or with the largest float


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
    return np.clip(values >> (white.bit_length() - 8), 0, 255).astype(np.uint8)


def _is_widened(values: NDArray[Any]) -> bool:
    """Whether this is an 8-bit image that was saved in 16 bits, which multiplies each value by 257."""
    return bool(
        values.itemsize > 1 and 0 <= values.min() <= values.max() <= 65535 and not (values % 257).any()
    )


def _extremes(values: NDArray[Any]) -> tuple[float, float]:
    """The lowest and highest value, apart from missing pixels and a sensor's faulty ones."""
    counts = np.abs(values) < np.float64(_HUGE) if values.dtype.kind == "f" else np.ones(values.shape, bool)
    if values.dtype.kind != "u":
        counts &= ~np.isin(values, _NO_DATA)
    if not counts.any():
        return 0, 0
    low, high = _range(values, counts & ~_faulty(values, counts))
    # On a flat background, the few pixels that stand out are the picture.
    return (low, high) if low < high else _range(values, counts)


def _faulty(values: NDArray[Any], counts: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Among the pixels that `counts` marks, the few that are stuck at an end, or are lone and far out."""
    with np.errstate(over="ignore"):
        usual = values if values.dtype == np.uint16 else np.where(counts, values, np.nan).astype(np.float32)
    low, high = _range(smooth := cv2.medianBlur(usual, 3).reshape(values.shape), counts & np.isfinite(smooth))
    far_out = (usual < low - (high - low)) | (usual > high + (high - low))
    faulty = np.zeros(values.shape, bool)
    for suspects in (far_out, values == 0, values == np.uint16(65535)):
        if np.count_nonzero(suspects) < _FAULTY_SHARE * values.size:
            faulty |= suspects
    return faulty


def _range(values: NDArray[Any], counts: NDArray[np.bool_]) -> tuple[float, float]:
    measured = values if counts.all() else values[counts]
    return (float(measured.min()), float(measured.max())) if measured.size else (0, 0)


def _scaled(values: NDArray[Any], black: float, white: float) -> Pixels:
    levels = values.astype(np.result_type(values.dtype, np.float32))
    np.clip(levels, black, white, out=levels)
    levels -= black
    levels /= (white - black) or 1
    levels *= 255
    return np.nan_to_num(levels, copy=False).round().astype(np.uint8)
