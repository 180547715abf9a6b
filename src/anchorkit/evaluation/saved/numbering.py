"""What the classes in saved detections stand for: names, or numbers that count in one of several ways."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path
from typing import NamedTuple

from anchorkit.data import Dataset
from anchorkit.data.names import are_numbered, numbers_of
from anchorkit.errors import AnchorkitError, notices
from anchorkit.evaluation.classes import ASK_NAMES, dataset_classes, has_names

# COCO's 80 classes have ids from 1 to 90. Darknet's `detector valid` writes them for any smaller model too.
COCO_IDS = sorted(set(range(1, 91)) - {12, 26, 29, 30, 45, 66, 68, 69, 71, 83})
NUMBERINGS = {
    "from-0": "the classes count from 0",
    "from-1": "the classes count from 1",
    "coco": "the classes have COCO's own ids, from 1 to 90 with gaps",
    "ids": "the numbers are the category ids of the COCO labels",
    "names": "the digits are the classes' names",
}


class Label(NamedTuple):
    """A class as a file writes it, with its position in the detector's list if the file states that too."""

    text: str
    position: int | None = None


class Column(Enum):
    """What a format promises about the classes that it writes."""

    NAME = auto()  # A detector without names writes its numbers here.
    POSITION = auto()  # A number counts from 0.
    NAME_OR_POSITION = auto()
    CATEGORY = auto()  # COCO results, whose numbering depends on the tool.
    ULTRALYTICS_CATEGORY = auto()  # COCO results with file names, which Ultralytics never counts from 0.


