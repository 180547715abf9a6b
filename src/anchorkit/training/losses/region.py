"""YOLOv2's loss. Its gradient is the negative of the δ in its author's `region_layer.c`."""

from collections.abc import Sequence
from typing import cast

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from anchorkit.backends.pytorch import TorchOps
from anchorkit.geometry import Ints, shape_iou
from anchorkit.models.recipe import Recipe
from anchorkit.network import Head, RegionHead
from anchorkit.training.data.batches import Targets
from anchorkit.training.losses.assign import first_claims
from anchorkit.training.losses.base import Loss
from anchorkit.training.losses.overlap import best_overlaps, iou

WARM_UP_IMAGES = 12_800
WARM_UP_SCALE = 0.01


class RegionLoss(Loss):
    """The cfg's `[region]` section holds this loss's settings."""

    def __call__(
        self, heads: Sequence[Head], raw: Sequence[Tensor], targets: Targets, seen: int
    ) -> tuple[Tensor, int]:
        pairs = zip(cast(Sequence[RegionHead], heads), raw, strict=True)
        return torch.stack([region_loss(head, x, targets, seen) for head, x in pairs]).sum(0), len(raw[0])

    @staticmethod
    def adapt(recipe: Recipe) -> Recipe:
        """New layers take the base rate, and the input does not grow."""
        return recipe.with_optimiser(new_layer_rate=1).with_augmentation(first_scale=1)

    @staticmethod
    def initial_objectness(head: Head) -> float:
        """The gradient fades with the confidence, so this head starts less sure that a slot is empty."""
        return 0.05


def region_loss(head: RegionHead, raw: Tensor, targets: Targets, seen: int) -> Tensor:
    """Return the box, objectness and class terms, summed over the batch. `seen` counts this batch too."""
    ops = TorchOps(raw.device)
    slots = head.slots(ops, raw)
    coded = torch.cat([slots[..., :2].sigmoid(), slots[..., 2:4]], -1)
    confidence = slots[..., 4].sigmoid()
    boxes = head.decode_boxes(ops, slots.detach(), head.slot_grid)
    target_boxes = ops.constant(targets.xyxy)

    # Every slot is background, unless its box already covers an object...
    object_target = torch.zeros_like(confidence)
    object_scale = torch.full_like(confidence, head.noobject_scale)
    object_scale[best_overlaps(boxes, target_boxes, targets.image_ids) > head.ignore_iou] = 0
    # ...and early in training it is drawn gently to its anchor, in the middle of its cell.
    box_target = torch.zeros_like(coded)
    box_target[..., :2] = 0.5
    box_scale = torch.full_like(confidence, WARM_UP_SCALE if seen < WARM_UP_IMAGES else 0)

    # Each object then takes over one slot. Of rivals, the last wins.
    claims = _best_slots(head, boxes, targets)
    image_ids, slot_ids, target_ids = first_claims(head, targets, claims[::-1], np.arange(len(claims))[::-1])
    chosen = image_ids, slot_ids
    encoded = head.encode_boxes(targets.xyxy[target_ids], head.slot_grid.of(slot_ids))
    box_target[chosen] = ops.constant(encoded)
    area_share = (targets.wh[target_ids] / head.input_size).prod(axis=1)
    box_scale[chosen] = ops.constant(head.coord_scale * (2 - area_share))
    object_target[chosen] = iou(boxes[chosen], target_boxes[target_ids]) if head.rescore else 1
    object_scale[chosen] = head.object_scale

    logits = slots[chosen][:, 5:]
    if head.softmax:
        labels = torch.as_tensor(targets.class_ids[target_ids], device=raw.device)
        classes = functional.cross_entropy(logits, labels, reduction="sum")
    else:  # classes are independent, so a slot keeps those of all its rivals
        present = torch.zeros_like(slots[..., 5:])
        present[targets.image_ids, claims, targets.class_ids] = 1
        classes = functional.binary_cross_entropy_with_logits(logits, present[chosen], reduction="sum")
    return torch.stack(
        [
            (box_scale[..., None] * (coded - box_target).square()).sum() / 2,
            (object_scale * (confidence - object_target).square()).sum() / 2,
            head.class_scale * classes,
        ]
    )


def _best_slots(head: RegionHead, boxes: Tensor, targets: Targets) -> Ints:
    """Return, for each target, the slot of its cell that is most like it in shape."""
    candidates = head.slot_of(head.cell_of(targets.centres)[:, None], np.arange(len(head.mask)))
    shapes = head.anchors
    if not head.bias_match:
        predicted = boxes.cpu().numpy()[targets.image_ids[:, None], candidates]
        shapes = predicted[..., 2:] - predicted[..., :2]
    return candidates[np.arange(len(candidates)), shape_iou(targets.wh[:, None], shapes)[:, 0].argmax(axis=1)]
