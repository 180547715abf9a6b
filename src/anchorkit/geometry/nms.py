"""Greedy non-maximum suppression, a block of boxes at a time."""

import numpy as np

from anchorkit.geometry.arrays import Floats, Ints
from anchorkit.geometry.boxes import iou_of
from anchorkit.geometry.neighbours import touching, touching_pairs

_BLOCK = 256
_FEW_KEPT = 300  # A block is compared with this many kept boxes in full. Among more, neighbours are sought.
_FEW_PAIRS = 1024  # It takes longer to sift this many pairs than to measure them all.


def suppress(
    xyxy: Floats, scores: Floats, class_ids: Ints, *, iou: float, limit: int, beta: float | None = None
) -> Ints:
    """Return the indices of the `limit` best boxes that no better kept box of their class suppresses.

    A box suppresses a worse one that it overlaps by over `iou`.
    `xyxy` is N×4 corners, and `scores` and `class_ids` have N values. The result is best first, and ties
    keep their order. With `beta` the overlap is Darknet's distance IoU. Memory is linear in N.
    """
    return _greedy(np.argsort(-scores, kind="stable"), xyxy, class_ids, iou, limit, beta)


def suppressors(xyxy: Floats, class_ids: Ints, kept: Ints, *, iou: float, beta: float | None = None) -> Ints:
    """Return, for each box, the best of the `kept` that suppresses it, or −1. `suppress` gives `kept`."""
    winners = np.full(len(xyxy), -1)
    waiting = np.setdiff1d(np.arange(len(xyxy)), kept)
    for winner in kept:
        rivals = waiting[(class_ids[waiting] == class_ids[winner]) & (winners[waiting] < 0)]
        winners[rivals[_clashes(xyxy[winner, :, None], xyxy[rivals].T, iou, beta)]] = winner
    return winners


def _greedy(waiting: Ints, xyxy: Floats, class_ids: Ints, iou: float, limit: int, beta: float | None) -> Ints:
    """Suppress among the boxes `waiting`, which are best first."""
    kept = waiting[:0]
    while len(waiting) and len(kept) < limit:
        if len(kept) <= _FEW_KEPT:
            count = _BLOCK
            kept = _add_block(kept, waiting[:count], xyxy, class_ids, iou, beta)
        else:
            count = 2 * len(kept)  # Batches grow with the kept boxes, so those are searched only a few times.
            spared = _spared_by(kept, waiting[:count], xyxy, class_ids, iou, beta)
            kept = np.concatenate([kept, _greedy(spared, xyxy, class_ids, iou, limit - len(kept), beta)])
        waiting = waiting[count:]
    return kept[:limit]


def _add_block(
    kept: Ints, block: Ints, xyxy: Floats, class_ids: Ints, iou: float, beta: float | None
) -> Ints:
    """Return `kept`, followed by the boxes of `block` that survive both those and each other."""
    rows = np.concatenate([kept, block])
    old = len(kept)
    classes = class_ids[rows]
    places = np.arange(len(rows))
    boxes = xyxy[rows]
    rivals = (classes[:, None] == classes[old:]) & (places[:, None] < places[old:])
    if np.count_nonzero(rivals) > max(_FEW_PAIRS, rivals.size // 16):
        rivals &= touching(boxes, boxes[old:])
    better, worse = np.nonzero(rivals)
    worse += old
    clashes = _clashes(boxes.T.take(better, 1), boxes.T.take(worse, 1), iou, beta)
    alive = [True] * len(rows)
    for first, second in zip(better[clashes].tolist(), worse[clashes].tolist(), strict=True):
        if alive[first]:  # the pairs come in order of `first`, whose own fate is by now settled
            alive[second] = False
    return rows[alive]


def _spared_by(
    kept: Ints, batch: Ints, xyxy: Floats, class_ids: Ints, iou: float, beta: float | None
) -> Ints:
    """Return the boxes of `batch` that no box of `kept` suppresses."""
    kept_xyxy = xyxy[kept]
    batch_xyxy = xyxy[batch]
    alive = np.ones(len(batch), bool)
    for worse, better in touching_pairs(batch_xyxy, class_ids[batch], kept_xyxy, class_ids[kept]):
        alive[worse[_clashes(kept_xyxy[better].T, batch_xyxy[worse].T, iou, beta)]] = False
    return batch[alive]


def _clashes(first: Floats, second: Floats, iou: float, beta: float | None) -> Ints:
    """Return the indices of the pairs of 4×P corners that overlap by over `iou`."""
    overlap = iou_of(first.T, second.T)
    if beta is not None:  # less the distance between centres over the enclosing box's diagonal, both squared
        gaps = first - second
        apart = np.square(gaps[:2] + gaps[2:])
        hull = np.square(np.maximum(first[2:], second[2:]) - np.minimum(first[:2], second[:2]))
        overlap -= ((apart[0] + apart[1]) / np.maximum(4 * (hull[0] + hull[1]), 1e-30)) ** beta
    return (overlap > iou).nonzero()[0]
