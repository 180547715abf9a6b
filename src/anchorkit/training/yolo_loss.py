"""The loss for `[yolo]` heads: CIoU, an objectness that learns the box's IoU, and classes."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy
from torch.nn.functional import one_hot

from anchorkit.backends.pytorch import TorchOps
from anchorkit.network import Head
from anchorkit.training.assign import assign_by_ratio
from anchorkit.training.batches import Truths
from anchorkit.training.overlap import complete_iou, iou
from anchorkit.training.recipe import Recipe


def yolo_loss(
    heads: Sequence[Head], raw: Sequence[Tensor], truths: Truths, recipe: Recipe
) -> tuple[Tensor, int]:
    """The box, objectness and class terms, summed, and the number of positive slots."""
    ops = TorchOps(raw[0].device)
    assigned = assign_by_ratio(heads, truths, recipe.anchor_ratio)
    terms = []
    for head, tensor, (image_ids, slot_ids, truth_ids) in zip(heads, raw, assigned, strict=True):
        slots = head.slots(ops, tensor)
        positives = slots[image_ids, slot_ids]
        predicted = head.decode_boxes(ops, positives, head.slot_grid.of(slot_ids))
        wanted = ops.constant(truths.xyxy[truth_ids])
        box = (1 - complete_iou(predicted, wanted)).sum()

        if head.new_coords:
            slots, positives = slots.logit(eps=1e-7), positives.logit(eps=1e-7)
        logits = slots[..., 4]
        target = torch.zeros_like(logits)
        target[image_ids, slot_ids] = iou(predicted.detach(), wanted)
        surprise = (logits.sigmoid() - target).abs().pow(recipe.focus)
        objectness = (cross_entropy(logits, target, reduction="none") * surprise).sum()

        labels = one_hot(torch.as_tensor(truths.class_ids[truth_ids], device=ops.device), head.classes)
        classes = cross_entropy(positives[:, 5:], labels.float(), reduction="sum")
        terms.append(
            torch.stack(
                [recipe.box_weight * box, recipe.object_weight * objectness, recipe.class_weight * classes]
            )
        )
    return torch.stack(terms).sum(0), sum(len(matches.slots) for matches in assigned)
