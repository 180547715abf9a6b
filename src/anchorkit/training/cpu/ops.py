"""PyTorch's primitives, with its slow ones for a CPU replaced."""

from typing import Any

import numba
import numpy as np
import torch
from torch import Tensor, nn

from anchorkit.backends.pytorch import TorchOps
from anchorkit.network.layers import Convolution
from anchorkit.training.cpu import kernels


class FusedOps(TorchOps):
    """Runs a learning batch norm together with the swish after it. Call `start_kernels` first."""

    def convolve(self, x: Tensor, layer: Convolution) -> Tensor:
        block = self.block(layer)
        pixels = len(x) * layer.shape.height * layer.shape.width
        if layer.activation != "swish" or block.norm is None or not block.norm.training or pixels == 1:
            return super().convolve(x, layer)
        return norm_and_swish(block.convolve(x), block.norm)


def start_kernels(dtype: torch.dtype) -> bool:
    """Compile or load the kernels for maps of this type, and return whether they can be used.

    They need OpenMP, with which Numba uses PyTorch's own threads. Others would compete with those for cores.
    """
    threads = torch.get_num_threads()
    config: Any = numba.config
    config.THREADING_LAYER_PRIORITY = ["omp", "tbb", "workqueue"]
    numba.set_num_threads(min(threads, config.NUMBA_NUM_THREADS))
    torch.set_num_threads(threads)  # Numba sets OpenMP's number as it starts.
    if config.DISABLE_JIT or numba.threading_layer() != "omp":  # type: ignore[attr-defined]
        return False
    with torch.enable_grad():
        norm_and_swish(torch.ones(2, 1, 1, 1, dtype=dtype), nn.BatchNorm2d(1)).sum().backward()
    return True


def norm_and_swish(x: Tensor, norm: nn.BatchNorm2d) -> Tensor:
    """Return `silu(norm(x))` for a batch norm in training, and move its running statistics."""
    return _NormAndSwish.apply(_channels_last(x), norm.weight, norm.bias, norm)


class _NormAndSwish(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor, norm: Any) -> Tensor:
        y = torch.empty_like(x)
        running = norm.running_mean.numpy(), norm.running_var.numpy()
        ctx.statistics = kernels.forward(
            _flat(x),
            _flat(y),
            weight.detach().numpy(),
            bias.detach().numpy(),
            running,
            norm.momentum,
            norm.eps,
            torch.get_num_threads(),
        )
        ctx.save_for_backward(x)
        return y

    @staticmethod
    def backward(ctx: Any, y_grad: Tensor) -> tuple[Tensor, Tensor, Tensor, None]:
        (x,) = ctx.saved_tensors
        x_grad = torch.empty_like(x)
        bias_grad, weight_grad = kernels.backward(
            _flat(x), _flat(_channels_last(y_grad)), _flat(x_grad), ctx.statistics, torch.get_num_threads()
        )
        return x_grad, torch.from_numpy(weight_grad), torch.from_numpy(bias_grad), None


def _channels_last(x: Tensor) -> Tensor:
    return x.contiguous(memory_format=torch.channels_last)


def _flat(x: Tensor) -> np.ndarray[Any, Any]:
    """Return the memory of a map with channels last, as the kernels take it."""
    x = x.detach()
    values = x.view(torch.uint16) if x.dtype == torch.bfloat16 else x
    return values.numpy().transpose(0, 2, 3, 1).reshape(-1)
