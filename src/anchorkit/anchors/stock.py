"""The anchors that frameworks ship, and anchors that a user pastes."""

import re
from collections.abc import Sequence

import numpy as np

from anchorkit.anchors.grid import grid_anchors
from anchorkit.errors import AnchorkitError, excerpt
from anchorkit.geometry import Floats, ShortSide, Size
from anchorkit.models import architectures

_MAX_PASTED = 256  # numbers in a list


def parse_anchors(text: str) -> Floats:
    """Read k×2 numbers from a bare list, or from lines of a framework's file, other keys and all."""
    lists = _lists(text)
    wanted = [numbers for key, numbers in lists if re.fullmatch(r"|\w*anchor(s\d*|_shape)?|base_sizes", key)]
    # Each head of a cfg repeats the list, so equal lists count once.
    sides = np.array([side for numbers in dict.fromkeys(wanted) for side in numbers])
    if len(sides) % 2 or not _usable(sides):
        raise AnchorkitError(
            f"{excerpt(text)} is not a list of anchors",
            "Give pairs of positive numbers, with a point before decimals: 10,13, 16.5,30.",
        )
    return sides.reshape(-1, 2)


def parse_grid(text: str, *, even_sides: bool) -> Floats:
    """Read k×2 pixels from `sizes` and h/w `aspect_ratios`, or TensorFlow's `scales` and w/h ones."""
    lists = dict(_lists(text))
    sizes = np.array(lists.get("sizes", ()))
    ratios = np.unique(lists.get("aspect_ratios", ()))
    if "scales" in lists and _usable(ratios):
        sizes, ratios = 256 * np.array(lists["scales"]), 1 / ratios
    if not _usable(sizes) or not _usable(ratios):
        raise AnchorkitError(
            f"{excerpt(text)} does not give sizes and ratios",
            "Write `sizes=32,64 aspect_ratios=0.5,1,2`, or give pairs with --compare-unit pixels.",
        )
    return grid_anchors([sizes.tolist()], ratios.tolist(), ShortSide(), even_sides=even_sides).shapes


def _lists(text: str) -> list[tuple[str, tuple[float, ...]]]:
    """Return each key in lower case, with its numbers up to the next word. A bare list has an empty key."""
    code = re.sub(r"#.*|(?m:^\s*- )|\*\s*\d+", " ", text)
    parts = ["", *re.split(r"([A-Za-z_][\w.]*)\s*[=:]", code)]
    lists = []
    for key, value in zip(parts[::2], parts[1::2], strict=True):
        numbers = []
        for item in re.findall(r"[^\s,;(){}\[\]\"'x×]+", value):
            try:
                numbers.append(float(item))
            except ValueError:
                if not key or not item[0].isalpha():  # a slip among the numbers, and not the code after them
                    numbers.append(np.nan)
                break
        lists.append((key.lower().rpartition(".")[2], tuple(numbers)))
    return lists if len(lists) == 1 else lists[1:]


def _usable(numbers: Floats) -> bool:
    return 0 < len(numbers) <= _MAX_PASTED and bool(((numbers > 0) & (numbers < 1e9)).all())


def _grid(sizes: Sequence[float]) -> Floats:
    return grid_anchors([sizes], (0.5, 1, 2), ShortSide()).shapes


# All in input pixels.
YOLOV2 = 32 * parse_anchors(architectures.YOLOV2_ANCHORS)
YOLOV3 = parse_anchors(architectures.YOLOV3_ANCHORS)
YOLOV3_TINY = parse_anchors(architectures.YOLOV3_TINY_ANCHORS)
YOLOV4 = parse_anchors("12,16, 19,36, 40,28, 36,75, 76,55, 72,146, 142,110, 192,243, 459,401")
FASTER_RCNN = grid_anchors([(128, 256, 512)], (0.5, 1, 2), ShortSide(Size(1000, 600)))
PYRAMID = _grid((32, 64, 128, 256, 512))
TENSORFLOW = _grid((64, 128, 256, 512))
