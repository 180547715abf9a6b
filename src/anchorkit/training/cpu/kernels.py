"""Batch norm and swish as one operation, compiled by Numba.

PyTorch makes more passes over a feature map for the two, and keeps a second copy of it for the gradient.
Maps here are flat, with channels last. They hold float32, or the bits of bfloat16 as uint16.

Each of `parts` threads takes a stretch of a map, a block of whole pixels at a time. The channels' values are
repeated to a block's length, so that the inner loops are long enough for vector instructions.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import njit, prange
from numba.core.cpu_options import ParallelOptions
from numba.extending import register_jitable
from numpy import float32

type Array = Any
type Number = Any

_BLOCK = 512  # A block has at most this many values, unless one pixel has more.
# Sums may be reordered, but NaN is still passed on, so that a diverging run is noticed.
_OPTIONS: dict[str, Any] = {"fastmath": {"arcp", "contract", "nsz", "reassoc"}, "error_model": "numpy"}
_helper = register_jitable(**_OPTIONS)


def _kernel(function: Callable[..., Array]) -> Callable[..., Array]:
    """Compile on the first call, with only the `prange` loops in parallel, and keep the code on the disk."""
    serial = ("comprehension", "fusion", "inplace_binop", "numpy", "reduction", "setitem", "stencil")
    parallel: Any = ParallelOptions(dict.fromkeys(serial, False))  # type: ignore[no-untyped-call]
    try:
        return njit(function, parallel=parallel, cache=True, **_OPTIONS)
    except RuntimeError:  # Neither the package's folder nor the user's cache can be written.
        return njit(function, parallel=parallel, **_OPTIONS)


@_kernel
def forward(
    x: Array, y: Array, weight: Array, bias: Array, running: Array, momentum: float, eps: float, parts: int
) -> Array:
    """Fill `y` with swish of the normalised `x`, and move the `running` means and variances.

    Returns:
        For `backward`, four rows with each channel's mean, gain, bias and inverse deviation.
    """
    channels = len(weight)
    pixels = len(x) // channels
    norm = np.empty((4, channels), float32)
    # Sums are taken about the first pixel, since squares about zero could lose the variance to rounding.
    for channel in range(channels):
        norm[0, channel] = _widen(x[channel])
    origin = _repeated(norm, 1)[0]
    sums = np.zeros((parts, 2, len(origin)), float32)
    for part in prange(parts):
        _add_moments(x, origin, sums[part], _starts(len(x), len(origin), part, parts))
    totals = _by_channel(sums, channels)

    running_mean, running_variance = running
    for channel in range(channels):
        offset = totals[0, channel] / pixels
        mean = origin[channel] + offset
        variance = max(totals[1, channel] / pixels - offset * offset, 0.0)
        inverse = 1 / math.sqrt(variance + eps)
        norm[0, channel] = mean
        norm[1, channel] = weight[channel] * inverse
        norm[2, channel] = bias[channel]
        norm[3, channel] = inverse
        running_mean[channel] += momentum * (mean - running_mean[channel])
        running_variance[channel] += momentum * (variance * pixels / (pixels - 1) - running_variance[channel])

    repeated = _repeated(norm, 3)
    for part in prange(parts):
        _activate(x, y, repeated, _starts(len(x), len(origin), part, parts))
    return norm


@_kernel
def backward(x: Array, y_grad: Array, x_grad: Array, norm: Array, parts: int) -> Array:
    """Fill `x_grad`, and return two rows: the gradients of batch norm's bias and of its weight."""
    channels = norm.shape[1]
    pixels = len(x) // channels
    repeated = _repeated(norm, 3)
    block = repeated.shape[1]
    sums = np.zeros((parts, 2, block), float32)
    for part in prange(parts):
        _back_through_swish(x, y_grad, x_grad, repeated, sums[part], _starts(len(x), block, part, parts))
    grads = _by_channel(sums, channels)

    # Every pixel also moves the batch's mean and its variance.
    through_moments = np.empty((2, channels), float32)
    for channel in range(channels):
        grads[1, channel] *= norm[3, channel]
        through_moments[0, channel] = grads[0, channel] / pixels
        through_moments[1, channel] = grads[1, channel] * norm[3, channel] / pixels
    shared = _repeated(through_moments, 2)
    for part in prange(parts):
        _back_through_norm(x, x_grad, repeated, shared, _starts(len(x), block, part, parts))
    return grads


