"""Labels that a model disagrees with, ranked by how likely the label is the one that is wrong."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from anchorkit.data import Dataset
from anchorkit.geometry import Bools, Boxes, Detections, Floats, Ints, suppress
from anchorkit.geometry.boxes import box_sides, overlap_areas
from anchorkit.geometry.detections import Detection
from anchorkit.geometry.neighbours import touching_pairs

LEAST_PREDICTION = 0.02  # Weaker predictions say nothing for or against a label.
_LEAST_SCORE = 0.01
_CLEAR_EVIDENCE = 0.25  # This much is listed, however common it is.
_SAME_IOU = 0.5  # Two boxes that overlap by more are of one object.
# Across each of these ranges of IoU, a prediction goes from none of the effect to all of it.
_TOUCHING_IOU = 0.1, 0.3  # It shows that something is at a label.
_COVERING_IOU = 0.2, 0.5  # A label accounts for it.
_FITTING_IOU = 0.5, 0.8  # It confirms a label's place.
_PART = 0.7  # A label accounts this far for a prediction of its class that lies wholly inside it.
_ABSENCE_POWER = 4  # Even a weak prediction clears a label of being spurious.
_CROWDING = 0.25  # The fifth suspect of an image counts for half.
# A score is halved once the stronger suspects of its kind and class reach this share of that class's labels.
_MANY = 0.02
_PRIOR_LABELS = 20  # These are added to each class's, so that a rare class's few are not many.


class Label(NamedTuple):
    """A labelled box, and where it is written. `line` is None in a format without lines."""

    box: tuple[float, ...]
    name: str
    file: Path
    line: int | None


@dataclass(frozen=True)
class Suspect:
    """A place where the labels may be wrong.

    Attributes:
        image: The image's path.
        kind: `missing` for an object without a label, `class` for a wrong class, `box` for a badly placed
            box, or `spurious` for a label where there is no object.
        score: From 0 to 1, and higher for a likelier fault. It ranks, and is no probability.
        label: The label's `box`, `name`, `file` and `line`, unless it is missing.
        prediction: The model's `box`, `name` and `score`, unless the label is spurious.
    """

    image: Path
    kind: str
    score: float
    label: Label | None
    prediction: Detection | None

    @property
    def box(self) -> tuple[float, ...]:
        """The label's corners in source pixels, or the prediction's if the label is missing."""
        shown = self.label or self.prediction
        assert shown is not None
        return shown.box

    @property
    def summary(self) -> str:
        """What may be wrong, in a few words."""
        labelled = self.label and self.label.name
        predicted = self.prediction and self.prediction.name
        return {
            "missing": f"{predicted} has no label",
            "class": f"{labelled} looks like {predicted}",
            "box": f"{labelled} is badly placed",
            "spurious": f"no {labelled} is seen",
        }[self.kind]


class _Fault(NamedTuple):
    """`label` and `prediction` are rows among those of the image. `evidence` is from 0 to 1."""

    evidence: float
    kind: str
    class_id: int
    label: int | None
    prediction: int | None


class _Pairs(NamedTuple):
    """The labels and predictions of one image that touch. `inside` is the prediction's share in the label."""

    labels: Ints
    predictions: Ints
    iou: Floats
    inside: Floats
    same_class: Bools
    scores: Floats


def rank_suspects(truth: Dataset, found: Sequence[Detections]) -> tuple[Suspect, ...]:
    """Return the places where each image's detections disagree with its labels, likeliest faults first.

    A disagreement counts for less where the model is often wrong: in a class, or in a crowded image.
    """
    rows = truth.rows_by_image()
    faults = [
        (index, fault)
        for index, own in enumerate(found)
        for fault in _faults(truth.boxes(index), truth.crowd[rows[index]], own)
    ]
    evidence = np.array([fault.evidence for _, fault in faults])
    class_ids = np.array([fault.class_id for _, fault in faults], np.int64)
    kinds = np.unique([fault.kind for _, fault in faults], return_inverse=True)[1]
    labels = np.bincount(truth.class_ids, minlength=len(truth.names)) + _PRIOR_LABELS
    spread = evidence / (1 + _CROWDING * _ranks(evidence, np.array([index for index, _ in faults], np.int64)))
    commonness = _ranks(spread, kinds * len(truth.names) + class_ids) / labels[class_ids]
    scores = spread / (1 + commonness / _MANY)
    suspects = []
    listed = np.flatnonzero((scores > _LEAST_SCORE) | (evidence > _CLEAR_EVIDENCE))
    for place in listed[np.argsort(-scores[listed], kind="stable")]:
        index, fault = faults[place]
        label = None if fault.label is None else _label(truth, rows[index][fault.label])
        named = replace(found[index], names=truth.names)
        prediction = None if fault.prediction is None else named[fault.prediction]
        image = truth.path_of(index)
        suspects.append(Suspect(image, fault.kind, float(scores[place]), label, prediction))
    return tuple(suspects)


