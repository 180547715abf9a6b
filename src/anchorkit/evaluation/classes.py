"""Which of a dataset's classes each of a model's classes is."""

from collections.abc import Sequence

import numpy as np

from anchorkit.data import Dataset
from anchorkit.data.names import are_numbered, numbered_names
from anchorkit.errors import AnchorkitError
from anchorkit.evaluation.saved.classes import dataset_classes, missed_classes
from anchorkit.geometry import Detections, Ints


def match_classes(model_names: Sequence[str], truth: Dataset) -> Ints:
    """The dataset's id for each of the model's classes, or −1 if it has none, by `dataset_classes`.

    A labelled class that the model lacks is an error: it is usually a spelling, and would score 0.
    """
    # Stored models may hold 0, 1, … for classes without names. Digits that no label shares can only be that.
    placeholders = tuple(model_names) == numbered_names(len(model_names)) and {*model_names}.isdisjoint(
        truth.names
    )
    named = not (are_numbered(model_names) or placeholders)
    ids = dataset_classes(model_names, range(len(model_names)), truth, named=named)
    if unmatched := missed_classes(ids, truth):
        spare = [name for name, index in zip(model_names, ids, strict=True) if index < 0]
        raise AnchorkitError(
            f"the labels have classes that the model lacks: {', '.join(map(repr, unmatched[:10]))}",
            (f"Its unmatched ones include {', '.join(map(repr, spare[:10]))}. " if spare else "")
            + "Spell them alike in the labels, or in a file given with --names.",
        )
    return np.array(ids)


def renumber(found: Detections, ids: Ints) -> Detections:
    """The detections in the dataset's classes, given `match_classes`."""
    known = ids[found.class_ids] >= 0
    return Detections(found.xyxy[known], ids[found.class_ids[known]], found.scores[known])
