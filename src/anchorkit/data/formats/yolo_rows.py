"""YOLO label files: a row a box, `class x y width height`, as fractions of the image."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from anchorkit.data.documents import data_rows, parse_number
from anchorkit.data.formats.yolo_layout import Layout
from anchorkit.data.names import MAX_CLASSES
from anchorkit.errors import AnchorkitError, excerpt
from anchorkit.files import read_text
from anchorkit.geometry import Floats

BATCH = 128  # label files that are parsed together

_SAMPLED_ROWS = 300
# A box may hang over the edge, but no fraction of an image is as large as this.
_LARGEST_FRACTION = 2.0
_FORM = "Write `class x_centre y_centre width height`, with the last four from 0 to 1."


class Rows(NamedTuple):
    """Each row of `table` is a file's number, a line, a class, and four corners as fractions."""

    table: Floats
    faults: list[tuple[int, AnchorkitError]]  # by the file's number


def read_rows(files: Sequence[Path | None], classes: int, layout: Callable[[], Layout]) -> Rows:
    """Read the boxes of these files. `layout` is called only if some row has more than five values."""
    if (table := _clean_rows(files, classes)) is not None:
        return Rows(table, [])
    rows = []
    faults = []
    for number, file in enumerate(files):
        for row in _sifted_rows(file, classes, layout) if file else ():
            if isinstance(row, AnchorkitError):
                faults.append((number, row))
            else:
                rows.append((number, *row))
    return Rows(np.reshape(rows, (-1, 7)), faults)


def sample_long_rows(files: Sequence[Path | None]) -> tuple[list[Floats], bool]:
    """Gather rows of over five values, less their classes, from all over a dataset.

    The flag says whether plain boxes were met too.
    """
    rows: list[Floats] = []
    mixed = False
    stride = -(-len(files) // BATCH)
    for start in range(stride):
        batch = files[start::stride]
        if (table := _clean_rows(batch, MAX_CLASSES)) is not None:
            mixed |= len(table) > 0
            continue
        for file in filter(None, batch):
            found = _numbers_in(file)
            mixed |= any(len(row) == 4 for row in found)
            rows += [row for row in found if len(row) > 4][: _SAMPLED_ROWS // 10]
        if len(rows) >= _SAMPLED_ROWS:
            break
    return rows[:: 1 + len(rows) // (2 * _SAMPLED_ROWS)], mixed


def _numbers_in(path: Path) -> list[Floats]:
    """Return each row's numbers, without its class.

    A faulty file is reported when it is read for its boxes, and gives no rows here.
    """
    try:
        rows = [list(map(parse_number, cells[1:])) for _, cells, _ in data_rows(path)]
    except (AnchorkitError, ValueError):
        return []
    return [np.clip(row, -1e9, 1e9) for row in rows]  # so that no product of two overflows


def _clean_rows(files: Sequence[Path | None], classes: int) -> Floats | None:
    """Read all the files at once with NumPy's reader. Return None if any line needs a closer look."""
    try:
        texts = [read_text(file).rstrip().splitlines() if file else [] for file in files]
        lines = [line for text in texts for line in text]
        values = np.loadtxt(lines, comments=None, ndmin=2) if lines else np.empty((0, 5))
    except (AnchorkitError, ValueError):
        return None
    if values.shape != (len(lines), 5):
        return None
    class_ids, centres, sides = values[:, 0], values[:, 1:3], values[:, 3:]
    known = (class_ids >= 0) & (class_ids < classes) & (class_ids == class_ids.round())
    if not (known.all() and (np.abs(values[:, 1:]) < _LARGEST_FRACTION).all() and (sides >= 0).all()):
        return None
    owners = np.repeat(np.arange(len(files)), list(map(len, texts)))
    numbers = 1 + np.arange(len(lines)) - np.searchsorted(owners, owners)
    return np.column_stack([owners, numbers, class_ids, centres - sides / 2, centres + sides / 2])


def _sifted_rows(
    path: Path, classes: int, layout: Callable[[], Layout]
) -> Iterator[tuple[float, ...] | AnchorkitError]:
    """Yield each row's line, class and corners, or what is wrong with it."""
    try:
        rows = data_rows(path)
    except AnchorkitError as error:
        yield error
        return
    scored = all(len(cells) != 5 for _, cells, _ in rows)
    for number, cells, line in rows:
        kept = _without_extras(cells, layout(), scored) if len(cells) > 5 else cells
        try:
            yield _row(number, kept, classes)
        except AnchorkitError as error:
            yield AnchorkitError(f"{excerpt(line)} {error.message}", error.remedy, path, number)


def _without_extras(cells: list[str], layout: Layout, scored: bool) -> list[str]:
    """Drop keypoints, scores and track ids.

    CVAT gives a track id only to the tracked shapes of a file, but scores are on every row or on none.
    So unless the whole file is `scored`, a lone fraction after a box stays, and is reported as a slip.
    """
    ends_in_id = cells[-1].removeprefix("-").isdecimal()
    if len(cells) == 6:
        return cells[:5] if scored or ends_in_id else cells
    if not layout.polygons:
        return cells[:5]
    return cells[: len(cells) - (layout.extras or (ends_in_id and len(cells) % 2 == 0))]


def _row(line: int, cells: list[str], classes: int) -> tuple[float, ...]:
    if len(cells) < 5 or len(cells) % 2 == 0:
        raise AnchorkitError(f"has {len(cells)} values, where a box has 5", _FORM)
    try:
        class_id, *values = map(parse_number, cells)
    except ValueError:
        raise AnchorkitError("holds something that is not a number", _FORM) from None
    if not class_id.is_integer() or not 0 <= class_id < classes:
        raise AnchorkitError(
            f"has class {cells[0]}, out of range",
            f"Use a class from 0 to {classes - 1}, or add the missing names.",
        )
    if max(map(abs, values)) >= _LARGEST_FRACTION:
        raise AnchorkitError(
            "has values that look like pixels",
            "Divide x and width by the image's width, y and height by its height.",
        )
    if len(values) > 4:  # a polygon
        xs, ys = values[0::2], values[1::2]
        return line, class_id, min(xs), min(ys), max(xs), max(ys)
    x, y, width, height = values
    if width < 0 or height < 0:
        raise AnchorkitError("has a negative width or height", _FORM)
    return line, class_id, x - width / 2, y - height / 2, x + width / 2, y + height / 2
