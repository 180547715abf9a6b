"""Greedy non-maximum suppression, a block of boxes at a time."""

import numpy as np

from anchorkit.geometry.arrays import Floats, Ints

_BLOCK = 256


def suppress(
    xyxy: Floats, scores: Floats, class_ids: Ints, *, iou: float, limit: int, beta: float | None = None
) -> Ints:
    """Indices of the `limit` best boxes that no better kept box of their class overlaps by over `iou`.

    Best first; ties keep their order. With `beta` the overlap is Darknet's distance IoU.
    """
    order = np.argsort(-scores, kind="stable")
    kept = order[:0]
    for start in range(0, len(order), _BLOCK):
        rows, old = np.concatenate([kept, order[start : start + _BLOCK]]), len(kept)
        classes, places = class_ids[rows], np.arange(len(rows))
        better, worse = np.nonzero((classes[:, None] == classes[old:]) & (places[:, None] < places[old:]))
        worse += old
        corners = xyxy[rows].T
        clashes = _clashes(corners.take(better, 1), corners.take(worse, 1), iou, beta)
        alive = [True] * len(rows)
        for first, second in zip(better[clashes].tolist(), worse[clashes].tolist(), strict=True):
            if alive[first]:  # the pairs come in order of `first`, whose own fate is by now settled
                alive[second] = False
        kept = rows[alive]
        if len(kept) >= limit:
            break
    return kept[:limit]


def _clashes(first: Floats, second: Floats, iou: float, beta: float | None) -> Ints:
    """Which pairs of 4×P corners overlap by over `iou`."""
    lower, upper = np.minimum(first, second), np.maximum(first, second)
    shared = np.maximum(lower[2:] - upper[:2], 0)
    sides, others, common = first[2:] - first[:2], second[2:] - second[:2], shared[0] * shared[1]
    overlap = common / np.maximum(sides[0] * sides[1] + others[0] * others[1] - common, 1e-30)
    if beta is not None:  # less the distance between centres over the enclosing box's diagonal, both squared
        gaps = first - second
        apart, hull = np.square(gaps[:2] + gaps[2:]), np.square(upper[2:] - lower[:2])
        overlap -= ((apart[0] + apart[1]) / np.maximum(4 * (hull[0] + hull[1]), 1e-30)) ** beta
    return (overlap > iou).nonzero()[0]
