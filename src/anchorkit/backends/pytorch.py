"""A network executed by PyTorch."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, cast

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from anchorkit.geometry import Floats, Ints, Pixels, Size
from anchorkit.network import Model, Network
from anchorkit.network.joins import Shortcut
from anchorkit.network.layers import Convolution
from anchorkit.network.weights import EPSILON, ConvWeights


class ConvBlock(nn.Module):
    """A convolution with its bias or batch norm."""

    def __init__(self, layer: Convolution, weights: ConvWeights) -> None:
        super().__init__()
        inputs = layer.kernel_shape[1] * layer.groups
        geometry = layer.size, layer.stride, layer.padding, layer.dilation, layer.groups
        self._strided_groups = layer.groups > 1 and layer.stride > 1
        # Made without values, so that no random numbers are drawn.
        self.conv = nn.Conv2d(inputs, layer.filters, *geometry, bias=False, device="meta")
        self.conv.weight, bias = (nn.Parameter(torch.tensor(part)) for part in (weights.kernel, weights.bias))
        self.norm = None if weights.norm is None else nn.BatchNorm2d(layer.filters, EPSILON)
        if self.norm is None or weights.norm is None:
            self.conv.bias = bias
        else:
            scale, self.norm.running_mean, self.norm.running_var = map(torch.tensor, weights.norm)
            self.norm.weight = nn.Parameter(scale)
            self.norm.bias = bias

    def convolve(self, x: Tensor) -> Tensor:
        """Apply the convolution, without its batch norm."""
        if self._strided_groups and x.requires_grad and x.dtype == torch.bfloat16 and x.is_cpu:
            # oneDNN has no fast code for this gradient in bfloat16, which takes 40 times as long as float32.
            with torch.autocast("cpu", enabled=False):
                return self.conv(x.float()).bfloat16()
        return self.conv(x)

    def forward(self, x: Tensor) -> Tensor:
        x = self.convolve(x)
        norm = self.norm
        if norm is not None and norm.training and x[:, 0].numel() == 1:  # one value has no variance
            return functional.batch_norm(
                x, norm.running_mean, norm.running_var, norm.weight, norm.bias, eps=norm.eps
            )
        return x if norm is None else norm(x)

    def to_weights(self) -> ConvWeights:
        def array(tensor: Tensor | None) -> Floats:
            assert tensor is not None
            return np.array(tensor.detach().float().cpu().numpy(), order="C")

        if self.norm is None:
            return ConvWeights(array(self.conv.weight), array(self.conv.bias))
        rows = self.norm.weight, self.norm.running_mean, self.norm.running_var
        return ConvWeights(array(self.conv.weight), array(self.norm.bias), np.stack(list(map(array, rows))))


class TorchOps:
    """The primitives of `network.ops`. Without a `module` they serve for head arithmetic alone."""

    def __init__(self, device: torch.device, module: "TorchNetwork | None" = None) -> None:
        self.device = device
        self.module = module

    def constant(self, values: Floats | Tensor) -> Tensor:
        """A tensor from `constants` is on the device already."""
        return values if isinstance(values, Tensor) else upload(np.array(values, np.float32), self.device)

    def constants(self, *arrays: Floats) -> Sequence[Tensor]:
        """Upload arrays of M rows each, all in one piece."""
        return self.constant(np.hstack(arrays)).split([array.shape[1] for array in arrays], dim=1)

    def indices(self, *arrays: Ints) -> Sequence[Tensor]:
        """Upload integer arrays of one shape, all in one piece."""
        return upload(np.array(arrays, np.int64), self.device).unbind()

    def block(self, layer: Convolution) -> ConvBlock:
        assert self.module is not None
        return cast(ConvBlock, self.module.blocks[str(layer.index)])

    def convolve(self, x: Tensor, layer: Convolution) -> Tensor:
        x = self.block(layer)(x)
        if self.module and layer.index in self.module.output_layers:
            # In 16 bits a sigmoid reaches exactly 1, where a confident mistake gets no gradient.
            x = x.float()
        return layer.activate(self, x)

    def max_pool(self, x: Tensor, size: int, stride: int, before: int, after: int) -> Tensor:
        if before or after:
            x = functional.pad(x, (before, after, before, after), value=-torch.inf)
        return functional.max_pool2d(x, size, stride)

    def mean_pool(self, x: Tensor) -> Tensor:
        return x.mean((2, 3), keepdim=True)

    def upsample(self, x: Tensor, stride: int) -> Tensor:
        return functional.interpolate(x, scale_factor=stride)

    def dropout(self, x: Tensor, probability: float) -> Tensor:
        return functional.dropout(x, probability, self.module is not None and self.module.training)

    def rectify(self, x: Tensor, slope: float) -> Tensor:
        return functional.leaky_relu_(x, slope) if slope else x.relu_()

    def mish(self, x: Tensor) -> Tensor:
        return functional.mish(x)

    def swish(self, x: Tensor) -> Tensor:
        return functional.silu(x, inplace=not x.requires_grad)

    def tanh(self, x: Tensor) -> Tensor:
        return x.tanh()

    def scale(self, x: Tensor, factor: float) -> Tensor:
        return x * factor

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
        return x.reshape(x.shape[0], *shape)

    def transpose(self, x: Tensor, order: Sequence[int]) -> Tensor:
        return x.permute(*order)


class TorchNetwork(nn.Module):
    """Maps N×C×H×W images, of any size that the cfg allows, to each head's raw tensor.

    Layers before `frozen` do not learn, and run with their batch norm folded. `ops` executes the layers.
    """

    def __init__(self, model: Model, frozen: int = 0, ops: type[TorchOps] = TorchOps) -> None:
        super().__init__()
        self.model = model
        self.frozen = frozen
        self._ops = ops
        self.blocks = nn.ModuleDict()
        self.output_layers = model.network.output_convolutions
        branches = {layer.index - 1 for layer in model.network.layers if isinstance(layer, Shortcut)}
        # A rectified branch has a mean above zero, so skipping it would shift what follows.
        linear = {layer.index for layer in model.network.convolutions if layer.activation == "linear"}
        self._skippable = {index for index in branches & linear if index >= frozen}
        self._networks = {model.resize.size: model.network}
        for layer in model.network.convolutions:
            learns = layer.index >= frozen
            weights = model.weights[layer.index]
            block = ConvBlock(layer, weights if learns else weights.folded())
            self.blocks[str(layer.index)] = block.requires_grad_(learns)

    def network_for(self, images: Tensor) -> Network:
        """Return the network laid out for the size of these images."""
        size = Size(int(images.shape[3]), int(images.shape[2]))
        if size not in self._networks:
            self._networks[size] = self.model.network.with_resize(self.model.resize.override(size))
        return self._networks[size]

    def forward(self, images: Tensor, drop_path: float = 0) -> list[Tensor]:
        """Return the raw tensor of each output.

        `drop_path` is each image's chance to skip each learning residual block with a linear end.
        """

        def tap(index: int, x: Tensor) -> Tensor:
            if drop_path and index in self._skippable:
                return x * functional.dropout(x.new_ones(len(x), 1, 1, 1), drop_path)
            return x

        return self.network_for(images).run(self._ops(images.device, self), images, tap)

    def decode(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """N×A×4 corners in input pixels and N×A×classes scores, before NMS."""
        network = self.network_for(images)
        network.require_detector()
        return network.decode(TorchOps(images.device), [raw.float() for raw in self(images)])

    @torch.inference_mode()
    def predict(self, pixels: Pixels) -> list[Floats]:
        """Return the raw outputs for N×H×W×C pixels as NumPy arrays. It serves as a `Detector`'s runner."""
        return [raw.cpu().numpy() for raw in self(to_images(pixels, next(self.parameters()).device))]

    def to_model(self) -> Model:
        """Return the model with the weights learnt so far."""
        learnt = {
            int(index): block.to_weights()
            for index, block in self.blocks.items()
            if isinstance(block, ConvBlock) and int(index) >= self.frozen
        }
        return replace(self.model, weights={**self.model.weights, **learnt})


