"""Which of a dataset's classes each of a model's classes is."""

from collections.abc import Sequence

import numpy as np

from anchorkit.data import Dataset
from anchorkit.data.names import are_numbered, numbers_of
from anchorkit.errors import AnchorkitError, notices
from anchorkit.geometry import Detections, Ints


def match_classes(model_names: Sequence[str], truth: Dataset) -> Ints:
    """The dataset's id for each of the model's classes, or −1 if it has none.

    Classes match by name, in any letter case, or by position if either side only numbers them.
    A labelled class that the model lacks is an error: it is usually a spelling, and would score 0.
    """
    names = tuple(model_names)
    if names == truth.names or are_numbered(names) or are_numbered(truth.names):
        if names != truth.names and not (are_numbered(names) and are_numbered(truth.names)):
            notices.warning(
                "The model's or the labels' classes have no names, so they are matched by position."
            )
        ids = np.array([index if index < len(truth.names) else -1 for index in range(len(names))])
    else:
        ids = np.array(numbers_of(names, truth.names))
    if unmatched := [truth.names[index] for index in np.setdiff1d(truth.class_ids, ids)]:
        spare = [name for name, index in zip(names, ids, strict=True) if index < 0]
        raise AnchorkitError(
            f"the labels have classes that the model lacks: {', '.join(map(repr, unmatched[:10]))}",
            (f"Its unmatched ones include {', '.join(map(repr, spare[:10]))}. " if spare else "")
            + "Spell them alike in the labels, or in a file given with --names.",
        )
    return ids


def renumber(found: Detections, ids: Ints) -> Detections:
    """The detections in the dataset's classes, given `match_classes`."""
    known = ids[found.class_ids] >= 0
    return Detections(found.xyxy[known], ids[found.class_ids[known]], found.scores[known])
