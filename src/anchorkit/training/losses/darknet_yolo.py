"""YOLOv3's own loss, with the options that YOLOv4 added.

Darknet defines it by δ, the negative gradient on what enters the head. Some of its terms are the gradient
of nothing, so δ is computed here directly.
"""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from anchorkit.backends.pytorch import TorchOps
from anchorkit.geometry import Ints, shape_iou
from anchorkit.models.recipe import LossSettings
from anchorkit.network import Head
from anchorkit.network.cfg import Section
from anchorkit.training.data.batches import Targets
from anchorkit.training.losses.base import Loss
from anchorkit.training.losses.overlap import best_overlaps

_SURE_OF_A_CLASS = 0.25  # only then is a slot that covers an object excused from being background


class DarknetYoloLoss(Loss):
    """Its terms have the value Σδ²/2, and the gradient −δ."""

    def __init__(self, heads: Sequence[Head], settings: LossSettings) -> None:
        super().__init__(heads, settings)
        self._deltas = [YoloDelta(head.section, head.classes) for head in heads]

    def __call__(
        self, heads: Sequence[Head], raw: Sequence[Tensor], targets: Targets, seen: int
    ) -> tuple[Tensor, int]:
        terms = []
        for head, x, delta in zip(heads, raw, self._deltas, strict=True):
            wanted = (x + delta(head, x, targets)).detach()
            by_channel = (x - wanted).square().sum((0, 2, 3)).reshape(len(head.mask), -1).sum(0) / 2
            terms.append(torch.stack([by_channel[:4].sum(), by_channel[4], by_channel[5:].sum()]))
        return torch.stack(terms).sum(0), len(raw[0])