def _ranks(values: Floats, groups: Ints) -> Ints:
    """Return how many of its group come before each value, when the highest is first."""
    order = np.lexsort((-values, groups))
    ranks = np.empty(len(values), np.int64)
    ranks[order] = np.arange(len(values)) - groups[order].searchsorted(groups[order])
    return ranks


def _faults(labels: Boxes, crowd: Bools, found: Detections) -> list[_Fault]:
    """Return one image's disagreements: at most one for each label, and for each object without a label."""
    pairs = _touching(labels, found)
    count = len(labels)
    fits = _ramp(pairs.iou, *_FITTING_IOU)
    support, _ = _best(pairs.labels, pairs.scores * fits * pairs.same_class, count)
    presence, _ = _best(pairs.labels, pairs.scores * _ramp(pairs.iou, *_TOUCHING_IOU), count)
    # A prediction is evidence against a label only if no other label accounts for it better.
    claimed, _ = _best(pairs.predictions, pairs.iou * pairs.same_class, len(found))
    own = pairs.same_class & (pairs.iou >= claimed[pairs.predictions]) & (pairs.iou > _TOUCHING_IOU[0])
    misplaced, by_box = _best(pairs.labels, pairs.scores * (1 - fits) * own, count)
    foreign = ~pairs.same_class & (pairs.iou > _SAME_IOU) & (claimed[pairs.predictions] < _SAME_IOU)
    misnamed, by_class = _best(pairs.labels, pairs.scores * foreign, count)
    evidence = np.stack(
        [misnamed * (1 - support), misplaced * (1 - support) ** 2, (1 - presence) ** _ABSENCE_POWER]
    )
    faults = []
    for row in np.flatnonzero((evidence.max(axis=0, initial=0) > _LEAST_SCORE) & ~crowd).tolist():
        kind = int(evidence[:, row].argmax())
        pair = (by_class[row], by_box[row], None)[kind]
        prediction = None if pair is None else int(pairs.predictions[pair])
        faults.append(
            _Fault(
                float(evidence[kind, row]),
                ("class", "box", "spurious")[kind],
                int(labels.class_ids[row]),
                row,
                prediction,
            )
        )
    return faults + _missing(
        found, pairs, crowd, [one.prediction for one in faults if one.prediction is not None]
    )


def _missing(found: Detections, pairs: _Pairs, crowd: Bools, used: list[int]) -> list[_Fault]:
    """A prediction that overlaps a label, or lies inside one of its class, may be that object again."""
    part = np.where(crowd[pairs.labels], 1, _PART) * pairs.same_class * pairs.inside
    explained, _ = _best(pairs.predictions, np.maximum(_ramp(pairs.iou, *_COVERING_IOU), part), len(found))
    evidence = found.scores * (1 - explained)
    evidence[used] = 0
    rows = np.flatnonzero(evidence > _LEAST_SCORE)
    distinct = suppress(found.xyxy[rows], evidence[rows], 0 * rows, iou=_SAME_IOU, limit=len(rows))
    return [
        _Fault(float(evidence[row]), "missing", int(found.class_ids[row]), None, row)
        for row in rows[distinct].tolist()
    ]


def _touching(labels: Boxes, found: Detections) -> _Pairs:
    batches = touching_pairs(labels.xyxy, 0 * labels.class_ids, found.xyxy, 0 * found.class_ids)
    rows, columns = map(np.concatenate, zip(*batches, strict=True))
    shared, union = overlap_areas(labels.xyxy[rows], found.xyxy[columns])
    inside = shared / box_sides(found.xyxy[columns]).prod(axis=1)
    same_class = labels.class_ids[rows] == found.class_ids[columns]
    return _Pairs(rows, columns, shared / union, inside, same_class, found.scores[columns])


def _best(owners: Ints, values: Floats, count: int) -> tuple[Floats, Ints]:
    """Return the highest of the values of each of `count` owners, or 0, and its index."""
    order = np.argsort(-values, kind="stable")
    present, first = np.unique(owners[order], return_index=True)
    highest = np.zeros(count)
    places = np.zeros(count, np.int64)
    highest[present] = values[order[first]]
    places[present] = order[first]
    return highest, places


def _ramp(values: Floats, low: float, high: float) -> Floats:
    return np.clip((values - low) / (high - low), 0, 1)


def _label(truth: Dataset, row: int) -> Label:
    file = truth.images[truth.image_ids[row]].file
    name = truth.names[truth.class_ids[row]]
    return Label(tuple(truth.xyxy[row].tolist()), name, file, int(truth.lines[row]) or None)
