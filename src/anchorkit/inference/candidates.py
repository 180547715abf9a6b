"""The boxes that score over a threshold, from one image's network outputs."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from anchorkit.backends.arrays import NumpyArithmetic
from anchorkit.geometry import Floats, Ints
from anchorkit.network import Head

_NUMPY = NumpyArithmetic()


class Candidates(NamedTuple):
    """A box appears once for each of its classes."""

    xyxy: Floats
    scores: Floats
    class_ids: Ints

    @classmethod
    def join(cls, parts: Sequence["Candidates"]) -> "Candidates":
        if len(parts) < 2:
            return (
                parts[0] if parts else cls(np.empty((0, 4)), np.empty(0, np.float32), np.empty(0, np.int64))
            )
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


def from_decoded(boxes: Floats, scores: Floats, threshold: float) -> Candidates:
    """From A×4 corners and A×classes scores."""
    slots, class_ids = np.divmod(np.flatnonzero(scores > threshold), scores.shape[1])
    return Candidates(boxes[slots], scores[slots, class_ids], class_ids)


def from_raw(heads: Sequence[Head], tensors: Sequence[Floats], threshold: float) -> Candidates:
    """From each head's C×H×W tensor. No score exceeds its objectness, so few slots need be decoded."""
    floor = 0.999 * threshold  # rounding must not lose a score that is just over
    logit = math.log(floor / (1 - floor)) if floor else -math.inf
    parts = []
    for head, raw in zip(heads, tensors, strict=True):
        planes = raw.reshape(len(head.mask), 5 + head.classes, -1)
        slot_ids = np.flatnonzero((floor if head.new_coords else logit) < planes[:, 4].T)
        if len(slot_ids):
            cells, anchors = np.divmod(slot_ids, len(head.mask))
            slots = planes[anchors, :, cells]
            boxes = head.decode_boxes(_NUMPY, slots, head.slot_cells[slot_ids], head.slot_anchors[slot_ids])
            parts.append(from_decoded(boxes, head.decode_scores(_NUMPY, slots), threshold))
    return Candidates.join(parts)
