"""A network recorded in 8 bits, as the quantising nodes that runtimes turn into integer kernels."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from anchorkit.backends.onnx_graph import INPUT, Builder, Value, empty_graph
from anchorkit.backends.onnx_proto import GraphProto, ModelProto
from anchorkit.backends.onnx_runtime import OnnxRunner
from anchorkit.geometry import Floats
from anchorkit.network import Model, Network, joins, layers
from anchorkit.network.layers import Convolution

# These only move values about, so 8 bits pass through them unchanged.
_MOVERS = (layers.MaxPool, layers.Upsample, layers.Reorg, layers.Dropout, joins.Route)
# Without VNNI, x86 sums pairs of products in 16 bits, which full 8-bit weights can overflow.
_DENSE_LEVELS = 63
_DEPTHWISE_LEVELS = 127


class Group(NamedTuple):
    """Layers whose outputs meet, and so share one range; and the convolutions that read them."""

    sources: frozenset[int]
    readers: frozenset[int]


Ranges = Mapping[Group, tuple[float, float]]


def groups_of(network: Network) -> list[Group]:
    """Return the groups of tensors that convolutions read. Layer -1 is the input image."""
    origins = {-1: frozenset([-1])}
    groups: list[Group] = []
    for layer in network.layers:
        read = frozenset[int]().union(*(origins[source] for source in layer.inputs))
        moves = isinstance(layer, _MOVERS) and getattr(layer, "scale", 1) == 1
        origins[layer.index] = frozenset([layer.index, *(read if moves else ())])
        if isinstance(layer, Convolution):
            met = [group for group in groups if group.sources & read]
            sources = read.union(*(group.sources for group in met))
            readers = frozenset([layer.index]).union(*(group.readers for group in met))
            groups = [*(group for group in groups if group not in met), Group(sources, readers)]
    return groups


def measure_ranges(model: Model, batches: Iterable[Floats]) -> Ranges:
    """Measure each group's lowest and highest value in an image, averaged over images to cut outliers."""
    groups = groups_of(model.network)
    proto = empty_graph(model.network)
    builder = Builder(proto.graph, model.weights)
    tensors: dict[int, Value] = {}
    model.network.run(builder, Value(builder, INPUT), lambda index, x: tensors.setdefault(index, x))
    for number, group in enumerate(groups):
        for kind in ("Min", "Max"):
            sources = (tensors[index] for index in group.sources)
            ends = [builder.node(f"Reduce{kind}", x, axes=[1, 2, 3], keepdims=0) for x in sources]
            builder.output(builder.node(kind, *ends), f"{kind}{number}", ())
    runner = OnnxRunner(proto.SerializeToString())
    means = np.mean([runner(images) for images in batches], axis=0).reshape(-1, 2).tolist()
    return {group: (min(low, 0), max(high, 1e-6)) for group, (low, high) in zip(groups, means, strict=True)}


class _Int8Builder(Builder):
    def __init__(self, graph: GraphProto, model: Model, ranges: Ranges) -> None:
        super().__init__(graph, model.weights)
        self._written = {index: ends for group, ends in ranges.items() for index in group.sources}
        self._read = {index: ends for group, ends in ranges.items() for index in group.readers}
        self._zeros: dict[tuple[int, type[np.integer]], Value] = {}

    def tap(self, index: int, x: Value) -> Value:
        if index not in self._written:
            return x
        step, zero = _grid(*self._written[index])
        grid = self.stored(step, np.float32), self.stored(zero, np.uint8)
        return self.node("DequantizeLinear", self.node("QuantizeLinear", x, *grid), *grid)

    def arrays(self, layer: Convolution) -> tuple[Value, Value]:
        if layer.index not in self._read:
            return super().arrays(layer)
        folded = self.weights[layer.index].folded()
        input_step, _ = _grid(*self._read[layer.index])
        levels = _DEPTHWISE_LEVELS if layer.groups == layer.filters > 1 else _DENSE_LEVELS
        steps = np.abs(folded.kernel).max(axis=(1, 2, 3)) / levels
        steps = np.maximum(steps, np.abs(folded.bias) / input_step / 2**30 + 1e-12)  # the bias fits 32 bits
        kernel = self._quantised(folded.kernel, steps, np.int8)
        return kernel, self._quantised(folded.bias, steps * input_step, np.int32)

    def _quantised(self, values: Floats, steps: Floats, dtype: type[np.integer]) -> Value:
        """Store integers, with a step for each filter. Layers of one width share zero points."""
        key = len(steps), dtype
        if key not in self._zeros:
            self._zeros[key] = self.stored(0 * steps, dtype)
        whole = self.stored((values.T / steps).T.round(), dtype)
        return self.node("DequantizeLinear", whole, self.stored(steps, np.float32), self._zeros[key], axis=0)


def int8_graph(model: Model, ranges: Ranges) -> ModelProto:
    """Record what `raw_graph` does, with the groups of `ranges` and their readers in 8 bits."""
    proto = empty_graph(model.network)
    builder = _Int8Builder(proto.graph, model, ranges)
    builder.heads(model.network, model.network.run(builder, Value(builder, INPUT), builder.tap))
    return proto


def _grid(low: float, high: float) -> tuple[float, int]:
    """Return the step between 256 levels, and the level that stands for 0."""
    step = (high - low) / 255
    return step, round(-low / step)
