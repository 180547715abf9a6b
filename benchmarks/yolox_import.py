"""`yolox-nano` beside its authors' own graph and pre-processing, by pycocotools on coco-val128.

Run `python -m benchmarks.yolox_import [NAME]`. It fails if the two differ by more than 0.01 AP.
"""

import sys

import cv2
import numpy as np

import anchorkit
from anchorkit.backends.onnx_runtime import OnnxRunner
from anchorkit.models import MODELS
from benchmarks.common import DATA
from tests.references.coco import score, yolo_truths

THRESHOLD = 0.001
NMS_IOU = 0.65  # YOLOX's authors evaluate with these two settings.
STRIDES = 8, 16, 32
GREY = 114
TOLERANCE = 0.01


def original_detections(run, side, path):
    """Detect as YOLOX does: BGR from 0 to 255, at the top left of a grey square, with NMS in each class."""
    image = cv2.imread(str(path))
    scale = side / max(image.shape[:2])
    height, width = (int(length * scale) for length in image.shape[:2])
    square = np.full((side, side, 3), GREY, np.float32)
    square[:height, :width] = cv2.resize(image, (width, height))
    slots = run(square.transpose(2, 0, 1)[None].copy())[0][0]

    cells = np.array([(x, y, step) for step in STRIDES for y, x in np.ndindex(side // step, side // step)])
    cell_pixels = cells[:, 2:] / scale
    sides = np.exp(slots[:, 2:4]) * cell_pixels
    corners = (cells[:, :2] + slots[:, :2]) * cell_pixels - sides / 2
    classes = slots[:, 5:].argmax(axis=1)
    scores = slots[:, 4] * slots[:, 5:].max(axis=1)
    kept = cv2.dnn.NMSBoxesBatched(
        np.hstack([corners, sides]), scores, classes.astype(np.int32), THRESHOLD, NMS_IOU
    )
    return as_rows(np.hstack([corners, corners + sides])[kept], classes[kept], scores[kept])


def as_rows(boxes, classes, scores):
    return [
        {"box": box, "class_id": class_id, "score": confidence}
        for box, class_id, confidence in zip(boxes.tolist(), classes.tolist(), scores.tolist(), strict=True)
    ]


def main(name="yolox-nano"):
    folder = DATA / "coco-val128"
    truths = yolo_truths(folder / "valid/images", folder / "valid/labels")
    row = MODELS[name]
    run = OnnxRunner(row.published.file.fetch().read_bytes())
    detector = anchorkit.Detector(name, threshold=THRESHOLD, iou=NMS_IOU)
    ours = map(detector, truths)
    detections = {
        "the authors' graph": [original_detections(run, row.side, path) for path in truths],
        name: [as_rows(found.xyxy, found.class_ids, found.scores) for found in ours],
    }
    aps = []
    for label, found in detections.items():
        ap50, ap, _ = score(list(truths.values()), found, 80)
        print(f"{label:20} AP50 {ap50:.4f}  AP {ap:.4f}")
        aps.append(ap)
    if abs(aps[0] - aps[1]) > TOLERANCE:
        sys.exit(f"They differ by more than {TOLERANCE} AP.")


if __name__ == "__main__":
    main(*sys.argv[1:])
