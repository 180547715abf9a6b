"""3×3 convolutions with less arithmetic, for ONNX Runtime on a CPU.

Winograd's method gives a tile of m×m outputs from (m + 2)² products a pair of channels, in place of 9m²
(Lavin and Gray, "Fast algorithms for convolutional neural networks", 2016). Its transforms and its products
are all matrix multiplications here, so the graph needs only standard operators.
"""

import math
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from anchorkit.backends.onnx_graph import INPUT, Builder, Value, empty_graph
from anchorkit.backends.onnx_proto import ModelProto, declare
from anchorkit.geometry import Floats, Ints
from anchorkit.network import Model, Network
from anchorkit.network.layers import Convolution
from anchorkit.process import usable_memory

_POINTS = 0, 1, -1, 0.5, -2  # These keep float32's rounding small.
_TILE_SIDES = 2, 3, 4
_LANES = 16  # A product works on so many tiles at once.
# Moving a transformed weight, or a transformed value of a map, takes about as long as so many products.
_WEIGHT_COST = 22
_VALUE_COST = 70
_LEAST_SAVING = 0.15
_MOST_MEMORY = 0.2  # The transformed kernels may take this share of the machine's.


class Transforms(NamedTuple):
    """A flattened tile's outputs are `outputs @ ((kernel @ weights) * (inputs @ values))`."""

    inputs: Floats
    kernel: Floats
    outputs: Floats


@cache
def transforms(side: int) -> Transforms:
    """Derive the matrices for tiles of this side, from evaluating polynomials at `_POINTS` and infinity."""

    def evaluation(terms: int) -> Floats:
        return np.vstack([np.vander(_POINTS[: side + 1], terms, increasing=True), np.eye(terms)[-1]])

    along_one_axis = np.linalg.inv(evaluation(side + 2)).T, evaluation(3), evaluation(side).T
    return Transforms(*(np.kron(matrix, matrix) for matrix in along_one_axis))


def _cost(layer: Convolution, side: int | None) -> int:
    """Estimate a layer's time in products, with tiles of this side or with none."""
    filters, height, width = layer.shape
    if side is None:
        return math.prod(layer.kernel_shape) * height * width
    channels, tiles = layer.kernel_shape[1], math.ceil(height / side) * math.ceil(width / side)
    products = channels * filters * max(tiles + -tiles % _LANES, _WEIGHT_COST)
    return (side + 2) ** 2 * (products + _VALUE_COST * tiles * (channels + filters))


def tile_sides(network: Network) -> dict[int, int]:
    """Return the best tile for each layer that gains, or nothing if the gain is small or memory is short."""
    sides, saving, kernel_bytes = {}, 0, 0
    for layer in network.convolutions:
        if (layer.size, layer.stride, layer.padding, layer.dilation, layer.groups) == (3, 1, 1, 1, 1):
            cost, side = min((_cost(layer, side), side) for side in _TILE_SIDES)
            if cost < (1 - _LEAST_SAVING) * _cost(layer, None):
                sides[layer.index] = side
                saving += _cost(layer, None) - cost
                kernel_bytes += 4 * (side + 2) ** 2 * math.prod(layer.kernel_shape[:2])
    gains = saving > _LEAST_SAVING * sum(_cost(one, None) for one in network.convolutions)
    return sides if gains and kernel_bytes < _MOST_MEMORY * usable_memory() else {}


def winograd_graph(model: Model, sides: dict[int, int]) -> tuple[ModelProto, dict[str, Floats]]:
    """Return the raw graph for one image, and the transformed kernels, which are further inputs to it.

    As inputs, those large arrays are never copied, and every session shares them.
    """
    proto = empty_graph(model.network)
    builder = _TiledBuilder(proto.graph, model.weights, sides=sides)
    builder.heads(model.network, model.network.run(builder, Value(builder, INPUT)))
    return proto, builder.kernels


@dataclass(eq=False)
class _TiledBuilder(Builder):
    sides: dict[int, int] = field(default_factory=dict)
    kernels: dict[str, Floats] = field(default_factory=dict)

    def convolve(self, x: Value, layer: Convolution) -> Value:
        if not (side := self.sides.get(layer.index)):
            return super().convolve(x, layer)
        folded = self.weights[layer.index].folded()
        filters, channels = folded.kernel.shape[:2]
        _, height, width = layer.shape
        points = (side + 2) ** 2
        sources = _sources(side, height, width)

        x = self._view(self.transpose(x, (0, 2, 3, 1)), -1, channels)
        x = self._rows(self.concat([x, self.constant(np.zeros((1, channels)))], 0), sources)
        x = self._times(transforms(side).inputs, self._view(x, points, -1))
        x = self.transpose(self._view(x, points, -1, channels), (0, 2, 1))
        # ONNX Runtime copies a product's second matrix before it starts, so the large one goes first.
        x = self.node("MatMul", self._transformed(folded.kernel, side), x)
        x = self._times(transforms(side).outputs, self._view(x, points, -1))
        x = self.transpose(self._view(x, side * side, filters, -1), (0, 2, 1))
        x = self._rows(self._view(x, -1, filters), _results(side, height, width))
        x = layer.activate(self, self._view(x, 1, height, width, filters) + self.constant(folded.bias))
        return self.transpose(x, (0, 3, 1, 2))

    def _rows(self, x: Value, numbers: Ints) -> Value:
        return self.node("Gather", x, self.stored(numbers, np.int32))

    def _view(self, x: Value, *shape: int) -> Value:
        return self.node("Reshape", x, self.stored(shape, np.int64))

    def _times(self, matrix: Floats, x: Value) -> Value:
        return self.node("MatMul", self.constant(matrix), x)

    def _transformed(self, kernel: Floats, side: int) -> Value:
        values = transforms(side).kernel.astype(np.float32) @ kernel.reshape(-1, 9).T
        name = f"kernel_{len(self.kernels)}"
        self.kernels[name] = values.reshape(1, -1, *kernel.shape[:2])
        self.graph.input.append(declare(name, self.kernels[name].shape[1:]))
        return Value(self, name)


def _sources(side: int, height: int, width: int) -> Ints:
    """Return the pixel that each point of each tile reads. Padding is the pixel after the last."""
    pixels = np.arange(height * width).reshape(height, width)
    padding = [(1, 1 + -length % side) for length in (height, width)]
    padded = np.pad(pixels, padding, constant_values=pixels.size)
    return sliding_window_view(padded, (side + 2, side + 2))[::side, ::side].transpose(2, 3, 0, 1)


def _results(side: int, height: int, width: int) -> Ints:
    """Return where each pixel lies among the tiles' outputs."""
    rows, columns = math.ceil(height / side), math.ceil(width / side)
    places = np.arange(side * side * rows * columns).reshape(side, side, rows, columns)
    return places.transpose(2, 0, 3, 1).reshape(rows * side, columns * side)[:height, :width]
