"""Where a cfg's heads are, and their grids, without needing to run its layers.

Anchors can so be designed for a cfg with layers that we lack, or whose `filters` are still wrong.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from anchorkit.geometry import Floats, Size
from anchorkit.network.cfg import Section
from anchorkit.network.layers import Shape

HEAD_SECTIONS = ("region", "yolo")


class HeadOutline(NamedTuple):
    section: Section
    feeder: Section  # the convolution before it
    stride: Floats  # input pixels to a cell, across and down
    inputs: int  # weights that each of the feeder's filters has


def outline_heads(sections: Sequence[Section], size: Size) -> list[HeadOutline]:
    """`sections` starts with `[net]`, whose own size gives way to `size`."""
    shapes = [Shape(sections[0].integer("channels", 3), size.height, size.width)]
    heads = []
    for position, part in enumerate(sections[1:], 1):
        shapes.append(_shape_after(part, shapes))
        if min(shapes[-1]) < 1:
            raise part.error(f"at input {size}, [{part.name}] has no pixels left", "Use a larger input.")
        if part.name in ("gaussian_yolo", "detection"):
            raise part.error(f"[{part.name}] heads are not supported", "Use [region] or [yolo].")
        if part.name in HEAD_SECTIONS:
            feeder = sections[position - 1]
            if feeder.name != "convolutional":
                raise part.error(f"[{part.name}] has no convolution before it", "Add one.")
            stride = np.divide(size, (shapes[-1].width, shapes[-1].height))
            heads.append(
                HeadOutline(part, feeder, stride, shapes[-3].channels * feeder.integer("size", 1) ** 2)
            )
    return heads


def _shape_after(part: Section, shapes: Sequence[Shape]) -> Shape:
    """`shapes` holds the image's, then each earlier layer's. Layers not named here keep their input's."""
    channels, height, width = shapes[-1]
    if part.name in ("route", "scale_channels"):
        key, count = "layers" if part.name == "route" else "from", len(shapes) - 1
        indices = [index + count if index < 0 else index for index in part.integers(key)]
        if not indices or not all(0 <= index < count for index in indices):
            raise part.invalid(key, f"earlier layers (this is layer {count})")
        joined = sum(shapes[index + 1].channels for index in indices) // part.integer("groups", 1)
        return shapes[indices[0] + 1]._replace(channels=joined)
    if part.name == "avgpool":
        return Shape(channels, 1, 1)
    stride = part.integer("stride", 2 if part.name == "upsample" else 1)
    if part.name == "upsample":
        return Shape(channels, height * stride, width * stride)
    if part.name in ("reorg", "reorg3d"):
        return Shape(channels * stride**2, height // stride, width // stride)
    lost = 0  # a pool's default padding makes up for its window
    if part.name == "convolutional":
        size, channels = part.integer("size", 1), part.integer("filters", 1)
        padding = size // 2 if part.flag("pad") else part.integer("padding", 0, least=0)
        lost = (size - 1 - 2 * padding) * part.integer("dilation", 1)
    elif "padding" in part.options:
        lost = part.integer("size", stride) - 1 - part.integer("padding", least=0)
    down, across = part.integer("stride_y", stride), part.integer("stride_x", stride)
    return Shape(channels, (height - 1 - lost) // down + 1, (width - 1 - lost) // across + 1)
