"""A network as LiteRT's built-in operators, on tensors that have their channels last."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from anchorkit.backends.trace import Step, trace
from anchorkit.geometry import Floats, Ints
from anchorkit.network import Model
from anchorkit.network.layers import Convolution, Shape
from anchorkit.network.memory import peak_size

_FUSED = {"linear": 0, "relu": 1, "relu6": 3}  # the schema's ActivationFunctionType
_SAME, _VALID = range(2)  # the schema's Padding
_MOST_JOINED = 10  # by one CONCATENATION in TFLite Micro
CONVOLUTIONS = ("CONV_2D", "DEPTHWISE_CONV_2D")


class Grid(NamedTuple):
    """A real value is `steps` × (integer − `zero`). There is one step, or one for each index along `axis`."""

    steps: Floats
    zero: int = 0
    axis: int = 0


@dataclass(eq=False)
class Tensor:
    """It is a constant if it has `data`."""

    shape: tuple[int, ...]
    dtype: type[np.generic] = np.float32
    data: NDArray[Any] | None = None
    grid: Grid | None = None


@dataclass(eq=False)
class Operator:
    """`kind` is a BuiltinOperator's name, and `options` are the fields of its table in the schema."""

    kind: str
    inputs: list[Tensor]
    output: Tensor
    options: dict[str, Any] = field(default_factory=dict)


class Graph(NamedTuple):
    input: Tensor
    operators: list[Operator]
    outputs: list[Tensor]

    @property
    def activations(self) -> list[Tensor]:
        """The input, and every tensor that is computed from it."""
        return [self.input, *(one.output for one in self.operators if one.kind != "DEQUANTIZE")]

    @property
    def peak_bytes(self) -> int:
        """The most memory that the activations take at once."""
        sizes = {one: math.prod(one.shape) * np.dtype(one.dtype).itemsize for one in self.activations}
        return peak_size([(one.inputs, one.output) for one in self.operators], sizes, self.outputs)


def constant(values: object, dtype: type[np.generic] = np.float32, grid: Grid | None = None) -> Tensor:
    data = np.ascontiguousarray(values, dtype)
    return Tensor(data.shape, dtype, data, grid)


