"""Detection heads: from raw outputs to boxes, and back.

A head has one slot for each row, column and anchor, in that order. A slot holds
tx, ty, tw, th, objectness, then one value a class.
"""

from abc import abstractmethod
from functools import cached_property
from typing import NamedTuple

import numpy as np

from anchorkit.geometry import Anchors, Floats, Ints
from anchorkit.network.cfg import Section, format_mask, format_pairs, format_section
from anchorkit.network.layers import Context, Convolution, Layer, Shape
from anchorkit.network.ops import Arithmetic, Ops, Tensor

MAX_ANCHORS = 256
CELL_DECIMALS = 5  # for anchors that are written in grid cells
# e^12 anchors is wider than any image, and the area of such a box is still finite in float32.
_MAX_SIZE_LOGIT = 12.0
# OpenCV 4 zeroes scores under a head's `thresh`, 0.2 unless the cfg sets it.
_OPENCV_THRESH = 0.001


class SlotGrid(NamedTuple):
    """…×2 input pixels for each slot: where its centres start, how far they reach, and its anchor."""

    start: Floats
    reach: Floats
    anchor: Floats

    def of(self, slot_ids: Ints) -> "SlotGrid":
        return SlotGrid(*(part[slot_ids] for part in self))


class Head(Layer):
    """A detection head. `mask` picks its own anchors from `all_anchors`, which are in input pixels.

    `listed_anchors` holds every pair in the section, even beyond `num`. It is empty if the list is malformed.
    """

    coords = 4
    scale_xy = 1.0
    softmax = False
    new_coords = False  # the convolution before has applied σ to everything
    nms_beta: float | None = None

    def measure(self, section: Section, before: Shape, context: Context) -> Shape:
        feeder = context.layers[-1] if context.layers else None
        if not isinstance(feeder, Convolution):
            raise section.error(f"[{section.name}] has no convolution before it", "Add one.")
        self.feeder = feeder
        self.classes = section.integer("classes", 20)
        self.grid = np.array([before.width, before.height])
        self.stride: Floats = np.array(self.input_size) / self.grid
        self.mean_stride = float(self.stride.mean())
        self.num = section.integer("num", 1, most=MAX_ANCHORS)
        self.mask = tuple(range(self.num))
        sides = np.array(section.numbers("anchors"))
        malformed = len(sides) % 2 or (sides <= 0).any()
        self.listed_anchors: Floats = np.empty((0, 2)) if malformed else sides.reshape(-1, 2)
        self.measure_anchors(section)
        return before

    def read(self, section: Section, before: Shape, context: Context) -> None:
        self.multi_scale = section.flag("random")
        if len(self.listed_anchors) < self.num:
            raise section.invalid("anchors", f"{self.num} pairs of positive numbers, as num={self.num} says")
        self.all_anchors = self.listed_anchors[: self.num]
        self.read_options(section)

        feeder = self.feeder
        needed = len(self.mask) * (self.classes + 5)
        if feeder.filters != needed:
            raise feeder.section.error(
                f"filters={feeder.filters} does not fit the [{section.name}] after it",
                f"Set filters={needed}: {len(self.mask)} anchors × ({self.classes} classes + 5).",
                "filters",
            )
        if self.new_coords and feeder.activation != "logistic":
            raise feeder.section.invalid(
                "activation", "logistic, which new_coords=1 in the [yolo] after it needs"
            )

    def edits(
        self, anchors: Anchors | None, mask: tuple[int, ...], classes: int | None
    ) -> list[tuple[Layer, dict[str, object]]]:
        """Return the options to set, here and in the convolution before, for new anchors or classes."""
        options = {} if anchors is None else self.anchor_options(anchors.shapes, mask)
        if classes is not None:
            options["classes"] = classes
        filters = len(mask) * ((self.classes if classes is None else classes) + 1 + self.coords)
        return [(self, options), (self.feeder, {"filters": filters})]

    @abstractmethod
    def measure_anchors(self, section: Section) -> None:
        """Put `listed_anchors` in input pixels, and take what else anchor design needs."""

    @abstractmethod
    def read_options(self, section: Section) -> None: ...

    @abstractmethod
    def anchor_options(self, shapes_px: Floats, mask: tuple[int, ...]) -> dict[str, object]:
        """Return the options that give this head the anchors that `mask` picks."""

    @abstractmethod
    def to_cfg(self) -> str: ...

    def apply(self, ops: Ops, *inputs: Tensor) -> Tensor:
        return inputs[0]

    @property
    def anchors(self) -> Floats:
        """This head's own anchors, in input pixels."""
        return self.listed_anchors[list(self.mask)]

    @cached_property
    def slot_grid(self) -> SlotGrid:
        """`scale_x_y` widens a slot's reach about the middle of its cell."""
        rows, columns = np.divmod(np.arange(self.grid.prod()), self.grid[0])
        cells = np.stack([columns, rows], axis=1).repeat(len(self.mask), axis=0)
        start = (cells - (self.scale_xy - 1) / 2) * self.stride
        reach = self.scale_xy * self.stride
        return SlotGrid(
            start, np.broadcast_to(reach, start.shape), np.tile(self.anchors, (self.grid.prod(), 1))
        )

    @property
    def slot_count(self) -> int:
        return int(self.grid.prod()) * len(self.mask)

    def cell_of(self, centres_px: Floats) -> Ints:
        """N×2 columns and rows of the cells that own these points."""
        return np.clip((centres_px / self.stride).astype(np.int64), 0, self.grid - 1)

    def slot_of(self, cells: Ints, anchor: Ints) -> Ints:
        return (cells[..., 1] * self.grid[0] + cells[..., 0]) * len(self.mask) + anchor

    def slots(self, ops: Ops, raw: Tensor) -> Tensor:
        """N×S×(5 + classes) from the N×C×H×W tensor that enters the head."""
        return ops.reshape(ops.transpose(raw, (0, 2, 3, 1)), (self.slot_count, 5 + self.classes))

    def squash(self, ops: Arithmetic, x: Tensor) -> Tensor:
        return x if self.new_coords else ops.sigmoid(x)

    def decode_boxes(self, ops: Arithmetic, slots: Tensor, grid: SlotGrid) -> Tensor:
        """Corners in input pixels for …×(5 + classes) slots: bx = σ(tx) + cx and bw = pw·e^tw.

        With `new_coords`, bw = pw·4σ(tw)².
        """
        offset = self.squash(ops, ops.slice(slots, -1, 0, 2))
        centre = offset * ops.constant(grid.reach) + ops.constant(grid.start)
        sides = ops.slice(slots, -1, 2, 4)
        if self.new_coords:
            half = sides * sides * ops.constant(2 * grid.anchor)
        else:
            half = ops.exp(ops.at_most(sides, _MAX_SIZE_LOGIT)) * ops.constant(grid.anchor / 2)
        return ops.concat([centre - half, centre + half], -1)

    def encode_boxes(self, xyxy_px: Floats, grid: SlotGrid) -> Floats:
        """Invert `decode_boxes`, giving N×4 values: σ(tx), σ(ty), and tw and th as they enter the head."""
        offset = ((xyxy_px[:, :2] + xyxy_px[:, 2:]) / 2 - grid.start) / grid.reach
        growth = (xyxy_px[:, 2:] - xyxy_px[:, :2]) / grid.anchor
        return np.hstack([offset, np.sqrt(growth / 4) if self.new_coords else np.log(growth)])

    def decode_scores(self, ops: Arithmetic, slots: Tensor) -> Tensor:
        """…×classes: σ(to) times the class's probability."""
        values = ops.slice(slots, -1, 5, 5 + self.classes)
        probabilities = ops.softmax(values, -1) if self.softmax else self.squash(ops, values)
        return probabilities * self.squash(ops, ops.slice(slots, -1, 4, 5))

    def decode(self, ops: Ops, raw: Tensor) -> tuple[Tensor, Tensor]:
        """N×S×4 corners, and N×S×classes scores."""
        slots = self.slots(ops, raw)
        return self.decode_boxes(ops, slots, self.slot_grid), self.decode_scores(ops, slots)


