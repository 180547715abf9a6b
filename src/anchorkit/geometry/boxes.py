"""Boxes as corners `x0, y0, x1, y1`, and their overlaps."""

from dataclasses import dataclass

import numpy as np

from anchorkit.geometry.arrays import Bools, Floats, Ints, freeze_arrays


@dataclass(frozen=True, eq=False)
class Boxes:
    """N boxes of one image: `xyxy` (N×4, source pixels) and `class_ids` (N)."""

    xyxy: Floats
    class_ids: Ints

    def __post_init__(self) -> None:
        freeze_arrays(self)

    def __len__(self) -> int:
        return len(self.xyxy)


@dataclass(frozen=True, eq=False)
class Detections(Boxes):
    """Boxes with `scores` (N, from 0 to 1), best first."""

    scores: Floats

    def select(self, rows: Bools | Ints) -> "Detections":
        return Detections(self.xyxy[rows], self.class_ids[rows], self.scores[rows])


def pairwise_iou(first_xyxy: Floats | Ints, second_xyxy: Floats | Ints) -> Floats:
    """N×M intersection over union of N×4 and M×4 corners."""
    return iou_of(first_xyxy[:, None], second_xyxy)


def iou_of(first_xyxy: Floats | Ints, second_xyxy: Floats | Ints) -> Floats:
    """Of …×4 corners that broadcast together; 0 where neither box has area."""
    ax0, ay0, ax1, ay1 = (first_xyxy[..., side] for side in range(4))
    bx0, by0, bx1, by1 = (second_xyxy[..., side] for side in range(4))
    shared = np.maximum(np.minimum(ax1, bx1) - np.maximum(ax0, bx0), 0)
    shared = shared * np.maximum(np.minimum(ay1, by1) - np.maximum(ay0, by0), 0)
    union = (ax1 - ax0) * (ay1 - ay0) + (bx1 - bx0) * (by1 - by0) - shared
    return shared / np.maximum(union, 1e-12)


def shape_iou(first_wh: Floats, second_wh: Floats) -> Floats:
    """…×N×M IoU of …×N×2 and …×M×2 positive shapes with their centres aligned."""
    aw, ah = first_wh[..., :, None, 0], first_wh[..., :, None, 1]
    bw, bh = second_wh[..., None, :, 0], second_wh[..., None, :, 1]
    shared = np.minimum(aw, bw) * np.minimum(ah, bh)
    return shared / (aw * ah + bw * bh - shared)
