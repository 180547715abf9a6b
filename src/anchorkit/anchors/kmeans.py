"""The two k-means of the YOLO9000 paper, kept as references."""

from collections.abc import Callable

import numpy as np

from anchorkit.anchors.shapes import Shapes
from anchorkit.geometry import Floats, Ints, shape_iou

_MAX_ROUNDS = 1_000  # as in Darknet's calc_anchors
_CHUNK = 8_192

Distance = Callable[[Floats, Floats], Floats]


def iou_kmeans(shapes: Shapes, k: int, rng: np.random.Generator) -> Floats:
    """YOLOv2's method: assign by 1 − IoU, then move each centre to its boxes' mean."""
    return _kmeans(shapes, k, rng, lambda wh, centres: 1 - shape_iou(wh, centres))


def euclidean_kmeans(shapes: Shapes, k: int, rng: np.random.Generator) -> Floats:
    """Ordinary k-means, in which large boxes count for more than small ones."""
    return _kmeans(shapes, k, rng, lambda wh, centres: np.square(centres).sum(axis=1) - 2 * wh @ centres.T)


def _kmeans(shapes: Shapes, k: int, rng: np.random.Generator, distance: Distance) -> Floats:
    """Starts from k different boxes. A centre that loses all its boxes stays where it is."""
    wh, weights = shapes
    centres = wh[rng.choice(len(wh), k, replace=False, p=weights)]
    owners: Ints = np.full(len(wh), -1)
    for _ in range(_MAX_ROUNDS):
        chunks = (wh[start : start + _CHUNK] for start in range(0, len(wh), _CHUNK))
        before, owners = owners, np.concatenate([distance(chunk, centres).argmin(axis=1) for chunk in chunks])
        if np.array_equal(before, owners):
            break
        mass = np.bincount(owners, weights, k)[:, None]
        totals = np.column_stack([np.bincount(owners, weights * side, k) for side in wh.T])
        centres = np.divide(totals, mass, out=centres.copy(), where=mass > 0)
    return centres
