"""Free anchors for a set of shapes, by any of the methods."""

from dataclasses import dataclass

import numpy as np

from anchorkit.anchors.kmeans import DISTANCES, kmeans_rounds
from anchorkit.anchors.objectives import IOU, Objective
from anchorkit.anchors.optimiser import optimise, to_whole_pixels
from anchorkit.anchors.shapes import Shapes, by_area
from anchorkit.errors import AnchorkitError, counted
from anchorkit.geometry import Floats

METHODS = ("best", *DISTANCES)
MAX_K = 64
DECIMALS = 2


@dataclass(frozen=True)
class Search:
    method: str = "best"
    objective: Objective = IOU
    whole_pixels: bool = False
    seed: int = 0

    def __call__(self, shapes: Shapes, k: int) -> Floats:
        """k×2 anchors by rising area, rounded as they will be written."""
        return self.run(shapes, k)[0]

    def run(self, shapes: Shapes, k: int) -> tuple[Floats, int]:
        """The anchors, and the rounds that they took."""
        check_enough(shapes, k)
        rng, decimals = np.random.default_rng(self.seed), 0 if self.whole_pixels else DECIMALS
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
