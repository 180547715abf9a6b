"""Box overlaps on tensors, for the losses. Inputs are corners that broadcast together."""

import math

import numpy as np
import torch
from torch import Tensor

from anchorkit.geometry import Ints

_TINY = 1e-9


def iou(first: Tensor, second: Tensor) -> Tensor:
    shared = torch.minimum(first[..., 2:], second[..., 2:]) - torch.maximum(first[..., :2], second[..., :2])
    intersection = _area(shared.clamp(min=0))
    return intersection / (_area(_sides(first)) + _area(_sides(second)) - intersection + _TINY)


def best_overlaps(boxes: Tensor, targets: Tensor, image_ids: Ints) -> Tensor:
    """N×S: the best IoU of N×S×4 boxes with their own image's M×4 targets; −∞ in an image that has none."""
    best = torch.full_like(boxes[..., 0], -math.inf)
    for image_id in np.unique(image_ids).tolist():
        best[image_id] = iou(boxes[image_id, :, None], targets[image_ids == image_id]).amax(1)
    return best


def complete_iou(first: Tensor, second: Tensor) -> Tensor:
    """CIoU (Zheng et al., 2020): IoU less penalties for the centres' distance and for unlike proportions."""
    overlap = iou(first, second)
    hull = torch.maximum(first[..., 2:], second[..., 2:]) - torch.minimum(first[..., :2], second[..., :2])
    apart = (first[..., :2] + first[..., 2:] - second[..., :2] - second[..., 2:]) / 2
    angles = [torch.atan(wh[..., 0] / (wh[..., 1] + 1e-6)) for wh in (_sides(first), _sides(second))]
    unlike = (2 / math.pi * (angles[0] - angles[1])).square()
    weight = (unlike / (1 - overlap + unlike + 1e-6)).detach()
    return overlap - apart.square().sum(-1) / (hull.square().sum(-1) + _TINY) - weight * unlike


def _sides(xyxy: Tensor) -> Tensor:
    return xyxy[..., 2:] - xyxy[..., :2]


def _area(wh: Tensor) -> Tensor:
    return wh[..., 0] * wh[..., 1]
