"""A loss whose slots are chosen by what they now predict: SimOTA (Ge and others, "YOLOX", 2021).

It suits a network that already detects, whose predictions show which of its slots see each object best.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.functional import binary_cross_entropy_with_logits as binary_cross_entropy

from anchorkit.backends.arrays import NumpyArithmetic
from anchorkit.backends.pytorch import TorchOps
from anchorkit.errors import AnchorkitError
from anchorkit.geometry import Bools, Floats, Ints
from anchorkit.geometry.boxes import iou_of
from anchorkit.models.recipe import LossSettings
from anchorkit.network import Head
from anchorkit.network.heads import SlotGrid
from anchorkit.training.data.batches import Targets
from anchorkit.training.losses.assign import Matches
from anchorkit.training.losses.base import Loss
from anchorkit.training.losses.overlap import iou
from anchorkit.training.losses.yolo import Positives, box_errors

_NEIGHBOURS = np.mgrid[-1:2, -1:2].reshape(2, -1).T
_MOST_SLOTS = 10  # for one box
# A slot's cost for a box weighs the logarithms of its score and of its overlap by these.
_SCORE_WEIGHT = 0.5
_OVERLAP_WEIGHT = 3.0


class SimOtaLoss(Loss):
    """Objectness learns how a chosen slot ranks among those of its box, and the class's score its overlap."""

    def __init__(self, heads: Sequence[Head], settings: LossSettings) -> None:
        super().__init__(heads, settings)
        if any(head.new_coords or head.scale_xy != heads[0].scale_xy for head in heads):
            message = "the loss 'simota' needs heads with one scale_x_y, and without new_coords"
            raise AnchorkitError(message, "Choose another --loss.")

    def __call__(
        self, heads: Sequence[Head], raw: Sequence[Tensor], targets: Targets, seen: int
    ) -> tuple[Tensor, int]:
        ops = TorchOps(raw[0].device)
        settings = self.settings
        head = heads[0]  # All the heads decode alike.
        slots = torch.cat([one.slots(ops, tensor) for one, tensor in zip(heads, raw, strict=True)], 1)
        grid = SlotGrid(*map(np.concatenate, zip(*(one.slot_grid for one in heads), strict=True)))
        matches = assign_by_prediction(heads, slots.detach(), grid, targets)
        slot_counts = np.bincount(matches.target_ids)
        boxes = int(np.count_nonzero(slot_counts))
        image_ids, slot_ids, target_ids, labels, shares, wanted, own_grid = Positives.upload(
            ops, matches, 1 / slot_counts[matches.target_ids], targets, grid
        )

        positives = slots[image_ids, slot_ids]
        predicted = head.decode_boxes(ops, positives, own_grid)
        box = shares @ box_errors(predicted, wanted, settings)

        overlaps = iou(predicted.detach(), wanted)
        best = overlaps.new_full((len(slot_counts),), 1e-6)
        best = best.scatter_reduce(0, target_ids, overlaps, "amax")
        ranks = torch.zeros_like(slots[..., 4])
        ranks[image_ids, slot_ids] = (overlaps / best[target_ids]) ** settings.rank_power
        # Like the other terms, this one counts by boxes, however many slots each has.
        objectness = binary_cross_entropy(slots[..., 4], ranks, reduction="sum")
        objectness = objectness * max(1, boxes) / max(1, len(slot_ids))

        if head.softmax:
            class_errors = functional.cross_entropy(positives[:, 5:], labels, reduction="none")
        else:
            scores = functional.one_hot(labels, head.classes) * overlaps[:, None]
            class_errors = binary_cross_entropy(positives[:, 5:], scores, reduction="none").sum(1)
        classes = shares @ class_errors
        return torch.stack([box, settings.object_weight * objectness, settings.class_weight * classes]), boxes


def assign_by_prediction(heads: Sequence[Head], slots: Tensor, grid: SlotGrid, targets: Targets) -> Matches:
    """Give each box the nearby slots that predict it best, as many as their overlaps with it add up to.

    `slots` is N×S×(5 + classes) and `grid` their places, over all the heads. A slot that several boxes want
    goes to the one that it predicts best.
    """
    candidates, reachable = _candidates(heads, targets.centres)
    places = TorchOps(slots.device).indices(*np.broadcast_arrays(targets.image_ids[:, None], candidates))
    values = slots[tuple(places)].cpu().numpy()
    head = heads[0]
    ops = NumpyArithmetic()
    overlaps = iou_of(head.decode_boxes(ops, values, grid.of(candidates)), targets.xyxy[:, None]) * reachable
    scores = head.decode_scores(ops, values)[np.arange(len(values)), :, targets.class_ids]
    costs = -_SCORE_WEIGHT * np.log(scores + 1e-8) - _OVERLAP_WEIGHT * np.log(overlaps + 1e-8)
    costs[~reachable] = np.inf
    wanted = np.maximum(1, np.sort(overlaps, axis=1)[:, -_MOST_SLOTS:].sum(axis=1).astype(int))
    target_ids, columns = np.nonzero(costs.argsort(axis=1).argsort(axis=1) < wanted[:, None])
    order = costs[target_ids, columns].argsort()
    slot_ids = candidates[target_ids, columns][order]
    target_ids = target_ids[order]
    image_ids = targets.image_ids[target_ids]
    _, first = np.unique(image_ids * slots.shape[1] + slot_ids, return_index=True)
    return Matches(image_ids[first], slot_ids[first], target_ids[first])


def _candidates(heads: Sequence[Head], centres: Floats) -> tuple[Ints, Bools]:
    """Return M×K slots, in the 3×3 cells round each centre on every head, and which of them can reach it."""
    slots = []
    reachable = []
    first_slot = 0
    for head in heads:
        cells = head.cell_of(centres)[:, None] + _NEIGHBOURS
        near = np.abs(centres[:, None] / head.stride - (cells + 0.5)) <= head.scale_xy / 2
        usable = (near & (cells >= 0) & (cells < head.grid)).all(axis=2)
        anchors = np.arange(len(head.mask))
        own = head.slot_of(cells.clip(0, head.grid - 1)[:, :, None], anchors)
        slots.append(first_slot + own.reshape(len(centres), len(_NEIGHBOURS) * len(anchors)))
        reachable.append(usable.repeat(len(anchors), axis=1))
        first_slot += head.slot_count
    return np.hstack(slots), np.hstack(reachable)
