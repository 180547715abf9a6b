"""Finding k anchors for a set of shapes, by our optimiser or by either k-means of the YOLO9000 paper."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from anchorkit.anchors.objectives import IOU, Objective
from anchorkit.anchors.optimiser import optimise, to_whole_pixels
from anchorkit.anchors.options import DesignOptions
from anchorkit.anchors.shapes import Shapes, by_area
from anchorkit.errors import AnchorkitError, counted
from anchorkit.geometry import Floats, Ints, shape_iou

MAX_K = 64
DECIMALS = 2
_MAX_ROUNDS = 1_000  # as in Darknet's calc_anchors
_CHUNK = 8_192

# From n×2 shapes and k×2 centres to n×k values that order the centres by distance.
Distance = Callable[[Floats, Floats], Floats]
DISTANCES: dict[str, Distance] = {
    "kmeans": lambda wh, centres: 1 - shape_iou(wh, centres),  # YOLOv2's
    "euclidean": lambda wh, centres: np.square(centres).sum(axis=1) - 2 * wh @ centres.T,
}


@dataclass(frozen=True)
class Search:
    method: str = DesignOptions.method
    objective: Objective = IOU
    whole_pixels: bool = False
    seed: int = DesignOptions.seed

    def __call__(self, shapes: Shapes, k: int) -> Floats:
        """Return k×2 anchors by rising area, rounded as they will be written."""
        return self.run(shapes, k)[0]

    def run(self, shapes: Shapes, k: int) -> tuple[Floats, int]:
        """Return the anchors, and the rounds that they took."""
        check_enough(shapes, k)
        rng = np.random.default_rng(self.seed)
        decimals = 0 if self.whole_pixels else DECIMALS
        if self.method in DISTANCES:
            *earlier, anchors = kmeans_rounds(shapes, k, rng, DISTANCES[self.method])
            rounds = len(earlier)
        else:
            anchors, rounds = optimise(shapes, k, rng, self.objective)
            if self.whole_pixels:
                anchors = to_whole_pixels(shapes, anchors, self.objective)
        anchors = np.maximum(anchors.round(decimals), 10.0**-decimals)
        if self.whole_pixels and len(np.unique(anchors, axis=0)) < k:
            raise AnchorkitError(
                f"the boxes are too small for {k} different anchors in whole pixels", "Use a larger --size."
            )
        return anchors[by_area(anchors)], rounds


def check_k(k: int) -> None:
    if not 1 <= k <= MAX_K:
        raise AnchorkitError(f"k is {k}", f"Ask for from 1 to {MAX_K} anchors.")


def check_enough(shapes: Shapes, k: int) -> None:
    check_k(k)
    if (count := len(shapes.wh)) < k:
        raise AnchorkitError(
            f"the boxes have only {counted(count, 'distinct shape')}, too few for {k} anchors",
            f"Ask for at most {count}, or label more boxes.",
        )


def kmeans_rounds(shapes: Shapes, k: int, rng: np.random.Generator, distance: Distance) -> Iterator[Floats]:
    """Yield the centres at the start, which are k different boxes, and after each move to their boxes' mean.

    A centre that loses all its boxes stays where it is.
    """
    wh, weights = shapes
    centres = wh[rng.choice(len(wh), k, replace=False, p=weights)]
    owners: Ints = np.full(len(wh), -1)
    for _ in range(_MAX_ROUNDS):
        yield centres
        chunks = (wh[start : start + _CHUNK] for start in range(0, len(wh), _CHUNK))
        before = owners
        owners = np.concatenate([distance(chunk, centres).argmin(axis=1) for chunk in chunks])
        if np.array_equal(before, owners):
            return
        mass = np.bincount(owners, weights, k)[:, None]
        totals = np.column_stack([np.bincount(owners, weights * side, k) for side in wh.T])
        centres = np.divide(totals, mass, out=centres.copy(), where=mass > 0)
