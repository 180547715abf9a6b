"""One training step after another: the optimiser, its schedule and the average of the weights."""

import copy
import math
from collections.abc import Collection
from dataclasses import replace

import torch
from torch import Tensor

from anchorkit.backends.pytorch import TorchNetwork, to_images
from anchorkit.geometry import Pixels
from anchorkit.network import Model, RegionHead
from anchorkit.training.batches import Truths
from anchorkit.training.device import check_fits, keep_freed_memory
from anchorkit.training.recipe import Recipe
from anchorkit.training.region_loss import region_loss
from anchorkit.training.yolo_loss import yolo_loss

LOSS_TERMS = ("box", "objectness", "class")


class DivergedError(ArithmeticError):
    """The loss or its gradient is no longer finite. The averaged weights are still good."""


class Trainer:
    """`average` follows the learning weights, and is what gets validated and saved."""

    def __init__(
        self,
        model: Model,
        recipe: Recipe,
        device: torch.device,
        *,
        frozen: int,
        pretrained: Collection[int],
    ) -> None:
        check_fits(model.network, recipe.batch)
        keep_freed_memory()
        self.recipe, self.device = recipe, device
        self.steps = self.seen = 0
        self.net = TorchNetwork(model, frozen)
        self.net.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.average = copy.deepcopy(self.net, {id(model): model}).eval()
        widths = {
            head.index - 1: model.weights[head.index - 1].kernel[0].size for head in model.network.heads
        }
        groups: dict[tuple[float, float], list[Tensor]] = {}
        for index, block in self.net.blocks.items():
            rate = recipe.learning_rate * (recipe.pretrained_rate if int(index) in pretrained else 1)
            if int(index) in widths:
                rate *= min(1, recipe.output_width / widths[int(index)])
            for parameter in filter(lambda tensor: tensor.requires_grad, block.parameters()):
                decay = recipe.weight_decay if parameter.ndim > 1 else 0
                groups.setdefault((rate, decay), []).append(parameter)
        self._optimiser = torch.optim.AdamW(
            [
                {"params": group, "peak": rate, "weight_decay": decay}
                for (rate, decay), group in groups.items()
            ],
            fused=True,
        )

    def step(self, pixels: Pixels, truths: Truths, progress: float) -> list[float]:
        """Learn from N×H×W×C pictures at this share of the schedule. Returns the `LOSS_TERMS`."""
        images = to_images(pixels, self.device)
        terms = self._loss(images, truths)
        self._optimiser.zero_grad()
        terms.sum().backward()
        norm = torch.nn.utils.clip_grad_norm_(self.net.parameters(), self.recipe.max_gradient_norm)
        if not (terms.sum() + norm).isfinite():
            raise DivergedError
        self.steps, self.seen = self.steps + 1, self.seen + len(images)
        for group in self._optimiser.param_groups:
            group["lr"] = group["peak"] * rate_share(self.recipe, self.steps, progress)
        self._optimiser.step()
        self._update_average()
        return terms.tolist()

    def model(self) -> Model:
        """The averaged weights, stored so that every reader of Darknet files computes the same."""
        model = self.average.to_model()
        weights = {index: layer.with_unit_variance() for index, layer in model.weights.items()}
        return replace(model, weights=weights, seen=self.seen)

    def _loss(self, images: Tensor, truths: Truths) -> Tensor:
        raw, heads = self.net(images), self.net.network_for(images).heads
        seen = self.seen + len(images)
        regions = [
            region_loss(head, tensor, truths, seen)
            for head, tensor in zip(heads, raw, strict=True)
            if isinstance(head, RegionHead)
        ]
        return (
            torch.stack(regions).sum(0) / len(images)
            if regions
            else yolo_loss(heads, raw, truths, self.recipe)
        )

    @torch.no_grad()
    def _update_average(self) -> None:
        """The average spans about the last tenth of the steps so far, so it suits a run of any length."""
        share = max(10 / (self.steps + 9), 1e-4)
        for kept, new in zip(self.average.state_dict().values(), self.net.state_dict().values(), strict=True):
            if kept.is_floating_point():
                kept.lerp_(new, share)


def rate_share(recipe: Recipe, step: int, progress: float) -> float:
    """A linear warm-up over the first steps, and half a cosine over the whole schedule."""
    cosine = (1 + math.cos(math.pi * progress)) / 2
    return min(1, step / recipe.warm_up_steps) * (recipe.final_rate + (1 - recipe.final_rate) * cosine)
