"""KITTI: a text file an image. A row has 15 values, of which the 5th to 8th are corners in pixels."""

from pathlib import Path

from anchorkit.data.documents import data_rows, parse_number
from anchorkit.data.names import tidy_name
from anchorkit.data.per_image import PerImageFormat
from anchorkit.data.records import Labelled, Record
from anchorkit.errors import AnchorkitError, excerpt

_LENGTHS = (15, 16)  # results add a score


def parse(path: Path) -> Record:
    record = Record()
    for line, cells, text in data_rows(path):
        try:
            if len(cells) not in _LENGTHS:
                raise ValueError(text)
            xyxy = list(map(parse_number, cells[1:]))[3:7]
        except ValueError:
            remedy = "Write a class without spaces, then KITTI's 14 numbers."
            record.errors.append(AnchorkitError(f"cannot read {excerpt(text)}", remedy, path, line))
            continue
        if cells[0].lower() == "dontcare":
            record.warnings.append(("DontCare regions (left out)", "this is no object", line))
        else:
            record.objects.append(Labelled(tidy_name(cells[0]), xyxy, line))
    return record


def _is_kitti(path: Path) -> bool:
    """YOLO's polygon rows can be as long, but start with a number."""
    try:
        return any(
            len(cells) in _LENGTHS and cells[0][0].isalpha() and cells[4][-1].isdigit()
            for _, cells, _ in data_rows(path)[:5]
        )
    except AnchorkitError:
        return False


FORMAT = PerImageFormat(".txt", _is_kitti, parse)
