"""Anchors for a network's heads, each designed for its own band of sizes.

Clustering all the boxes and dealing the anchors out by rank fits better, but trains worse: it can
give a coarse head shapes smaller than its cells, and a fine head shapes larger than it can see.
"""

import math
from collections.abc import Sequence

import numpy as np

from anchorkit.anchors.design import design
from anchorkit.anchors.shapes import Shapes
from anchorkit.geometry import Anchors, Floats, Resize

_FEWEST_BOXES_AN_ANCHOR = 5
_SPREAD = 12


def band_start(stride: float) -> float:
    """The √area at which a head takes over from a finer one: 32 pixels at stride 16, 96 at stride 32."""
    return 32 * 3 ** math.log2(stride / 16)


def band_of(stride: float, strides: Sequence[float]) -> tuple[float, float]:
    """The range of √area that a head serves. The finest and coarsest heads take everything beyond."""
    low = band_start(stride) if stride > min(strides) else 0
    return low, min((band_start(other) for other in strides if other > stride), default=math.inf)


def design_for_heads(
    wh_px: Floats, strides: Sequence[float], counts: Sequence[int], resize: Resize, method: str, seed: int
) -> Anchors:
    """`counts[i]` anchors for the head of `strides[i]`, all by rising area, with a mask for each head."""
    sizes = np.sqrt(wh_px.prod(axis=1))
    groups = []
    for stride, count in zip(strides, counts, strict=True):
        low, high = band_of(stride, strides)
        band = wh_px[(sizes >= low) & (sizes < high)]
        shapes = Shapes.distinct(band)
        thin = len(set(strides)) > 1 and len(band) < _FEWEST_BOXES_AN_ANCHOR * count
        if thin or len(shapes.wh) < count:
            shapes = _stand_ins(band, wh_px, low, high, count)
        groups.append(design(shapes, count, method, seed))
    anchors = np.vstack(groups)
    order = np.argsort(anchors.prod(axis=1), kind="stable")
    masks = np.split(np.argsort(order), np.cumsum(counts)[:-1])
    return Anchors(anchors[order], resize, tuple(tuple(mask.tolist()) for mask in masks))


def _stand_ins(band: Floats, wh_px: Floats, low: float, high: float, count: int) -> Shapes:
    """Shapes for a band with too few boxes, whose head still learns from those that zooming sends it.

    They are the band's own boxes, zoomed. An empty band borrows the dataset's proportions, at the
    sizes nearest to its boxes.
    """
    if not len(band):
        borrowed = Shapes.distinct(wh_px).binned(200).wh
        sizes = np.sqrt(borrowed.prod(axis=1, keepdims=True))
        band = borrowed / sizes * np.clip(sizes, low * 1.4, high / 1.4)
    zooms = np.geomspace(1 / 1.4, 1.4, max(_SPREAD, 2 * count))
    return Shapes.distinct((band[:, None] * zooms[:, None]).reshape(-1, 2))
