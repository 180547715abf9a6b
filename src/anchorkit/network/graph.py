"""A validated network: its layers, their shapes and its heads."""

import math
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from anchorkit.errors import AnchorkitError
from anchorkit.geometry import Anchors, Resize, Size
from anchorkit.geometry.resize import MAX_INPUT_SIDE
from anchorkit.network import joins, layers
from anchorkit.network.cfg import Section, format_section, parse_cfg
from anchorkit.network.heads import Head, RegionHead, YoloHead
from anchorkit.network.layers import Context, Convolution, Layer, Shape
from anchorkit.network.ops import Ops, Tensor

LAYER_TYPES: dict[str, type[Layer]] = {
    "avgpool": layers.AveragePool,
    "convolutional": Convolution,
    "cost": layers.Cost,
    "dropout": layers.Dropout,
    "maxpool": layers.MaxPool,
    "region": RegionHead,
    "reorg": layers.Reorg,
    "reorg3d": layers.SpaceToDepth,
    "route": joins.Route,
    "sam": joins.Product,
    "scale_channels": joins.ScaleChannels,
    "shortcut": joins.Shortcut,
    "softmax": layers.Softmax,
    "upsample": layers.Upsample,
    "yolo": YoloHead,
}
Tap = Callable[[int, Tensor], Tensor]
MAX_PARAMETERS = 500_000_000  # an ONNX file holds 2 GB
MAX_FEATURE_VALUES = 1_000_000_000  # in one layer's output, for one image
MAX_LIVE_VALUES = 2_000_000_000  # in all the outputs that are needed at once


