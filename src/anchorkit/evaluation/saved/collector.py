"""Where each reader of detections puts them, and where their images and classes meet the dataset's."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from anchorkit.data.names import tidy_name
from anchorkit.errors import AnchorkitError, counted, notices
from anchorkit.evaluation.classes import missed_classes
from anchorkit.evaluation.saved.images import ImageIndex
from anchorkit.evaluation.saved.numbering import Column, Label, Numbering
from anchorkit.geometry import Detections


class DetectionCollector:
    """Collects one tool's detections. Classes are settled at the end, when all that it uses are known."""

    def __init__(self, numbering: Numbering) -> None:
        self.numbering = numbering
        self.truth = numbering.truth
        self.images = ImageIndex(self.truth, numbering.file)
        self._path = numbering.file
        self._rows: list[tuple[float, ...]] = []
        self._labels: dict[Label, int] = {}
        self._strays = set[str]()

    def add(
        self,
        image: int | str,
        label: Label,
        score: float,
        xyxy: Sequence[float],
        where: tuple[Path, int | None],
        *,
        fractions: bool = False,
    ) -> None:
        """Add a detection. `image` is an index into the dataset's images, or the text that names one."""
        x0, y0, x1, y1 = xyxy
        if not 0 <= score <= 1:
            raise AnchorkitError(
                f"the score is {score:g}", "Scores run from 0 to 1. Check the columns.", *where
            )
        if x1 < x0 or y1 < y0 or not math.isfinite(x0 + y0 + x1 + y1):
            raise AnchorkitError(
                "a box has a negative side", "Check the columns and --detections-format.", *where
            )
        if label not in self._labels:
            self._labels[label] = len(self._labels)
            self.numbering.places.setdefault(label.text, where)
        index = self.images.find(image) if isinstance(image, str) else image
        if index is None:
            self._strays.add(str(image))
            return
        self._rows.append((x0, y0, x1, y1, score, index, self._labels[label], fractions))

    def finish(self, column: Column) -> list[Detections]:
        """Return each image's detections in the dataset's classes. `column` is how the format has them."""
        if self._strays:
            count = counted(len(self._strays), "image")
            stray = f"{count} that {self.truth.split!r} lacks, such as {min(self._strays)!r}"
            if not self._rows:
                raise AnchorkitError(
                    f"the detections are all in {stray}", "Check DATA and --split.", self._path
                )
            notices.warning(f"Left out the detections in {stray}.")
        table = np.array(self._rows).reshape(-1, 8)
        image_ids, labels, fractions = table[:, 5:].T.astype(np.int64)
        if len(table) and not fractions.any() and table[:, :4].max() < 2:
            raise AnchorkitError("the boxes look like fractions", "Check --detections-format.", self._path)
        xyxy = table[:, :4] * np.where(fractions[:, None], np.tile(self.truth.sizes[image_ids], 2), 1)
        class_ids = np.array(self._class_ids(column, set(labels.tolist())), np.int64)[labels]
        order = np.lexsort((-table[:, 4], image_ids))
        order = order[class_ids[order] >= 0]
        groups = np.split(order, np.searchsorted(image_ids[order], np.arange(1, len(self.truth))))
        return [Detections(xyxy[rows], class_ids[rows], table[rows, 4]) for rows in groups]

    def _class_ids(self, column: Column, used: set[int]) -> list[int]:
        """Return the dataset's class id for each label of the detections.

        A class with no detections scores 0, unless an unknown name in `used` suggests another spelling.
        """
        labels = [label._replace(text=tidy_name(label.text)) for label in self._labels]
        names, ids = self.numbering.classes(labels, column)
        unknown = ", ".join([repr(names[label]) for label in sorted(used) if ids[label] < 0][:10])
        missed = ", ".join(map(repr, missed_classes(ids, self.truth)[:10]))
        if unknown and missed:
            message = f"the labels have no class {unknown}, and the detections none of {missed}"
            raise AnchorkitError(message, "Spell the classes alike in both.", self._path)
        if unknown:
            notices.warning(f"Left out the detections of classes that the labels lack: {unknown}.")
        return ids
