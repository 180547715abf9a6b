"""Where detections go wrong, at IoU 0.5: curves, the best threshold, confusions and the worst images."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from anchorkit.data import Dataset
from anchorkit.evaluation.greedy import MATCH_IOU, Outcomes, ignored_by, match, precision_at
from anchorkit.geometry import Bools, Boxes, Detections, Floats, Ints
from anchorkit.geometry.boxes import iou_of
from anchorkit.geometry.neighbours import touching_pairs

RECALLS = np.linspace(0, 1, 101)
_WORST_IMAGES = 12


class OperatingPoint(NamedTuple):
    """The precision, recall and F1 over all classes, when scores above `threshold` are kept."""

    threshold: float
    precision: float
    recall: float
    f1: float


class ImageErrors(NamedTuple):
    """One image's truths that were not found, and its detections that are false."""

    image_id: int
    missed: Boxes
    false: Detections


@dataclass(frozen=True)
class Diagnosis:
    """`curves` gives each class's precision at `RECALLS`.

    `confusion` counts (true class, detected class) at the best threshold, with None for nothing.
    """

    curves: dict[str, Floats]
    best: OperatingPoint
    confusion: dict[tuple[str | None, str | None], int]
    worst: tuple[ImageErrors, ...]


def diagnose(truth: Dataset, found: Sequence[Detections], protocol: str) -> Diagnosis:
    """Find the curves, the best threshold, and the errors that remain at that threshold."""
    outcomes = match(protocol, truth, found)
    curves = {}
    for class_id in np.flatnonzero(outcomes.truths).tolist():
        curves[truth.names[class_id]] = precision_at(*outcomes.curve(class_id), RECALLS)
    best = _best_f1(outcomes)
    ignored = ignored_by(protocol, truth)
    rows = truth.rows_by_image()
    names = (*truth.names, None)
    confusion: Counter[tuple[str | None, str | None]] = Counter()
    mistakes = []
    for image_id, everything in enumerate(found):
        one = everything.select(everything.scores > best.threshold)
        boxes = truth.boxes(image_id)
        optional = ignored[rows[image_id]]
        partners = _pair(one, boxes, optional)
        counts = ~np.append(optional, False)[partners]
        true_ids = np.append(boxes.class_ids, -1)[partners]
        right = true_ids == one.class_ids
        unfound = ~optional & ~np.isin(np.arange(len(boxes)), partners)
        pairs = zip(true_ids[counts], one.class_ids[counts], strict=True)
        confusion.update((names[true], names[detected]) for true, detected in pairs)
        confusion.update((names[class_id], None) for class_id in boxes.class_ids[unfound])
        missed = ~optional & ~np.isin(np.arange(len(boxes)), partners[right])
        if missed.any() or (counts & ~right).any():
            mistakes.append(ImageErrors(image_id, boxes.select(missed), one.select(counts & ~right)))
    mistakes.sort(key=lambda image: -len(image.missed) - len(image.false))
    return Diagnosis(curves, best, dict(confusion.most_common()), tuple(mistakes[:_WORST_IMAGES]))


def _best_f1(outcomes: Outcomes) -> OperatingPoint:
    """Find the best F1. Its threshold lies midway between the last score that is kept and the next."""
    if not outcomes.true.any():
        return OperatingPoint(0, 0, 0, 0)
    scores = outcomes.scores.astype(np.float64)
    following = np.append(scores[1:], 0)
    total = outcomes.truths.sum()
    hits = outcomes.true.cumsum()
    kept = np.arange(1, len(scores) + 1)
    f1 = 2 * hits / (kept + total) * (scores > following)  # no threshold can part equal scores
    points = np.column_stack([(scores + following) / 2, hits / kept, hits / total, f1])
    return OperatingPoint(*points[f1.argmax()].tolist())


def _pair(found: Detections, boxes: Boxes, optional: Bools) -> Ints:
    """Return each detection's truth, or −1. Equal classes pair first, so only leftovers are confusions."""
    matches = []
    any_class = np.zeros_like(found.class_ids), np.zeros_like(boxes.class_ids)
    for rows, columns in touching_pairs(found.xyxy, any_class[0], boxes.xyxy, any_class[1]):
        overlap = iou_of(found.xyxy[rows], boxes.xyxy[columns])
        close = overlap > MATCH_IOU
        matches.append((rows[close], columns[close], overlap[close]))
    rows, columns, overlap = map(np.concatenate, zip(*matches, strict=True))
    other = found.class_ids[rows] != boxes.class_ids[columns]
    partners = np.full(len(found), -1)
    taken = np.zeros(len(boxes), bool)
    for index in np.lexsort((columns, rows, -overlap, -found.scores[rows], other)):
        row, column = rows[index], columns[index]
        if partners[row] < 0 and not taken[column] and not (other[index] and optional[column]):
            partners[row] = column
            taken[column] = not optional[column]
    return partners
