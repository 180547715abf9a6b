"""A network recorded as an ONNX graph, with batch norm folded away."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from anchorkit.backends.onnx_proto import GraphProto, ModelProto, add_tensor, declare, make_node, type_code
from anchorkit.geometry import Floats
from anchorkit.network import Model, Network
from anchorkit.network.layers import Convolution
from anchorkit.network.weights import Weights

INPUT = "images"
# Old enough for the converters of edge boards.
_OPSET = 13
_IR_VERSION = 7


@dataclass(frozen=True)
class Value:
    """A tensor in a graph under construction."""

    builder: "Builder"
    name: str

    def __add__(self, other: "Value") -> "Value":
        return self.builder.node("Add", self, other)

    def __sub__(self, other: "Value") -> "Value":
        return self.builder.node("Sub", self, other)

    def __mul__(self, other: "Value") -> "Value":
        return self.builder.node("Mul", self, other)


@dataclass(eq=False)
class Builder:
    """The primitives of `network.ops`, appended to `graph`, with constants of type `real`.

    `prefix` starts every new name, for nodes that will join another graph.
    """

    graph: GraphProto
    weights: Weights
    real: type[np.floating] = np.float32
    prefix: str = ""

    def node(self, kind: str, *inputs: Value | None, **attributes: Any) -> Value:
        name = f"{self.prefix}{kind.lower()}_{len(self.graph.node)}"
        sources = [value.name if value else "" for value in inputs]
        self.graph.node.append(make_node(kind, sources, [name], **attributes))
        return Value(self, name)

    def output(self, value: Value, name: str, shape: Sequence[int | str]) -> None:
        self.graph.node.append(make_node("Identity", [value.name], [name]))
        self.graph.output.append(declare(name, shape))

    def heads(self, network: Network, tensors: Sequence[Value]) -> None:
        for position, (layer, tensor) in enumerate(zip(network.outputs, tensors, strict=True)):
            self.output(tensor, f"head{position}", layer.shape)

    def stored(self, values: object, dtype: type[np.generic]) -> Value:
        name = f"{self.prefix}constant_{len(self.graph.initializer)}"
        add_tensor(self.graph, name, np.asarray(values, dtype))
        return Value(self, name)

    def constant(self, values: Floats) -> Value:
        return self.stored(values, self.real)

    def arrays(self, layer: Convolution) -> tuple[Value, Value]:
        """Store the kernel and the bias, with batch norm folded in."""
        folded = self.weights[layer.index].folded()
        return self.constant(folded.kernel), self.constant(folded.bias)

    def convolve(self, x: Value, layer: Convolution) -> Value:
        if layer.index not in self.weights:  # `streamlined` has merged it into the next
            return layer.activate(self, x)
        convolved = self.node(
            "Conv",
            x,
            *self.arrays(layer),
            kernel_shape=[layer.size] * 2,
            strides=[layer.stride] * 2,
            pads=[layer.padding] * 4,
            dilations=[layer.dilation] * 2,
            group=layer.groups,
        )
        return layer.activate(self, convolved)

    def max_pool(self, x: Value, size: int, stride: int, before: int, after: int) -> Value:
        pads = [before, before, after, after]
        return self.node("MaxPool", x, kernel_shape=[size] * 2, strides=[stride] * 2, pads=pads)

    def mean_pool(self, x: Value) -> Value:
        return self.node("GlobalAveragePool", x)

    def upsample(self, x: Value, stride: int) -> Value:
        scales = self.stored([1, 1, stride, stride], np.float32)
        rounding = {"nearest_mode": b"floor", "coordinate_transformation_mode": b"asymmetric"}
        return self.node("Resize", x, None, scales, mode=b"nearest", **rounding)

    def dropout(self, x: Value, probability: float) -> Value:
        return x

    def rectify(self, x: Value, slope: float) -> Value:
        return self.node("LeakyRelu", x, alpha=slope) if slope else self.node("Relu", x)

    def mish(self, x: Value) -> Value:
        return x * self.tanh(self.node("Softplus", x))

    def swish(self, x: Value) -> Value:
        return x * self.sigmoid(x)

    def tanh(self, x: Value) -> Value:
        return self.node("Tanh", x)

    def scale(self, x: Value, factor: float) -> Value:
        return x * self.stored([factor], self.real)

    def cast(self, x: Value, dtype: type[np.generic]) -> Value:
        return self.node("Cast", x, to=type_code(dtype))

    def sigmoid(self, x: Value) -> Value:
        return self.node("Sigmoid", x)

    def exp(self, x: Value) -> Value:
        return self.node("Exp", x)

    def at_most(self, x: Value, limit: float) -> Value:
        return self.node("Min", x, self.stored([limit], self.real))

    def softmax(self, x: Value, axis: int) -> Value:
        return self.node("Softmax", x, axis=axis)

    def concat(self, parts: Sequence[Value], axis: int) -> Value:
        return parts[0] if len(parts) == 1 else self.node("Concat", *parts, axis=axis)

    def slice(self, x: Value, axis: int, start: int, stop: int) -> Value:
        return self.node("Slice", x, *(self.stored([number], np.int64) for number in (start, stop, axis)))

    def reshape(self, x: Value, shape: Sequence[int]) -> Value:
        return self.node("Reshape", x, self.stored([-1, *shape], np.int64))

    def transpose(self, x: Value, order: Sequence[int]) -> Value:
        return self.node("Transpose", x, perm=list(order))


def empty_graph(network: Network) -> ModelProto:
    proto = ModelProto(producer_name="anchorkit", ir_version=_IR_VERSION)
    proto.opset_import.add(domain="", version=_OPSET)
    proto.graph.name = "anchorkit"
    proto.graph.input.append(declare(INPUT, (network.channels, *reversed(network.resize.size))))
    return proto


def raw_graph(model: Model, *, half: bool = False) -> ModelProto:
    """Record the graph from `images` to `head0`, `head1`, … Those are float32, even with `half`."""
    proto = empty_graph(model.network)
    builder = Builder(proto.graph, model.weights, np.float16 if half else np.float32)
    images = Value(builder, INPUT)
    tensors = model.network.run(builder, builder.cast(images, np.float16) if half else images)
    builder.heads(model.network, [builder.cast(tensor, np.float32) if half else tensor for tensor in tensors])
    return proto
