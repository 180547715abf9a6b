"""Anchors for a network's heads, each designed for its own band of sizes.

Clustering all the boxes and dealing the anchors out by rank fits better, but trains worse: it can
give a coarse head shapes smaller than its cells, and a fine head shapes larger than it can see.
"""

import math
from collections.abc import Sequence
from functools import cache

import numpy as np

from anchorkit.anchors.population import Population
from anchorkit.anchors.search import Search
from anchorkit.anchors.shapes import Shapes, by_area, sizes_of
from anchorkit.geometry import Anchors, Floats, Resize
from anchorkit.network import Head, Network

_FEWEST_BOXES_AN_ANCHOR = 5
_ZOOM = 1.4  # about how far zooming and a changing input take a box's size


def band_sizes(wh: Floats) -> Floats:
    """Return the size that decides a box's head: its √area, or twice its shorter side if that is less.

    A coarse head cannot place the edges of a box that is thinner than its cells, however long. On long thin
    bars this rule adds AP, even though it lowers the mean IoU.
    """
    return np.minimum(sizes_of(wh), 2 * wh.min(axis=1))


def band_start(stride: float) -> float:
    """Return the size at which a head takes over: 32 pixels at stride 16, and 96 at stride 32."""
    return 32 * 3 ** math.log2(stride / 16)


def band_of(stride: float, strides: Sequence[float]) -> tuple[float, float]:
    """Return the range of sizes that a head serves. The finest and coarsest take everything beyond."""
    low = band_start(stride) if stride > min(strides) else 0
    return low, min((band_start(other) for other in strides if other > stride), default=math.inf)


def idle_heads(network: Network, wh: Floats) -> list[Head]:
    """Return the heads that none of these boxes suits, even at half its size or by its longer side."""
    strides = [head.mean_stride for head in network.heads]
    least = band_sizes(wh) / 2
    most = wh.max(axis=1)

    def is_idle(head: Head) -> bool:
        low, high = band_of(head.mean_stride, strides)
        return not ((most >= low) & (least < high)).any()

    return list(filter(is_idle, network.heads))


def design_by_band(
    population: Population, strides: Sequence[float], counts: Sequence[int], spare: int, search: Search
) -> list[Floats]:
    """Design `counts` anchors for the heads, and `spare` more, each for the head that gains most."""
    shapes = population.shapes
    boxes = len(population.wh)
    sizes = band_sizes(shapes.wh)

    @cache
    def design(head: int, count: int) -> tuple[Floats, float]:
        """Return the anchors, and what they add to the whole score."""
        low, high = band_of(strides[head], strides)
        inside = (sizes >= low) & (sizes < high)
        band = shapes.select(inside)
        share = float(shapes.weights[inside].sum())
        sparse = len(set(strides)) > 1 and share * boxes < _FEWEST_BOXES_AN_ANCHOR * count
        too_few = sparse or len(band.wh) < count
        anchors = search(_synthetic_shapes(band, population, low, high, count) if too_few else band, count)
        return anchors, share * search.objective.mean(band, anchors)

    counts = list(counts)
    for _ in range(spare):
        gains = [design(head, count + 1)[1] - design(head, count)[1] for head, count in enumerate(counts)]
        counts[int(np.argmax(gains))] += 1
    return [design(head, count)[0] for head, count in enumerate(counts)]


def design_for_network(population: Population, network: Network, seed: int = 0) -> Anchors:
    """Design as many anchors as each head has now, however few distinct shapes the boxes have."""
    strides = [head.mean_stride for head in network.heads]
    counts = [len(head.mask) for head in network.heads]
    return join_heads(design_by_band(population, strides, counts, 0, Search(seed=seed)), network.resize)


def deal_by_rank(anchors: Floats, strides: Sequence[float]) -> list[Floats]:
    """Share out anchors that are in rising order, so that the smallest go to the finest head."""
    shares = np.array_split(anchors, len(strides))
    return [shares[rank] for rank in np.argsort(np.argsort(strides, kind="stable"))]


def join_heads(groups: Sequence[Floats], resize: Resize) -> Anchors:
    """Return all the heads' anchors by rising area, with a mask for each head."""
    anchors = np.vstack(groups)
    order = by_area(anchors)
    masks = np.split(np.argsort(order), np.cumsum([len(group) for group in groups])[:-1])
    return Anchors(anchors[order], resize, tuple(tuple(sorted(mask.tolist())) for mask in masks))


def _synthetic_shapes(band: Shapes, population: Population, low: float, high: float, count: int) -> Shapes:
    """Make shapes for a band with too few boxes, whose head still learns from those that zooming sends it.

    They are the band's own boxes, zoomed. An empty band borrows the dataset's proportions, at the
    sizes nearest to its boxes. They are cut to the input, unless that is too small for the band.
    """
    room = np.maximum(population.resize.size, population.shapes.wh.max(axis=0)).clip(min=low * _ZOOM**2)
    if not len(band.wh):
        band = population.shapes.binned(200)
        sizes = band_sizes(band.wh)
        growth = np.clip(sizes, low * _ZOOM, high / _ZOOM) / sizes
        band = Shapes(band.wh * growth[:, None], band.weights)
    return band.zoomed(np.geomspace(1 / _ZOOM, _ZOOM, max(12, 2 * count)).tolist(), room)
