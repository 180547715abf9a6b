"""Boxes as corners `x0, y0, x1, y1`, and their overlaps."""

from dataclasses import dataclass
from types import ModuleType
from typing import Any, Self

import numpy as np

from anchorkit.geometry.arrays import Bools, Floats, Ints, freeze_arrays


@dataclass(frozen=True, eq=False)
class Boxes:
    """The boxes of one image. The arrays are read-only, and `len` gives the number of boxes.

    Args:
        xyxy: N×4 corners `x0, y0, x1, y1`, in source pixels.
        class_ids: The N classes, counted from 0.

    Example:
        >>> import numpy as np
        >>> len(anchorkit.Boxes(np.array([[10.0, 20, 50, 80]]), np.array([0])))
        1
    """

    xyxy: Floats
    class_ids: Ints

    def __post_init__(self) -> None:
        freeze_arrays(self)

    def __len__(self) -> int:
        return len(self.xyxy)

    def select(self, rows: Bools | Ints) -> Self:
        """Return the boxes that `rows` picks, as a mask or as indices."""
        return type(self)(**{name: values[rows] for name, values in vars(self).items()})


def pairwise_iou(first_xyxy: Floats | Ints, second_xyxy: Floats | Ints) -> Floats:
    """Return the N×M intersection over union of N×4 and M×4 corners."""
    return iou_of(first_xyxy[:, None], second_xyxy)


def iou_of(first_xyxy: Floats | Ints, second_xyxy: Floats | Ints) -> Floats:
    """Return the IoU of …×4 corners that broadcast together. It is 0 where neither box has area."""
    # NumPy is several times faster when each coordinate is contiguous.
    intersection, union = overlap_areas(np.asfortranarray(first_xyxy), np.asfortranarray(second_xyxy))
    return intersection / np.maximum(union, 1e-30)


def overlap_areas(first_xyxy: Any, second_xyxy: Any, library: ModuleType = np) -> tuple[Any, Any]:
    """Return the areas of intersection and of union of …×4 corners, in NumPy or in PyTorch."""
    high = library.minimum(first_xyxy[..., 2:], second_xyxy[..., 2:])
    shared_wh = high - library.maximum(first_xyxy[..., :2], second_xyxy[..., :2])
    intersection = _area(shared_wh.clip(min=0))
    return intersection, _area(box_sides(first_xyxy)) + _area(box_sides(second_xyxy)) - intersection


def box_sides(xyxy: Any) -> Any:
    """Return the …×2 widths and heights of …×4 corners, in NumPy or in PyTorch."""
    return xyxy[..., 2:] - xyxy[..., :2]


def _area(wh: Any) -> Any:
    return wh[..., 0] * wh[..., 1]


def shape_iou(first_wh: Floats, second_wh: Floats) -> Floats:
    """Return the …×N×M IoU of …×N×2 and …×M×2 positive shapes with their centres aligned."""
    aw, ah = first_wh[..., :, None, 0], first_wh[..., :, None, 1]
    bw, bh = second_wh[..., None, :, 0], second_wh[..., None, :, 1]
    shared = np.minimum(aw, bw) * np.minimum(ah, bh)
    return shared / (aw * ah + bw * bh - shared)
