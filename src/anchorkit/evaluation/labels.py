"""Which labels an evaluation counts, and how crowded their images are."""

import numpy as np

from anchorkit.data import Dataset


def without_repeats(truth: Dataset) -> Dataset:
    """The dataset without the labels that exactly repeat an earlier one, which no detection could match."""
    rows = np.flatnonzero(np.isin(truth.image_ids, truth.image_ids[truth.redundant]))
    columns = truth.image_ids, truth.class_ids, truth.xyxy, truth.crowd, truth.difficult
    _, firsts = np.unique(np.column_stack([column[rows] for column in columns]), axis=0, return_index=True)
    keep = np.ones(len(truth.xyxy), bool)
    keep[np.delete(rows, firsts)] = False
    return truth.select_boxes(keep)


def most_in_an_image(truth: Dataset) -> int:
    """The largest number of true boxes in one image, not counting crowd regions."""
    return int(np.bincount(truth.image_ids[~truth.crowd]).max(initial=0))


def most_of_a_class(truth: Dataset) -> int:
    """The largest number of true boxes of one class in one image, not counting crowd regions."""
    groups = truth.image_ids * len(truth.names) + truth.class_ids
    return int(np.unique(groups[~truth.crowd], return_counts=True)[1].max(initial=0))
