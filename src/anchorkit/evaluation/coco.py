"""The COCO protocol: ten IoU thresholds, 101 recall points, and 100 detections an image and class."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from anchorkit.data import Dataset
from anchorkit.evaluation.metrics import Metrics, counted_classes, most_of_a_class
from anchorkit.geometry import Bools, Detections, Floats, Ints
from anchorkit.geometry.boxes import iou_of
from anchorkit.geometry.detections import concatenate
from anchorkit.geometry.neighbours import touching_pairs

COCO_LIMIT = 100
_CLASSES_AT_ONCE = 256  # hotcoco keeps tables for each class, however few boxes it has.
_ALL_AREAS = [0, 1e10]
_MAY_MATCH = 0.49  # This is under COCO's lowest IoU threshold by more than any rounding.


class _Table(NamedTuple):
    """The boxes of all images. `values` are the detections' scores, or the truths' crowd flags."""

    image_ids: Ints
    class_ids: Ints
    xyxy: Floats
    values: Floats | Bools

    def of_classes(self, class_ids: Ints) -> "_Table":
        """Return the rows of these classes, which must be rising, with the classes renumbered from 0."""
        rows = np.flatnonzero(np.isin(self.class_ids, class_ids))
        renumbered = np.searchsorted(class_ids, self.class_ids[rows])
        return _Table(self.image_ids[rows], renumbered, self.xyxy[rows], self.values[rows])

    def xywh(self) -> Floats:
        return np.hstack([self.xyxy[:, :2], self.xyxy[:, 2:] - self.xyxy[:, :2]])


def coco_metrics(truth: Dataset, found: Sequence[Detections]) -> Metrics:
    """Score `found`, one `Detections` an image in the dataset's classes, against the boxes of `truth`.

    If some image has more than 100 true boxes of one class, every detection counts, and not the best 100.
    """
    counts = np.bincount(truth.class_ids[~truth.crowd], minlength=len(truth.names))
    present = counted_classes(truth, counts)
    labels = _Table(truth.image_ids, truth.class_ids, truth.xyxy, truth.crowd)
    everything = concatenate(found)
    image_ids = np.repeat(np.arange(len(found)), list(map(len, found)))
    results = _Table(image_ids, everything.class_ids, everything.xyxy, everything.scores)
    limit = COCO_LIMIT
    if most_of_a_class(truth) > COCO_LIMIT:
        limit = max(COCO_LIMIT, len(results.xyxy))
        labels, results = _in_clusters(labels, results)
    batches = np.split(present, range(_CLASSES_AT_ONCE, len(present), _CLASSES_AT_ONCE))
    ap = np.hstack([_ap(labels.of_classes(ids), results.of_classes(ids), len(ids), limit) for ids in batches])
    names = [truth.names[index] for index in present]
    return Metrics(
        protocol="coco",
        map50=float(ap[0].mean()),
        map=float(ap.mean()),
        classes=dict(zip(names, ap[0].tolist(), strict=True)),
        classes_ap=dict(zip(names, ap.mean(axis=0).tolist(), strict=True)),
        truths=dict(zip(names, counts[present].tolist(), strict=True)),
        images=len(truth),
    )


def _ap(labels: _Table, results: _Table, classes: int, limit: int) -> Floats:
    """Return the AP for each of the ten IoU thresholds and each class, as a 10×`classes` array."""
    from hotcoco import COCO, COCOeval

    image_ids = np.union1d(labels.image_ids, results.image_ids) + 1
    truths = COCO.from_arrays(
        images=[{"id": i, "width": 1, "height": 1} for i in image_ids.tolist()],  # only masks need the size
        categories=[{"id": i, "name": str(i)} for i in range(1, classes + 1)],
        image_ids=labels.image_ids + 1,
        category_ids=labels.class_ids + 1,
        boxes=labels.xywh(),
        iscrowd=labels.values,
    )
    rows = np.column_stack([results.image_ids + 1, results.xywh(), results.values, results.class_ids + 1])
    evaluation = COCOeval(truths, truths.load_res(rows.astype(np.float64)), "bbox")
    evaluation.params.area_rng = [_ALL_AREAS]
    evaluation.params.area_rng_lbl = ["all"]
    evaluation.params.max_dets = [limit]
    evaluation.evaluate()
    evaluation.accumulate()
    assert evaluation.eval is not None
    # The axes are IoU threshold, recall, class, area range and limit.
    ap: Floats = np.asarray(evaluation.eval["precision"])[:, :, :, 0, 0].mean(axis=1)
    return ap


def _in_clusters(labels: _Table, results: _Table) -> tuple[_Table, _Table]:
    """Restate the problem, with each cluster of boxes that might match one another as an image of its own.

    hotcoco stores the IoU of every detection with every truth of its image and class, which takes
    gigabytes for crowded images. Without a limit for each image, the clusters give the same AP.
    """
    classes = 1 + max(labels.class_ids.max(), results.class_ids.max(initial=0))
    groups = [table.image_ids * classes + table.class_ids for table in (results, labels)]
    links = []
    for found, true in touching_pairs(results.xyxy, groups[0], labels.xyxy, groups[1]):
        crowd = labels.values[true] > 0
        close = crowd | (iou_of(results.xyxy[found], labels.xyxy[true]) > _MAY_MATCH)
        links.append(np.stack([true[close], len(labels.xyxy) + found[close]]))
    clusters = _components(np.hstack(links), len(labels.xyxy) + len(results.xyxy))
    of_labels, of_results = np.split(clusters, [len(labels.xyxy)])
    # The detections that are near no truth can all share one image.
    of_results = np.minimum(of_results, len(labels.xyxy))
    # COCO breaks ties between scores by image, so each score gives way to its rank under the true images.
    ranks = np.argsort(np.argsort(-results.values.astype(np.float64), kind="stable"))
    scores = 1 - ranks / max(1, len(ranks))
    return labels._replace(image_ids=of_labels), results._replace(image_ids=of_results, values=scores)


def _components(links: Ints, count: int) -> Ints:
    """For each of `count` nodes, return the lowest node that the 2×L `links` connect it with."""
    roots = np.arange(count)
    while ((ends := roots[links])[0] != ends[1]).any():
        np.minimum.at(roots, ends.max(axis=0), ends.min(axis=0))
        while (roots[roots] != roots).any():
            roots = roots[roots]
    return roots
