"""One training step after another: the optimiser, its schedule and the average of the weights."""

import copy
import math
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.optim.swa_utils import get_ema_multi_avg_fn

from anchorkit.backends.pytorch import TorchNetwork, to_images
from anchorkit.errors import AnchorkitError
from anchorkit.geometry import Pixels
from anchorkit.models.recipe import Optimiser, Recipe
from anchorkit.network import Model
from anchorkit.training.data.batches import Targets
from anchorkit.training.device import network_to_train
from anchorkit.training.distributed import ProcessGroup
from anchorkit.training.losses import loss_type

_NORM_STEPS = 50  # until batch norm's running statistics have forgotten where they started


class DivergedError(ArithmeticError):
    """The loss, its gradient or the weights are no longer finite."""


class Trainer:
    """Takes the optimiser's steps. `average` follows the weights of `net`, and is scored and saved."""

    def __init__(
        self, model: Model, recipe: Recipe, group: ProcessGroup, *, frozen: int, pretrained: Collection[int]
    ) -> None:
        batch = recipe.optimiser.batch
        if batch % group.size:
            message = f"a batch of {batch} cannot be shared among {group.size} processes"
            raise AnchorkitError(message, "Give a --batch that they divide.")
        self.recipe = recipe
        self.group = group
        self.steps = 0
        self.loss = loss_type(model.network, recipe.loss.name)(model.network.heads, recipe.loss)
        self.net = network_to_train(
            model, batch // group.size, group.device, frozen, mixed_precision=recipe.optimiser.mixed_precision
        )
        self.average = copy.deepcopy(self.net, {id(model): model}).eval()
        self._learnt = _changing_tensors(self.net)
        self._averaged = _changing_tensors(self.average)
        groups = _parameter_groups(self.net, recipe.optimiser, pretrained)
        self._optimiser = torch.optim.AdamW(groups, betas=(0.9, recipe.optimiser.beta2), fused=True)
        # float16's small gradients must be scaled up, while bfloat16 has float32's range.
        old_gpu = group.device.type == "cuda" and not torch.cuda.is_bf16_supported(including_emulation=False)
        self._half = torch.float16 if old_gpu else torch.bfloat16
        self._scaler = torch.GradScaler("cuda", 1024, enabled=old_gpu and recipe.optimiser.mixed_precision)

    @property
    def seen(self) -> int:
        return self.steps * self.recipe.optimiser.batch

    @property
    def hardware(self) -> str:
        """The device, the number of processes and the precision, for messages."""
        text = f"{self.group.device} × {self.group.size}" if self.group.size > 1 else str(self.group.device)
        return f"{text}, in mixed precision" if self.recipe.optimiser.mixed_precision else text

    def step(
        self, pixels: Pixels, targets: Targets, progress: float, drop_path: float = 0
    ) -> tuple[float, ...]:
        """Learn from this process's pictures at this share of the schedule, and return the loss's terms."""
        settings = self.recipe.optimiser
        mosaic_closed = progress >= self.recipe.augmentation.close_mosaic
        if settings.freeze_norms and mosaic_closed and self.steps >= _NORM_STEPS:
            self.net.eval()
        own_terms = self.backward(pixels, targets, drop_path)
        self._scaler.unscale_(self._optimiser)
        norm = torch.nn.utils.clip_grad_norm_(self.net.parameters(), settings.max_gradient_norm)
        # Reading waits for the device, so it is done once, when all the step's work has been queued.
        *own, own_norm = torch.cat([own_terms, norm[None]]).tolist()
        terms = tuple(self.group.total(own))
        if not math.isfinite(sum(terms)) or not (self._scaler.is_enabled() or math.isfinite(own_norm)):
            raise DivergedError
        self.steps += 1
        for parameters in self._optimiser.param_groups:
            parameters["lr"] = parameters["peak"] * settings.rate_share(self.steps, progress)
        self._scaler.step(self._optimiser)
        self._scaler.update()
        self._update_average()
        return terms

    def backward(self, pixels: Pixels, targets: Targets, drop_path: float = 0) -> Tensor:
        """Set the gradients to those of all the processes' batch, and return this one's part of the loss."""
        settings = self.recipe.optimiser
        group = self.group
        images = to_images(pixels, group.device)
        with torch.autocast(group.device.type, self._half, settings.mixed_precision):
            raw = group.synchronised(self.net)(images, drop_path)
        heads = self.net.network_for(images).heads
        terms, own_count = self.loss(heads, [x.float() for x in raw], targets, self.seen + settings.batch)
        (count,) = group.total([own_count])
        self._optimiser.zero_grad()
        # PyTorch averages the processes' gradients, where they should be summed.
        self._scaler.scale(terms.sum() * group.size / max(1, count)).backward()
        return terms.detach() / max(1, count)

    def model(self) -> Model:
        """Return the averaged weights, stored so that every reader of Darknet files computes the same."""
        model = self.average.to_model()
        weights = {index: layer.with_unit_variance() for index, layer in model.weights.items()}
        if not all(np.isfinite(layer.folded().kernel).all() for layer in weights.values()):
            raise DivergedError
        return replace(model, weights=weights, seen=self.seen)

    def state(self) -> dict[str, Tensor]:
        """Return every tensor that learning has changed, by name."""
        moments = self._optimiser.state_dict()["state"]
        return {
            **self.net.state_dict(prefix="net."),
            **self.average.state_dict(prefix="average."),
            **{
                f"moment.{number}.{name}": one for number, own in moments.items() for name, one in own.items()
            },
        }

    def restore(self, state: Mapping[str, Tensor], steps: int) -> None:
        """Go back to what `state` returned after this many steps."""
        self.steps = steps
        moments: dict[int, dict[str, Tensor]] = {}
        for prefix, net in (("net.", self.net), ("average.", self.average)):
            net.load_state_dict({k.removeprefix(prefix): v for k, v in state.items() if k.startswith(prefix)})
        parameters = [one for group in self._optimiser.param_groups for one in group["params"]]
        for key, value in state.items():
            if key.startswith("moment."):
                _, number, name = key.split(".")
                # The fused step assumes that a moment has the same memory layout as its parameter.
                laid_out = torch.empty_like(parameters[int(number)]).copy_(value) if value.ndim else value
                moments.setdefault(int(number), {})[name] = laid_out
        self._optimiser.load_state_dict({**self._optimiser.state_dict(), "state": moments})

    def _update_average(self) -> None:
        """The average spans about the last tenth of the steps so far, so it suits a run of any length."""
        share = max(10 / (self.steps + 9), 1e-4)
        get_ema_multi_avg_fn(1 - share)(self._averaged, self._learnt, None)


def _changing_tensors(net: TorchNetwork) -> list[Tensor]:
    """Return the parameters that learn, and batch norm's statistics."""
    learning = [one for one in net.parameters() if one.requires_grad]
    return [*learning, *(one for one in net.buffers() if one.is_floating_point())]


def _parameter_groups(
    net: TorchNetwork, settings: Optimiser, pretrained: Collection[int]
) -> list[dict[str, Any]]:
    """Group the learning parameters by their peak rate and their weight decay."""
    new_layer_rate = settings.new_layer_rate if pretrained else 1
    groups: dict[tuple[float, float], list[Tensor]] = {}
    for name, block in net.blocks.items():
        index = int(name)
        rate = settings.learning_rate * (settings.pretrained_rate if index in pretrained else new_layer_rate)
        if index in net.output_layers:
            rate *= min(1, settings.output_width / net.model.weights[index].kernel[0].size)
        for parameter in block.parameters():
            if parameter.requires_grad:
                key = (rate, settings.weight_decay) if parameter.ndim > 1 else (rate * settings.bias_rate, 0)
                groups.setdefault(key, []).append(parameter)
    return [{"params": group, "peak": rate, "weight_decay": decay} for (rate, decay), group in groups.items()]
