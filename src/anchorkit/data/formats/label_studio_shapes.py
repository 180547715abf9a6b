"""The box around each of Label Studio's shapes. Their sizes are percentages of the image's sides."""

from collections.abc import Iterator, Sequence
from typing import Any

import msgspec

from anchorkit.data.records import bounds, ellipse_box, turned


class Value(msgspec.Struct):
    """A result's `value`, with the fields of every shape."""

    x: float | None = None
    y: float | None = None
    width: float | None = None
    height: float | None = None
    radius_x: float | None = msgspec.field(name="radiusX", default=None)
    radius_y: float | None = msgspec.field(name="radiusY", default=None)
    rotation: float | None = None
    points: list[Any] | None = None
    rle: list[int] | None = None
    rectanglelabels: list[str] = []
    polygonlabels: list[str] = []
    ellipselabels: list[str] = []
    brushlabels: list[str] = []
    labels: list[str] = []  # beside a bare shape of the same id

    @property
    def names(self) -> list[str]:
        return (
            self.rectanglelabels
            or self.polygonlabels
            or self.ellipselabels
            or self.brushlabels
            or self.labels
        )


def shape_box(value: Value, width: float, height: float) -> Sequence[float] | None:
    """The box in fractions, or None for a shape without area, on an image of this size in pixels.

    Raises ValueError, TypeError or ZeroDivisionError for an incomplete shape.
    """
    if value.points is not None:
        return [percent / 100 for percent in bounds(value.points)]
    if value.rle is not None:
        xyxy = _brush_box(bytes(value.rle), int(width))
    else:
        if not value.rotation:
            width = height = 100  # only a turn needs pixels, since percentages of the two sides differ
        xyxy = _turned_box(value, width / 100, height / 100)
    return xyxy and [pixels / side for pixels, side in zip(xyxy, (width, height) * 2, strict=True)]


def _turned_box(value: Value, scale_x: float, scale_y: float) -> Sequence[float] | None:
    """A rectangle turns about its top left corner, and an ellipse about its centre."""
    is_ellipse = value.radius_x is not None or bool(value.ellipselabels)
    if not is_ellipse and value.height is None and not value.rectanglelabels:
        return None
    across, down = (value.radius_x, value.radius_y) if is_ellipse else (value.width, value.height)
    if value.x is None or value.y is None or across is None or down is None:
        raise ValueError(value)
    x, y = value.x * scale_x, value.y * scale_y
    if is_ellipse:
        return ellipse_box(x, y, across * scale_x, down * scale_y, value.rotation or 0)
    return turned((x, y, x + across * scale_x, y + down * scale_y), value.rotation or 0, (x, y))


def _brush_box(rle: bytes, width: int) -> Sequence[float] | None:
    """The box around the pixels whose alpha is not 0, found without building the mask."""
    corners = []
    for start, stop in _filled_runs(rle):
        first, last = start // 4, stop // 4 - 1  # the pixels whose fourth value, alpha, is in the run
        if first <= last:
            top, left = divmod(first, width)
            bottom, right = divmod(last, width)
            corners += (
                [(left, top), (right + 1, top + 1)] if top == bottom else [(0, top), (width, bottom + 1)]
            )
    return bounds(corners) if corners else None


def _filled_runs(rle: bytes) -> Iterator[tuple[int, int]]:
    """Where each run of values other than 0 starts and stops, in a brush's run-length code.

    Its bits give the number of values, their width, and four widths that a run's length may have. Each
    run then has a bit for whether one value repeats, which of those widths it uses, its length and values.
    """
    bits = f"{int.from_bytes(rle):0{8 * len(rle)}b}"
    place = 0

    def take(count: int) -> int:
        nonlocal place
        place += count
        return int(bits[place - count : place], 2)  # raises ValueError past the end

    total = take(32)
    value_width = take(5) + 1
    length_widths = [take(4) + 1 for _ in range(4)]
    start = 0
    while start < total:
        repeats = take(1)
        length = take(length_widths[take(2)]) + 1
        step = length if repeats else 1
        for position in range(start, start + length, step):
            if take(value_width):
                yield position, position + step
        start += length
