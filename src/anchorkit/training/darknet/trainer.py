"""Darknet's iteration: its optimiser over its losses."""

import math
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from anchorkit.backends.pytorch import to_images
from anchorkit.geometry import Pixels
from anchorkit.network import Head, Model, Network, RegionHead
from anchorkit.network.weights import ConvWeights, random_weights
from anchorkit.training.darknet.schedule import Schedule
from anchorkit.training.data.batches import Targets
from anchorkit.training.device import network_to_train
from anchorkit.training.losses.darknet_yolo import YoloDelta
from anchorkit.training.losses.region import region_loss
from anchorkit.training.trainer import DivergedError


def fresh_weights(network: Network, rng: np.random.Generator) -> dict[int, ConvWeights]:
    """Draw Darknet's starting kernels, which are uniform within ±√(2 / inputs)."""
    weights = random_weights(network, rng)
    for index, layer in weights.items():
        bound = math.sqrt(2 / layer.kernel[0].size)
        weights[index] = replace(
            layer, kernel=rng.uniform(-bound, bound, layer.kernel.shape).astype(np.float32)
        )
    return weights


class CfgTrainer:
    """Trains by the cfg's own optimiser, going on from the iteration that `model.seen` stands for."""

    def __init__(
        self, model: Model, schedule: Schedule, device: torch.device, *, bfloat16: bool = False
    ) -> None:
        network = model.network
        net = model.network.sections[0]
        self.schedule = schedule
        self.device = device
        # bfloat16 has float32's range, so the cfg's own optimiser needs no scaling of its gradients.
        self._bfloat16 = bfloat16
        self.iteration = model.seen // schedule.batch
        self._deltas = {
            head.index: YoloDelta(head.section, head.classes)
            for head in network.heads
            if not isinstance(head, RegionHead)
        }
        self._stops = {}  # each layer that stops the gradient, and the iteration until which it does
        for layer in network.layers:
            layer.section.refuse(
                onlyforward=0,
                dont_update=0,
                burnin_update=0,
                train_only_bn=0,
                dropblock=0,
                assisted_excitation=0,
                focal_loss=0,
            )
            if until := layer.section.number("stopbackward", 0):
                self._stops[layer.index] = math.inf if until == 1 else until
        self.net = network_to_train(model, schedule.part, device)
        groups: dict[tuple[float, float], list[Tensor]] = {}
        for layer in network.convolutions:
            for parameter in self.net.blocks[str(layer.index)].parameters():
                key = layer.section.number("learning_rate", 1), schedule.decay * (parameter.ndim > 1)
                groups.setdefault(key, []).append(parameter)
        options = [
            {"params": group, "share": share, "weight_decay": decay}
            for (share, decay), group in groups.items()
        ]
        self._optimiser: torch.optim.Optimizer = torch.optim.SGD(options, momentum=schedule.momentum)
        if net.flag("adam"):
            betas = net.number("b1", 0.9), net.number("b2", 0.999)
            if not all(0 <= beta < 1 for beta in betas):
                raise net.error("B1 or B2 is out of range", "Give numbers from 0 to below 1.", "b1")
            self._optimiser = torch.optim.Adam(options, betas=betas, eps=abs(net.number("eps", 1e-6)))

    def step(self, parts: Iterable[tuple[Pixels, Targets]]) -> float:
        """Learn from an iteration's subdivisions, and return Darknet's loss: Σδ² for each image and head."""
        schedule = self.schedule
        total = 0.0
        stop = max((index for index, until in self._stops.items() if until > self.iteration), default=-1)
        for index, block in self.net.blocks.items():
            block.requires_grad_(int(index) > stop)
        self._optimiser.zero_grad()
        for part, (pixels, targets) in enumerate(parts):
            images = to_images(pixels, self.device)
            with torch.autocast(self.device.type, torch.bfloat16, self._bfloat16):
                raw = [x.float() for x in self.net(images)]
            heads = self.net.network_for(images).heads
            seen = self.iteration * schedule.batch + (part + 1) * schedule.part
            deltas = [
                self._delta(head, x.detach(), targets, seen) for head, x in zip(heads, raw, strict=True)
            ]
            pushes = [(x * delta).sum() for x, delta in zip(raw, deltas, strict=True) if x.requires_grad]
            if pushes:
                (-torch.stack(pushes).sum() / schedule.batch).backward()
            total += sum(delta.square().sum().item() for delta in deltas) / len(heads)
        if not math.isfinite(total):
            raise DivergedError
        self.iteration += 1
        for group in self._optimiser.param_groups:
            group["lr"] = group["share"] * schedule.rate(self.iteration)
        self._optimiser.step()
        return total / schedule.batch

    def model(self) -> Model:
        if not all(tensor.isfinite().all() for tensor in self.net.state_dict().values()):
            raise DivergedError
        return replace(self.net.to_model(), seen=self.iteration * self.schedule.batch)

    def _delta(self, head: Head, raw: Tensor, targets: Targets, seen: int) -> Tensor:
        if isinstance(head, RegionHead):
            return -torch.autograd.grad(region_loss(head, raw.requires_grad_(), targets, seen).sum(), raw)[0]
        return self._deltas[head.index](head, raw, targets)
