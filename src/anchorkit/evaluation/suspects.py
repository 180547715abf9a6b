"""Labels that a model disagrees with, ranked by how likely the label is the one that is wrong."""

from collections import defaultdict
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
_POOR_IOU = 0.5
_GOOD_IOU = 0.8
_SAME_IOU = 0.5
_TOUCHING_IOU = 0.1, 0.3
_COVERING_IOU = 0.2, 0.5
_PART = 0.7
_ABSENCE_POWER = 6
_LEAST_EVIDENCE = 0.1
_CROWDING = 0.25
_MANY = 0.1
_PRIOR_LABELS = 20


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
    faults = [_faults(truth.boxes(index), truth.crowd[rows[index]], one) for index, one in enumerate(found)]
    trust = _trust(truth, found, faults)
    suspects = []
    for index, image in enumerate(truth.images):
        named = replace(found[index], names=truth.names)
        weighed = [
            (one.evidence * trust[one.kind, _class_of(one, truth.boxes(index), named)], one)
            for one in faults[index]
        ]
        for place, (score, fault) in enumerate(sorted(weighed, key=lambda pair: -pair[0])):
            label = None if fault.label is None else _label(truth, rows[index][fault.label])
            prediction = None if fault.prediction is None else named[fault.prediction]
            spread = score / (1 + _CROWDING * place)
            suspects.append(Suspect(image.path or Path(image.name), fault.kind, spread, label, prediction))
    return tuple(sorted(suspects, key=lambda one: -one.score))


def _trust(
    truth: Dataset, found: Sequence[Detections], faults: Sequence[list[_Fault]]
) -> dict[tuple[str, int], float]:
    """Return a weight for each kind and class, which falls as such disagreements get too common."""
    totals: defaultdict[tuple[str, int], float] = defaultdict(float)
    for index, own in enumerate(faults):
        for fault in own:
            totals[fault.kind, _class_of(fault, truth.boxes(index), found[index])] += fault.evidence
    labels = np.bincount(truth.class_ids, minlength=len(truth.names)) + _PRIOR_LABELS
    return {key: float(1 / (1 + total / labels[key[1]] / _MANY)) for key, total in totals.items()}


def _class_of(fault: _Fault, labels: Boxes, found: Detections) -> int:
    return int(found.class_ids[fault.prediction] if fault.label is None else labels.class_ids[fault.label])


def _faults(labels: Boxes, crowd: Bools, found: Detections) -> list[_Fault]:
    """Return one image's disagreements: at most one for each label, and for each object without a label."""
    pairs = _touching(labels, found)
    count = len(labels)
    fits = _ramp(pairs.iou, _POOR_IOU, _GOOD_IOU)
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
    for row in np.flatnonzero((evidence.max(axis=0, initial=0) > _LEAST_EVIDENCE) & ~crowd).tolist():
        kind = int(evidence[:, row].argmax())
        pair = (by_class[row], by_box[row], None)[kind]
        prediction = None if pair is None else int(pairs.predictions[pair])
        faults.append(_Fault(float(evidence[kind, row]), ("class", "box", "spurious")[kind], row, prediction))
    return faults + _missing(
        found, pairs, crowd, [one.prediction for one in faults if one.prediction is not None]
    )


def _missing(found: Detections, pairs: _Pairs, crowd: Bools, used: list[int]) -> list[_Fault]:
    """A prediction that overlaps a label, or lies inside one of its class, may be that object again."""
    part = np.where(crowd[pairs.labels], 1, _PART) * pairs.same_class * pairs.inside
    explained, _ = _best(pairs.predictions, np.maximum(_ramp(pairs.iou, *_COVERING_IOU), part), len(found))
    evidence = found.scores * (1 - explained)
    evidence[used] = 0
    rows = np.flatnonzero(evidence > _LEAST_EVIDENCE)
    distinct = suppress(found.xyxy[rows], evidence[rows], 0 * rows, iou=_SAME_IOU, limit=len(rows))
    return [_Fault(float(evidence[row]), "missing", None, row) for row in rows[distinct].tolist()]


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
