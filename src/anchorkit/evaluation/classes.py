"""The one rule that matches a detector's classes with a dataset's, for models and saved detections alike."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from anchorkit.data import Dataset
from anchorkit.data.names import are_numbered, numbered_names, numbers_of, without_count
from anchorkit.errors import AnchorkitError, notices
from anchorkit.geometry import Detections, Ints

ASK_NAMES = "Give --names a file that lists the detector's classes in its order, one a line."


def dataset_classes(
    names: Sequence[str], positions: Sequence[int], truth: Dataset, *, named: bool, file: Path | None = None
) -> list[int]:
    """Return the dataset's class for each of a detector's classes, or −1 where it has none.

    Classes match by name whenever both sides have names, even if those are digits. They match by position
    only if a side has none, and then not if the other side's digits would pair them differently.

    Args:
        names: What the detector calls the classes. If it is not `named`, these are their positions.
        positions: Each class's place in the detector's list, from 0.
        truth: The labels.
        named: Whether the detector's classes have names.
        file: The file to name in an error.
    """
    by_name = _by_name(names, truth)
    if named and has_names(truth):
        return by_name
    by_position = [position if position < len(truth.names) else -1 for position in positions]
    if by_position == by_name:
        return by_position
    nameless = "labels'" if named else "detector's"
    if not missed_classes(by_name, truth):
        raise AnchorkitError(
            f"the {nameless} classes have no names, and could match the other side's digits or its order",
            "List the labels' names in a classes.txt beside them." if named else ASK_NAMES,
            file,
        )
    notices.warning(f"The {nameless} classes have no names, so they are matched by position.")
    return by_position


def has_names(truth: Dataset) -> bool:
    """Return whether the dataset's files name its classes."""
    return not are_numbered(truth.names)


def missed_classes(class_ids: Sequence[int], truth: Dataset) -> list[str]:
    """Return the names of the classes that have labels but are not among `class_ids`."""
    return [truth.names[index] for index in np.setdiff1d(truth.class_ids, class_ids)]


def _by_name(names: Sequence[str], truth: Dataset) -> list[int]:
    """Match by name. If nothing matches, try again without the numbers in names such as `0 cat`."""
    exact = numbers_of(names, truth.names)
    if max(exact, default=0) >= 0:
        return exact
    return numbers_of(without_count(names), without_count(truth.names))


def model_classes(model_names: Sequence[str], truth: Dataset) -> list[int]:
    """Return the dataset's id for each of the model's classes, or −1 if it has none, by `dataset_classes`."""
    # Stored models may hold 0, 1, … for classes without names. Digits that no label shares can only be that.
    are_positions = tuple(model_names) == numbered_names(len(model_names))
    placeholders = are_positions and set(model_names).isdisjoint(truth.names)
    named = not (are_numbered(model_names) or placeholders)
    return dataset_classes(model_names, range(len(model_names)), truth, named=named)


def match_classes(model_names: Sequence[str], truth: Dataset) -> Ints:
    """Return `model_classes`, for scoring.

    A labelled class that the model lacks is an error: it is usually a spelling, and would score 0.
    """
    ids = model_classes(model_names, truth)
    if unmatched := missed_classes(ids, truth):
        spare = [name for name, index in zip(model_names, ids, strict=True) if index < 0]
        raise AnchorkitError(
            f"the labels have classes that the model lacks: {', '.join(map(repr, unmatched[:10]))}",
            (f"Its unmatched ones include {', '.join(map(repr, spare[:10]))}. " if spare else "")
            + "Spell them alike in the labels, or in a file given with --names.",
        )
    return np.array(ids)


def renumber(found: Detections, ids: Ints) -> Detections:
    """Return the detections in the dataset's classes, given the `ids` from `match_classes`."""
    return replace(found, class_ids=ids[found.class_ids], names=()).select(ids[found.class_ids] >= 0)
