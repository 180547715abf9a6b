"""What an evaluation finds."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from anchorkit.data import Dataset
from anchorkit.errors import AnchorkitError
from anchorkit.geometry import Ints


@dataclass(frozen=True)
class Metrics:
    """`map50` is at IoU 0.5 and `map` the mean over 0.5 to 0.95; all run from 0 to 1.

    Only COCO has `map` and `classes_ap`. The dicts go by name, over the classes in the means.
    """

    protocol: str
    map50: float
    map: float | None
    classes: dict[str, float]  # AP at IoU 0.5
    classes_ap: dict[str, float]  # AP over 0.5 to 0.95
    truths: dict[str, int]
    images: int

    def without_truths(self, names: Sequence[str]) -> list[str]:
        """Those of a dataset's class `names` that have no true box to find."""
        return [name for name in names if not self.truths.get(name)]


def counted_classes(truth: Dataset, boxes_a_class: Ints) -> Ints:
    """The classes that have a box to find."""
    if not boxes_a_class.any():
        raise AnchorkitError(
            f"split {truth.split!r} has no boxes to measure against", "Choose a labelled split."
        )
    return np.flatnonzero(boxes_a_class)
