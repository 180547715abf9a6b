"""Anchors given as every size by every aspect ratio, as the R-CNN family takes them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from anchorkit.anchors.heads import join_heads
from anchorkit.anchors.optimiser import COARSE_BINS, FINE_BINS, climb
from anchorkit.anchors.search import Search
from anchorkit.anchors.shapes import Shapes
from anchorkit.geometry import Anchors, Resize

_STARTS = 48
_KEPT = 4
_CELLS_A_SIZE = 8  # a pyramid's stock anchors are this many cells across
_SMALLEST, _LONGEST = 4.0, 10.0  # size and ratio: torchvision would round a thinner side to nothing


@dataclass(frozen=True, eq=False)
class GridAnchors(Anchors):
    """`sizes` lists each level's √areas, and `ratios` are heights over widths."""

    sizes: tuple[tuple[float, ...], ...] = ()
    ratios: tuple[float, ...] = ()


def grid_anchors(
    sizes: Sequence[Sequence[float]], ratios: Sequence[float], resize: Resize, *, even_sides: bool = False
) -> GridAnchors:
    """Return an anchor for each size and ratio of each level.

    With `even_sides`, half of each side is rounded, as torchvision does.
    """
    levels = [np.array([(size / r**0.5, size * r**0.5) for size in level for r in ratios]) for level in sizes]
    joined = join_heads([2 * (level / 2).round() if even_sides else level for level in levels], resize)
    return GridAnchors(joined.shapes, resize, joined.masks, tuple(map(tuple, sizes)), tuple(ratios))


def design_grid(
    shapes: Shapes, strides: Sequence[float], sizes_a_level: int, ratios: int, banded: bool, search: Search
) -> tuple[list[list[float]], list[float]]:
    """Return each level's sizes, and the ratios that all share, rounded as they will be written.

    If `banded`, a level's sizes stay within √2 of its stock size, except outwards at the ends: these
    detectors match by IoU in place, so an anchor must be several cells wide to be near enough.
    """
    rng = np.random.default_rng(search.seed)
    count = len(strides) * sizes_a_level
    order = np.argsort(strides)
    stock = np.log(_CELLS_A_SIZE * np.repeat(np.array(strides)[order], sizes_a_level))
    low, high = np.full(count, np.log(_SMALLEST)), np.full(count, np.inf)
    if banded:
        low = np.where(stock > stock.min(), stock - np.log(2) / 2, low)
        high = np.where(stock < stock.max(), stock + np.log(2) / 2, high)
    reach = np.full(ratios, np.log(_LONGEST))
    bounds = np.concatenate([low, -reach]), np.concatenate([high, reach])

    basis = np.zeros((count + ratios, count, ratios, 2))
    basis[np.arange(count), np.arange(count)] = 1
    basis[count + np.arange(ratios), :, np.arange(ratios)] = (-0.5, 0.5)
    flat = basis.reshape(len(basis), -1)
    fine = shapes.binned(FINE_BINS)
    coarse = fine.binned(COARSE_BINS)
    drawn = np.log(coarse.wh[rng.choice(len(coarse.wh), (_STARTS, count + ratios), p=coarse.weights)])
    drawn += rng.normal(0, 0.05, drawn.shape)  # equal starts could never part
    starts = np.hstack([np.sort(drawn[:, :count].mean(axis=2)), np.diff(drawn[:, count:])[..., 0]])
    values = np.clip(starts, *bounds)
    for points, step, keep in ((coarse, 0.1, _KEPT), (fine, 0.02, 1)):
        values, scores = climb(
            points, search.objective, values, rounds=60, step=step, basis=flat, bounds=bounds
        )
        values = values[np.argsort(-scores, kind="stable")[:keep]]
    decimals = 0 if search.whole_pixels else 1
    sizes = np.sort(np.exp(values[0, :count])).round(decimals).reshape(len(strides), -1)
    return sizes[np.argsort(order)].tolist(), np.sort(np.exp(values[0, count:])).round(3).tolist()
