"""The scores of an evaluation, and which labels it counts."""

from dataclasses import dataclass

import numpy as np

from anchorkit.data import Dataset
from anchorkit.errors import AnchorkitError
from anchorkit.geometry import Ints


@dataclass(frozen=True)
class Metrics:
    """The scores under one protocol. They run from 0 to 1.

    Attributes:
        protocol: `coco`, `voc07`, `voc12` or `darknet`.
        map50: The mean over classes of the AP at IoU 0.5.
        map: The mean AP over IoUs from 0.5 to 0.95. Only COCO has it.
        classes: The AP at IoU 0.5 of each class in the means, by name.
        classes_ap: Each class's AP over IoUs from 0.5 to 0.95. Only COCO has it.
        truths: Each class's number of true boxes.
        images: The number of images.
    """

    protocol: str
    map50: float
    map: float | None
    classes: dict[str, float]
    classes_ap: dict[str, float]
    truths: dict[str, int]
    images: int


def counted_classes(truth: Dataset, boxes_a_class: Ints) -> Ints:
    """Return the classes that have a box to find."""
    if not boxes_a_class.any():
        raise AnchorkitError(
            f"split {truth.split!r} has no boxes to measure against", "Choose a labelled split."
        )
    return np.flatnonzero(boxes_a_class)


def without_repeats(truth: Dataset) -> Dataset:
    """Drop each label that exactly repeats an earlier one, because no detection could match it."""
    rows = np.flatnonzero(np.isin(truth.image_ids, truth.image_ids[truth.redundant]))
    columns = truth.image_ids, truth.class_ids, truth.xyxy, truth.crowd, truth.difficult
    _, firsts = np.unique(np.column_stack([column[rows] for column in columns]), axis=0, return_index=True)
    keep = np.ones(len(truth.xyxy), bool)
    keep[np.delete(rows, firsts)] = False
    return truth.select_boxes(keep)


def most_in_an_image(truth: Dataset) -> int:
    """Return the largest number of true boxes in one image, not counting crowd regions."""
    return int(np.bincount(truth.image_ids[~truth.crowd]).max(initial=0))


def most_of_a_class(truth: Dataset) -> int:
    """Return the largest number of true boxes of one class in one image, not counting crowd regions."""
    groups = truth.image_ids * len(truth.names) + truth.class_ids
    return int(np.unique(groups[~truth.crowd], return_counts=True)[1].max(initial=0))
