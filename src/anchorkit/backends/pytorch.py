"""A network executed by PyTorch."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from anchorkit.geometry import Floats, Size
from anchorkit.network import Model, Network
from anchorkit.network.layers import Convolution
from anchorkit.network.weights import EPSILON, ConvWeights


class ConvBlock(nn.Module):
    """A convolution with its bias or batch norm."""

    def __init__(self, layer: Convolution, weights: ConvWeights) -> None:
        super().__init__()
        self.stride, self.padding, self.groups = layer.stride, layer.padding, layer.groups
        self.kernel = nn.Parameter(torch.tensor(weights.kernel))
        self.bias = nn.Parameter(torch.tensor(weights.bias))
        self.normalised = weights.norm is not None
        if weights.norm is not None:
            scale, mean, variance = (torch.tensor(row) for row in weights.norm)
            self.scale, self.mean, self.variance = nn.Parameter(scale), nn.Buffer(mean), nn.Buffer(variance)

    def forward(self, x: Tensor) -> Tensor:
        bias = None if self.normalised else self.bias
        x = functional.conv2d(x, self.kernel, bias, self.stride, self.padding, groups=self.groups)
        if not self.normalised:
            return x
        learning = self.training and x[:, 0].numel() > 1  # one value has no variance
        return functional.batch_norm(
            x, self.mean, self.variance, self.scale, self.bias, learning, eps=EPSILON
        )

    def to_weights(self) -> ConvWeights:
        def array(tensor: Tensor) -> Floats:
            return np.array(tensor.detach().cpu().numpy(), order="C")

        norm = array(torch.stack([self.scale, self.mean, self.variance])) if self.normalised else None
        return ConvWeights(array(self.kernel), array(self.bias), norm)


class TorchOps:
    """The primitives of `network.ops`. Without a `module` they serve for head arithmetic alone."""

    def __init__(self, device: torch.device, module: "TorchNetwork | None" = None) -> None:
        self.device, self.module = device, module

    def constant(self, values: Floats) -> Tensor:
        return torch.tensor(values, dtype=torch.float32, device=self.device)

    def convolve(self, x: Tensor, layer: Convolution) -> Tensor:
        assert self.module is not None
        return self.module.blocks[str(layer.index)](x)

    def max_pool(self, x: Tensor, size: int, stride: int, before: int, after: int) -> Tensor:
        if before or after:
            x = functional.pad(x, (before, after, before, after), value=-torch.inf)
        return functional.max_pool2d(x, size, stride)

    def mean_pool(self, x: Tensor) -> Tensor:
        return x.mean((2, 3), keepdim=True)

    def upsample(self, x: Tensor, stride: int) -> Tensor:
        return functional.interpolate(x, scale_factor=stride)

    def dropout(self, x: Tensor, probability: float) -> Tensor:
        if self.module is None or not self.module.training:
            return x
        kept = torch.rand(x.shape, generator=self.module.generator) >= probability
        return x * (kept.to(x.device) / (1 - probability))

    def rectify(self, x: Tensor, slope: float) -> Tensor:
        return functional.leaky_relu_(x, slope) if slope else x.relu_()

    def sigmoid(self, x: Tensor) -> Tensor:
        return x.sigmoid()

    def exp(self, x: Tensor) -> Tensor:
        return x.exp()

    def at_most(self, x: Tensor, limit: float) -> Tensor:
        return x.clamp(max=limit)

    def softmax(self, x: Tensor, axis: int) -> Tensor:
        return x.softmax(axis)

    def concat(self, parts: Sequence[Tensor], axis: int) -> Tensor:
        return torch.cat(list(parts), axis)

    def slice(self, x: Tensor, axis: int, start: int, stop: int) -> Tensor:
        return x.narrow(axis, start, stop - start)

    def reshape(self, x: Tensor, shape: Sequence[int]) -> Tensor:
        return x.reshape(len(x), *shape)

    def transpose(self, x: Tensor, order: Sequence[int]) -> Tensor:
        return x.permute(*order)


class TorchNetwork(nn.Module):
    """Maps N×C×H×W images, of any size that the cfg allows, to each head's raw tensor.

    Layers before `frozen` do not learn, and run with their batch norm folded.
    """

    def __init__(self, model: Model, frozen: int = 0, seed: int = 0) -> None:
        super().__init__()
        self.model = model
        self.generator = torch.Generator().manual_seed(seed)  # for dropout
        self.blocks = nn.ModuleDict()
        self._networks = {model.resize.size: model.network}
        for layer in model.network.convolutions:
            learns, weights = layer.index >= frozen, model.weights[layer.index]
            block = ConvBlock(layer, weights if learns else weights.folded())
            self.blocks[str(layer.index)] = block.requires_grad_(learns)

    def network_for(self, images: Tensor) -> Network:
        """The network laid out for the size of these images."""
        size = Size(images.shape[3], images.shape[2])
        if size not in self._networks:
            self._networks[size] = self.model.network.with_resize(self.model.resize.override(size))
        return self._networks[size]

    def forward(self, images: Tensor) -> list[Tensor]:
        return self.network_for(images).run(TorchOps(images.device, self), images)

    @torch.inference_mode()
    def predict(self, images: Floats) -> list[Floats]:
        """Boxes and scores as NumPy arrays: a runner for `Detector`."""
        device = next(self.parameters()).device
        batch = torch.from_numpy(images).to(device, memory_format=torch.channels_last)
        return [part.cpu().numpy() for part in self.network_for(batch).decode(TorchOps(device), self(batch))]

    def to_model(self) -> Model:
        """The model with the weights learnt so far."""
        learnt = {
            int(index): block.to_weights()
            for index, block in self.blocks.items()
            if isinstance(block, ConvBlock) and block.kernel.requires_grad
        }
        return replace(self.model, weights={**self.model.weights, **learnt})
