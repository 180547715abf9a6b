"""Plant faults in a training split, train on them, and count those that each ranking puts first."""

import argparse
import json
import tempfile
from pathlib import Path

import numpy as np

import anchorkit
from anchorkit.evaluation.diagnosis import diagnose
from anchorkit.geometry import pairwise_iou
from benchmarks.common import DATA, ROOT, TOOLS_PYTHON, processor, run
from benchmarks.planted import KINDS, plant


def by_error_count(scores):
    """The boxes that `eval` counts as missed or false at its best threshold, from the images with most."""
    threshold = diagnose(scores.dataset, scores.detections, "coco").best.threshold
    images = []
    for index, everything in enumerate(scores.detections):
        labels, found = scores.dataset.boxes(index), everything[everything.scores > threshold]
        agree = (pairwise_iou(labels.xyxy, found.xyxy) > 0.5) & (labels.class_ids[:, None] == found.class_ids)
        boxes = [*labels.xyxy[~agree.any(axis=1)], *found.xyxy[~agree.any(axis=0)]]
        images.append([(scores.dataset.images[index].path, box) for box in boxes])
    return [one for errors in sorted(images, key=len, reverse=True) for one in errors]


def by_cleanlab(scores, scratch):
    images = [
        {
            "labels": np.column_stack([labels.xyxy, labels.class_ids]).tolist(),
            "found": np.column_stack([found.xyxy, found.scores, found.class_ids]).tolist(),
        }
        for index, found in enumerate(scores.detections)
        for labels in [scores.dataset.boxes(index)]
    ]
    (given := scratch / "cleanlab.json").write_text(json.dumps([len(scores.dataset.names), images]))
    ranked = json.loads(run(TOOLS_PYTHON, ROOT / "benchmarks" / "cleanlab_peer.py", given).stdout)
    return [(scores.dataset.images[index].path, box) for index, box in ranked]


def found_among(faults, ranked):
    """The faults that the first 2n of a ranking point at."""
    return [fault for fault in faults if any(fault.is_at(*one) for one in ranked[: 2 * len(faults)])]


def measure(name, folder, time, seed):
    faults = plant(anchorkit.read_dataset(DATA / name, "train"), folder / "data", seed=seed)
    if not (folder / "run").exists():
        anchorkit.train(folder / "data", folder / "run", time=time, seed=seed)
    suspects = anchorkit.check_labels(folder / "data", model=folder / "run").suspects
    scores = anchorkit.evaluate(folder / "run", folder / "data")
    rankings = {
        "check --model": [(one.image, one.box) for one in suspects],
        "error count": by_error_count(scores),
    }
    if TOOLS_PYTHON.exists():
        rankings["cleanlab"] = by_cleanlab(scores, folder)
    print(f"{name}: {len(faults)} faults")
    for title, ranked in rankings.items():
        kinds = [fault.kind for fault in found_among(faults, ranked)]
        detail = ", ".join(f"{kind} {kinds.count(kind)}" for kind in KINDS)
        print(
            f"  {title:14} {len(kinds) / len(faults):4.0%} in the first {2 * len(faults)} ({detail})",
            flush=True,
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("datasets", nargs="*", default=["thermal", "signatures", "bccd"])
    parser.add_argument("--time", default="60s", help="for each training")
    parser.add_argument("--seed", type=int, default=1, help="the ranking was tuned on seed 0")
    parser.add_argument("--out", type=Path, help="keep the runs here, and use those that are there")
    arguments = parser.parse_args()
    print(processor())
    with tempfile.TemporaryDirectory() as scratch:
        for name in arguments.datasets:
            measure(
                name,
                Path(arguments.out or scratch, f"{name}-{arguments.seed}"),
                arguments.time,
                arguments.seed,
            )


if __name__ == "__main__":
    main()
