"""Where each reader of detections puts them, and where their images and classes meet the dataset's."""

import math
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath

import numpy as np

from anchorkit.data import Dataset
from anchorkit.data.names import are_numbered, numbers_of, tidy_name
from anchorkit.data.splits import standard_split
from anchorkit.errors import AnchorkitError, counted, notices
from anchorkit.geometry import Detections
from anchorkit.media.headers import IMAGE_SUFFIXES

_AMBIGUOUS = -1


class Tally:
    """`names` are for classes that the detections only number."""

    def __init__(self, truth: Dataset, path: Path, names: Sequence[str] | None) -> None:
        self.truth, self._path, self.names = truth, path, names
        self._rows: list[tuple[float, ...]] = []
        self._labels: dict[str, int] = {}
        self._strays = set[str]()
        self._found: dict[str, int | None] = {}
        self._claims: dict[int, str] = {}
        self._images: dict[str, int] = {}
        for index, image in enumerate(truth.images):
            for key in {*_keys(image.name), *_keys(str(image.path or image.name))}:
                self._images[key] = _AMBIGUOUS if key in self._images else index

    def image(self, written: str) -> int | None:
        """The image of this path, file name or stem; None if the dataset has none."""
        if written not in self._found:
            index = next((self._images[key] for key in _keys(written) if key in self._images), None)
            if index == _AMBIGUOUS:
                raise AnchorkitError(
                    f"several images could be {written!r}", "Give each its own name.", self._path
                )
            if index is not None:
                image = self.truth.images[index]
                if len({_split_in(written), _split_in(str(image.path or image.name))} - {None}) > 1:
                    index = None  # another split's image of the same name
                elif (other := self._claims.setdefault(index, written)) != written:
                    message = f"both {other!r} and {written!r} could be the image {image.name}"
                    raise AnchorkitError(message, "Keep only this dataset's detections.", self._path)
            self._found[written] = index
        return self._found[written]

    def label(self, written: str, file: Path, line: int | None = None) -> str:
        """A class's name, from the name itself or from its number."""
        if (
            not written.isdecimal()
            or len(written) > 9
            or (self.names is None and written in self.truth.names)
        ):
            return written
        if self.names is None and are_numbered(self.truth.names):
            return written
        if self.names is None or int(written) >= len(self.names):
            remedy = "Give --names a file that lists the detector's classes, from number 0, one a line."
            raise AnchorkitError(f"class {written} has no name", remedy, file, line)
        return self.names[int(written)]

    def add(
        self,
        image: int | str,
        label: str,
        score: float,
        xyxy: Sequence[float],
        where: tuple[Path, int | None],
        *,
        fractions: bool = False,
    ) -> None:
        """`image` is an index from `image`, or the text that names one."""
        x0, y0, x1, y1 = xyxy
        if not 0 <= score <= 1:
            raise AnchorkitError(
                f"the score is {score:g}", "Scores run from 0 to 1. Check the columns.", *where
            )
        if x1 < x0 or y1 < y0 or not math.isfinite(x0 + y0 + x1 + y1):
            raise AnchorkitError(
                "a box has a negative side", "Check the columns and --detections-format.", *where
            )
        index = self.image(image) if isinstance(image, str) else image
        if index is None:
            self._strays.add(str(image))
            return
        self._rows.append(
            (x0, y0, x1, y1, score, index, self._labels.setdefault(label, len(self._labels)), fractions)
        )

    def finish(self) -> list[Detections]:
        """One `Detections` an image, in the dataset's classes."""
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
        class_ids = np.array(self._class_ids(), np.int64)[labels]
        order = np.lexsort((-table[:, 4], image_ids))
        order = order[class_ids[order] >= 0]
        groups = np.split(order, np.searchsorted(image_ids[order], np.arange(1, len(self.truth))))
        return [Detections(xyxy[rows], class_ids[rows], table[rows, 4]) for rows in groups]

    def _class_ids(self) -> list[int]:
        """A class with no detections scores 0, unless an unknown name suggests another spelling."""
        ids = numbers_of(map(tidy_name, self._labels), self.truth.names)
        unknown = ", ".join(
            [repr(label) for label, index in zip(self._labels, ids, strict=True) if index < 0][:10]
        )
        missed = ", ".join(
            repr(self.truth.names[index]) for index in np.setdiff1d(self.truth.class_ids, ids)[:10]
        )
        if unknown and missed:
            message = f"the labels have no class {unknown}, and the detections none of {missed}"
            raise AnchorkitError(message, "Spell the classes alike in both.", self._path)
        if unknown:
            notices.warning(f"Left out the detections of classes that the labels lack: {unknown}.")
        return ids


def _split_in(written: str) -> str | None:
    """The split that one of the two folders above a file is named for."""
    return next(filter(None, map(standard_split, PureWindowsPath(written).parts[-2:-4:-1])), None)


def _keys(written: str) -> list[str]:
    """The path's last three parts, two, then one; without the suffix, and in lower case."""
    path = PureWindowsPath(written.lower())
    parts = (*path.parts[:-1], path.stem if path.suffix in IMAGE_SUFFIXES else path.name)
    return ["/".join(parts[-count:]) for count in (3, 2, 1) if count <= len(parts)]
