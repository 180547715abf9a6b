"""Anchors that obey a target's heads and constraints."""

from dataclasses import dataclass, replace

import numpy as np

from anchorkit.anchors import stock
from anchorkit.anchors.grid import design_grid, grid_anchors
from anchorkit.anchors.heads import deal_by_rank, design_by_band, join_heads
from anchorkit.anchors.population import Population
from anchorkit.anchors.search import Search, check_enough, check_k
from anchorkit.anchors.shapes import by_area
from anchorkit.anchors.targets import Target
from anchorkit.errors import AnchorkitError
from anchorkit.geometry import Anchors

# Fills a place in the list that keras-yolo3 never trains. It is too small to be any box's best.
_UNUSED = (0.01, 0.01)


@dataclass(frozen=True)
class Sharing:
    """How heads get their anchors: by `bands` of size or else by rank, and evenly or else by need."""

    bands: bool = True
    uneven: bool = False


def design(population: Population, target: Target, k: int, search: Search, sharing: Sharing) -> Anchors:
    """k anchors by rising area, with a mask for each of the target's heads."""
    check_k(k)
    target.check_k(k)
    shapes, strides, heads = population.shapes, target.strides, len(target.strides)
    check_enough(shapes, k)
    if sharing.uneven and (target.equal or not sharing.bands):
        cause = f"{target.name} needs" if target.equal else "dealing by rank gives"
        raise AnchorkitError(f"{cause} the same number of anchors on every head", "Leave out --uneven.")
    if target.ratios:
        if search.method != "best":
            raise AnchorkitError(
                f"k-means cannot give {target.name}'s sizes and ratios", "Leave out --method."
            )
        sizes, ratios = design_grid(shapes, strides, k // target.k_step, target.ratios, sharing.bands, search)
        return grid_anchors(sizes, ratios, population.resize, even_sides=target.even_sides)

    tiny_keras = target.name == "keras-yolo3" and k == 6
    if heads == 1 or not sharing.bands:
        groups = deal_by_rank(search(shapes, k - tiny_keras), strides)
    else:
        counts = [3, 2] if tiny_keras else [1 if sharing.uneven else k // heads] * heads
        groups = design_by_band(population, strides, counts, k - tiny_keras - sum(counts), search)
    if target.name != "keras-yolo3":
        return join_heads(groups, population.resize)
    # Its masks are fixed. The tiny network's leave out anchor 0, and a box that it won would train nothing.
    anchors = np.vstack([*groups, *[_UNUSED] * tiny_keras])
    masks = ((3, 4, 5), (1, 2, 3)) if tiny_keras else ((6, 7, 8), (3, 4, 5), (0, 1, 2))
    return Anchors(anchors[by_area(anchors)], population.resize, masks)


def target_for_k(target: Target, k: int) -> Target:
    """keras-yolo3 builds its tiny network if it is given six anchors."""
    if target.name != "keras-yolo3" or k != 6:
        return target
    return replace(target, strides=(32.0, 16.0), current=stock.YOLOV3_TINY)
