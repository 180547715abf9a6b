"""The loss for `[yolo]` heads: the box's overlap and edges, an objectness that learns its IoU, classes."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self, cast

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy
from torch.nn.functional import one_hot

from anchorkit.backends.pytorch import TorchOps
from anchorkit.geometry import Floats
from anchorkit.geometry.boxes import box_sides
from anchorkit.models.recipe import LossSettings
from anchorkit.network import Head
from anchorkit.network.heads import SlotGrid
from anchorkit.training.data.batches import Targets
from anchorkit.training.losses.assign import Matches, assign_by_ratio
from anchorkit.training.losses.base import Loss
from anchorkit.training.losses.overlap import complete_iou, iou

_FARTHEST_EDGE = 2.0  # in box sides; past it, only the overlap term pulls


class YoloLoss(Loss):
    """A box's slots share one unit of weight, so it counts the same however many anchors suit it."""

    def assign(self, heads: Sequence[Head], raw: Sequence[Tensor], targets: Targets) -> list[Matches]:
        """Choose the slots of each head that learn each box. `raw` has the predictions, without gradients."""
        return assign_by_ratio(heads, targets, self.settings.anchor_ratio)

    def __call__(
        self, heads: Sequence[Head], raw: Sequence[Tensor], targets: Targets, seen: int
    ) -> tuple[Tensor, int]:
        assigned = self.assign(heads, [tensor.detach() for tensor in raw], targets)
        slot_counts = np.bincount(np.concatenate([matches.target_ids for matches in assigned]))
        terms = [
            self._head_terms(head, tensor, targets, matches, 1 / slot_counts[matches.target_ids])
            for head, tensor, matches in zip(heads, raw, assigned, strict=True)
        ]
        return torch.stack(terms).sum(0), int(np.count_nonzero(slot_counts))

    def _head_terms(
        self, head: Head, raw: Tensor, targets: Targets, matches: Matches, weights: Floats
    ) -> Tensor:
        ops = TorchOps(raw.device)
        settings = self.settings
        image_ids, slot_ids, _, class_ids, shares, wanted, grid = Positives.upload(
            ops, matches, weights, targets, head.slot_grid
        )
        slots = head.slots(ops, raw)
        positives = slots[image_ids, slot_ids]

        predicted = head.decode_boxes(ops, positives, grid)
        box = shares @ box_errors(predicted, wanted, settings)

        if head.new_coords:
            slots = slots.logit(eps=1e-7)
            positives = positives.logit(eps=1e-7)
        logits = slots[..., 4]
        quality = torch.zeros_like(logits)
        quality[image_ids, slot_ids] = iou(predicted.detach(), wanted).square()
        focal_weights = (logits.sigmoid() - quality).abs().pow(settings.focal_gamma)
        objectness = (cross_entropy(logits, quality, reduction="none") * focal_weights).sum()

        labels = one_hot(class_ids, head.classes)
        classes = shares @ cross_entropy(positives[:, 5:], labels.float(), reduction="none").sum(1)
        return torch.stack([box, settings.object_weight * objectness, settings.class_weight * classes])


class Positives(NamedTuple):
    """The M slots that learn a box, on the device. `shares` are their weights in the loss."""

    image_ids: Tensor
    slot_ids: Tensor
    target_ids: Tensor
    class_ids: Tensor
    shares: Tensor
    wanted: Tensor
    grid: SlotGrid

    @classmethod
    def upload(
        cls, ops: TorchOps, matches: Matches, shares: Floats, targets: Targets, grid: SlotGrid
    ) -> Self:
        """Send everything that the loss needs to know of the matches, in two pieces."""
        _, slot_ids, target_ids = matches
        weights, wanted, *places = ops.constants(
            shares[:, None], targets.xyxy[target_ids], *grid.of(slot_ids)
        )
        image_ids, slots, boxes, class_ids = ops.indices(*matches, targets.class_ids[target_ids])
        return cls(
            image_ids, slots, boxes, class_ids, weights[:, 0], wanted, SlotGrid(*cast(list[Any], places))
        )


def box_errors(predicted: Tensor, wanted: Tensor, settings: LossSettings) -> Tensor:
    """Return each box's loss, from its overlap and its edges."""
    edges = ((predicted - wanted) / box_sides(wanted).repeat(1, 2)).abs().clamp(max=_FARTHEST_EDGE).mean(1)
    return settings.box_weight * (1 - complete_iou(predicted, wanted)) + settings.edge_weight * edges
