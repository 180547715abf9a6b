"""Box overlaps on tensors, for the losses. Inputs are corners that broadcast together."""

import math

import numpy as np
import torch
from torch import Tensor

from anchorkit.geometry import Ints
from anchorkit.geometry.boxes import box_sides, overlap_areas

_TINY = 1e-9


def iou(first: Tensor, second: Tensor) -> Tensor:
    intersection, union = overlap_areas(first, second, torch)
    return intersection / (union + _TINY)


def best_overlaps(boxes: Tensor, targets: Tensor, image_ids: Ints) -> Tensor:
    """Return each of N×S×4 boxes' best IoU with the targets of its own image, or −∞ if that has none."""
    best = torch.full_like(boxes[..., 0], -math.inf)
    for image_id in np.unique(image_ids).tolist():
        best[image_id] = iou(boxes[image_id, :, None], targets[image_ids == image_id]).amax(1)
    return best


def complete_iou(first: Tensor, second: Tensor) -> Tensor:
    """CIoU (Zheng et al., 2020): IoU less penalties for the centres' distance and for unlike proportions."""
    overlap = iou(first, second)
    hull = torch.maximum(first[..., 2:], second[..., 2:]) - torch.minimum(first[..., :2], second[..., :2])
    apart = (first[..., :2] + first[..., 2:] - second[..., :2] - second[..., 2:]) / 2
    angles = [torch.atan(wh[..., 0] / (wh[..., 1] + 1e-6)) for wh in (box_sides(first), box_sides(second))]
    unlike = (2 / math.pi * (angles[0] - angles[1])).square()
    weight = (unlike / (1 - overlap + unlike + 1e-6)).detach()
    return overlap - apart.square().sum(-1) / (hull.square().sum(-1) + _TINY) - weight * unlike
