"""From candidate boxes to detections."""

import numpy as np

from anchorkit.geometry import Detections, Size, suppress
from anchorkit.inference.candidates import Candidates
from anchorkit.inference.options import Selection


def postprocess(
    found: Candidates, source: Size, selection: Selection, beta: float | None, *, clip: bool
) -> Detections:
    """NMS of boxes in source pixels. Darknet measures distance IoU in fractions of the image, so we do."""
    sides = np.array([*source, *source])
    kept = suppress(
        found.xyxy / sides,
        found.scores,
        found.class_ids,
        iou=selection.iou,
        limit=selection.max_detections or len(found.scores),
        beta=beta,
    )
    xyxy = found.xyxy[kept]
    if clip:
        xyxy = np.minimum(np.maximum(xyxy, 0), sides)
        inside = (xyxy[:, 2] > xyxy[:, 0]) & (xyxy[:, 3] > xyxy[:, 1])  # not wholly in a letterbox's border
        xyxy, kept = xyxy[inside], kept[inside]
    return Detections(xyxy, found.class_ids[kept], found.scores[kept])
