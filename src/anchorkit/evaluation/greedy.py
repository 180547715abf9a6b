"""Matching at IoU 0.5 as PASCAL VOC and Darknet do it, and the protocols built on that.

Each detection takes the truth of its class that it overlaps most. If a better detection has taken
that one it is false: unlike COCO, it gets no second choice.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from anchorkit.data import Dataset
from anchorkit.evaluation.metrics import Metrics, counted_classes
from anchorkit.geometry import Bools, Detections, Floats, Ints, pairwise_iou
from anchorkit.geometry.neighbours import nearby_groups

MATCH_IOU = 0.5
# Not exact tenths: the reference code steps by 0.1 in floating point, and a recall of 0.3 misses its 0.3.
_ELEVEN_RECALLS = np.arange(0, 1.1, 0.1)


@dataclass(frozen=True)
class Outcomes:
    """The detections that count, best first, and how many truths each class has."""

    scores: Floats
    class_ids: Ints
    true: Bools
    overlaps: Floats  # with the truth that each claims
    truths: Ints

    def curve(self, class_id: int) -> tuple[Floats, Floats]:
        """Recall and precision after each of the class's detections."""
        hits = self._true_by_class[class_id].cumsum()
        return hits / max(1, self.truths[class_id]), hits / np.arange(1, len(hits) + 1)

    @cached_property
    def _true_by_class(self) -> list[Bools]:
        ends = np.bincount(self.class_ids, minlength=len(self.truths)).cumsum()
        return np.split(self.true[np.argsort(self.class_ids, kind="stable")], ends[:-1])


def match(protocol: str, truth: Dataset, found: Sequence[Detections], iou: float = MATCH_IOU) -> Outcomes:
    """In VOC, sides count one more pixel, and ignored truths compete for a detection like the others."""
    ignored, voc = ignored_by(protocol, truth), protocol.startswith("voc")
    grow = np.array([0, 0, 1, 1]) * voc
    claims, overlaps = [], []
    for one, rows in zip(found, truth.rows_by_image(), strict=True):
        found_xyxy = one.xyxy + grow
        true_xyxy = truth.xyxy[rows] + grow
        true_classes = truth.class_ids[rows]
        claims.append(np.full(len(one), -1))
        overlaps.append(np.zeros(len(one)))
        for group, nearby in nearby_groups(found_xyxy, one.class_ids, true_xyxy, true_classes):
            if not len(nearby):
                continue
            overlap = pairwise_iou(found_xyxy[group], true_xyxy[nearby])
            overlap *= (overlap > iou) & (one.class_ids[group, None] == true_classes[nearby])
            if not voc:
                overlap[:, ignored[rows.start + nearby]] *= 1e-9  # now below every other match
            best = overlap.max(axis=1)
            overlaps[-1][group] = best
            claims[-1][group] = np.where(best > 0, rows.start + nearby[overlap.argmax(axis=1)], -1)
    scores, class_ids = (
        np.concatenate([getattr(one, field) for one in found]) for field in ("scores", "class_ids")
    )
    order = np.argsort(-scores, kind="stable")
    claimed = np.concatenate(claims)[order]
    true = np.zeros(len(order), bool)
    true[np.unique(claimed, return_index=True)[1]] = True
    counts = ~np.append(ignored, False)[claimed]
    truths = np.bincount(truth.class_ids[~ignored], minlength=len(truth.names))
    order, true = order[counts], (true & (claimed >= 0))[counts]
    return Outcomes(scores[order], class_ids[order], true, np.concatenate(overlaps)[order], truths)


def voc07_metrics(truth: Dataset, found: Sequence[Detections]) -> Metrics:
    return _metrics("voc07", truth, found, _eleven_points)


def voc12_metrics(truth: Dataset, found: Sequence[Detections]) -> Metrics:
    return _metrics("voc12", truth, found, all_points)


def darknet_metrics(truth: Dataset, found: Sequence[Detections]) -> Metrics:
    """`darknet detector map`: no extra pixel, and a class without truths counts as 0."""
    return _metrics("darknet", truth, found, all_points)


def ignored_by(protocol: str, truth: Dataset) -> Bools:
    """Truths that need not be found, and whose detections do not count. COCO has no difficult boxes."""
    return truth.crowd if protocol == "coco" else truth.crowd | truth.difficult


def _metrics(
    protocol: str, truth: Dataset, found: Sequence[Detections], area: Callable[[Floats, Floats], float]
) -> Metrics:
    outcomes = match(protocol, truth, found)
    scored = counted_classes(truth, outcomes.truths)
    class_ids = range(len(truth.names)) if protocol == "darknet" else scored.tolist()
    classes = {truth.names[index]: area(*outcomes.curve(index)) for index in class_ids}
    truths = {truth.names[index]: int(outcomes.truths[index]) for index in class_ids}
    return Metrics(protocol, float(np.mean(list(classes.values()))), None, classes, {}, truths, len(truth))


def _eleven_points(recall: Floats, precision: Floats) -> float:
    return at_recalls(recall, precision, _ELEVEN_RECALLS)


def at_recalls(recall: Floats, precision: Floats, levels: Floats) -> float:
    return float(precision_at(recall, precision, levels).mean())


def precision_at(recall: Floats, precision: Floats, levels: Floats) -> Floats:
    """The best precision at each level of recall or any higher one; 0 for a level that is not reached."""
    return np.append(envelope(precision), 0)[np.searchsorted(recall, levels)]


def all_points(recall: Floats, precision: Floats) -> float:
    return float(np.diff(recall, prepend=0) @ envelope(precision))


def envelope(precision: Floats) -> Floats:
    """The best precision at each recall or any higher one."""
    return np.maximum.accumulate(precision[::-1])[::-1]
