"""Table 1 of Redmon and Farhadi's YOLO9000 paper: mean IoU of anchors with the boxes of VOC 2007."""

import tarfile
import tempfile

import numpy as np

import anchorkit
from benchmarks.common import DATA

SEEDS = range(5)
ROWS = [
    ("Euclidean k-means", "euclidean", 5, 58.7),
    ("IoU k-means", "kmeans", 5, 61.0),
    ("Faster R-CNN's anchors", None, 9, 60.9),
    ("IoU k-means", "kmeans", 9, 67.2),
]


def faster_rcnn(data):
    """Three sizes by three ratios, on images scaled to a short side of 600."""
    usable = data.select_boxes(~data.difficult).cleaned()
    wh = (
        (usable.xyxy[:, 2:] - usable.xyxy[:, :2])
        * 600
        / usable.sizes[usable.image_ids].min(axis=1, keepdims=True)
    )
    anchors = [(size / ratio**0.5, size * ratio**0.5) for size in (128, 256, 512) for ratio in (0.5, 1, 2)]
    return [100 * anchorkit.score_anchors(wh, anchors).mean_iou]


def over_seeds(data, k, method):
    designs = (anchorkit.design_anchors(data, k, method=method, seed=seed) for seed in SEEDS)
    return [100 * anchorkit.score_anchors(data, anchors).mean_iou for anchors in designs]


def spread(scores):
    return f"{np.mean(scores):.1f}" + (
        f" ({min(scores):.1f} to {max(scores):.1f})" if len(scores) > 1 else ""
    )


def main():
    with tempfile.TemporaryDirectory() as scratch, tarfile.open(DATA / "voc2007.tar.xz") as archive:
        archive.extractall(scratch, filter="data")
        data = anchorkit.read_dataset(scratch, "trainval")
    print(
        f"VOC 2007 trainval, {(~data.difficult).sum():,} boxes not marked difficult; seeds 0 to {SEEDS[-1]}\n"
    )
    print("| Method | k | Paper | Reproduced | anchorkit's default |\n|---|---|---|---|---|")
    default = {k: over_seeds(data, k, "best") for k in (5, 9)}
    met = True
    for name, method, k, paper in ROWS:
        scores = over_seeds(data, k, method) if method else faster_rcnn(data)
        met &= all(abs(score - paper) <= 2 for score in scores) and min(default[k]) > max(paper, *scores)
        print(f"| {name} | {k} | {paper} | {spread(scores)} | {spread(default[k])} |")
    print(
        f"\nEvery run within 2 points of the paper, and the default above them all: {'yes' if met else 'no'}"
    )


if __name__ == "__main__":
    main()
