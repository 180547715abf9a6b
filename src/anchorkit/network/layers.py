"""The layers that have one input. Each states its shape, its options and what it computes."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import NamedTuple

from anchorkit.errors import AnchorkitError
from anchorkit.geometry import Size
from anchorkit.network.cfg import Section
from anchorkit.network.ops import Ops, Tensor

ACTIVATIONS: dict[str, Callable[[Ops, Tensor], Tensor]] = {
    "linear": lambda ops, x: x,
    "leaky": lambda ops, x: ops.rectify(x, 0.1),
    "relu": lambda ops, x: ops.rectify(x, 0.0),
    "relu6": lambda ops, x: ops.at_most(ops.rectify(x, 0.0), 6),
    "relie": lambda ops, x: ops.rectify(x, 0.01),
    "logistic": lambda ops, x: ops.sigmoid(x),
    "tanh": lambda ops, x: ops.tanh(x),
    "mish": lambda ops, x: ops.mish(x),
    "swish": lambda ops, x: ops.swish(x),
}


class Shape(NamedTuple):
    channels: int
    height: int
    width: int

    def __str__(self) -> str:
        return f"{self.width}x{self.height}x{self.channels}"


class Context(NamedTuple):
    """A layer is built on the network's input and on the layers before it."""

    image: Shape
    layers: Sequence["Layer"]

    def shape(self, index: int) -> Shape:
        return self.layers[index].shape if index >= 0 else self.image


