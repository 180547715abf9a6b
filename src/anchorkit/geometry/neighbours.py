"""Finding which boxes touch, without comparing every box with every other."""

from collections.abc import Iterator

import numpy as np

from anchorkit.geometry.arrays import Bools, Floats, Ints

_MOST_PAIRS = 2**15  # A group with no more pairs than this is quicker to compare in full than to split.
_CLASS_SPACING = 1e12  # Classes lie further apart than any boxes, so groups are split by class first.


def nearby_groups(
    first_xyxy: Floats, first_classes: Ints, second_xyxy: Floats, second_classes: Ints
) -> Iterator[tuple[Ints, Ints]]:
    """Split the comparison of two sets of boxes into small ones, each given as indices into both sets.

    Every box of the first set is in exactly one group. That group holds, in rising order, every box of
    the second set that has its class and touches it. It may hold other boxes too.
    """
    everything = np.arange(len(first_xyxy)), np.arange(len(second_xyxy))
    if len(first_xyxy) * len(second_xyxy) <= _MOST_PAIRS:
        yield everything
        return
    first = _extents(first_xyxy, first_classes)
    second = _extents(second_xyxy, second_classes)
    pending = [everything]
    while pending:
        rows, columns = pending.pop()
        ours = first.take(rows, axis=1)
        theirs = second.take(columns, axis=1)
        least = np.fmin.reduce(ours, axis=1, keepdims=True)  # fmin and fmax pass over a NaN
        most = np.fmax.reduce(ours, axis=1, keepdims=True)
        columns = columns[((theirs[3:] >= least[:3]) & (theirs[:3] <= most[3:])).all(axis=0)]
        if len(rows) == 1 or len(rows) * len(columns) <= _MOST_PAIRS:
            yield rows, columns
            continue
        half = len(rows) // 2
        widest = (most - least).argmax()
        ranked = rows[np.argpartition(ours[widest], half)]
        pending += [(ranked[:half], columns), (ranked[half:], columns)]


def touching_pairs(
    first_xyxy: Floats, first_classes: Ints, second_xyxy: Floats, second_classes: Ints
) -> Iterator[tuple[Ints, Ints]]:
    """Yield the pairs of boxes of one class that share some area, in batches of indices into both sets."""
    for rows, columns in nearby_groups(first_xyxy, first_classes, second_xyxy, second_classes):
        same_class = first_classes[rows, None] == second_classes[columns]
        across, down = np.nonzero(same_class & touching(first_xyxy[rows], second_xyxy[columns]))
        yield rows[across], columns[down]


def touching(first_xyxy: Floats, second_xyxy: Floats) -> Bools:
    """Return an N×M mask of whether each of N boxes reaches inside each of M boxes."""
    ax0, ay0, ax1, ay1 = first_xyxy.T[:, :, None]
    bx0, by0, bx1, by1 = np.ascontiguousarray(second_xyxy.T)
    reaches: Bools = (ax0 < bx1) & (bx0 < ax1) & (ay0 < by1) & (by0 < ay1)
    return reaches


def _extents(xyxy: Floats, class_ids: Ints) -> Floats:
    """Return 6×N values: the lower x, y and class of each box, then the upper ones."""
    level = class_ids * _CLASS_SPACING
    return np.vstack([xyxy.T[:2], level, xyxy.T[2:], level])
