"""How a framework matches boxes to anchors, and what that leaves each head to learn."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from anchorkit.anchors.objectives import RATIO
from anchorkit.anchors.population import Population
from anchorkit.geometry import Anchors, Floats, Resize, Size, shape_iou
from anchorkit.geometry.resize import MAX_INPUT_SIDE

_CHUNK = 4_096
_RESCUED = 0.9  # the share of too-small boxes that the suggested size lifts


@dataclass(frozen=True)
class Rule:
    """An anchor learns a box if its fit passes `threshold` or, with `best_too`, if it fits best.

    The fit is IoU with centres aligned; YOLOv5's ratio; or IoU in place, with anchors `offset` cells
    from their cell's corner.
    """

    text: str
    threshold: float = 1.0
    best_too: bool = True
    by_ratio: bool = False
    offset: float | None = None

    def fits(self, anchors: Floats, strides: Floats, wh: Floats, centres: Floats) -> Floats:
        """Return the k×n fits of n boxes with k anchors, whose heads have these strides."""
        if self.offset is None:
            return RATIO.fit(anchors, wh) if self.by_ratio else shape_iou(anchors, wh)
        cells = centres / strides[:, None, None] - self.offset
        apart = np.abs(cells - cells.round()) * strides[:, None, None]
        sides = anchors[:, None]
        shared = np.clip((sides + wh) / 2 - apart, 0, np.minimum(sides, wh)).prod(axis=2)
        return shared / (sides.prod(axis=2) + wh.prod(axis=1) - shared)


BEST = Rule("each box trains its one best anchor")
BY_RATIO = Rule("each box trains every anchor whose sides are within 4 times its own", 0, False, True)


def best_and_over(iou: float) -> Rule:
    return Rule(f"each box trains its best anchor, and any with IoU over {iou:g}", iou) if iou < 1 else BEST


def in_place(iou: float, offset: float) -> Rule:
    text = f"each box trains its best anchor, and any with IoU over {iou:g} in place"
    return Rule(text, iou, offset=offset)


@dataclass(frozen=True)
class HeadLoad:
    """`boxes` train this head. Of them, `collisions` want a cell and anchor that another box wants too."""

    stride: float
    mask: tuple[int, ...]
    boxes: int
    collisions: int


@dataclass(frozen=True)
class Load:
    """`unmatched` boxes train no head. `too_small` ones are thinner than `smallest_side` input pixels."""

    heads: tuple[HeadLoad, ...]
    unmatched: int
    too_small: int
    smallest_side: float
    better_size: Size | None  # at which nine in ten of those would do


def head_load(population: Population, anchors: Anchors, strides: Sequence[float], rule: Rule) -> Load:
    """Count the boxes that each head of `anchors.masks` learns, at the population's own size."""
    assert population.dataset is not None
    wh = population.wh
    centres = population.dataset.centres(population.resize)
    masks = [list(mask) for mask in anchors.masks]
    anchor_strides = np.full(len(anchors), min(strides))
    for mask, stride in zip(masks, strides, strict=True):
        anchor_strides[mask] = stride
    best = np.empty(len(wh), np.uint8)
    trains = np.empty((len(masks), len(wh)), bool)
    for start in range(0, len(wh), _CHUNK):
        rows = slice(start, start + _CHUNK)
        fits = rule.fits(anchors.shapes, anchor_strides, np.asfortranarray(wh[rows]), centres[rows])
        best[rows] = fits.argmax(axis=0)
        matched = fits > rule.threshold
        matched[best[rows], np.arange(fits.shape[1])] |= rule.best_too
        trains[:, rows] = [matched[mask].any(axis=0) for mask in masks]

    heads = []
    for mask, stride, trained in zip(masks, strides, trains, strict=True):
        own = np.flatnonzero(np.isin(best, mask) & trained)
        columns, rows_down = (centres[own] / stride + (0.5 if rule.offset == 0 else 0)).astype(np.int64).T
        across = int(max(columns.max(initial=0), rows_down.max(initial=0))) + 1
        cells = (population.dataset.image_ids[own] * across + rows_down) * across + columns
        slots = np.sort(cells * len(anchors) + best[own])
        heads.append(HeadLoad(stride, tuple(mask), int(trained.sum()), int((slots[1:] == slots[:-1]).sum())))

    least = min(strides) / 2
    thin = np.minimum(wh[:, 0], wh[:, 1])
    thin = thin[thin < least]
    better = None
    if len(thin):
        better = _grown(population.resize, least / np.quantile(thin, 1 - _RESCUED, method="lower"))
    return Load(tuple(heads), int((~trains.any(axis=0)).sum()), len(thin), least, better)


def _grown(resize: Resize, factor: float) -> Size | None:
    """Return a size at least `factor` times larger, in multiples of 32, or None if that is too large."""
    size = Size(*(32 * math.ceil(side * factor / 32 - 1e-9) for side in resize.size))
    return size if max(size) <= MAX_INPUT_SIDE else None
