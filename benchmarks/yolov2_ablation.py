"""The YOLO9000 paper's path from YOLO to YOLOv2, on BCCD, with an eighth of its filters, at 224.

`python -m benchmarks.yolov2_ablation [SEEDS]`. The classifier learns from crops of the training boxes.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np

import anchorkit
from anchorkit import Anchors, Network, Resize
from anchorkit.models import MODELS
from benchmarks.common import DATA
from benchmarks.generated import write_crops

SIZE, EPOCHS, CLASSIFIER_EPOCHS = Resize(224), 24, 4
# As in Faster R-CNN: sizes and proportions that are chosen without looking at the data.
BY_HAND = Anchors([[32, 32], [64, 64], [45, 90], [90, 45], [128, 128]], SIZE)
CHANGES = ("batch norm", "high-resolution classifier", "clustered anchors", "passthrough", "multi-scale")


def slim_cfg(name, changes, path):
    sections = list(MODELS[name].build(3).with_resize(SIZE).sections)
    if name == "yolov2":
        sections[-1] = sections[-1].updated(random=int("multi-scale" in changes))
        if "passthrough" not in changes:
            start = [part.name for part in sections].index("route")
            del sections[start : start + 4]
    for index, part in enumerate(sections):
        if part.flag("batch_normalize"):
            sections[index] = part.updated(
                filters=part.integer("filters") // 8, batch_normalize=int("batch norm" in changes)
            )
    path.write_text(Network(sections).to_cfg())
    return path


def score(changes, seed, scratch):
    high = 64 if "high-resolution classifier" in changes else 32
    backbone = scratch / f"backbone-{'batch norm' in changes}-{high}-{seed}"
    if not backbone.exists():
        cfg = slim_cfg("darknet19", changes, scratch / "classifier.cfg")
        anchorkit.pretrain(
            scratch / "crops",
            backbone,
            model=cfg,
            epochs=CLASSIFIER_EPOCHS,
            size=32,
            high_size=high,
            seed=seed,
        )
    run = anchorkit.train(
        DATA / "bccd",
        scratch / "run",
        model=slim_cfg("yolov2", changes, scratch / "detector.cfg"),
        weights=backbone,
        anchors="design" if "clustered anchors" in changes else BY_HAND,
        epochs=EPOCHS,
        seed=seed,
        overwrite=True,
    )
    return run.map50, run.map


def main(seeds="1"):
    with tempfile.TemporaryDirectory() as scratch:
        write_crops(anchorkit.read_dataset(DATA / "bccd").cleaned(), Path(scratch, "crops"))
        for count, name in enumerate(["none", *CHANGES]):
            ap50, ap = np.transpose(
                [score(CHANGES[:count], seed, Path(scratch)) for seed in range(int(seeds))]
            )
            print(
                f"{name:26} AP50 {ap50.mean():.3f} ({ap50.min():.3f} to {ap50.max():.3f}) AP {ap.mean():.3f}",
                flush=True,
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
