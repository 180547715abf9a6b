"""LabelMe and X-AnyLabeling: a JSON file an image. Every shape with an area gives its bounding box."""

import math
from pathlib import Path

import msgspec

from anchorkit.data.documents import read_json
from anchorkit.data.names import tidy_name
from anchorkit.data.per_image import PerImageFormat
from anchorkit.data.per_split import mentions
from anchorkit.data.records import NO_BOX, Labelled, Record, bounds, stated_size

_WITHOUT_AREA = ("point", "points", "line", "linestrip")
_WITH_AREA = (
    "rectangle",
    "polygon",
    "circle",
    "mask",
    "oriented_rectangle",
    "rotation",
    "quadrilateral",
    "cuboid",
)


class _Shape(msgspec.Struct):
    label: str
    points: list[tuple[float, float]]
    shape_type: str | None = None
    group_id: int | str | None = None
    difficult: bool | None = None


class _File(msgspec.Struct, rename="camel"):
    shapes: list[_Shape]
    image_path: str | None = None
    image_width: float | None = None
    image_height: float | None = None


def parse(path: Path) -> Record:
    file = read_json(path, _File, "LabelMe labels")
    stated = stated_size(file.image_width, file.image_height) if file.image_width else None
    record = Record(file.image_path or "", stated)
    parts: dict[tuple[str, object], list[tuple[float, float]]] = {}
    easy = set()  # an object is difficult only if all its parts are
    for number, shape in enumerate(file.shapes, 1):
        kind = (shape.shape_type or "polygon").strip().lower()
        points = shape.points
        name = tidy_name(shape.label)
        if kind in _WITHOUT_AREA:
            record.warnings.append((NO_BOX, f"shape {number} is a {kind}", None))
            continue
        try:
            if kind not in _WITH_AREA:
                raise ValueError(f"its type, {kind!r}, is unknown")
            if not name or len(points) < 2:
                raise ValueError("it needs a label and at least two points")
            if kind == "circle":
                x, y = points[0]
                radius = math.dist(*points[:2])
                points = [(x - radius, y - radius), (x + radius, y + radius)]
            # A rectangle's two points are where the drag began and ended, in either order.
            x0, y0, x1, y1 = bounds(points)
            # Shapes of one label and group are parts of one object, as in LabelMe's own converter.
            group = (number,) if shape.group_id is None else shape.group_id
            parts.setdefault((name, group), []).extend([(x0, y0), (x1, y1)])
            if not shape.difficult:
                easy.add((name, group))
        except ValueError as error:
            record.fail(f"shape {number}: {error}", "Draw it again.", path)
    record.objects = [
        Labelled(name, bounds(corners), difficult=(name, group) not in easy)
        for (name, group), corners in parts.items()
    ]
    return record


FORMAT = PerImageFormat(".json", lambda path: mentions(path, '"shapes":'), parse)
