"""A convolution's arrays, and Darknet's weights file."""

import math
import struct
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

import numpy as np

from anchorkit.errors import AnchorkitError
from anchorkit.files import MEGABYTE, read_bytes
from anchorkit.geometry import Floats
from anchorkit.geometry.arrays import freeze_arrays
from anchorkit.network.graph import Network
from anchorkit.network.layers import Convolution

# Batch norm divides by √(variance + ε), as Darknet does on a GPU and AlexeyAB's fork does everywhere.
EPSILON = 1e-5
MAX_WEIGHTS_BYTES = 2048 * MEGABYTE
# The count of images seen, which ends the header, grew from 4 bytes to 8 in version 0.2.
_SHORT_HEADER, _LONG_HEADER = 16, 20


@dataclass(frozen=True, eq=False)
class ConvWeights:
    """`kernel` is out × in/groups × k × k. `norm` is 3×out (scale, mean, variance) under batch norm."""

    kernel: Floats
    bias: Floats
    norm: Floats | None = None

    def __post_init__(self) -> None:
        freeze_arrays(self)

    def folded(self) -> "ConvWeights":
        """Return weights that compute the same without batch norm."""
        if self.norm is None:
            return self
        scale, mean, variance = self.norm
        gain = scale / np.sqrt(variance + EPSILON)
        return ConvWeights(self.kernel * gain[:, None, None, None], self.bias - mean * gain)

    def with_unit_variance(self) -> "ConvWeights":
        """Return weights that compute the same with a variance of 1, at which every reader's ε agrees."""
        if self.norm is None:
            return self
        scale, mean, variance = self.norm
        gain = np.sqrt((1 + EPSILON) / (variance + EPSILON))
        norm = np.stack([scale, mean * gain, np.ones_like(variance)])
        return replace(self, kernel=self.kernel * gain[:, None, None, None], norm=norm)


Weights = Mapping[int, ConvWeights]  # by layer index


def random_weights(network: Network, rng: np.random.Generator) -> dict[int, ConvWeights]:
    """He initialisation, which keeps the signal's size through rectified layers."""
    weights = {}
    for layer in network.convolutions:
        deviation = math.sqrt(2 / math.prod(layer.kernel_shape[1:]))
        kernel = rng.standard_normal(layer.kernel_shape, dtype=np.float32) * deviation
        zeros = np.zeros(layer.filters, np.float32)
        norm = np.stack([zeros + 1, zeros, zeros + 1]) if layer.normalised else None
        weights[layer.index] = ConvWeights(kernel, zeros, norm)
    return weights


def stored_values(layers: Iterable[Convolution]) -> int:
    """Return how many float32 values these layers take in a weights file."""
    return sum(
        layer.filters * (4 if layer.normalised else 1) + math.prod(layer.kernel_shape) for layer in layers
    )


class WeightsFile(NamedTuple):
    """A weights file's content. It holds no shapes: a network gives it those."""

    path: Path
    seen: int
    header_bytes: int
    body: memoryview

    @classmethod
    def read(cls, path: Path) -> "WeightsFile":
        data = read_bytes(path, MAX_WEIGHTS_BYTES)
        major, minor = struct.unpack_from("<II", data.ljust(8))
        if len(data) < 20 or max(major, minor) >= 1000:
            raise AnchorkitError(
                "this is not a Darknet weights file", "Give a .weights file, and check its download.", path
            )
        header_bytes = _LONG_HEADER if 10 * major + minor >= 2 else _SHORT_HEADER
        seen = int.from_bytes(data[12:header_bytes], "little")
        return cls(path, seen, header_bytes, memoryview(data)[header_bytes:])

    def unpack(self, network: Network, *, partial: bool = False) -> dict[int, ConvWeights]:
        """Return arrays for every convolution or, if `partial`, for those before the file ends."""
        ends = list(accumulate(4 * stored_values([layer]) for layer in network.convolutions))
        needed = ends[-1] if ends else 0
        lengths = ends if partial else [needed]
        body = next((body for body in self._bodies() if len(body) in lengths), None)
        if body is None:
            cause = ", and it does not end at a layer" if partial else ""
            if self.header_bytes == _SHORT_HEADER and len(self.body) - 4 in lengths:
                cause = ": 4 stray bytes follow either its header or its last layer"
            raise AnchorkitError(
                f"the file has {self.header_bytes + len(self.body):,} bytes, "
                f"but {network.file or 'the network'} needs {self.header_bytes + needed:,}{cause}",
                "Use the cfg they were trained with (check classes and filters), or copy them again.",
                self.path,
            )
        weights = {}
        for layer, start, end in zip(network.convolutions, [0, *ends], ends, strict=False):
            if end <= len(body):
                weights[layer.index] = self._unpack_layer(layer, np.frombuffer(body[start:end], "<f4"))
        return weights

    def with_its_classes(self, network: Network) -> Network:
        """Return the detector with the number of classes that makes it as long as this file, if any does."""
        one, two = (4 * stored_values(network.with_heads(classes=count).convolutions) for count in (1, 2))
        for body in self._bodies():
            more, rest = divmod(len(body) - one, two - one)
            if more >= 0 and not rest:
                return network.with_heads(classes=1 + more)
        return network

    def _bodies(self) -> list[memoryview]:
        """Return the possible bodies of the file. Only one can have a length that fits the network.

        Some PyTorch ports write the long header under a version that means the short one. Its last four
        bytes are then zero, as the upper half of the count of images seen.
        """
        if self.header_bytes == _SHORT_HEADER and self.body[:4] == bytes(4):
            return [self.body, self.body[4:]]
        return [self.body]

    def _unpack_layer(self, layer: Convolution, values: Floats) -> ConvWeights:
        bias, norm, kernel = np.split(values, [layer.filters, len(values) - math.prod(layer.kernel_shape)])
        if not np.isfinite(values).all() or (norm[2 * layer.filters :] <= -EPSILON).any():
            raise AnchorkitError(
                f"layer {layer.index} holds NaN, infinity or a negative variance",
                "The training diverged, or this is the wrong cfg. Use an earlier backup.",
                self.path,
            )
        return ConvWeights(
            kernel.reshape(layer.kernel_shape), bias, norm.reshape(3, -1) if norm.size else None
        )


def pack_weights(weights: Weights, seen: int) -> bytes:
    """Return the bytes of a weights file, version 0.2.0."""
    parts = [struct.pack("<iiiQ", 0, 2, 0, seen)]
    for _, layer in sorted(weights.items()):
        arrays = (layer.bias, layer.norm, layer.kernel)
        parts += [array.astype("<f4", copy=False).tobytes() for array in arrays if array is not None]
    return b"".join(parts)


def weights_file_bytes(network: Network) -> int:
    """Return the size of the weights file that fits a network."""
    return _LONG_HEADER + 4 * stored_values(network.convolutions)