class Layer(ABC):
    """A layer is built in two steps: `measure` finds its shape, and `read` takes its other options.

    Anchor design takes only the first step, so it works on cfgs that we cannot run. `inputs` are indices of
    earlier layers, where −1 is the image. `shape` is that of the output.
    """

    def __init__(self, section: Section, context: Context) -> None:
        self.section = section
        self.index = len(context.layers)
        self.input_size = Size(context.image.width, context.image.height)
        self.inputs: tuple[int, ...] = (self.index - 1,)
        self.input_shape = context.shape(self.index - 1)
        self.shape = self.measure(section, self.input_shape, context)

    def measure(self, section: Section, before: Shape, context: Context) -> Shape:
        """Return the output's shape, from only the options that decide it."""
        return before

    def read(self, section: Section, before: Shape, context: Context) -> None:  # noqa: B027
        """Take the section's other options, and refuse those that we cannot run."""

    @abstractmethod
    def apply(self, ops: Ops, *inputs: Tensor) -> Tensor: ...

    @property
    def parameters(self) -> int:
        """The values that training learns, which batch norm's means and variances are not."""
        return 0

    @property
    def flops(self) -> int:
        """Multiplications and additions for one image. Only those of convolutions are counted."""
        return 0

    def references(self, key: str) -> tuple[int, ...]:
        """Indices of the earlier layers that an option lists; negative values count back from here."""
        indices = tuple(value + self.index if value < 0 else value for value in self.section.integers(key))
        if not indices or not all(0 <= index < self.index for index in indices):
            raise self.section.invalid(key, f"earlier layers (this is layer {self.index})")
        return indices

    def misfit(self, problem: str) -> AnchorkitError:
        """Return an error for shapes that do not fit. It offers other input sizes if those may help."""
        below = Size(*(max(32, side // 32 * 32) for side in self.input_size))
        above = Size(*(-(-side // 32) * 32 for side in self.input_size))
        offers = " or ".join(dict.fromkeys(map(str, (below, above))))
        remedy = "Check the layers it uses." if below == self.input_size else f"Use an input of {offers}."
        return self.section.error(f"at input {self.input_size}, [{self.section.name}] {problem}", remedy)


def _slide(section: Section, before: Shape, stride: int, window: int, padding: int) -> tuple[int, int]:
    """Return the height and width that a sliding window gives. `padding` is the total for both sides."""
    return (
        (before.height + padding - window) // section.integer("stride_y", stride) + 1,
        (before.width + padding - window) // section.integer("stride_x", stride) + 1,
    )


class Convolution(Layer):
    def measure(self, section: Section, before: Shape, context: Context) -> Shape:
        self.filters = section.integer("filters", 1)
        self.size = section.integer("size", 1, most=255)
        self.stride = section.integer("stride", 1)
        self.dilation = section.integer("dilation", 1, most=255) if self.size > 1 else 1
        padding = self.size // 2 if section.flag("pad") else section.integer("padding", 0, least=0)
        self.padding = padding * self.dilation
        window = self.dilation * (self.size - 1) + 1
        return Shape(self.filters, *_slide(section, before, self.stride, window, 2 * self.padding))

    def read(self, section: Section, before: Shape, context: Context) -> None:
        self.groups = section.integer("groups", 1)
        self.normalised = section.flag("batch_normalize")
        self.activation = section.choice("activation", "logistic", ACTIVATIONS)
        section.refuse(
            stride_x=self.stride, stride_y=self.stride, numload=0, antialiasing=0, binary=0, xnor=0,
            flipped=0, coordconv=0, cbn=0, sway=0, rotate=0, stretch=0, stretch_sway=0, dontload=0,
            dontloadscales=0, share_index=None,
        )  # fmt: skip
        if before.channels % self.groups or self.filters % self.groups:
            raise section.invalid(
                "groups", f"a divisor of {before.channels} inputs and {self.filters} filters"
            )
        self.kernel_shape = (self.filters, before.channels // self.groups, self.size, self.size)

    @property
    def parameters(self) -> int:
        return math.prod(self.kernel_shape) + self.filters * (1 + self.normalised)

    @property
    def flops(self) -> int:
        return 2 * math.prod(self.kernel_shape) * self.shape.height * self.shape.width

    def apply(self, ops: Ops, *inputs: Tensor) -> Tensor:
        return ops.convolve(inputs[0], self)

    def activate(self, ops: Ops, x: Tensor) -> Tensor:
        return ACTIVATIONS[self.activation](ops, x)


class MaxPool(Layer):
    """`padding` is the total for both sides, and an odd pixel goes right and below."""

    def measure(self, section: Section, before: Shape, context: Context) -> Shape:
        self.stride = section.integer("stride", 1)
        self.size = section.integer("size", self.stride, most=255)
        self.padding = section.integer("padding", self.size - 1, least=0, most=2 * self.size - 2)
        return Shape(before.channels, *_slide(section, before, self.stride, self.size, self.padding))

    def read(self, section: Section, before: Shape, context: Context) -> None:
        section.refuse(stride_x=self.stride, stride_y=self.stride, maxpool_depth=0, antialiasing=0)
        # Runtimes are faster without padding, so drop what no window reaches.
        reach = max((self.shape[axis] - 1) * self.stride - before[axis] for axis in (1, 2))
        self.before = self.padding // 2
        self.after = max(0, reach + self.size - self.before)

    def apply(self, ops: Ops, *inputs: Tensor) -> Tensor:
        return ops.max_pool(inputs[0], self.size, self.stride, self.before, self.after)


class AveragePool(Layer):
    def measure(self, section: Section, before: Shape, context: Context) -> Shape:
        return Shape(before.channels, 1, 1)

    def apply(self, ops: Ops, *inputs: Tensor) -> Tensor:
        return ops.mean_pool(inputs[0])


class Upsample(Layer):
    def measure(self, section: Section, before: Shape, context: Context) -> Shape:
        self.stride = section.integer("stride", 2)
        self.scale = section.number("scale", 1)
        return Shape(before.channels, before.height * self.stride, before.width * self.stride)

    def apply(self, ops: Ops, *inputs: Tensor) -> Tensor:
        return ops.upsample(inputs[0] if self.scale == 1 else ops.scale(inputs[0], self.scale), self.stride)


class Reorg(Layer):
    """YOLOv2's passthrough. It is not space-to-depth, and real weights depend on the difference.

    Darknet reads the C×H×W buffer as C/s² × sH × sW, gathers that by stride, and calls the
    result Cs² × H/s × W/s.
    """

    def measure(self, section: Section, before: Shape, context: Context) -> Shape:
        self.stride = step = section.integer("stride", 1)
        return Shape(before.channels * step**2, before.height // step, before.width // step)

    def read(self, section: Section, before: Shape, context: Context) -> None:
        step = self.stride
        section.refuse(reverse=0, flatten=0, extra=0)
        if before.channels % step**2 or before.height % step or before.width % step:
            raise self.misfit(f"cannot divide {before} by stride {step}")
        self.view = (before.channels // step**2, before.height, step, before.width, step)

    def apply(self, ops: Ops, *inputs: Tensor) -> Tensor:
        return ops.reshape(ops.transpose(ops.reshape(inputs[0], self.view), (0, 3, 5, 1, 2, 4)), self.shape)


class SpaceToDepth(Reorg):
    """`[reorg3d]`: out[(a·s + b)·C + c, y, x] = in[c, s·y + a, s·x + b]."""

    def read(self, section: Section, before: Shape, context: Context) -> None:
        step = self.stride
        section.refuse(reverse=0)
        if before.height % step or before.width % step:
            raise self.misfit(f"cannot divide {before} by stride {step}")
        self.view = (before.channels, before.height // step, step, before.width // step, step)


class Dropout(Layer):
    def read(self, section: Section, before: Shape, context: Context) -> None:
        self.probability = section.number("probability", 0.2)
        if not 0 <= self.probability < 1:
            raise section.invalid("probability", "a number from 0 to below 1")

    def apply(self, ops: Ops, *inputs: Tensor) -> Tensor:
        return ops.dropout(inputs[0], self.probability)


class Softmax(Layer):
    def measure(self, section: Section, before: Shape, context: Context) -> Shape:
        return Shape(math.prod(before), 1, 1)

    def read(self, section: Section, before: Shape, context: Context) -> None:
        section.refuse(groups=1, spatial=0, tree=None)
        self.temperature = section.number("temperature", 1)
        if self.temperature <= 0:
            raise section.invalid("temperature", "a positive number")

    def apply(self, ops: Ops, *inputs: Tensor) -> Tensor:
        logits = ops.reshape(inputs[0], self.shape)
        return ops.softmax(logits if self.temperature == 1 else ops.scale(logits, 1 / self.temperature), 1)


class Cost(Layer):
    """A classifier's loss, which does nothing at inference."""

    def apply(self, ops: Ops, *inputs: Tensor) -> Tensor:
        return inputs[0]
