"""One training step after another: the optimiser, its schedule and the average of the weights."""

import copy
import math
from collections.abc import Collection, Mapping
from dataclasses import replace

import torch
from torch import Tensor

from anchorkit.backends.pytorch import TorchNetwork, memory_format, to_images
from anchorkit.geometry import Pixels
from anchorkit.network import Model, YoloHead
from anchorkit.training.data.batches import Targets
from anchorkit.training.device import check_fits, keep_freed_memory
from anchorkit.training.distributed import ProcessGroup
from anchorkit.training.losses.table import check_loss, summed_loss
from anchorkit.training.recipe import Recipe

_NORM_STEPS = 50  # until batch norm's running statistics have forgotten where they started


class DivergedError(ArithmeticError):
    """The loss or its gradient is no longer finite. The averaged weights are still good."""


class Trainer:
    """`average` follows the learning weights, and is what gets validated and saved."""

    def __init__(
        self, model: Model, recipe: Recipe, group: ProcessGroup, *, frozen: int, pretrained: Collection[int]
    ) -> None:
        check_fits(model.network, recipe.batch // group.size)
        check_loss(model.network, recipe)
        keep_freed_memory()
        self.recipe, self.group, self.steps = recipe, group, 0
        self.net = TorchNetwork(model, frozen)
        self.net.to(group.device, memory_format=memory_format(group.device))  # type: ignore[call-overload]
        self.average = copy.deepcopy(self.net, {id(model): model}).eval()
        widths = {
            head.index - 1: model.weights[head.index - 1].kernel[0].size for head in model.network.heads
        }
        is_yolo = any(isinstance(head, YoloHead) for head in model.network.heads)
        fresh = recipe.fresh_rate if pretrained and is_yolo else 1
        groups: dict[tuple[float, float], list[Tensor]] = {}
        for index, block in self.net.blocks.items():
            rate = recipe.learning_rate * (recipe.pretrained_rate if int(index) in pretrained else fresh)
            if int(index) in widths:
                rate *= min(1, recipe.output_width / widths[int(index)])
            for parameter in filter(lambda tensor: tensor.requires_grad, block.parameters()):
                key = (rate, recipe.weight_decay) if parameter.ndim > 1 else (rate * recipe.bias_rate, 0)
                groups.setdefault(key, []).append(parameter)
        self._optimiser = torch.optim.AdamW(
            [
                {"params": group, "peak": rate, "weight_decay": decay}
                for (rate, decay), group in groups.items()
            ],
            betas=(0.9, recipe.second_moment_decay),
            fused=True,
        )
        # float16's small gradients must be scaled up; bfloat16 has float32's range.
        old_gpu = group.device.type == "cuda" and not torch.cuda.is_bf16_supported(including_emulation=False)
        self._half = torch.float16 if old_gpu else torch.bfloat16
        self._scaler = torch.GradScaler("cuda", 1024, enabled=old_gpu and recipe.mixed_precision)

    @property
    def seen(self) -> int:
        return self.steps * self.recipe.batch

    def step(self, pixels: Pixels, targets: Targets, progress: float, drop_path: float = 0) -> list[float]:
        """Learn from this member's pictures at this share of the schedule. Returns the loss's terms."""
        if self.recipe.calm_norms and progress >= self.recipe.calm_from and self.steps >= _NORM_STEPS:
            self.net.eval()
        terms = self.backward(pixels, targets, drop_path)
        self._scaler.unscale_(self._optimiser)
        norm = torch.nn.utils.clip_grad_norm_(self.net.parameters(), self.recipe.max_gradient_norm)
        if not math.isfinite(sum(terms)) or not (self._scaler.is_enabled() or norm.isfinite()):
            raise DivergedError
        self.steps += 1
        for group in self._optimiser.param_groups:
            group["lr"] = group["peak"] * rate_share(self.recipe, self.steps, progress)
        self._scaler.step(self._optimiser)
        self._scaler.update()
        self._update_average()
        return terms

    def backward(self, pixels: Pixels, targets: Targets, drop_path: float = 0) -> list[float]:
        """Set the gradients to those of the whole group's batch, and return its loss's terms."""
        images = to_images(pixels, self.group.device)
        with torch.autocast(self.group.device.type, self._half, self.recipe.mixed_precision):
            raw = self.group.shared(self.net)(images, drop_path)
        network, seen = self.net.network_for(images), self.seen + self.recipe.batch
        terms, count = summed_loss(network, [x.float() for x in raw], targets, self.recipe, seen)
        count, *totals = self.group.total([count, *terms.tolist()])  # type: ignore[assignment]
        self._optimiser.zero_grad()
        # The group's gradients are averaged, where they should be summed.
        self._scaler.scale(terms.sum() * self.group.size / max(1, count)).backward()
        return [total / max(1, count) for total in totals]

    def model(self) -> Model:
        """The averaged weights, stored so that every reader of Darknet files computes the same."""
        model = self.average.to_model()
        weights = {index: layer.with_unit_variance() for index, layer in model.weights.items()}
        return replace(model, weights=weights, seen=self.seen)

    def state(self) -> dict[str, Tensor]:
        """All that learning has changed, by name."""
        moments = self._optimiser.state_dict()["state"]
        return {
            **self.net.state_dict(prefix="net."),
            **self.average.state_dict(prefix="average."),
            **{
                f"moment.{number}.{name}": one for number, own in moments.items() for name, one in own.items()
            },
        }

    def restore(self, state: Mapping[str, Tensor], steps: int) -> None:
        self.steps, moments = steps, dict[int, dict[str, Tensor]]()
        for prefix, net in (("net.", self.net), ("average.", self.average)):
            net.load_state_dict({k.removeprefix(prefix): v for k, v in state.items() if k.startswith(prefix)})
        parameters = [one for group in self._optimiser.param_groups for one in group["params"]]
        for key, value in state.items():
            if key.startswith("moment."):
                _, number, name = key.split(".")
                # The fused step takes a moment to lie in memory as its parameter does.
                laid_out = torch.empty_like(parameters[int(number)]).copy_(value) if value.ndim else value
                moments.setdefault(int(number), {})[name] = laid_out
        self._optimiser.load_state_dict({**self._optimiser.state_dict(), "state": moments})

    @torch.no_grad()
    def _update_average(self) -> None:
        """The average spans about the last tenth of the steps so far, so it suits a run of any length."""
        share = max(10 / (self.steps + 9), 1e-4)
        for kept, new in zip(self.average.state_dict().values(), self.net.state_dict().values(), strict=True):
            if kept.is_floating_point():
                kept.lerp_(new, share)


def rate_share(recipe: Recipe, step: int, progress: float) -> float:
    """A linear warm-up over the first steps, a level stretch, and a linear fall."""
    left = min(1, (1 - progress) / recipe.falling_share)
    return min(1, step / recipe.warm_up_steps) * (recipe.final_rate + (1 - recipe.final_rate) * left)
