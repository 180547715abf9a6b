"""Post-processing: one image's network outputs are thresholded, decoded and suppressed."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from anchorkit.backends.arrays import NumpyArithmetic
from anchorkit.geometry import Bools, Detections, Floats, Ints, Size, suppress
from anchorkit.inference.options import Selection
from anchorkit.network import Head
from anchorkit.network.heads import SlotGrid

_NUMPY = NumpyArithmetic()


class Candidates(NamedTuple):
    """The boxes that score over the threshold. A box appears once for each of its classes."""

    xyxy: Floats
    scores: Floats
    class_ids: Ints

    def select(self, rows: Bools | Ints) -> "Candidates":
        return Candidates(self.xyxy[rows], self.scores[rows], self.class_ids[rows])


def from_decoded(boxes: Floats, scores: Floats, threshold: float) -> Candidates:
    """Return the candidates among A×4 corners with A×classes scores."""
    slots, class_ids = np.divmod((scores.ravel() > threshold).nonzero()[0], scores.shape[1])
    return Candidates(boxes[slots], scores[slots, class_ids], class_ids)


class RawDecoder:
    """Decodes only the slots whose objectness is over the threshold, since no score exceeds its objectness.

    Heads that use the same formulas are decoded together, which saves calls to NumPy.
    """

    def __init__(self, heads: Sequence[Head]) -> None:
        self._heads = heads
        self._grids = [np.hstack(head.slot_grid, dtype=np.float32) for head in heads]
        kinds: dict[tuple[bool, bool], list[int]] = {}
        for number, head in enumerate(heads):
            kinds.setdefault((head.softmax, head.new_coords), []).append(number)
        self._kinds = list(kinds.values())

    def __call__(self, tensors: Sequence[Floats], threshold: float) -> Candidates:
        """Return the candidates in the heads' 1×C×H×W tensors."""
        first, *others = (self._decode(numbers, tensors, threshold) for numbers in self._kinds)
        return Candidates(*map(np.concatenate, zip(first, *others, strict=True))) if others else first

    def _decode(self, numbers: list[int], tensors: Sequence[Floats], threshold: float) -> Candidates:
        kind = self._heads[numbers[0]]
        floor = 0.999 * threshold  # Rounding must lose no score that is just over.
        if not kind.new_coords:
            floor = math.log(floor / (1 - floor)) if floor else -math.inf
        values = []
        grids = []
        for number in numbers:
            count = len(self._heads[number].mask)
            planes = tensors[number].reshape(count, 5 + kind.classes, -1)
            cells, anchors = (floor < planes[:, 4].T).nonzero()
            values.append(planes[anchors, :, cells])
            grids.append(self._grids[number].take(cells * count + anchors, 0))
        slots = np.concatenate(values)
        grid = np.concatenate(grids)
        boxes = kind.decode_boxes(_NUMPY, slots, SlotGrid(grid[:, :2], grid[:, 2:4], grid[:, 4:]))
        return from_decoded(boxes, kind.decode_scores(_NUMPY, slots), threshold)


def survivors(found: Candidates, source: Size, selection: Selection, beta: float | None) -> Ints:
    """Return the rows that suppression keeps, best first. It measures in fractions, as Darknet does."""
    limit = selection.max_detections or len(found.scores)
    rivalries = selection.rivalries(found.class_ids)
    fractions = found.xyxy / np.array([*source, *source])
    return suppress(fractions, found.scores, rivalries, iou=selection.iou, limit=limit, beta=beta)


def clipped(xyxy: Floats, source: Size) -> tuple[Floats, Bools]:
    """Return boxes cut at the image's edge, and which are not wholly in a letterbox's border."""
    xyxy = np.minimum(np.maximum(xyxy, 0), [*source, *source])
    return xyxy, (xyxy[:, 2] > xyxy[:, 0]) & (xyxy[:, 3] > xyxy[:, 1])


def postprocess(
    found: Candidates, source: Size, selection: Selection, beta: float | None, *, clip: bool
) -> Detections:
    """Suppress boxes that are in source pixels, and with `clip` cut them at the image's edge."""
    kept = survivors(found, source, selection, beta)
    xyxy = found.xyxy[kept]
    if clip:
        xyxy, inside = clipped(xyxy, source)
        xyxy, kept = xyxy[inside], kept[inside]
    return Detections(xyxy, found.class_ids[kept], found.scores[kept])
