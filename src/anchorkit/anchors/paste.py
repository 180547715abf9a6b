"""Anchors as each framework's own files take them."""

import json
from collections.abc import Iterable
from typing import NamedTuple

from anchorkit.anchors.grid import GridAnchors
from anchorkit.anchors.heads import deal_by_rank, join_heads
from anchorkit.geometry import Anchors, Floats
from anchorkit.network.cfg import format_mask, format_number, format_pairs
from anchorkit.network.heads import CELL_DECIMALS


class HeadAnchors(NamedTuple):
    """`strides` goes with `anchors.masks`, in the order in which the framework lists its heads."""

    anchors: Anchors
    strides: tuple[float, ...]
    classes: int

    @property
    def heads(self) -> list[Floats]:
        return [self.anchors.shapes[list(mask)] for mask in self.anchors.masks]

    @property
    def cells(self) -> Floats:
        return self.anchors.cells(self.strides[0])

    @property
    def grid(self) -> GridAnchors:
        assert isinstance(self.anchors, GridAnchors)
        return self.anchors


def listed(values: Iterable[float], decimals: int = 3) -> str:
    return ", ".join(format_number(value, decimals) for value in values)


def _tuples(pairs: Floats) -> str:
    return f"[{', '.join(f'({listed(pair)})' for pair in pairs)}]"


def cells_and_pixels(design: HeadAnchors) -> str:
    anchors = design.anchors
    k = len(anchors)
    strides = (32, 16, 8)[: 3 if k >= 9 else 2 if k >= 6 else 1]
    masks = join_heads(deal_by_rank(anchors.shapes, strides), anchors.resize).masks
    note = ". Masks go by rank, coarsest head first; --for yolov3 designs for each head"
    return "\n".join(
        [
            f"# YOLOv2 [region], in grid cells of {design.strides[0]:g} pixels",
            f"anchors={format_pairs(design.cells, CELL_DECIMALS)}\nnum={k}",
            "# YOLOv3 [yolo], in input pixels" + (note if len(masks) > 1 else ""),
            f"anchors={format_pairs(anchors.shapes, 2)}\nnum={k}",
            *(f"mask={format_mask(mask)}" for mask in masks),
        ]
    )


def darknet_region(design: HeadAnchors) -> str:
    k = len(design.anchors)
    return (
        f"# In [region]; and filters={k * (design.classes + 5)} in the [convolutional] before it, "
        f"for classes={design.classes}\nanchors={format_pairs(design.cells, CELL_DECIMALS)}\nnum={k}"
    )


def darknet_yolo(design: HeadAnchors) -> str:
    pairs = format_pairs(design.anchors.shapes, 2)
    return "\n".join(
        f"# In [yolo] number {number}, of stride {stride:g}; and filters={len(mask) * (design.classes + 5)} "
        f"in the [convolutional] before it, for classes={design.classes}\n"
        f"mask={format_mask(mask)}\nanchors={pairs}\nnum={len(design.anchors)}"
        for number, (mask, stride) in enumerate(zip(design.anchors.masks, design.strides, strict=True), 1)
    )


def yolov5(design: HeadAnchors) -> str:
    rows = zip(design.heads, design.strides, strict=True)
    return "\n".join(
        ["anchors:", *(f"  - [{listed(head.ravel())}]  # stride {stride:g}" for head, stride in rows)]
    )


def _base_sizes(design: HeadAnchors) -> str:
    return "anchors = [\n" + "".join(f"    {_tuples(head)},\n" for head in design.heads) + "]\n"


def mmyolo(design: HeadAnchors) -> str:
    return (
        f"{_base_sizes(design)}model = dict(bbox_head=dict(\n"
        f"    head_module=dict(num_base_priors={len(design.heads[0])}),\n"
        f"    prior_generator=dict(base_sizes=anchors, strides=[{listed(design.strides)}])))"
    )


def mmdet(design: HeadAnchors) -> str:
    return (
        f"{_base_sizes(design)}model = dict(bbox_head=dict(anchor_generator=dict(\n"
        f"    type='YOLOAnchorGenerator', base_sizes=anchors, strides=[{listed(design.strides)}])))"
    )


def paddle(design: HeadAnchors) -> str:
    anchors = json.dumps(design.anchors.shapes.astype(int).tolist())
    masks = json.dumps(design.anchors.masks)
    return (
        f"YOLOv3Head:\n  anchors: {anchors}\n  anchor_masks: {masks}\n"
        "TrainReader:\n  batch_transforms:\n    # Keep the other transforms, and replace this last one.\n"
        f"    - Gt2YoloTarget: {{anchors: {anchors}, anchor_masks: {masks}, "
        f"downsample_ratios: [{listed(design.strides)}]}}"
    )


def keras_yolo3(design: HeadAnchors) -> str:
    return format_pairs(design.anchors.shapes, 2)


def tao(design: HeadAnchors) -> str:
    heads = zip(("big", "mid", "small"), design.heads, strict=False)
    return "\n".join(f'{name}_anchor_shape: "{_tuples(head)}"' for name, head in heads)


def k210(design: HeadAnchors) -> str:
    sides = ", ".join(repr(round(side, CELL_DECIMALS)) for side in design.cells.ravel().tolist())
    return f"anchors = ({sides})\nkpu.init_yolo2(task, 0.5, 0.3, {len(design.anchors)}, anchors)"


def stm32(design: HeadAnchors) -> str:
    return f"postprocessing:\n  yolo_anchors: [{listed(design.cells.ravel(), CELL_DECIMALS)}]"


def torchvision(design: HeadAnchors) -> str:
    sizes = "".join(f"({listed(level)},), " for level in design.grid.sizes).rstrip()
    return (
        f"anchor_generator = AnchorGenerator(\n    sizes=({sizes}),\n"
        f"    aspect_ratios=(({listed(design.grid.ratios)},),) * {len(design.grid.sizes)},\n)"
    )


def detectron2(design: HeadAnchors) -> str:
    sizes = ", ".join(f"[{listed(level)}]" for level in design.grid.sizes)
    ratios = listed(design.grid.ratios)
    return f"MODEL:\n  ANCHOR_GENERATOR:\n    SIZES: [{sizes}]\n    ASPECT_RATIOS: [[{ratios}]]"


def tensorflow(design: HeadAnchors) -> str:
    """Return the text for TensorFlow's grid anchor generator.

    Its scales are in units of 256 pixels, and its ratios are width over height.
    """
    scales = [size / 256 for size in design.grid.sizes[0]]
    ratios = sorted(1 / r for r in design.grid.ratios)
    return (
        f"grid_anchor_generator {{\n  scales: [{listed(scales, 6)}]\n  aspect_ratios: [{listed(ratios, 5)}]\n"
        f"  height_stride: {design.strides[0]:g}\n  width_stride: {design.strides[0]:g}\n}}"
    )