def upload(values: NDArray[Any], device: torch.device) -> Tensor:
    """Return an array as a tensor on the device. A pinned copy does not wait for the GPU's queue."""
    tensor = torch.from_numpy(values)
    return tensor.pin_memory().to(device, non_blocking=True) if device.type == "cuda" else tensor.to(device)


def to_images(pixels: Pixels, device: torch.device) -> Tensor:
    """N×H×W×C pixels as the N×C×H×W fractions that a network takes."""
    images = upload(pixels, device).permute(0, 3, 1, 2).to(torch.float32, copy=True).div_(255)
    return images if memory_format(device) == torch.channels_last else images.contiguous()


def memory_format(device: torch.device) -> torch.memory_format:
    """Channels last is fastest. On MPS it breaks batch norm's gradients (PyTorch's issue 181411)."""
    return torch.contiguous_format if device.type == "mps" else torch.channels_last


def has_cuda() -> bool:
    return torch.cuda.is_available()


def float32_runner(model: Model, device: str) -> Callable[[Pixels], list[Floats]]:
    """Return a runner for `Detector`, with batch norm folded, and with cuDNN's TF32 turned off."""
    net = TorchNetwork(model, frozen=len(model.network.layers)).eval().to(device)
    lock = threading.Lock()

    def run(pixels: Pixels) -> list[Floats]:
        with lock, torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
            return net.predict(pixels)

    return run
