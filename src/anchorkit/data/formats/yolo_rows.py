"""One YOLO label file: a row a box, `class x y width height`, as fractions of the image."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from anchorkit.data.documents import data_rows, parse_number
from anchorkit.errors import AnchorkitError, excerpt

# A box may hang over the edge, but no fraction of an image is as large as this.
_LARGEST_FRACTION = 2.0
_FORM = "Write `class x_centre y_centre width height`, with the last four from 0 to 1."


class Row(NamedTuple):
    line: int
    class_id: int
    xyxy_fractions: tuple[float, float, float, float]


def read_rows(path: Path, classes: int, keypoints: bool = False) -> Iterator[Row | AnchorkitError]:
    """Each row, or what is wrong with it. With `keypoints`, values after the box are passed over."""
    try:
        rows = data_rows(path)
    except AnchorkitError as error:
        yield error
        return
    for number, cells, line in rows:
        try:
            yield _row(number, cells[:5] if keypoints else cells, classes)
        except AnchorkitError as error:
            yield AnchorkitError(f"{excerpt(line)} {error.message}", error.remedy, path, number)


def _row(line: int, cells: list[str], classes: int) -> Row:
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
        return Row(line, int(class_id), (min(xs), min(ys), max(xs), max(ys)))
    x, y, width, height = values
    if width < 0 or height < 0:
        raise AnchorkitError("has a negative width or height", _FORM)
    return Row(line, int(class_id), (x - width / 2, y - height / 2, x + width / 2, y + height / 2))
