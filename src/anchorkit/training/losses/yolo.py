"""The loss for `[yolo]` heads: the box's overlap and edges, an objectness that learns its IoU, classes."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy
from torch.nn.functional import one_hot

from anchorkit.backends.pytorch import TorchOps
from anchorkit.network import Head
from anchorkit.training.data.batches import Targets
from anchorkit.training.losses.assign import assign_by_ratio
from anchorkit.training.losses.overlap import complete_iou, iou
from anchorkit.training.recipe import Recipe

_FARTHEST_EDGE = 2.0  # in box sides; past it, only the overlap term pulls


def yolo_loss(
    heads: Sequence[Head], raw: Sequence[Tensor], targets: Targets, recipe: Recipe
) -> tuple[Tensor, int]:
    """The box, objectness and class terms, summed, and the number of boxes that some slot learns.

    A box's slots share one unit of weight, so it counts the same however many anchors suit it.
    """
    ops = TorchOps(raw[0].device)
    assigned = assign_by_ratio(heads, targets, recipe.anchor_ratio)
    learners = np.bincount(np.concatenate([matches.target_ids for matches in assigned]))
    terms = []
    for head, tensor, (image_ids, slot_ids, target_ids) in zip(heads, raw, assigned, strict=True):
        slots, shares = head.slots(ops, tensor), ops.constant(1 / learners[target_ids])
        positives = slots[image_ids, slot_ids]
        predicted = head.decode_boxes(ops, positives, head.slot_grid.of(slot_ids))
        wanted, sides = (
            ops.constant(targets.xyxy[target_ids]),
            ops.constant(np.tile(targets.wh[target_ids], 2)),
        )
        edges = ((predicted - wanted) / sides).abs().clamp(max=_FARTHEST_EDGE).mean(1)
        box = shares @ (
            recipe.box_weight * (1 - complete_iou(predicted, wanted)) + recipe.edge_weight * edges
        )

        if head.new_coords:
            slots, positives = slots.logit(eps=1e-7), positives.logit(eps=1e-7)
        logits = slots[..., 4]
        target = torch.zeros_like(logits)
        target[image_ids, slot_ids] = iou(predicted.detach(), wanted).square()
        surprise = (logits.sigmoid() - target).abs().pow(recipe.focus)
        objectness = (cross_entropy(logits, target, reduction="none") * surprise).sum()

        labels = one_hot(torch.as_tensor(targets.class_ids[target_ids], device=ops.device), head.classes)
        classes = shares @ cross_entropy(positives[:, 5:], labels.float(), reduction="none").sum(1)
        terms.append(torch.stack([box, recipe.object_weight * objectness, recipe.class_weight * classes]))
    return torch.stack(terms).sum(0), int(np.count_nonzero(learners))
