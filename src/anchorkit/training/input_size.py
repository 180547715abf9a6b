"""The input size that suits a dataset's boxes and a run's length."""

import math
from typing import NamedTuple

import numpy as np

from anchorkit.data import Dataset
from anchorkit.geometry import Size

_CELL = 32
# Sides here are the root of an input's area.
_LEAST_SIDE, _MOST_SIDE = 224, 640
_WANTED_BOX_PX = 26  # √area of the smallest class's median box
_FEWEST_BOXES_SHARE = 0.01  # a rarer class does not set the size
_TEN_MINUTE_SIDE = 416
_MOST_ASPECT = 3.0


class Choice(NamedTuple):
    size: Size
    reason: str


def choose_size(dataset: Dataset, cpu_seconds: float) -> Choice:
    """In the images' usual proportions: large enough for the smallest class, if they and the time allow.

    `cpu_seconds` is infinite where time sets no limit. No speed is measured, so the choice repeats.
    """
    pixels = dataset.sizes.prod(axis=1, dtype=np.float64)
    shares = np.sqrt((dataset.xyxy[:, 2:] - dataset.xyxy[:, :2]).prod(axis=1) / pixels[dataset.image_ids])
    counts = np.bincount(dataset.class_ids)
    share, class_id = min(
        (float(np.median(shares[dataset.class_ids == number])), int(number))
        for number in np.flatnonzero(counts >= min(counts.max(), _FEWEST_BOXES_SHARE * counts.sum()))
    )
    limits = {
        "that is enough": _WANTED_BOX_PX / share,
        "the images hold no more detail": math.sqrt(np.median(pixels)),
        "give --size for a larger input": _MOST_SIDE,
        # More time goes half to pixels, and half to steps.
        "a longer --time would allow a larger input": _TEN_MINUTE_SIDE * (cpu_seconds / 600) ** 0.25,
    }
    limit = min(limits, key=limits.__getitem__)
    side = max(_LEAST_SIDE, limits[limit])
    aspect = np.clip(np.median(dataset.sizes[:, 0] / dataset.sizes[:, 1]), 1 / _MOST_ASPECT, _MOST_ASPECT)
    size = Size(*(_CELL * round(side * aspect**power / _CELL) for power in (0.5, -0.5)))
    box_px = share * math.sqrt(size.width * size.height)
    return Choice(
        size,
        f"Chose {size}, in the images' proportions. There a usual box of the smallest class, "
        f"{dataset.names[class_id]}, is {box_px:.0f} pixels across; {limit}.",
    )
