"""Sizes, boxes, anchors, and the one mapping between source pixels and input pixels."""

from anchorkit.geometry.anchors import Anchors
from anchorkit.geometry.arrays import Bools, Floats, Ints, Pixels
from anchorkit.geometry.boxes import Boxes, pairwise_iou, shape_iou
from anchorkit.geometry.detections import Detections
from anchorkit.geometry.nms import suppress
from anchorkit.geometry.resize import Resize, ShortSide, Size, SizeLike

__all__ = [
    "Anchors",
    "Bools",
    "Boxes",
    "Detections",
    "Floats",
    "Ints",
    "Pixels",
    "Resize",
    "ShortSide",
    "Size",
    "SizeLike",
    "pairwise_iou",
    "shape_iou",
    "suppress",
]
