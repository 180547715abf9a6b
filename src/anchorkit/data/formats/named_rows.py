"""Formats with a text file an image, whose rows give a class by name and a box in pixels.

- Corners: a row is `name x0 y0 x1 y1`, and may end in `difficult`.
- DOTA: a row is four corners, a class, and a difficult flag.
- KITTI: a row has 15 values, of which the 5th to 8th are corners.
"""

import re
from collections.abc import Callable
from pathlib import Path

from anchorkit.data.documents import Row, data_rows, first_rows, is_number, parse_number
from anchorkit.data.names import tidy_name
from anchorkit.data.per_image import PerImageFormat
from anchorkit.data.records import Labelled, Record, bounds
from anchorkit.errors import AnchorkitError, excerpt
from anchorkit.media.headers import is_image

_DOTA_HEADER = re.compile(r"(?i)\W*(imagesource|gsd|acquisition\W+dates?)\W*:")
_KITTI_LENGTHS = (15, 16)  # Results add a score.


def _format(
    recognises: Callable[[Path], bool],
    add_row: Callable[[Record, Row], None],
    remedy: str,
    message: str = "cannot read {row}",
) -> PerImageFormat:
    """Make a format from `add_row`, which raises ValueError for a row that it cannot read."""

    def parse(path: Path) -> Record:
        record = Record()
        for line, cells, text in data_rows(path):
            try:
                add_row(record, (line, cells, text))
            except ValueError as error:
                record.fail(message.format(row=excerpt(text), error=error), remedy, path, line)
        return record

    return PerImageFormat(".txt", recognises, parse)


def _add_corners(record: Record, row: Row) -> None:
    line, cells, _ = row
    record.objects.append(_corners(cells, line))


def _corners(cells: list[str], line: int) -> Labelled:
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
    """Return whether a file has rows of a name and four corner values.

    A row that starts with a number is YOLO's, and one that starts with an image's name is in a list.
    """
    for cells in first_rows(path):
        try:
            name = _corners(cells, 0).name
        except ValueError:
            continue
        if not is_number(name) and not is_image(Path(name)) and not all(map(is_number, cells[:2])):
            return True
    return False


def _add_dota(record: Record, row: Row) -> None:
    line, cells, text = row
    if _DOTA_HEADER.match(text):
        return
    xyxy = bounds(list(map(parse_number, cells[:8])))
    words = cells[8:]
    # The flag is optional. DOTA's tiling tool writes 2 for an object that a tile cuts.
    flag = parse_number(words.pop()) if len(words) > 1 and is_number(words[-1]) else 0
    name = " ".join(words)
    # A name may hold spaces, but a coordinate before it or a flag inside it shows an extra column.
    extra = len(words) > 1 and (is_number(words[0]) or re.search(r" [012](?!\d)", name))
    if not name or extra or flag not in (0, 1, 2) or 0 < xyxy[2] < 1:
        raise ValueError(cells)
    record.objects.append(Labelled(tidy_name(name), xyxy, line, difficult=flag > 0))


def _is_dota(path: Path) -> bool:
    """Return whether a file has DOTA's rows.

    A YOLO polygon can be as long, so a class that is a number counts only in DOTA's own folder.
    """
    own_folder = path.parent.name.lower().startswith("labeltxt")
    return any(
        _DOTA_HEADER.match(cells[0])
        or (
            len(cells) > 8
            and all(map(is_number, cells[:8]))
            and (not is_number(cells[8]) or (own_folder and len(cells) == 10))
            and max(map(parse_number, cells[1:8])) >= 2
        )
        for cells in first_rows(path)
    )


def _add_kitti(record: Record, row: Row) -> None:
    line, cells, text = row
    if len(cells) not in _KITTI_LENGTHS:
        raise ValueError(text)
    xyxy = list(map(parse_number, cells[1:]))[3:7]
    if cells[0].lower() == "dontcare":
        record.warnings.append(("DontCare regions (left out)", "this is no object", line))
    else:
        record.objects.append(Labelled(tidy_name(cells[0]), xyxy, line))


def _is_kitti(path: Path) -> bool:
    """YOLO's polygon rows can be as long, but start with a number."""
    try:
        return any(
            len(cells) in _KITTI_LENGTHS and cells[0][0].isalpha() and cells[4][-1].isdigit()
            for _, cells, _ in data_rows(path)[:5]
        )
    except AnchorkitError:
        return False


CORNERS = _format(
    _has_corners,
    _add_corners,
    "Write `name x0 y0 x1 y1`: two corners in pixels, with no score. Join a number to its name with _.",
    "{row} {error}",
)
DOTA = _format(_is_dota, _add_dota, "Write DOTA's `x1 y1 x2 y2 x3 y3 x4 y4 class difficult`, in pixels.")
KITTI = _format(_is_kitti, _add_kitti, "Write a class without spaces, then KITTI's 14 numbers.")
