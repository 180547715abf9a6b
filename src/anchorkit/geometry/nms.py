"""Greedy non-maximum suppression, a block of boxes at a time."""

import numpy as np

from anchorkit.geometry.arrays import Bools, Floats, Ints
from anchorkit.geometry.boxes import pairwise_iou

_BLOCK = 256


def suppress(
    xyxy: Floats, scores: Floats, class_ids: Ints, *, iou: float, limit: int, beta: float | None = None
) -> Ints:
    """Indices of the `limit` best boxes that no better kept box of their class overlaps by over `iou`.

    Best first; ties keep their order. With `beta` the overlap is Darknet's distance IoU.
    """

    def clashes(better: Ints, worse: Ints) -> Bools:
        overlap = pairwise_iou(xyxy[better], xyxy[worse])
        if beta is not None:
            overlap = overlap - _distance_ratio(xyxy[better], xyxy[worse]) ** beta
        return (overlap > iou) & (class_ids[better, None] == class_ids[worse])

    order = np.argsort(-scores, kind="stable")
    kept = order[:0]
    for start in range(0, len(order), _BLOCK):
        block = order[start : start + _BLOCK]
        if len(kept):
            block = block[~clashes(kept, block).any(axis=0)]
        kept = np.concatenate([kept, block[_survivors(np.triu(clashes(block, block), 1))]])
        if len(kept) >= limit:
            break
    return kept[:limit]


def _survivors(beats: Bools) -> Bools:
    """The greedy result as a fixed point: each pass settles at least one more box, and few are needed."""
    alive: Bools = np.ones(len(beats), dtype=bool)
    while True:
        unbeaten = ~np.any(beats[alive], axis=0)
        if np.array_equal(unbeaten, alive):
            return alive
        alive = unbeaten


def _distance_ratio(first_xyxy: Floats, second_xyxy: Floats) -> Floats:
    """Squared distance between centres over the squared diagonal of the enclosing box."""
    a_low, a_high = first_xyxy[:, None, :2], first_xyxy[:, None, 2:]
    b_low, b_high = second_xyxy[:, :2], second_xyxy[:, 2:]
    distance = np.square((a_low + a_high - b_low - b_high) / 2).sum(axis=2)
    diagonal = np.square(np.maximum(a_high, b_high) - np.minimum(a_low, b_low)).sum(axis=2)
    return distance / np.maximum(diagonal, 1e-12)