@dataclass(frozen=True)
class Numbering:
    """What the user has said of the detections in `file`: the detector's `names`, and a key of NUMBERINGS."""

    truth: Dataset
    file: Path
    names: Sequence[str] | None
    choice: str | None
    # The file and line where each class is first written.
    places: dict[str, tuple[Path, int | None]] = field(default_factory=dict)

    def classes(self, labels: Sequence[Label], column: Column) -> tuple[list[str], list[int]]:
        """Return each label's name, and its class in the dataset or else −1."""
        texts = [label.text for label in labels]
        if not labels:
            return [], []
        is_category = column in (Column.CATEGORY, Column.ULTRALYTICS_CATEGORY)
        if self.choice == "ids" or (is_category and not self.choice and self._has_label_ids(texts, column)):
            return self._by_label_id(texts)
        if self.choice == "names" or self._are_names(labels, column):
            positions = self._positions_of_names(labels)
            return texts, dataset_classes(texts, positions, self.truth, named=True, file=self.file)
        positions = self._positions_of_numbers(list(map(int, texts)), column)
        if self.names is None:
            texts = list(map(str, positions))
            if has_names(self.truth) and numbers_of(texts, self.truth.names) != positions:
                raise self._unnamed(labels[0].text)
            return texts, [position if position < len(self.truth.names) else -1 for position in positions]
        named = not are_numbered(self.names)
        ids = dataset_classes(self.names, range(len(self.names)), self.truth, named=named, file=self.file)
        return [self.names[at] for at in positions], [ids[at] for at in positions]

    def _has_label_ids(self, texts: Sequence[str], column: Column) -> bool:
        """COCO results use the ids of COCO labels, unless the user lists the detector's own classes."""
        if not self.truth.category_ids or self.names is not None:
            return False
        if column is Column.ULTRALYTICS_CATEGORY and 0 in self.truth.category_ids and "0" not in texts:
            raise AnchorkitError(
                "the labels' categories count from 0, but these results look like Ultralytics', from 1",
                f"{ASK_NAMES} If they do use the labels' ids, pass --numbering ids.",
                self.file,
            )
        return True

    def _by_label_id(self, texts: Sequence[str]) -> tuple[list[str], list[int]]:
        known = {str(category): index for index, category in enumerate(self.truth.category_ids)}
        if unknown := [text for text in texts if text not in known]:
            raise AnchorkitError(f"the labels have no category {unknown[0]}", ASK_NAMES, self.file)
        return [self.truth.names[known[text]] for text in texts], [known[text] for text in texts]

    def _are_names(self, labels: Sequence[Label], column: Column) -> bool:
        """Return whether the classes are given as names, and not as numbers.

        One word among the classes shows that all are names. Digits alone need other evidence.
        """
        texts = [label.text for label in labels]
        if not all(map(_is_number, texts)) or any(at not in (None, int(text)) for text, at in labels):
            return True
        if self.choice or column not in (Column.NAME, Column.NAME_OR_POSITION):
            return False
        known = self.truth.names if self.names is None else self.names
        if column is Column.NAME_OR_POSITION:
            return set(texts) <= set(known) and max(map(int, texts)) >= len(known)
        if self.names is not None:
            return labels[0].position is None and set(texts) <= set(known)
        if not (has_names(self.truth) and all(map(_is_number, known))):
            return False
        if labels[0].position is not None and numbers_of(texts, known) != list(map(int, texts)):
            notices.warning("The detections' digits are taken as names. If they are positions, give --names.")
        return True

    def _positions_of_names(self, labels: Sequence[Label]) -> list[int]:
        """Return each named class's place in the detector's list, which only labels without names need."""
        if has_names(self.truth):
            return []
        listed = numbers_of([label.text for label in labels], self.names or self.truth.names)
        positions = [at if own is None else own for (_, own), at in zip(labels, listed, strict=True)]
        if -1 in positions:
            name = labels[positions.index(-1)].text
            message = f"the labels' classes have no names, and the number of {name!r} is not known"
            raise AnchorkitError(message, ASK_NAMES, self.file)
        return positions

    def _positions_of_numbers(self, numbers: list[int], column: Column) -> list[int]:
        """Return the positions under the only numbering that fits. If several differ, the user must say."""
        count = len(self.names or self.truth.names)
        ways = {"from-0": range(count), "from-1": range(1, count + 1), "coco": COCO_IDS[:count]}
        if self.choice:
            possible = [self.choice]
        elif column is Column.ULTRALYTICS_CATEGORY and 0 not in numbers:
            possible = ["from-1", "coco"] if count == len(COCO_IDS) else ["from-1"]
        elif column is Column.CATEGORY:
            possible = ["from-0", "from-1", "coco"] if count <= len(COCO_IDS) else ["from-0", "from-1"]
        else:
            possible = ["from-0"]
        unknown = set(map(str, numbers)) - set(self.truth.names)
        if unknown and self.names is None and has_names(self.truth):
            raise self._unnamed(min(unknown))
        if self.names is None and "from-0" in possible and (0 in numbers or len(possible) == 1):
            return numbers  # Labels without names do not say how many classes the detector has.
        readings: dict[tuple[int, ...], str] = {}
        for way in possible:
            if all(number in ways[way] for number in numbers):
                readings.setdefault(tuple(map(ways[way].index, numbers)), way)
        if not readings:
            raise self._unnamed(str(next(number for number in numbers if number not in ways[possible[0]])))
        if len(readings) > 1:
            choices = "".join(f"\n  {way}: {NUMBERINGS[way]}" for way in readings.values())
            message = "the results do not show how their categories are numbered"
            raise AnchorkitError(message, f"Give --numbering:{choices}", self.file)
        ((positions, way),) = readings.items()
        if not self.choice and 0 not in numbers:
            notices.warning(f"In {self.file.name}, {NUMBERINGS[way]}. If not, give --numbering.")
        return list(positions)

    def _unnamed(self, number: str) -> AnchorkitError:
        remedy = f"{ASK_NAMES} If the digits are the classes' names, pass --numbering names."
        return AnchorkitError(
            f"class {number} has no name", remedy, *self.places.get(number, (self.file, None))
        )


def _is_number(text: str) -> bool:
    return text.isdecimal() and len(text) < 10
