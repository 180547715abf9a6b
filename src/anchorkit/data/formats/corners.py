"""A text file an image, whose rows are `name x0 y0 x1 y1` in pixels, and may end in `difficult`."""

from pathlib import Path

from anchorkit.data.documents import data_rows, first_rows, is_number, parse_number
from anchorkit.data.names import tidy_name
from anchorkit.data.per_image import PerImageFormat
from anchorkit.data.records import Labelled, Record
from anchorkit.errors import AnchorkitError, excerpt
from anchorkit.media.headers import is_image

_REMEDY = "Write `name x0 y0 x1 y1`: two corners in pixels, with no score. Join a number to its name with _."


def parse(path: Path) -> Record:
    record = Record()
    for line, cells, text in data_rows(path):
        try:
            record.objects.append(_object(cells, line))
        except ValueError as error:
            record.errors.append(AnchorkitError(f"{excerpt(text)} {error}", _REMEDY, path, line))
    return record


def _object(cells: list[str], line: int) -> Labelled:
    """Raises ValueError to say what is wrong with the row."""
    difficult = cells[-1].lower() == "difficult"
    if difficult or (len(cells) > 5 and cells[-1] in ("0", "1") and is_number(cells[-5])):
        difficult = cells[-1] != "0"
        cells = cells[:-1]
    words = cells[:-4]
    if not words or not all(map(is_number, cells[-4:])):
        raise ValueError("is not a name and four numbers")
    if len(words) > 1 and is_number(words[-1]):
        raise ValueError("has more than four numbers")
    x0, y0, x1, y1 = xyxy = list(map(parse_number, cells[-4:]))
    if max(xyxy) < 2 and not all(value.is_integer() for value in xyxy):
        raise ValueError("looks like fractions")
    if x1 < x0 or y1 < y0:
        raise ValueError("has a negative side, so its numbers may not be corners")
    return Labelled(tidy_name(" ".join(words)), xyxy, line, difficult)


def _has_corners(path: Path) -> bool:
    """A row that starts with a number is YOLO's, and one that starts with an image's name is in a list."""
    for cells in first_rows(path):
        try:
            name = _object(cells, 0).name
        except ValueError:
            continue
        if not is_number(name) and not is_image(Path(name)) and not all(map(is_number, cells[:2])):
            return True
    return False


FORMAT = PerImageFormat(".txt", _has_corners, parse)
