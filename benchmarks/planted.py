"""Faults planted in a dataset's labels, for `check --model` to find."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from anchorkit.data.conversion import prepare_splits
from anchorkit.data.writers import WRITERS
from anchorkit.geometry import pairwise_iou

KINDS = ("missing", "class", "box", "spurious")


class Fault(NamedTuple):
    """`boxes` has the true box, the planted one, or both."""

    image: str
    kind: str
    boxes: np.ndarray

    def is_at(self, image, box):
        return Path(image).name == self.image and pairwise_iou(np.array([box]), self.boxes).max() >= 0.5


def write(dataset, out):
    """Write a dataset in memory as YOLO, all for training, and return its images' file names."""
    (split,) = prepare_splits({"train": dataset}, WRITERS["yolo"])
    WRITERS["yolo"].write([split], out)
    return [file.name for file in split.files]


def plant(dataset, out, share=0.05, seed=0):
    """Write the dataset with one fault of each kind in `share` of its images each, and return the faults."""
    rng = np.random.default_rng(seed)
    dataset = dataset.cleaned()
    kinds = [kind for kind in KINDS if kind != "class" or len(dataset.names) > 1]
    kinds = np.repeat(kinds, round(share * len(dataset))).tolist()
    images = rng.choice(np.unique(dataset.image_ids), len(kinds), replace=False)
    rows = np.array([rng.choice(np.flatnonzero(dataset.image_ids == image)) for image in images])
    xyxy, class_ids = dataset.xyxy.copy(), dataset.class_ids.copy()
    kept, added = np.ones(len(xyxy), bool), np.zeros(len(xyxy), bool)
    extra = xyxy.copy()
    places = []
    for kind, image, row in zip(kinds, images, rows, strict=True):
        true, size = dataset.xyxy[row], dataset.sizes[image]
        if kind == "missing":
            kept[row] = False
        elif kind == "class":
            class_ids[row] = (class_ids[row] + rng.integers(1, len(dataset.names))) % len(dataset.names)
        elif kind == "box":
            xyxy[row] = misplaced(true, size, rng)
        else:
            extra[row], added[row] = elsewhere(true, size, dataset.boxes(image).xyxy, rng), True
        places.append([extra[row]] if kind == "spurious" else [true, xyxy[row]])
    faulty = replace(dataset, xyxy=xyxy, class_ids=class_ids).select_boxes(kept)
    files = write(faulty.with_boxes_of(replace(dataset, xyxy=extra).select_boxes(added)), out)
    return [
        Fault(files[one], kind, np.array(boxes))
        for one, kind, boxes in zip(images, kinds, places, strict=True)
    ]


def misplaced(box, size, rng):
    """The box with each edge moved at random, until its IoU with what it was is from 0.3 to 0.6."""
    while True:
        moved = np.clip(box + rng.uniform(-0.5, 0.5, 4) * np.tile(box[2:] - box[:2], 2), 0, np.tile(size, 2))
        if 0.3 <= pairwise_iou(moved[None], box[None])[0, 0] <= 0.6:
            return moved


def elsewhere(box, size, labels, rng):
    """A box of this shape, with an IoU under 0.1 with every label. It shrinks if there is no room."""
    wh = box[2:] - box[:2]
    while True:
        corner = rng.random(2) * (size - wh)
        placed = np.concatenate([corner, corner + wh])
        if pairwise_iou(placed[None], labels).max() < 0.1:
            return placed
        wh = 0.98 * wh
