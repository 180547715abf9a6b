"""Detections in text files: VOC's file a class, or a file an image."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from anchorkit.data.documents import data_rows, parse_number
from anchorkit.errors import AnchorkitError, excerpt
from anchorkit.evaluation.saved.collector import DetectionCollector
from anchorkit.evaluation.saved.numbering import Column, Label

COMP4 = re.compile(r"comp\d_(?:[0-9a-f-]{36}_)?det_[a-z]+_(.+)\.txt", re.IGNORECASE)


class Columns(NamedTuple):
    """The columns that follow the class in a text file."""

    text: str
    score_first: bool
    sides: bool  # the last two are a width and height
    centred_fractions: bool = False


COLUMNS = {
    "xyxy": Columns("class score x0 y0 x1 y1, in pixels", True, False),
    "xywh": Columns("class score left top width height, in pixels", True, True),
    "cxcywh": Columns("class score x_centre y_centre width height, in fractions", True, True, True),
    "yolo": Columns("class x_centre y_centre width height score, in fractions", False, True, True),
}


def read_comp4(files: Sequence[Path], collector: DetectionCollector) -> Column:
    """Read VOC's file for each class. Corners are taken as written, since VOC's labels count from 1 too."""
    seen: dict[str, Path] = {}
    for file in files:
        named = COMP4.fullmatch(file.name)
        label = named[1] if named else file.stem
        if seen.setdefault(label, file) != file:
            raise AnchorkitError(
                f"{seen[label].name} is for {label!r} too", "Keep one run's files together.", file
            )
        for line, image, (score, *xyxy) in _rows(file, "image score x0 y0 x1 y1"):
            collector.add(image, Label(label), score, xyxy, (file, line))
    return Column.NAME


def read_by_image(
    root: Path, files: Sequence[Path], columns: Columns, collector: DetectionCollector
) -> Column:
    """Read detections that are saved as one text file for each image.

    Each file is named for its image. Its own folder, and any others below `root`, tell namesakes apart.
    """
    for file in files:
        folders = file.relative_to(root).parts[:-1] or (file.parent.name,)
        image = "/".join([*folders, file.stem])
        for line, label, values in _rows(file, columns.text):
            score, x, y, across, down = values if columns.score_first else (values[4], *values[:4])
            if columns.centred_fractions:
                if max(x, y) >= 2:
                    raise AnchorkitError(
                        "the values look like pixels", "Check --detections-format.", file, line
                    )
                x, y = x - across / 2, y - down / 2
            xyxy = (x, y, x + across, y + down) if columns.sides else (x, y, across, down)
            collector.add(image, Label(label), score, xyxy, (file, line), fractions=columns.centred_fractions)
    return Column.NAME_OR_POSITION if columns.score_first else Column.POSITION


def _rows(file: Path, form: str) -> Iterator[tuple[int, str, list[float]]]:
    """Yield each row's line, its leading words, and the five numbers after them."""
    for number, cells, text in data_rows(file):
        try:
            if len(cells) < 6 or (len(cells) > 6 and re.fullmatch(r"[\d.,]+", "".join(cells[:-5]))):
                raise ValueError(text)
            yield number, " ".join(cells[:-5]), list(map(parse_number, cells[-5:]))
        except ValueError:
            raise AnchorkitError(f"cannot read {excerpt(text)}", f"Write: {form}.", file, number) from None