class RegionHead(Head):
    """YOLOv2's head. Its cfg gives anchors in grid cells."""

    def measure_anchors(self, section: Section) -> None:
        self.listed_anchors = self.listed_anchors * self.stride
        self.coords = section.integer("coords", 4)

    def read_options(self, section: Section) -> None:
        section.refuse(coords=4, background=0, tree=None, map=None)
        if section.number("classfix", 0) == -1:  # the only value that acts outside training
            section.refuse(classfix=0)
        self.softmax = section.flag("softmax")
        self.ignore_iou = section.number("thresh", 0.5)
        self.rescore = section.flag("rescore")
        self.bias_match = section.flag("bias_match")
        self.coord_scale = section.number("coord_scale", 1)
        self.object_scale = section.number("object_scale", 1)
        self.noobject_scale = section.number("noobject_scale", 1)
        self.class_scale = section.number("class_scale", 1)

    def anchor_options(self, shapes_px: Floats, mask: tuple[int, ...]) -> dict[str, object]:
        return {"num": len(mask), "anchors": format_pairs(shapes_px[list(mask)] / self.stride, CELL_DECIMALS)}

    def to_cfg(self) -> str:
        return (
            format_section(self.section.updated(thresh=self.ignore_iou))
            + "# Darknet and anchorkit read the first thresh, and train with it as the IoU to ignore.\n"
            + "# OpenCV 4 reads the last, and drops every score under it.\n"
            + f"thresh={_OPENCV_THRESH}\n"
        )


class YoloHead(Head):
    """YOLOv3's head. Its cfg gives anchors in input pixels."""

    def measure_anchors(self, section: Section) -> None:
        self.mask = tuple(section.integers("mask")) or self.mask

    def read_options(self, section: Section) -> None:
        section.refuse(map=None)
        self.new_coords = section.flag("new_coords")
        if not all(0 <= index < len(self.all_anchors) for index in self.mask):
            raise section.invalid("mask", f"anchor numbers from 0 to {len(self.all_anchors) - 1}")
        self.scale_xy = section.number("scale_x_y", 1)
        if self.scale_xy <= 0:
            raise section.invalid("scale_x_y", "a positive number")
        betas = {"default": None, "greedynms": 0.6, "diounms": section.number("beta_nms", 0.6)}
        self.nms_beta = betas[section.choice("nms_kind", "default", betas)]
        if self.nms_beta is not None and self.nms_beta <= 0:
            raise section.invalid("beta_nms", "a positive number")

    def anchor_options(self, shapes_px: Floats, mask: tuple[int, ...]) -> dict[str, object]:
        return {"num": len(shapes_px), "anchors": format_pairs(shapes_px, 3), "mask": format_mask(mask)}

    def to_cfg(self) -> str:
        # OpenCV requires a mask.
        return format_section(self.section.updated(mask=format_mask(self.mask), thresh=_OPENCV_THRESH))
