"""The two k-means of the YOLO9000 paper, kept as references."""

from collections.abc import Callable, Iterator

import numpy as np

from anchorkit.anchors.shapes import Shapes
from anchorkit.geometry import Floats, Ints, shape_iou

_MAX_ROUNDS = 1_000  # as in Darknet's calc_anchors
_CHUNK = 8_192

# From n×2 shapes and k×2 centres to n×k values that order the centres by distance.
Distance = Callable[[Floats, Floats], Floats]
DISTANCES: dict[str, Distance] = {
    "kmeans": lambda wh, centres: 1 - shape_iou(wh, centres),  # YOLOv2's
    "euclidean": lambda wh, centres: np.square(centres).sum(axis=1) - 2 * wh @ centres.T,
}


def kmeans_rounds(shapes: Shapes, k: int, rng: np.random.Generator, distance: Distance) -> Iterator[Floats]:
    """The centres at the start, which are k different boxes, and after each move to their boxes' mean.

    A centre that loses all its boxes stays where it is.
    """
    wh, weights = shapes
    centres = wh[rng.choice(len(wh), k, replace=False, p=weights)]
    owners: Ints = np.full(len(wh), -1)
    for _ in range(_MAX_ROUNDS):
        yield centres
        chunks = (wh[start : start + _CHUNK] for start in range(0, len(wh), _CHUNK))
        before, owners = owners, np.concatenate([distance(chunk, centres).argmin(axis=1) for chunk in chunks])
        if np.array_equal(before, owners):
            return
        mass = np.bincount(owners, weights, k)[:, None]
        totals = np.column_stack([np.bincount(owners, weights * side, k) for side in wh.T])
        centres = np.divide(totals, mass, out=centres.copy(), where=mass > 0)
