"""Anchors for a set of shapes, by any of the methods."""

from collections.abc import Callable

import numpy as np

from anchorkit.anchors.kmeans import euclidean_kmeans, iou_kmeans
from anchorkit.anchors.optimiser import optimise
from anchorkit.anchors.shapes import Shapes, by_area
from anchorkit.errors import AnchorkitError, choose
from anchorkit.geometry import Floats

METHODS: dict[str, Callable[[Shapes, int, np.random.Generator], Floats]] = {
    "best": optimise,
    "kmeans": iou_kmeans,
    "euclidean": euclidean_kmeans,
}
MAX_K = 64
DECIMALS = 2


def check_enough(shapes: Shapes, k: int) -> None:
    if not 1 <= k <= MAX_K:
        raise AnchorkitError(f"k is {k}", f"Ask for from 1 to {MAX_K} anchors.")
    if len(shapes.wh) < k:
        count = len(shapes.wh)
        raise AnchorkitError(
            f"the boxes have only {count} distinct shape{'s' * (count != 1)}, too few for {k} anchors",
            f"Ask for at most {count}, or label more boxes.",
        )


def design(shapes: Shapes, k: int, method: str, seed: int) -> Floats:
    """k×2 anchors by rising area, rounded as they will be written."""
    search = METHODS[choose(method, METHODS, "method")]
    check_enough(shapes, k)
    anchors = search(shapes, k, np.random.default_rng(seed))
    return by_area(np.maximum(anchors.round(DECIMALS), 10**-DECIMALS))