def per_input_channel(convolution: Operator, values: Floats) -> Floats:
    """Arrange a value for each input channel so that it lines up with the kernel's weights for it."""
    shape = convolution.inputs[1].shape
    if convolution.kind == "DEPTHWISE_CONV_2D":
        return values.repeat(shape[3] // len(values))
    groups = values.reshape(-1, 1, 1, shape[3])
    return groups.repeat(shape[0] // len(groups), axis=0)


def litert_graph(model: Model, *, half: bool = False) -> Graph:
    """Return the model in float32. With `half`, its kernels are stored in float16, and widened on loading."""
    steps, outputs = trace(model, "LiteRT", _FUSED)
    builder = _Builder(half)
    tensors = {steps[0]: Tensor(_channels_last(steps[0].shape))}
    for step in steps[1:]:
        tensors[step] = builder.step(step, *(tensors[source] for source in step.inputs))
    return Graph(tensors[steps[0]], builder.operators, [tensors[step] for step in outputs])


class _Builder:
    def __init__(self, half: bool) -> None:
        self.operators: list[Operator] = []
        self._half = half

    def add(self, kind: str, *inputs: Tensor, shape: Sequence[int] = (), **options: Any) -> Tensor:
        """Append an operator. Its output has the shape of its first input, unless another is given."""
        self.operators.append(Operator(kind, list(inputs), Tensor(tuple(shape or inputs[0].shape)), options))
        return self.operators[-1].output

    def step(self, step: Step, x: Tensor, *others: Tensor) -> Tensor:
        given = step.options
        shape = _channels_last(step.shape)
        match step.kind:
            case "convolve":
                return self._convolve(step, x)
            case "max_pool":
                size, stride = given["size"], given["stride"]
                x, padding = self._padded(x, step.shape, size, stride, given["before"], lowest=True)
                window = {"filterWidth": size, "filterHeight": size, "strideW": stride, "strideH": stride}
                return self.add("MAX_POOL_2D", x, shape=shape, padding=padding, **window)
            case "mean_pool":
                return self.add("MEAN", x, constant([1, 2], np.int32), shape=shape, keepDims=True)
            case "upsample":
                return self.add("RESIZE_NEAREST_NEIGHBOR", x, constant(shape[1:3], np.int32), shape=shape)
            case "reorg":
                return self._reorg(step, x)
            case "add" | "multiply":
                return self.add(step.kind[:3].upper(), x, *others, shape=shape)
            case "scale":
                return self.add("MUL", x, constant([given["factor"]]))
            case "at_most":
                return self.add("MINIMUM", x, constant([given["limit"]]))
            case "rectify":
                return (
                    self.add("LEAKY_RELU", x, alpha=given["slope"]) if given["slope"] else self.add("RELU", x)
                )
            case "concat":
                return self._concat([x, *others])
            case "slice":
                start = constant([0, 0, 0, given["start"]], np.int32)
                return self.add("SLICE", x, start, constant(shape, np.int32), shape=shape)
            case "softmax":
                return self.add("SOFTMAX", x, beta=1.0)
            case "swish":
                return self.add("MUL", x, self.add("LOGISTIC", x))
            case "mish":
                return self._mish(x)
            case kind:
                return self.add({"sigmoid": "LOGISTIC", "tanh": "TANH"}[kind], x)

    def _convolve(self, step: Step, x: Tensor) -> Tensor:
        layer = cast(Convolution, step.layer)
        weights = step.options["weights"]
        window = layer.dilation * (layer.size - 1) + 1
        x, padding = self._padded(x, step.shape, window, layer.stride, layer.padding)
        options = {
            "padding": padding,
            "strideW": layer.stride,
            "strideH": layer.stride,
            "dilationWFactor": layer.dilation,
            "dilationHFactor": layer.dilation,
            "fusedActivationFunction": _FUSED[step.options["activation"]],
        }
        kind = "CONV_2D"
        kernel = weights.kernel.transpose(0, 2, 3, 1)
        if layer.groups == x.shape[3] > 1:
            kind = "DEPTHWISE_CONV_2D"
            kernel = kernel.transpose(3, 1, 2, 0)
            options["depthMultiplier"] = layer.filters // layer.groups
        arrays = self._stored(kernel), self._stored(weights.bias)
        return self.add(kind, x, *arrays, shape=_channels_last(step.shape), **options)

    def _stored(self, values: Floats) -> Tensor:
        if not self._half:
            return constant(values)
        with np.errstate(over="ignore"):  # The check of the outputs refuses such a model.
            return self.add("DEQUANTIZE", constant(values, np.float16))

    def _padded(
        self, x: Tensor, output: Shape, window: int, stride: int, before: int, *, lowest: bool = False
    ) -> tuple[Tensor, int]:
        """Return the input and the padding mode that start the first window `before` pixels outside the map.

        LiteRT's own padding puts an odd pixel after the map, so a strided convolution often needs a PAD.
        """
        sides = np.array(x.shape[1:3])
        wanted = np.array(output[1:])
        total = np.maximum((wanted - 1) * stride + window - sides, 0)
        if not before and not total.any():
            return x, _VALID
        if (total // 2 == before).all() and (wanted == -(-sides // stride)).all():
            return x, _SAME
        after = np.maximum(total - before, 0)
        amounts = constant([(0, 0), *((before, one) for one in after), (0, 0)], np.int32)
        shape = (1, *(sides + before + after).tolist(), x.shape[3])
        if lowest:
            return self.add("PADV2", x, amounts, constant([np.finfo(np.float32).min]), shape=shape), _VALID
        return self.add("PAD", x, amounts, shape=shape), _VALID

    def _concat(self, parts: list[Tensor]) -> Tensor:
        if len(parts) > _MOST_JOINED:
            return self._concat([self._concat(parts[:_MOST_JOINED]), *parts[_MOST_JOINED:]])
        shape = (*parts[0].shape[:3], sum(part.shape[3] for part in parts))
        return self.add("CONCATENATION", *parts, shape=shape, axis=3)

    def _mish(self, x: Tensor) -> Tensor:
        """LiteRT has no softplus. With g = σ(x) and u = g(2 − g), tanh(softplus(x)) is u / (2 − u)."""
        two = constant([2.0])
        gate = self.add("LOGISTIC", x)
        top = self.add("MUL", gate, self.add("SUB", two, gate, shape=x.shape))
        return self.add("MUL", x, self.add("DIV", top, self.add("SUB", two, top, shape=x.shape)))

    def _reorg(self, step: Step, x: Tensor) -> Tensor:
        """Darknet's reorg shuffles values in a way that only channels-first maps make regular."""
        stride = step.options["stride"]
        shape = _channels_last(step.shape)
        if step.options["view"] == step.inputs[0].shape:
            return self.add("SPACE_TO_DEPTH", x, shape=shape, blockSize=stride)
        flat = (math.prod(shape),)
        row = self.add("RESHAPE", x, constant(flat, np.int32), shape=flat)
        return self.add("GATHER", row, constant(_reorg_places(step), np.int32), shape=shape, axis=0)


def _reorg_places(step: Step) -> Ints:
    """Return, for each value of a reorg's 1×H×W×C output, its place in the flattened H×W×C input."""
    stride = step.options["stride"]
    channels, height, width = step.options["view"]
    source = _channels_last(step.inputs[0].shape)
    places = np.arange(math.prod(source)).reshape(source[1:]).transpose(2, 0, 1)
    blocks = places.reshape(channels, height // stride, stride, width // stride, stride)
    return blocks.transpose(2, 4, 0, 1, 3).reshape(step.shape).transpose(1, 2, 0)[None]


def _channels_last(shape: Shape) -> tuple[int, ...]:
    return 1, shape.height, shape.width, shape.channels