class Network:
    """A checked Darknet network without weights: its `layers`, their shapes and its `heads`.

    Get one from `Network.from_cfg`, or as a model's `network`. The `with_` methods return changed copies.

    Args:
        sections: The cfg's sections, with `[net]` first.
        file: The cfg's path, for error messages.

    Example:
        >>> network = anchorkit.load_model("runs/demo/run").network
        >>> network.classes
        3
    """

    def __init__(self, sections: Sequence[Section], file: Path | None = None) -> None:
        self.resize = stated_resize(sections, file)
        self.sections = tuple(sections)
        self.file = file
        net = sections[0]
        size = self.resize.size
        self.channels = net.integer("channels")
        self.flip = net.flag("flip", True)
        self.layers = _build(sections[1:], Shape(self.channels, size.height, size.width))
        self.heads = tuple(layer for layer in self.layers if isinstance(layer, Head))
        self.convolutions = tuple(layer for layer in self.layers if isinstance(layer, Convolution))
        self._unused = _unused_after(self.layers, self.outputs)
        for head in self.heads:
            if head.classes != self.classes:
                raise head.section.invalid("classes", f"{self.classes}, as in the first head")

    @classmethod
    def from_cfg(cls, text: str, file: Path | None = None) -> "Network":
        """Build a network from the text of a cfg.

        Args:
            text: The cfg's content.
            file: The cfg's path, for error messages.

        Returns:
            The network. A layer or an option that we cannot run raises `AnchorkitError`.

        Example:
            >>> text = anchorkit.load_model("runs/demo/run").network.to_cfg()
            >>> anchorkit.Network.from_cfg(text).classes
            3
        """
        return cls(parse_cfg(text, file), file)

    def to_cfg(self) -> str:
        """Return the text of a cfg that Darknet, OpenCV and `from_cfg` can read."""
        heads = {head.index + 1: head for head in self.heads}
        return "\n".join(
            heads[position].to_cfg() if position in heads else format_section(part)
            for position, part in enumerate(self.sections)
        )

    @property
    def classes(self) -> int:
        return self.heads[0].classes if self.heads else self.layers[-1].shape.channels

    @property
    def slots(self) -> int:
        """How many boxes the heads give for an image."""
        return sum(head.slot_count for head in self.heads)

    @property
    def parameters(self) -> int:
        return sum(layer.parameters for layer in self.layers)

    @property
    def flops(self) -> int:
        return sum(layer.flops for layer in self.layers)

    @property
    def outputs(self) -> tuple[Layer, ...]:
        """The heads, or a classifier's last layer."""
        return self.heads or self.layers[-1:]

    @property
    def output_convolutions(self) -> set[int]:
        """The indices of the convolutions that feed the heads."""
        return {head.feeder.index for head in self.heads}

    @property
    def anchors(self) -> Anchors:
        """Every head's anchors in input pixels, with the masks that share them out."""
        self.require_detector()
        lists = [head.all_anchors for head in self.heads]
        if all(np.array_equal(shapes, lists[0]) for shapes in lists):
            return Anchors(lists[0], self.resize, tuple(head.mask for head in self.heads))
        starts = np.cumsum([0, *map(len, lists)]).tolist()
        masks = tuple(
            tuple(start + i for i in head.mask) for start, head in zip(starts, self.heads, strict=False)
        )
        return Anchors(np.vstack(lists), self.resize, masks)

    def require_detector(self) -> None:
        """Refuse a network that cannot find boxes in pictures."""
        if not self.heads:
            raise AnchorkitError(
                "this network is a classifier: it has no [region] or [yolo] head",
                "Use a detector.",
                self.file,
            )
        if self.channels not in (1, 3):
            raise self.sections[0].invalid("channels", "1 for greyscale or 3 for colour")

    def with_resize(self, resize: Resize) -> "Network":
        """Return the same layers with another input.

        Args:
            resize: The input size, and how images reach it.

        Example:
            >>> network = anchorkit.load_model("runs/demo/run").network
            >>> larger = network.with_resize(network.resize.override(640))
        """
        if resize == self.resize:
            return self
        net = self.sections[0].updated(width=resize.size.width, height=resize.size.height)
        if resize.mode != self.resize.mode:
            net = net.updated(letter_box=int(resize.mode == "letterbox"))
        return Network((net, *self.sections[1:]), self.file)

    def with_net_options(self, **options: object) -> "Network":
        """Return the network with these keys set in its `[net]` section."""
        return Network((self.sections[0].updated(**options), *self.sections[1:]), self.file)

    def with_heads(self, *, anchors: Anchors | None = None, classes: int | None = None) -> "Network":
        """Return the network with `anchors`, `num`, `mask`, `classes` and `filters` changed together.

        Args:
            anchors: The new anchors, with a mask for each head. Without them, the anchors stay.
            classes: The new number of classes. Without it, the number stays.

        Example:
            >>> anchorkit.load_model("runs/demo/run").network.with_heads(classes=20).classes
            20
        """
        self.require_detector()
        masks = [head.mask for head in self.heads]
        if anchors is not None:
            masks = list(anchors.masks) or [tuple(range(len(anchors)))]
            if len(masks) != len(self.heads):
                raise AnchorkitError(
                    f"the network has {len(self.heads)} heads, and the anchors are for {len(masks)}",
                    "Design the anchors for this network.",
                )
        sections = list(self.sections)
        for head, mask in zip(self.heads, masks, strict=True):
            for layer, options in head.edits(anchors, mask, self.classes if classes is None else classes):
                sections[layer.index + 1] = layer.section.updated(**options)
        return Network(sections, self.file)

    def run(self, ops: Ops, images: Tensor, tap: Tap = lambda index, x: x) -> list[Tensor]:
        """Return the raw tensor of each of `outputs`, for N×C×H×W images of this network's size.

        `tap` sees each layer's output, and the images as layer −1, and gives what stands for it.
        """
        live = {-1: tap(-1, images)}
        for layer, unused in zip(self.layers, self._unused, strict=True):
            live[layer.index] = tap(layer.index, layer.apply(ops, *(live[source] for source in layer.inputs)))
            for index in unused:
                del live[index]
        return [live[layer.index] for layer in self.outputs]

    def decode(self, ops: Ops, raw: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        """N×A×4 corners in input pixels and N×A×classes scores, over all heads."""
        decoded = [head.decode(ops, x) for head, x in zip(self.heads, raw, strict=True)]
        boxes, scores = zip(*decoded, strict=True)
        return ops.concat(boxes, 1), ops.concat(scores, 1)


def stated_resize(sections: Sequence[Section], file: Path | None) -> Resize:
    """Return the input size and resize mode that a cfg's `[net]` states."""
    if len(sections) < 2 or sections[0].name != "net":
        raise AnchorkitError("this is not a network", "A cfg holds [net] and then its layers.", file)
    net = sections[0]
    size = Size(net.integer("width", most=MAX_INPUT_SIDE), net.integer("height", most=MAX_INPUT_SIDE))
    return Resize(size, "letterbox" if net.flag("letter_box") else "stretch")


def measure_heads(sections: Sequence[Section], size: Size) -> list[Head]:
    """Return a cfg's heads at an input size, even if we cannot run its layers or its `filters` are wrong.

    A layer that we do not know is measured like a pool, so it keeps its input's shape unless it has a stride.
    """
    measured: list[Layer] = []
    context = Context(Shape(sections[0].integer("channels", 3), size.height, size.width), measured)
    for part in sections[1:]:
        if part.name in ("gaussian_yolo", "detection"):
            raise part.error(f"[{part.name}] heads are not supported", "Use [region] or [yolo].")
        measured.append(LAYER_TYPES.get(part.name, layers.MaxPool)(part, context))
        if min(measured[-1].shape) < 1:
            raise part.error(f"at input {size}, [{part.name}] has no pixels left", "Use a larger input.")
    return [layer for layer in measured if isinstance(layer, Head)]


def _unused_after(built: Sequence[Layer], outputs: Sequence[Layer]) -> list[list[int]]:
    """List for each layer the outputs that no later one needs. Refuse to hold too many at once."""
    last_use = {source: layer.index for layer in built for source in (layer.index, *layer.inputs)}
    unused: list[list[int]] = [[] for _ in built]
    for source in last_use.keys() - {-1, *(layer.index for layer in outputs)}:
        unused[last_use[source]].append(source)
    live = 0
    for layer, freed in zip(built, unused, strict=True):
        live += math.prod(layer.shape)
        if live > MAX_LIVE_VALUES:
            raise layer.section.error(
                f"the network is too large: here it holds {live:,} values at once",
                f"The limit is {MAX_LIVE_VALUES:,}. Use a smaller input.",
            )
        live -= sum(math.prod(built[index].shape) for index in freed)
    return unused


def _build(sections: Sequence[Section], image: Shape) -> tuple[Layer, ...]:
    built: list[Layer] = []
    context = Context(image, built)
    parameters = 0
    for part in sections:
        if part.name not in LAYER_TYPES:
            raise part.error(f"[{part.name}] is not supported", f"Supported: {', '.join(LAYER_TYPES)}.")
        layer = LAYER_TYPES[part.name](part, context)
        layer.read(part, layer.input_shape, context)
        if min(layer.shape) < 1:
            raise layer.misfit("has no pixels left")
        if any(source >= 0 and isinstance(built[source], Head) for source in layer.inputs):
            raise part.error(
                f"[{part.name}] reads a head's output", "Put a [route] to an earlier layer first."
            )
        if isinstance(layer, Convolution):
            parameters += math.prod(layer.kernel_shape)
        if parameters > MAX_PARAMETERS or math.prod(layer.shape) > MAX_FEATURE_VALUES:
            raise part.error(
                f"the network is too large: this layer gives {layer.shape}, after {parameters:,} parameters",
                f"The limits are {MAX_PARAMETERS:,} parameters and {MAX_FEATURE_VALUES:,} values a layer.",
            )
        built.append(layer)
    return tuple(built)
