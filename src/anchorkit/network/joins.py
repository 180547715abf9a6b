"""Layers that read other layers than the one before."""

from anchorkit.network.cfg import Section
from anchorkit.network.layers import ACTIVATIONS, Context, Layer, Shape
from anchorkit.network.ops import Ops, Tensor


class Route(Layer):
    """Joins the channels of the listed layers, in order. With `groups`, it takes one share of each."""

    def measure(self, section: Section, before: Shape, context: Context) -> Shape:
        self.inputs = self.references("layers")
        self.groups = section.integer("groups", 1)
        channels = sum(context.shape(index).channels for index in self.inputs)
        return context.shape(self.inputs[0])._replace(channels=channels // self.groups)

    def read(self, section: Section, before: Shape, context: Context) -> None:
        self.group = section.integer("group_id", 0, least=0, most=self.groups - 1)
        shapes = [context.shape(index) for index in self.inputs]
        if len({shape[1:] for shape in shapes}) > 1:
            raise self.misfit(f"joins maps of different sizes: {' and '.join(map(str, shapes))}")
        if any(shape.channels % self.groups for shape in shapes):
            raise section.invalid("groups", "a divisor of each layer's channels")
        self.shares = [shape.channels // self.groups for shape in shapes]

    def apply(self, ops: Ops, *inputs: Tensor) -> Tensor:
        parts = [
            x if self.groups == 1 else ops.slice(x, 1, self.group * share, (self.group + 1) * share)
            for x, share in zip(inputs, self.shares, strict=True)
        ]
        return parts[0] if len(parts) == 1 else ops.concat(parts, 1)


class Shortcut(Layer):
    """Adds earlier layers to the one before, over the channels that both have.

    A larger map is sampled at a stride, as the original Darknet does for its ResNets.
    """

    def read(self, section: Section, before: Shape, context: Context) -> None:
        self.inputs += self.references("from")
        self.activation = section.choice("activation", "linear", ACTIVATIONS)
        section.refuse(alpha=1, beta=1)
        section.choice("weights_type", "none", ["none"])
        self.others = [context.shape(index) for index in self.inputs[1:]]
        for other in self.others:
            step = other.width // before.width
            if (other.height, other.width) != (step * before.height, step * before.width):
                raise self.misfit(f"adds maps of different sizes: {before} and {other}")

    def apply(self, ops: Ops, *inputs: Tensor) -> Tensor:
        total = inputs[0]
        channels = self.shape.channels
        for x, other in zip(inputs[1:], self.others, strict=True):
            if other.width > self.shape.width:
                x = ops.max_pool(x, 1, other.width // self.shape.width, 0, 0)
            if other.channels < channels:
                shared = ops.slice(total, 1, 0, other.channels) + x
                total = ops.concat([shared, ops.slice(total, 1, other.channels, channels)], 1)
            else:
                total = total + (x if other.channels == channels else ops.slice(x, 1, 0, channels))
        return ACTIVATIONS[self.activation](ops, total)


class Product(Layer):
    """`[sam]`: an earlier layer times the one before, value by value."""

    def read(self, section: Section, before: Shape, context: Context) -> None:
        self.inputs += self.references("from")
        self.activation = section.choice("activation", "linear", ACTIVATIONS)
        if len(self.inputs) != 2:
            raise section.invalid("from", "one layer")
        other = context.shape(self.inputs[1])
        if before != self.factors(section, other):
            raise self.misfit(f"cannot multiply {other} by {before}")

    def factors(self, section: Section, other: Shape) -> Shape:
        return other

    def apply(self, ops: Ops, *inputs: Tensor) -> Tensor:
        return ACTIVATIONS[self.activation](ops, inputs[1] * inputs[0])


class ScaleChannels(Product):
    """The layer before has a factor for each channel or, with `scale_wh`, for each position."""

    def measure(self, section: Section, before: Shape, context: Context) -> Shape:
        return context.shape(self.references("from")[0])

    def factors(self, section: Section, other: Shape) -> Shape:
        return other._replace(channels=1) if section.flag("scale_wh") else Shape(other.channels, 1, 1)
