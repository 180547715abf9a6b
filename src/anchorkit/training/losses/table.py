"""Which loss a network learns by."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from anchorkit.network import Head, Network, RegionHead
from anchorkit.training.data.batches import Targets
from anchorkit.training.losses.darknet_yolo import YoloDelta
from anchorkit.training.losses.region import region_loss
from anchorkit.training.losses.yolo import yolo_loss
from anchorkit.training.recipe import Recipe

_SMOOTHING = 0.1


def term_names(network: Network) -> tuple[str, ...]:
    return ("box", "objectness", "class") if network.heads else ("class",)


def check_loss(network: Network, recipe: Recipe) -> None:
    """Refuse, before a run writes anything, options of its loss that we lack."""
    for head in network.heads:
        if recipe.darknet_loss and not isinstance(head, RegionHead):
            YoloDelta(head.section, head.classes)


def summed_loss(
    network: Network, raw: Sequence[Tensor], targets: Targets, recipe: Recipe, seen: int
) -> tuple[Tensor, int]:
    """The terms summed over a batch, and the count to divide them by. A classifier gives logits."""
    images, pairs = len(raw[0]), zip(network.heads, raw, strict=True)
    if not network.heads:
        labels = torch.as_tensor(targets.class_ids, device=raw[0].device)
        return cross_entropy(raw[0].flatten(1), labels, reduction="sum", label_smoothing=_SMOOTHING)[
            None
        ], images
    if isinstance(network.heads[0], RegionHead):
        terms = [region_loss(head, x, targets, seen) for head, x in pairs if isinstance(head, RegionHead)]
    elif recipe.darknet_loss:
        terms = [_yolov3_loss(head, x, targets) for head, x in pairs]
    else:
        return yolo_loss(network.heads, raw, targets, recipe)
    return torch.stack(terms).sum(0), images


def _yolov3_loss(head: Head, raw: Tensor, targets: Targets) -> Tensor:
    """Terms whose value is Σδ²/2, and whose gradient is −δ."""
    target = (raw + YoloDelta(head.section, head.classes)(head, raw, targets)).detach()
    by_channel = (raw - target).square().sum((0, 2, 3)).reshape(len(head.mask), -1).sum(0) / 2
    return torch.stack([by_channel[:4].sum(), by_channel[4], by_channel[5:].sum()])
