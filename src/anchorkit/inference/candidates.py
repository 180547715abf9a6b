"""The boxes that score over a threshold, from one image's network outputs."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from anchorkit.backends.arrays import NumpyArithmetic
from anchorkit.geometry import Floats, Ints
from anchorkit.network import Head
from anchorkit.network.heads import SlotGrid

_NUMPY = NumpyArithmetic()


class Candidates(NamedTuple):
    """A box appears once for each of its classes."""

    xyxy: Floats
    scores: Floats
    class_ids: Ints


def from_decoded(boxes: Floats, scores: Floats, threshold: float) -> Candidates:
    """From A×4 corners and A×classes scores."""
    slots, class_ids = np.divmod((scores.ravel() > threshold).nonzero()[0], scores.shape[1])
    return Candidates(boxes[slots], scores[slots, class_ids], class_ids)


class RawDecoder:
    """No score exceeds its objectness, so few slots need be decoded. Those of like heads go together."""

    def __init__(self, heads: Sequence[Head]) -> None:
        self._heads, self._grids = heads, [np.hstack(head.slot_grid, dtype=np.float32) for head in heads]
        kinds: dict[tuple[bool, bool], list[int]] = {}
        for number, head in enumerate(heads):
            kinds.setdefault((head.softmax, head.new_coords), []).append(number)
        self._kinds = list(kinds.values())

    def __call__(self, tensors: Sequence[Floats], threshold: float) -> Candidates:
        """From each head's 1×C×H×W tensor."""
        first, *others = (self._decode(numbers, tensors, threshold) for numbers in self._kinds)
        return Candidates(*map(np.concatenate, zip(first, *others, strict=True))) if others else first

    def _decode(self, numbers: list[int], tensors: Sequence[Floats], threshold: float) -> Candidates:
        kind, floor = (
            self._heads[numbers[0]],
            0.999 * threshold,
        )  # rounding must lose no score that is just over
        if not kind.new_coords:
            floor = math.log(floor / (1 - floor)) if floor else -math.inf
        values, grids = [], []
        for number in numbers:
            count = len(self._heads[number].mask)
            planes = tensors[number].reshape(count, 5 + kind.classes, -1)
            cells, anchors = (floor < planes[:, 4].T).nonzero()
            values.append(planes[anchors, :, cells])
            grids.append(self._grids[number].take(cells * count + anchors, 0))
        slots, grid = np.concatenate(values), np.concatenate(grids)
        boxes = kind.decode_boxes(_NUMPY, slots, SlotGrid(grid[:, :2], grid[:, 2:4], grid[:, 4:]))
        return from_decoded(boxes, kind.decode_scores(_NUMPY, slots), threshold)