class YoloDelta:
    """The δ of one `[yolo]` head, by the options in its section."""

    def __init__(self, section: Section, classes: int) -> None:
        section.refuse(focal_loss=0)
        section.choice("iou_thresh_kind", "iou", ["iou"])
        if section.number("truth_thresh", 1) < 1:
            section.refuse(truth_thresh=1)
        self.ignore_iou = section.number("ignore_thresh", 0.5)
        self.anchor_iou = section.number("iou_thresh", 1)
        self.box_loss = section.choice("iou_loss", "mse", ["mse", "iou", "giou", "diou", "ciou"])
        self.box_scale = section.number("iou_normalizer", 0.75)
        self.object_scale = section.number("obj_normalizer", 1)
        self.limit = section.number("max_delta", math.inf)
        self.scale = section.number("delta_normalizer", 1)
        self.smooth_objects = section.flag("objectness_smooth")
        self.smoothing = section.number("label_smooth_eps", 0)
        counters = np.array(section.numbers("counters_per_class"))
        if len(counters) not in (0, classes):
            raise section.invalid("counters_per_class", f"{classes} numbers, one a class")
        self.class_weights = np.ones(classes)
        self.class_scale = 1.0
        if len(counters):
            self.class_weights = np.minimum(max(1, counters.max()) / np.maximum(counters, 1), self.limit)
            self.class_scale = section.number("cls_normalizer", 1)

    @torch.no_grad()
    def __call__(self, head: Head, raw: Tensor, targets: Targets) -> Tensor:
        """Return δ, in the shape of `raw`."""
        ops = TorchOps(raw.device)
        slots = head.slots(ops, raw)
        boxes = head.decode_boxes(ops, slots, head.slot_grid)
        objectness = head.squash(ops, slots[..., 4])
        classes = head.squash(ops, slots[..., 5:])
        wanted = ops.constant(targets.xyxy)
        delta = torch.zeros_like(slots)

        covered = best_overlaps(boxes, wanted, targets.image_ids).clamp(min=0)
        excused = (covered > self.ignore_iou) & (classes.amax(-1) > _SURE_OF_A_CLASS)
        delta[..., 4] = torch.where(excused, covered - objectness if self.smooth_objects else 0, -objectness)

        target_ids, slot_ids = self._positives(head, targets)
        image_ids = targets.image_ids[target_ids]
        class_ids = targets.class_ids[target_ids]
        chosen = (image_ids, slot_ids)
        weights = ops.constant(self.class_weights[class_ids])
        if not self.smooth_objects:  # with it, Darknet leaves a positive's δ as the lines above set it
            delta[..., 4][chosen] = weights * (1 - objectness[chosen])
        delta[..., 4] *= self.object_scale
        delta[..., 5:][chosen] = self.smoothing / 2 - classes[chosen]
        own = (*chosen, class_ids)
        delta[..., 5:][own] = weights * self.class_scale * (1 - self.smoothing / 2 - classes[own])

        if self.box_loss == "mse":
            coded = torch.cat([head.squash(ops, slots[chosen][:, :2]), slots[chosen][:, 2:4]], 1)
            encoded = head.encode_boxes(targets.xyxy[target_ids], head.slot_grid.of(slot_ids))
            emphasis = 2 - (targets.wh[target_ids] / head.input_size).prod(axis=1, keepdims=True)
            pull = (ops.constant(encoded) - coded) * ops.constant(
                emphasis * [head.scale_xy, head.scale_xy, 1, 1]
            )
            pull *= self.box_scale * weights[:, None]
        else:
            sides = ops.constant(np.tile(head.input_size, 2).astype(np.float32))
            pull = self._overlap_pull(boxes[chosen] / sides, wanted[target_ids] / sides)
            if not head.new_coords:
                pull[:, 2:] *= slots[chosen][:, 2:4].exp()
            pull = (
                (pull * self.box_scale * weights[:, None]).nan_to_num(0, 0, 0).clamp(-self.limit, self.limit)
            )
        indices = tuple(torch.as_tensor(part, device=raw.device) for part in chosen)
        delta[..., :4].index_put_(indices, pull, accumulate=True)
        if self.anchor_iou < 1:
            delta[..., :4][chosen] /= (delta[chosen][:, 5:] > 0).sum(1, keepdim=True).clamp(min=1)
        return self.scale * delta.reshape(len(raw), *raw.shape[2:], -1).permute(0, 3, 1, 2)

    def _positives(self, head: Head, targets: Targets) -> tuple[Ints, Ints]:
        """Pair each target with its best anchor, if this head has it, and with any over `iou_thresh`."""
        fits = shape_iou(targets.wh, head.all_anchors)
        taken = (fits > self.anchor_iou) | (fits.argmax(axis=1)[:, None] == np.arange(fits.shape[1]))
        target_ids, anchors = np.nonzero(taken[:, list(head.mask)])
        return target_ids, head.slot_of(head.cell_of(targets.centres[target_ids]), anchors)

    def _overlap_pull(self, boxes: Tensor, wanted: Tensor) -> Tensor:
        """Return δ for centres and sides, from corners in fractions of the input.

        It is not the loss's true gradient: sides get twice theirs, and the enclosing box's term in DIoU
        and CIoU has the opposite sign for centres.
        """
        low = boxes[:, :2]
        high = boxes[:, 2:]
        true_low = wanted[:, :2]
        true_high = wanted[:, 2:]
        sides = high - low
        true_sides = true_high - true_low
        shared = high.minimum(true_high) - low.maximum(true_low)
        hull = high.maximum(true_high) - low.minimum(true_low)
        common = shared.prod(1, keepdim=True)
        apart = (shared <= 0).any(1, keepdim=True)
        union = sides.prod(1, keepdim=True) + true_sides.prod(1, keepdim=True) - common

        # Derivatives by the low corner and by the high one, side by side.
        outward = torch.tensor([-1, -1, 1, 1], device=boxes.device)
        inside = torch.cat([low > true_low, high < true_high], 1)
        outside = torch.cat([low < true_low, high > true_high], 1)
        d_common = outward * inside * shared.flip(1).repeat(1, 2)
        d_union = outward * sides.flip(1).repeat(1, 2) - d_common
        pull = (union * d_common - common * d_union) / union**2 * (union > 0)
        if self.box_loss != "iou":
            pull *= ~apart
        if self.box_loss == "giou":
            area = hull.prod(1, keepdim=True)
            pull += (area * d_union - union * outward * outside * hull.flip(1).repeat(1, 2)) / area**2
        centre = pull[:, :2] + pull[:, 2:]
        size = pull[:, 2:] - pull[:, :2]
        if self.box_loss in ("diou", "ciou"):
            gap = (true_low + true_high - low - high) / 2
            diagonal = hull.square().sum(1, keepdim=True)
            weight = hull * gap.square().sum(1, keepdim=True) / diagonal**2
            below, above = outside.float().split(2, 1)
            centre += 2 * gap / diagonal - 2 * weight * (above - below)
            size += weight * (above + below)
        if self.box_loss == "ciou":
            turn = (torch.atan2(*true_sides.T) - torch.atan2(*sides.T))[:, None]
            unlike = (2 / math.pi * turn).square()
            alpha = unlike / (1 - common / union + unlike + 1e-6)
            size += alpha * 8 / math.pi**2 * turn * sides.flip(1) * outward[1:3].flip(0)
        return torch.cat([centre, size], 1)
