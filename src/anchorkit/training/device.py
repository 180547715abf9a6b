"""The processor that training runs on, and how the process is set up for it."""

import ctypes
import math
import platform
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import torch

from anchorkit.backends.pytorch import TorchNetwork, TorchOps, memory_format
from anchorkit.errors import AnchorkitError, notices
from anchorkit.network import Model
from anchorkit.process import usable_cpus

MAX_STEP_VALUES = 25_000_000_000
_MOST_WORKERS = 8
_GPU_BATCHES = 16, 32
_BYTES_A_VALUE = 12  # A step keeps about three float32 maps for each layer.


def pick_device(name: str | None) -> torch.device:
    """Return the named device, or else CUDA if there is a GPU, or else the CPU. MPS must be named."""
    name = (name or ("cuda" if torch.cuda.is_available() else "cpu")).lower()
    gpus = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    known = ["cpu", *["cuda"] * bool(gpus), *gpus, *["mps"] * torch.backends.mps.is_available()]
    if name not in known:
        raise AnchorkitError(f"this machine has no device {name!r}", f"Choose from: {', '.join(known)}.")
    return torch.device(name)


def mixes_precision(device: torch.device, *, suits_model: bool) -> bool:
    """Whether to mix precision by default: on CUDA, and for a model that it suits, on a CPU with bfloat16."""
    if device.type == "cpu":
        return suits_model and torch.cpu._is_avx512_bf16_supported()
    return device.type == "cuda"


def has_gpu_bfloat16(device: torch.device) -> bool:
    """Return whether this is a GPU that computes in bfloat16."""
    return device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)


def timed_batch(device: torch.device, model: Model, usual: int) -> int:
    """Return the batch of a run that is measured in time.

    A GPU takes about as long over a small model's step whatever its batch, so it takes
    a larger one, if half the GPU's free memory holds it. In a run of epochs, that would only cost steps.
    """
    if device.type != "cuda":
        return usual
    image_bytes = _BYTES_A_VALUE * sum(math.prod(layer.shape) for layer in model.network.layers)
    room = torch.cuda.mem_get_info(device)[0] / 2
    return max((batch for batch in _GPU_BATCHES if usual < batch <= room / image_bytes), default=usual)


def default_workers(device: torch.device) -> int:
    """Return how many threads prepare batches. On a CPU they would only take turns with the network."""
    return 0 if device.type == "cpu" else min(_MOST_WORKERS, usable_cpus())


def network_to_train(
    model: Model, images: int, device: torch.device, frozen: int = 0, *, mixed_precision: bool = False
) -> TorchNetwork:
    """Put a model on the device, for steps of this many images. Refuse steps that no machine could hold."""
    values = images * sum(math.prod(layer.shape) for layer in model.network.layers)
    if values > MAX_STEP_VALUES:
        raise AnchorkitError(
            f"{images:,} images at {model.resize.size} would keep over {4 * values // 10**9:,} GB",
            "Use a smaller batch or input, or more subdivisions.",
        )
    _keep_freed_memory()
    net = TorchNetwork(model, frozen, _fastest_ops(model, device, frozen, mixed_precision))
    return net.to(device, memory_format=memory_format(device))  # type: ignore[call-overload]


def _fastest_ops(model: Model, device: torch.device, frozen: int, mixed_precision: bool) -> type[TorchOps]:
    """The fused kernels need threads that they share with PyTorch, which Numba has only on Linux."""
    learning = [layer for layer in model.network.convolutions if layer.index >= frozen]
    fusable = any(layer.normalised and layer.activation == "swish" for layer in learning)
    if not (fusable and device.type == "cpu" and sys.platform == "linux"):
        return TorchOps
    with suppress(ImportError):
        from anchorkit.training.cpu.ops import FusedOps, start_kernels

        if start_kernels(torch.bfloat16 if mixed_precision else torch.float32):
            return FusedOps
    notices.info("Steps would be faster with Numba and OpenMP, which is Debian's package libgomp1.")
    return TorchOps


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Seed PyTorch's generators, which dropout draws from, and restore the caller's afterwards."""
    with torch.random.fork_rng([device] if device.type == "cuda" else []):
        torch.manual_seed(seed)
        yield


def release_freed_memory() -> None:
    """Give back what `_keep_freed_memory` has kept. The blocks of one input size seldom suit the next."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def _keep_freed_memory() -> None:
    """Stop glibc giving large blocks back to the kernel: faulting them in again slows each step by half."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold = -1
        mmap_max = -4
        libc = ctypes.CDLL(None)
        libc.mallopt(mmap_max, 0)
        libc.mallopt(trim_threshold, 2**31 - 1)
