"""YOLOv2's loss. Its gradient is the negative of the δ in its author's `region_layer.c`."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from anchorkit.backends.pytorch import TorchOps
from anchorkit.geometry import Ints, shape_iou
from anchorkit.network import RegionHead
from anchorkit.training.assign import first_claims
from anchorkit.training.batches import Truths
from anchorkit.training.overlap import best_overlaps, iou

WARM_UP_IMAGES = 12_800
WARM_UP_SCALE = 0.01


def region_loss(head: RegionHead, raw: Tensor, truths: Truths, seen: int) -> Tensor:
    """The box, objectness and class terms, summed over the batch. `seen` counts this batch too."""
    ops = TorchOps(raw.device)
    slots = head.slots(ops, raw)
    coded = torch.cat([slots[..., :2].sigmoid(), slots[..., 2:4]], -1)
    confidence = slots[..., 4].sigmoid()
    boxes = head.decode_boxes(ops, slots.detach(), head.slot_grid)
    truth_boxes = ops.constant(truths.xyxy)

    # Every slot is background, unless its box already covers an object...
    object_target = torch.zeros_like(confidence)
    object_scale = torch.full_like(confidence, head.noobject_scale)
    object_scale[best_overlaps(boxes, truth_boxes, truths.image_ids) > head.ignore_iou] = 0
    # ...and early in training it is drawn gently to its anchor, in the middle of its cell.
    box_target = torch.zeros_like(coded)
    box_target[..., :2] = 0.5
    box_scale = torch.full_like(confidence, WARM_UP_SCALE if seen < WARM_UP_IMAGES else 0)

    # Each object then takes over one slot. Of rivals, the last wins.
    claims = _best_slots(head, boxes, truths)
    image_ids, slot_ids, truth_ids = first_claims(head, truths, claims[::-1], np.arange(len(claims))[::-1])
    chosen = image_ids, slot_ids
    encoded = head.encode_boxes(truths.xyxy[truth_ids], head.slot_grid.of(slot_ids))
    box_target[chosen] = ops.constant(encoded)
    area_share = (truths.wh[truth_ids] / head.input_size).prod(axis=1)
    box_scale[chosen] = ops.constant(head.coord_scale * (2 - area_share))
    object_target[chosen] = iou(boxes[chosen], truth_boxes[truth_ids]) if head.rescore else 1
    object_scale[chosen] = head.object_scale

    logits = slots[chosen][:, 5:]
    if head.softmax:
        labels = torch.as_tensor(truths.class_ids[truth_ids], device=raw.device)
        classes = functional.cross_entropy(logits, labels, reduction="sum")
    else:  # classes are independent, so a slot keeps those of all its rivals
        present = torch.zeros_like(slots[..., 5:])
        present[truths.image_ids, claims, truths.class_ids] = 1
        classes = functional.binary_cross_entropy_with_logits(logits, present[chosen], reduction="sum")
    return torch.stack(
        [
            (box_scale[..., None] * (coded - box_target).square()).sum() / 2,
            (object_scale * (confidence - object_target).square()).sum() / 2,
            head.class_scale * classes,
        ]
    )


def _best_slots(head: RegionHead, boxes: Tensor, truths: Truths) -> Ints:
    """For each truth, the slot of its cell that is most like it in shape."""
    candidates = head.slot_of(head.cell_of(truths.centres)[:, None], np.arange(len(head.mask)))
    shapes = head.anchors
    if not head.bias_match:
        predicted = boxes.cpu().numpy()[truths.image_ids[:, None], candidates]
        shapes = predicted[..., 2:] - predicted[..., :2]
    return candidates[np.arange(len(candidates)), shape_iou(truths.wh[:, None], shapes)[:, 0].argmax(axis=1)]