@_helper
def _add_moments(x: Array, origin: Array, sums: Array, starts: range) -> None:
    total, squares = sums[0], sums[1]
    for start in starts:
        block = x[start : start + len(origin)]
        for i in range(len(block)):
            value = _widen(block[i]) - origin[i]
            total[i] += value
            squares[i] += value * value


@_helper
def _activate(x: Array, y: Array, norm: Array, starts: range) -> None:
    mean, gain, bias = norm[0], norm[1], norm[2]
    for start in starts:
        stop = start + len(mean)
        block, out = x[start:stop], y[start:stop]
        for i in range(len(block)):
            z = (_widen(block[i]) - mean[i]) * gain[i] + bias[i]
            out[i] = _narrow(z * _sigmoid(z), block[i])


@_helper
def _back_through_swish(
    x: Array, y_grad: Array, z_grad: Array, norm: Array, sums: Array, starts: range
) -> None:
    """Fill `z_grad`, the gradient at batch norm's output, and sum it alone and times the centred `x`."""
    mean, gain, bias = norm[0], norm[1], norm[2]
    total, products = sums[0], sums[1]
    for start in starts:
        stop = start + len(mean)
        block, incoming, out = x[start:stop], y_grad[start:stop], z_grad[start:stop]
        for i in range(len(block)):
            centred = _widen(block[i]) - mean[i]
            z = centred * gain[i] + bias[i]
            gate = _sigmoid(z)
            grad = _widen(incoming[i]) * gate * (float32(1) + z * (float32(1) - gate))
            out[i] = _narrow(grad, block[i])
            total[i] += grad
            products[i] += grad * centred


@_helper
def _back_through_norm(x: Array, grad: Array, norm: Array, shared: Array, starts: range) -> None:
    """Turn the gradient at batch norm's output into that at its input, in place."""
    mean, gain = norm[0], norm[1]
    through_mean, through_variance = shared[0], shared[1]
    for start in starts:
        stop = start + len(mean)
        block, out = x[start:stop], grad[start:stop]
        for i in range(len(block)):
            own = _widen(out[i]) - through_mean[i] - (_widen(block[i]) - mean[i]) * through_variance[i]
            out[i] = _narrow(gain[i] * own, block[i])


@_helper
def _sigmoid(z: Number) -> Number:
    """Split e^−z into a power of two and a short Taylor series, since `math.exp` is not vectorised."""
    power = min(max(z * float32(-1 / math.log(2)), float32(-60)), float32(60))
    whole = np.rint(power)
    rest = (power - whole) * float32(math.log(2))
    series = float32(1 / 120)
    for coefficient in (float32(1 / 24), float32(1 / 6), float32(1 / 2), float32(1), float32(1)):
        series = series * rest + coefficient
    power_of_two = np.int32(np.int32(np.int32(whole) + 127) << 23).view(float32)
    return float32(1) / (float32(1) + series * power_of_two)


@_helper
def _widen(value: Number) -> Number:
    """Return a map's value as float32, whose upper half is a bfloat16."""
    if isinstance(value, np.uint16):
        return np.uint32(np.uint32(value) << 16).view(float32)
    return value


@_helper
def _narrow(value: Number, like: Number) -> Number:
    """Round a float32 to the type of `like`, which is a map's value."""
    if isinstance(like, np.uint16):
        return np.uint16(np.uint32(float32(value).view(np.uint32) + 0x8000) >> 16)
    return value


@_helper
def _starts(values: int, block: int, part: int, parts: int) -> range:
    """Return where each block of one thread's stretch starts."""
    blocks = (values + block - 1) // block
    return range(blocks * part // parts * block, blocks * (part + 1) // parts * block, block)


@_helper
def _repeated(by_channel: Array, rows: int) -> Array:
    """Return the first rows of the channels' values, each repeated to a block's length."""
    channels = by_channel.shape[1]
    block = np.empty((rows, max(1, _BLOCK // channels) * channels), float32)
    for row in range(rows):
        for start in range(0, block.shape[1], channels):
            for channel in range(channels):
                block[row, start + channel] = by_channel[row, channel]
    return block


@_helper
def _by_channel(sums: Array, channels: int) -> Array:
    """Add parts×2×block sums up to 2×channels."""
    totals = np.zeros((2, channels), float32)
    for part in range(len(sums)):
        for row in range(2):
            for start in range(0, sums.shape[2], channels):
                for channel in range(channels):
                    totals[row, channel] += sums[part, row, start + channel]
    return totals
