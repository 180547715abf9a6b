"""What makes an anchor fit a box: IoU with centres aligned, or YOLOv5's ratio of sides."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from anchorkit.anchors.shapes import Shapes
from anchorkit.geometry import Floats, shape_iou

RATIO_LIMIT = 4.0  # YOLOv5's anchor_t: an anchor matches if no side is off by this factor
_CHUNK = 4_096  # keeps the anchors × shapes matrix in cache, and memory flat


class Objective(NamedTuple):
    """`fit` maps …×k×2 anchors and n×2 shapes to …×k×n.

    `slope` is its gradient in an anchor's two log sides, from the anchor's sides, the box's and their fit.
    """

    fit: Callable[[Floats, Floats], Floats]
    slope: Callable[[Floats, Floats, Floats], Floats]

    def best(self, wh: Floats, anchors: Floats) -> Floats:
        """Return each of n shapes' fit with its best anchor."""
        best = np.empty(len(wh))
        for start in range(0, len(wh), _CHUNK):
            rows = slice(start, start + _CHUNK)
            best[rows] = self.fit(anchors, np.asfortranarray(wh[rows])).max(axis=0)
        return best

    def mean(self, shapes: Shapes, anchors: Floats) -> float:
        return float((shapes.weights * self.best(shapes.wh, anchors)).sum())


def _iou_slope(anchor: Floats, box: Floats, iou: Floats) -> Floats:
    """Return the IoU's slope against the logarithms of the anchor's sides.

    With q the IoU, A the anchor's area and U the union, ∂q/∂ln w = q·((1 + q)·[anchor narrower] − A/U).
    """
    area = anchor[0] * anchor[1]
    return iou * (1 + iou) * ((anchor < box) - area / (area + box[0] * box[1]))


def _ratio_fit(anchors: Floats, wh: Floats) -> Floats:
    """Return the worse side's ratio, from 0 to 1, or 0 if the anchor does not match."""
    ours, theirs = np.log(anchors), np.log(wh)
    apart = np.maximum(*(np.abs(ours[..., side, None] - theirs[:, side]) for side in (0, 1)))
    ratio = np.exp(-apart)
    return ratio * (ratio > (1 + 1e-12) / RATIO_LIMIT)


def _ratio_slope(anchor: Floats, box: Floats, ratio: Floats) -> Floats:
    apart = np.log(box / anchor)
    return ratio * np.sign(apart) * (np.abs(apart) >= np.abs(apart[::-1]))


IOU = Objective(shape_iou, _iou_slope)
RATIO = Objective(_ratio_fit, _ratio_slope)
OBJECTIVES = {"iou": IOU, "ratio": RATIO}
