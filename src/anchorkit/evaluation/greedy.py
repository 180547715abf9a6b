"""Matching at IoU 0.5 as PASCAL VOC and Darknet do it, and the protocols built on that.

Each detection takes the truth of its class that it overlaps most. If a better detection has taken
that one it is false: unlike COCO, it gets no second choice.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from anchorkit.data import Dataset
from anchorkit.evaluation.metrics import Metrics, counted_classes
from anchorkit.geometry import Bools, Detections, Floats, Ints, pairwise_iou
from anchorkit.geometry.detections import concatenate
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
        """Return the recall and precision after each of the class's detections."""
        hits = self._true_by_class[class_id].cumsum()
        return hits / max(1, self.truths[class_id]), hits / np.arange(1, len(hits) + 1)

    @cached_property
    def _true_by_class(self) -> list[Bools]:
        ends = np.bincount(self.class_ids, minlength=len(self.truths)).cumsum()
        return np.split(self.true[np.argsort(self.class_ids, kind="stable")], ends[:-1])


def match(protocol: str, truth: Dataset, found: Sequence[Detections], iou: float = MATCH_IOU) -> Outcomes:
    """Decide which detections are true, by the rules of `protocol`.

    In VOC, sides count one more pixel, and ignored truths compete for a detection like the others.
    """
    ignored = ignored_by(protocol, truth)
    voc = protocol.startswith("voc")
    grow = np.array([0, 0, 1, 1] if voc else [0, 0, 0, 0])
    claims = []
    overlaps = []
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
    everything = concatenate(found)
    order = np.argsort(-everything.scores, kind="stable")
    claimed = np.concatenate(claims)[order]
    true = np.zeros(len(order), bool)
    true[np.unique(claimed, return_index=True)[1]] = True
    counts = ~np.append(ignored, False)[claimed]
    truths = np.bincount(truth.class_ids[~ignored], minlength=len(truth.names))
    true &= claimed >= 0
    kept = everything.select(order[counts])
    return Outcomes(
        kept.scores, kept.class_ids, true[counts], np.concatenate(overlaps)[order[counts]], truths
    )


def ignored_by(protocol: str, truth: Dataset) -> Bools:
    """Mark the truths that need not be found, whose detections do not count. COCO has no difficult ones."""
    return truth.crowd if protocol == "coco" else truth.crowd | truth.difficult


def greedy_metrics(protocol: str, truth: Dataset, found: Sequence[Detections]) -> Metrics:
    """Score by `voc07`, `voc12` or `darknet`. In the last, a class without truths counts as 0."""
    area = partial(at_recalls, levels=_ELEVEN_RECALLS) if protocol == "voc07" else all_points
    outcomes = match(protocol, truth, found)
    scored = counted_classes(truth, outcomes.truths)
    class_ids = range(len(truth.names)) if protocol == "darknet" else scored.tolist()
    classes = {truth.names[index]: area(*outcomes.curve(index)) for index in class_ids}
    truths = {truth.names[index]: int(outcomes.truths[index]) for index in class_ids}
    return Metrics(protocol, float(np.mean(list(classes.values()))), None, classes, {}, truths, len(truth))


def at_recalls(recall: Floats, precision: Floats, levels: Floats) -> float:
    """Return the AP as the mean precision at these levels of recall."""
    return float(precision_at(recall, precision, levels).mean())


def precision_at(recall: Floats, precision: Floats, levels: Floats) -> Floats:
    """Return the best precision at or above each level of recall, or 0 if that level is not reached."""
    return np.append(envelope(precision), 0)[np.searchsorted(recall, levels)]


def all_points(recall: Floats, precision: Floats) -> float:
    """Return the AP as the whole area under the curve."""
    return float(np.diff(recall, prepend=0) @ envelope(precision))


def envelope(precision: Floats) -> Floats:
    """Return the best precision at each recall or any higher one."""
    return np.maximum.accumulate(precision[::-1])[::-1]
