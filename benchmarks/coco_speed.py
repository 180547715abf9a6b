"""COCO evaluation of 101,139 detections on VOC 2007 test, beside pycocotools."""

import tarfile
import tempfile
import time
from pathlib import Path

import numpy as np

import anchorkit
from anchorkit.evaluation import coco_metrics
from benchmarks.common import DATA, processor
from tests.references import coco


def main():
    with tempfile.TemporaryDirectory() as scratch:
        for name in ("voc2007", "voc-detections"):
            with tarfile.open(DATA / f"{name}.tar.xz") as archive:
                archive.extractall(Path(scratch, name), filter="data")
        truth = anchorkit.read_dataset(Path(scratch, "voc2007"), "test")
        rows = {Path(image.name).stem: [] for image in truth.images}
        for class_id, name in enumerate(truth.names):
            for line in next(Path(scratch).rglob(f"comp4_det_test_{name}.txt")).read_text().splitlines():
                stem, score, *box = line.split()
                rows[stem].append({"class_id": class_id, "score": float(score), "box": list(map(float, box))})
    found = [
        anchorkit.Detections(
            np.array([row["box"] for row in image]).reshape(-1, 4),
            np.array([row["class_id"] for row in image], int),
            np.array([row["score"] for row in image]),
        )
        for image in rows.values()
    ]
    labels = [
        [(c, *box) for c, box in zip(b.class_ids.tolist(), b.xyxy.tolist(), strict=True)]
        for b in map(truth.boxes, range(len(truth)))
    ]
    started = time.perf_counter()
    ours = coco_metrics(truth, found)
    between = time.perf_counter()
    ap50, ap, _ = coco.score(labels, list(rows.values()), len(truth.names))
    our_seconds, their_seconds = between - started, time.perf_counter() - between
    print(processor())
    print(f"pycocotools  {their_seconds:6.2f} s  AP50 {ap50:.9f}  AP {ap:.9f}")
    print(f"anchorkit    {our_seconds:6.2f} s  AP50 {ours.map50:.9f}  AP {ours.map:.9f}")
    print(f"speed over pycocotools: {their_seconds / our_seconds:.1f}")


if __name__ == "__main__":
    main()
