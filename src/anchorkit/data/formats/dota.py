"""DOTA: a text file an image. A row is four corners in pixels, a class, and a difficult flag."""

import re
from pathlib import Path

from anchorkit.data.documents import data_rows, first_rows, is_number, parse_number
from anchorkit.data.names import tidy_name
from anchorkit.data.per_image import PerImageFormat
from anchorkit.data.records import Labelled, Record, bounds
from anchorkit.errors import AnchorkitError, excerpt

_HEADER = re.compile(r"(?i)\W*(imagesource|gsd|acquisition\W+dates?)\W*:")
_REMEDY = "Write DOTA's `x1 y1 x2 y2 x3 y3 x4 y4 class difficult`, in pixels."


def parse(path: Path) -> Record:
    record = Record()
    for line, cells, text in data_rows(path):
        if _HEADER.match(text):
            continue
        try:
            record.objects.append(_object(cells, line))
        except ValueError:
            record.errors.append(AnchorkitError(f"cannot read {excerpt(text)}", _REMEDY, path, line))
    return record


def _object(cells: list[str], line: int) -> Labelled:
    """Raises ValueError for a row of another form."""
    xyxy = bounds(list(map(parse_number, cells[:8])))
    words = cells[8:]
    # The flag is optional. DOTA's tiling tool writes 2 for an object that a tile cuts.
    flag = parse_number(words.pop()) if len(words) > 1 and is_number(words[-1]) else 0
    name = " ".join(words)
    # A name may hold spaces, but a coordinate before it or a flag inside it shows an extra column.
    extra = len(words) > 1 and (is_number(words[0]) or re.search(r" [012](?!\d)", name))
    if not name or extra or flag not in (0, 1, 2) or 0 < xyxy[2] < 1:
        raise ValueError(cells)
    return Labelled(tidy_name(name), xyxy, line, difficult=flag > 0)


def _is_dota(path: Path) -> bool:
    """A YOLO polygon can be as long, so a class that is a number counts only in DOTA's own folder."""
    own_folder = path.parent.name.lower().startswith("labeltxt")
    return any(
        _HEADER.match(cells[0])
        or (
            len(cells) > 8
            and all(map(is_number, cells[:8]))
            and (not is_number(cells[8]) or (own_folder and len(cells) == 10))
            and max(map(parse_number, cells[1:8])) >= 2
        )
        for cells in first_rows(path)
    )


FORMAT = PerImageFormat(".txt", _is_dota, parse)
