"""The COCO protocol: ten IoU thresholds, 101 recall points, 100 detections an image and class."""

from collections.abc import Sequence

import numpy as np

from anchorkit.data import Dataset
from anchorkit.geometry import Detections, Floats
from anchorkit.metrics.result import Metrics, counted_classes


def coco_metrics(truth: Dataset, found: Sequence[Detections]) -> Metrics:
    """Score one `Detections` an image, whose class ids are the dataset's, against its boxes as written."""
    from hotcoco import COCO, COCOeval

    counts = np.bincount(truth.class_ids[~truth.crowd], minlength=len(truth.names))
    present = counted_classes(truth, counts)
    labels = COCO.from_arrays(
        images=[{"id": i, "width": w, "height": h} for i, (w, h) in enumerate(truth.sizes.tolist(), 1)],
        categories=[{"id": i, "name": str(i)} for i in range(1, len(truth.names) + 1)],
        image_ids=truth.image_ids + 1,
        category_ids=truth.class_ids + 1,
        boxes=_xywh(truth.xyxy),
        iscrowd=truth.crowd,
    )
    rows = [
        np.column_stack([np.full(len(one), image_id), _xywh(one.xyxy), one.scores, one.class_ids + 1])
        for image_id, one in enumerate(found, 1)
    ]
    evaluation = COCOeval(labels, labels.load_res(np.vstack(rows).astype(np.float64)), "bbox")
    evaluation.evaluate()
    evaluation.accumulate()
    assert evaluation.eval is not None
    # Axes: IoU threshold, recall, class, area range (0 is all), detection cap (the last is 100).
    ap = np.asarray(evaluation.eval["precision"])[:, :, :, 0, -1].mean(axis=1)
    names = [truth.names[index] for index in present]
    return Metrics(
        protocol="coco",
        map50=float(ap[0, present].mean()),
        map=float(ap[:, present].mean()),
        classes=dict(zip(names, ap[0, present].tolist(), strict=True)),
        classes_ap=dict(zip(names, ap[:, present].mean(axis=0).tolist(), strict=True)),
        truths=dict(zip(names, counts[present].tolist(), strict=True)),
        images=len(truth),
    )


def _xywh(xyxy: Floats) -> Floats:
    return np.hstack([xyxy[:, :2], xyxy[:, 2:] - xyxy[:, :2]])
