"""The processor that training runs on, and how the process is set up for it."""

import ctypes
import math
import platform
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from anchorkit.errors import AnchorkitError
from anchorkit.network import Network

MAX_STEP_VALUES = 25_000_000_000


def pick_device(name: str | None) -> torch.device:
    """CUDA if there is a GPU, else the CPU, unless one is named. Apple's MPS is used only if it is."""
    name = (name or ("cuda" if torch.cuda.is_available() else "cpu")).lower()
    gpus = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    known = ["cpu", *["cuda"] * bool(gpus), *gpus, *["mps"] * torch.backends.mps.is_available()]
    if name not in known:
        raise AnchorkitError(f"this machine has no device {name!r}", f"Choose from: {', '.join(known)}.")
    return torch.device(name)


def check_fits(network: Network, images: int) -> None:
    """Refuse a step whose layers' outputs, which training keeps, no machine could hold."""
    values = images * sum(math.prod(layer.shape) for layer in network.layers)
    if values > MAX_STEP_VALUES:
        raise AnchorkitError(
            f"{images:,} images at {network.resize.size} would keep over {4 * values // 10**9:,} GB",
            "Use a smaller batch or input, or more subdivisions.",
        )


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Seed PyTorch's generators, which dropout draws from, and restore the caller's afterwards."""
    with torch.random.fork_rng([device] if device.type == "cuda" else []):
        torch.manual_seed(seed)
        yield


def keep_freed_memory() -> None:
    """Stop glibc giving large blocks back to the kernel: faulting them in again slows each step by half."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_max = -1, -4
        libc = ctypes.CDLL(None)
        libc.mallopt(mmap_max, 0)
        libc.mallopt(trim_threshold, 2**31 - 1)
