"""A network recorded as a flat list of steps with fixed shapes, from which the device formats are written."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, NoReturn, cast

from anchorkit.network import Model
from anchorkit.network.layers import Convolution, Layer, Reorg, Shape
from anchorkit.network.ops import Ops


@dataclass(eq=False)
class Step:
    """One primitive of `network.ops` with its arguments. It also stands for the tensor that it makes.

    `kind` is the primitive's name, or `input`, `add`, `multiply` or `reorg`.
    """

    tracer: "_Tracer" = field(repr=False)
    kind: str
    inputs: tuple["Step", ...] = field(repr=False)
    shape: Shape
    layer: Layer
    options: dict[str, Any]

    def __add__(self, other: "Step") -> "Step":
        return self.tracer.record("add", self, other)

    def __mul__(self, other: "Step") -> "Step":
        return self.tracer.record("multiply", self, other, shape=Shape(*map(max, self.shape, other.shape)))

    def __sub__(self, other: "Step") -> NoReturn:
        self.tracer.refuse("a subtraction")


class Trace(NamedTuple):
    """`steps` starts with the input. `outputs` has the tensor of each head, or a classifier's last."""

    steps: list[Step]
    outputs: list[Step]


def trace(model: Model, title: str, fused: Collection[str]) -> Trace:
    """Record a model, with batch norm folded away.

    Args:
        model: The model. It may be `streamlined`.
        title: The format's name, for the error that refuses a layer.
        fused: The activations that the format applies inside a convolution. The others become steps.
    """
    layers = model.network.layers
    tracer = _Tracer(model, title, fused)

    def advance(index: int, x: Step) -> Step:
        tracer.layer = layers[min(index + 1, len(layers) - 1)]
        return x

    images = tracer.record("input", shape=layers[0].input_shape)
    outputs = model.network.run(cast(Ops, tracer), images, advance)
    needed = set(outputs)
    for step in reversed(tracer.steps):
        if step in needed:
            needed.update(step.inputs)
    return Trace([step for step in tracer.steps if step in needed], outputs)


class _Tracer:
    def __init__(self, model: Model, title: str, fused: Collection[str]) -> None:
        self.steps: list[Step] = []
        self.layer = model.network.layers[0]  # the one that is being recorded
        self._weights = model.weights
        self._title = title
        self._fused = fused

    def record(self, kind: str, *inputs: Step, shape: Shape | None = None, **options: Any) -> Step:
        self.steps.append(Step(self, kind, inputs, shape or inputs[0].shape, self.layer, options))
        return self.steps[-1]

    def refuse(self, what: str) -> NoReturn:
        section = self.layer.section
        raise section.error(
            f"{self._title} cannot hold [{section.name}], which needs {what}", "Export to ONNX."
        )

    def __getattr__(self, primitive: str) -> NoReturn:
        """The primitives that are not written below serve only the box formulas, or a user's own layer."""
        self.refuse(f"the primitive `{primitive}`")

    def convolve(self, x: Step, layer: Convolution) -> Step:
        if layer.index in self._weights:  # Otherwise `streamlined` has merged it into the next.
            weights = self._weights[layer.index].folded()
            activation = layer.activation if layer.activation in self._fused else "linear"
            shape = layer.shape._replace(channels=len(weights.bias))
            x = self.record("convolve", x, shape=shape, weights=weights, activation=activation)
            if layer.activation in self._fused:
                return x
        return cast(Step, layer.activate(cast(Ops, self), x))

    def max_pool(self, x: Step, size: int, stride: int, before: int, after: int) -> Step:
        sides = ((side + before + after - size) // stride + 1 for side in x.shape[1:])
        shape = Shape(x.shape.channels, *sides)
        return self.record("max_pool", x, shape=shape, size=size, stride=stride, before=before, after=after)

    def mean_pool(self, x: Step) -> Step:
        return self.record("mean_pool", x, shape=Shape(x.shape.channels, 1, 1))

    def upsample(self, x: Step, stride: int) -> Step:
        channels, height, width = x.shape
        return self.record(
            "upsample", x, shape=Shape(channels, height * stride, width * stride), stride=stride
        )

    def dropout(self, x: Step, probability: float) -> Step:
        return x

    def rectify(self, x: Step, slope: float) -> Step:
        return self.record("rectify", x, slope=slope)

    def at_most(self, x: Step, limit: float) -> Step:
        return self.record("at_most", x, limit=limit)

    def sigmoid(self, x: Step) -> Step:
        return self.record("sigmoid", x)

    def tanh(self, x: Step) -> Step:
        return self.record("tanh", x)

    def mish(self, x: Step) -> Step:
        return self.record("mish", x)

    def swish(self, x: Step) -> Step:
        return self.record("swish", x)

    def scale(self, x: Step, factor: float) -> Step:
        return self.record("scale", x, factor=factor)

    def softmax(self, x: Step, axis: int) -> Step:
        self._require_channels(axis)
        return self.record("softmax", x)

    def concat(self, parts: Sequence[Step], axis: int) -> Step:
        self._require_channels(axis)
        shape = parts[0].shape._replace(channels=sum(part.shape.channels for part in parts))
        return self.record("concat", *parts, shape=shape)

    def slice(self, x: Step, axis: int, start: int, stop: int) -> Step:
        self._require_channels(axis)
        return self.record("slice", x, shape=x.shape._replace(channels=stop - start), start=start)

    def reshape(self, x: Step, shape: Sequence[int]) -> Step:
        """A reorg's two reshapes and its transpose make one step, which is recorded at the transpose."""
        if not isinstance(self.layer, Reorg) and tuple(shape) != x.shape:
            self.refuse(f"a map of {x.shape} to be reshaped")
        return x

    def transpose(self, x: Step, order: Sequence[int]) -> Step:
        if not isinstance(self.layer, Reorg):
            self.refuse("a transpose")
        channels, height, stride, width, _ = self.layer.view
        view = Shape(channels, height * stride, width * stride)
        return self.record("reorg", x, shape=self.layer.shape, view=view, stride=stride)

    def _require_channels(self, axis: int) -> None:
        if axis != 1:
            self.refuse("work along another axis than the channels")
