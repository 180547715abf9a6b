"""Which slots of each head learn which box."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from anchorkit.anchors.heads import band_of, band_sizes
from anchorkit.geometry import Ints, shape_iou
from anchorkit.network import Head
from anchorkit.training.data.batches import Targets

_BAND_OVERLAP = 1.5  # how far above its band a head still learns


class Matches(NamedTuple):
    """Parallel arrays: a slot of one image learns the target with this index."""

    image_ids: Ints
    slots: Ints
    target_ids: Ints


def first_claims(head: Head, targets: Targets, slots: Ints, target_ids: Ints) -> Matches:
    """Give each slot to the first target that claims it."""
    image_ids = targets.image_ids[target_ids]
    _, first = np.unique(image_ids * head.slot_count + slots, return_index=True)
    return Matches(image_ids[first], slots[first], target_ids[first])


def assign_by_ratio(heads: Sequence[Head], targets: Targets, ratio: float) -> list[Matches]:
    """A box's best anchor learns it, as does any within `ratio` of its sides on a head for its size.

    They do so in the box's own cell, and in the nearest neighbour across and down if `scale_x_y`
    lets that cell reach the centre. A contested slot goes to the box whose best slot it is, or else
    to the nearest.
    """
    wh = targets.wh
    best = shape_iou(wh, np.vstack([head.anchors for head in heads])).argmax(axis=1)
    sizes = band_sizes(wh)
    strides = [head.mean_stride for head in heads]
    matches = []
    for head, stride in zip(heads, strides, strict=True):
        is_best = best[:, None] == np.arange(len(head.mask))
        best = best - len(head.mask)
        close = np.abs(np.log(wh[:, None] / head.anchors)).max(axis=2) < np.log(ratio)
        # A coarse head places small boxes badly, yet confidently enough to suppress the fine head's.
        low, high = band_of(stride, strides)
        suited = (sizes >= low) & (sizes < _BAND_OVERLAP * high)
        target_ids, anchors = np.nonzero((close & suited[:, None]) | is_best)

        centres = targets.centres[target_ids]
        own = head.cell_of(centres)
        towards = np.where(centres / head.stride - own < 0.5, -1, 1)
        cells = np.stack([own, own + towards * (1, 0), own + towards * (0, 1)])
        gaps = centres / head.stride - (cells + 0.5)
        usable = np.all((np.abs(gaps) < head.scale_xy / 2) & (cells >= 0) & (cells < head.grid), axis=2)
        usable[0] = True
        rank = np.square(gaps).sum(axis=2)
        rank[0] -= 10 * is_best[target_ids, anchors]

        order = np.argsort(rank[usable], kind="stable")
        slots = head.slot_of(cells, anchors)[usable][order]
        matches.append(first_claims(head, targets, slots, np.tile(target_ids, (3, 1))[usable][order]))
    return matches
