"""One image's labels as a format's parser gives them, with classes by name."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from anchorkit.data.collector import Collector
from anchorkit.data.dataset import ImageEntry
from anchorkit.data.names import with_unused_positions
from anchorkit.errors import AnchorkitError
from anchorkit.geometry import Size

NO_BOX = "shapes that give no box (left out)"


class Labelled(NamedTuple):
    name: str
    xyxy: Sequence[float]
    line: int = 0
    difficult: bool = False
    crowd: bool = False


@dataclass
class Record:
    """With `fractions`, corners run from 0 to 1. `warnings` are each a kind, a message and a line."""

    filename: str = ""
    size: Size | None = None
    objects: list[Labelled] = field(default_factory=list)
    errors: list[AnchorkitError] = field(default_factory=list)
    warnings: list[tuple[str, str, int | None]] = field(default_factory=list)
    fractions: bool = False
    subset: str = ""  # its split, if one file holds several
    foreign: bool = False  # the file is some other program's: an error only if it is named for an image
    spellings: Sequence[str] = ()  # paths to try in turn for the image, in place of `filename`
    labelled: bool = True  # False if the file lists the image, and shows that nobody has labelled it

    def fail(self, message: str, remedy: str, path: Path, line: int | None = None) -> None:
        """Record an error in this image's labels."""
        self.errors.append(AnchorkitError(message, remedy, path, line))

    def collect(self, entry: ImageEntry, class_ids: Mapping[str, int], collector: Collector) -> None:
        size = collector.add_image(entry, self.size)
        for error in self.errors:
            collector.fail(error)
        for kind, message, line in self.warnings:
            collector.warn(kind, message, entry.file, line, "Check that this is what you want.")
        for name, xyxy, line, difficult, crowd in self.objects:
            if self.fractions:
                xyxy = [value * side for value, side in zip(xyxy, (*size, *size), strict=True)]
            collector.add_box(xyxy, class_ids[name], line, difficult=difficult, crowd=crowd)


def number_classes(declared: Iterable[str], records: Iterable[Record]) -> dict[str, int]:
    """Number the declared classes in their order, and then the others by name."""
    used = sorted({found.name for record in records for found in record.objects})
    names = list(dict.fromkeys([*declared, *used]))
    return {name: number for number, name in enumerate(with_unused_positions(names))}


def stated_size(width: float | None, height: float | None) -> Size:
    """Return the image size that a label file states.

    A side that is absent or absurd becomes 0, so that the image's own size serves.
    """
    return Size(*(round(side) if side and 0 < side < 2**31 else 0 for side in (width, height)))


def bounds(points: ArrayLike, degrees: float = 0, pivot: Sequence[float] = (0, 0)) -> list[float]:
    """Return the box around n×2 points, turned clockwise about `pivot`. Bad ones raise ValueError."""
    xy = np.asarray(points, np.float64).reshape(-1, 2)
    if not (np.abs(xy) < 1e9).all() or not abs(degrees) < 1e9 or not (np.abs(np.asarray(pivot)) < 1e9).all():
        raise ValueError("a coordinate is not a usable number")
    if degrees:
        cosine, sine = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
        xy = (xy - pivot) @ np.array([[cosine, sine], [-sine, cosine]]) + pivot
    return [*xy.min(axis=0).tolist(), *xy.max(axis=0).tolist()]


def turned(xyxy: Sequence[float], degrees: float = 0, pivot: Sequence[float] = ()) -> Sequence[float]:
    """Return the box around a rectangle that is turned about `pivot`, by default its centre.

    An unturned one stays as written, even if it is reversed. Raises ValueError for unusable numbers.
    """
    x0, y0, x1, y1 = xyxy
    pivot = pivot or ((x0 + x1) / 2, (y0 + y1) / 2)
    around = bounds([(x0, y0), (x1, y0), (x1, y1), (x0, y1)], degrees, pivot)
    return around if degrees else xyxy


def ellipse_box(x: float, y: float, radius_x: float, radius_y: float, degrees: float = 0) -> list[float]:
    """Return the box around an ellipse turned about its centre. Raises ValueError for unusable numbers."""
    cosine = math.cos(math.radians(degrees))
    sine = math.sin(math.radians(degrees))
    half_width = math.hypot(radius_x * cosine, radius_y * sine)
    half_height = math.hypot(radius_x * sine, radius_y * cosine)
    return bounds([(x - half_width, y - half_height), (x + half_width, y + half_height)])


def centred_box(x: float, y: float, width: float, height: float, degrees: float = 0) -> Sequence[float]:
    """Return the box around a rectangle that is given by its centre, and turned about it."""
    return turned((x - width / 2, y - height / 2, x + width / 2, y + height / 2), degrees, (x, y))
