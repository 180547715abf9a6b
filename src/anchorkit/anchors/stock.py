"""The anchors that frameworks ship, and anchors that a user pastes."""

import re
from collections.abc import Sequence

import numpy as np

from anchorkit.anchors.grid import grid_anchors
from anchorkit.errors import AnchorkitError, excerpt
from anchorkit.geometry import Floats, ShortSide, Size
from anchorkit.network import architectures

_MAX_PASTED = 256


def parse_anchors(text: str) -> Floats:
    """k×2 numbers from a list in any framework's brackets and commas, with or without its key."""
    lines = (line.partition("#")[0] for line in text.splitlines())
    items = re.findall(
        r"[^\s,;()\[\]\"'x×]+", re.sub(r"[A-Za-z_][\w.]*\s*[=:]|(?m:^\s*- )", " ", "\n".join(lines))
    )
    try:
        sides = np.array([float(item) for item in items])
    except ValueError:
        sides = np.zeros(1)
    if not 0 < len(sides) <= 2 * _MAX_PASTED or len(sides) % 2 or not ((sides > 0) & (sides < 1e9)).all():
        raise AnchorkitError(
            f"{excerpt(text)} is not a list of anchors",
            "Give pairs of positive numbers, with a point before decimals: 10,13, 16.5,30.",
        )
    return sides.reshape(-1, 2)


def _grid(sizes: Sequence[float], resize: ShortSide) -> Floats:
    return grid_anchors([sizes], (0.5, 1, 2), resize).shapes


# All in input pixels.
YOLOV2 = 32 * parse_anchors(architectures.YOLOV2_ANCHORS)
YOLOV3 = parse_anchors(architectures.YOLOV3_ANCHORS)
YOLOV3_TINY = parse_anchors(architectures.YOLOV3_TINY_ANCHORS)
YOLOV4 = parse_anchors("12,16, 19,36, 40,28, 36,75, 76,55, 72,146, 142,110, 192,243, 459,401")
FASTER_RCNN = grid_anchors([(128, 256, 512)], (0.5, 1, 2), ShortSide(Size(1000, 600)))
PYRAMID = _grid((32, 64, 128, 256, 512), ShortSide())
TENSORFLOW = _grid((64, 128, 256, 512), ShortSide())
