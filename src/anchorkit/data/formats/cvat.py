"""CVAT for images: one XML file. Every shape with an area gives its bounding box."""

import re
from collections.abc import Sequence
from pathlib import Path

from anchorkit.data.documents import Element, line_of, parse_number, read_xml
from anchorkit.data.names import tidy_name
from anchorkit.data.per_split import Parsed, PerSplitFormat, mentions
from anchorkit.data.records import NO_BOX, Labelled, Record, bounds, ellipse_box, stated_size, turned
from anchorkit.data.splits import split_name
from anchorkit.errors import AnchorkitError

_TYPES_WITHOUT_BOX = ("tag", "skeleton", "points", "polyline")
_SHAPES_WITH_BOX = ("box", "polygon", "mask", "ellipse", "cuboid")
# The four corners of a cuboid's front face, and then of its back face.
_CUBOID = [f"{axis}{corner}{face}" for face in "12" for corner in ("tl", "bl", "tr", "br") for axis in "xy"]


def parse(path: Path) -> Parsed:
    root = read_xml(path)
    if (track := root.find("track")) is not None:
        raise AnchorkitError("this holds video tracks", "Export it as CVAT for images.", path, line_of(track))
    return Parsed([_record(image, path) for image in root.iterfind("image")], _classes(root))


def _classes(root: Element) -> list[str]:
    """Return the declared labels, without those whose type or use shows them to be tags, points or lines."""
    boxless = {shape.get("label") for shape in root.iterfind("image/*")}
    boxless -= {shape.get("label") for shape in root.iter(*_SHAPES_WITH_BOX)}
    names = (
        tidy_name(label.findtext("name") or "")
        for label in root.iterfind("meta/*/labels/label")
        if label.findtext("type") not in _TYPES_WITHOUT_BOX
        and not label.findtext("parent")  # a skeleton's point
        and label.findtext("name") not in boxless
    )
    return list(filter(None, names))


def _record(image: Element, path: Path) -> Record:
    try:
        size = stated_size(*_numbers(image, "width", "height"))
    except ValueError:
        size = None
    subset = image.get("subset") or ""  # a project's export keeps each one's images in a folder of that name
    record = Record("/".join(filter(None, (subset, image.get("name")))), size, subset=split_name(subset))
    for shape in image:
        name = tidy_name(shape.get("label") or "")
        try:
            if (xyxy := _box(shape)) is None:
                record.warnings.append((NO_BOX, f"this is a <{shape.tag}>", line_of(shape)))
            elif not name:
                raise ValueError("it has no label")
            else:
                record.objects.append(Labelled(name, xyxy, line_of(shape)))
        except ValueError as error:
            record.fail(f"<{shape.tag}>: {error}", "Draw it again.", path, line_of(shape))
    return record


def _box(shape: Element) -> Sequence[float] | None:
    degrees = _numbers(shape, "rotation")[0] if shape.get("rotation") else 0
    if shape.tag == "box":
        return turned(_numbers(shape, "xtl", "ytl", "xbr", "ybr"), degrees)
    if shape.tag == "polygon":
        return bounds(list(map(parse_number, re.split("[,;]", shape.get("points") or ""))))
    if shape.tag == "mask":
        left, top, width, height = _numbers(shape, "left", "top", "width", "height")
        return turned((left, top, left + width, top + height))
    if shape.tag == "ellipse":
        x, y, across, down = _numbers(shape, "cx", "cy", "rx", "ry")
        return ellipse_box(x, y, across, down, degrees)
    if shape.tag == "cuboid":
        return bounds(_numbers(shape, *_CUBOID))
    return None


def _numbers(element: Element, *names: str) -> list[float]:
    given = {str(key).lower(): str(value) for key, value in element.attrib.items()}
    values = []
    for name in names:
        try:
            values.append(parse_number(given.get(name, "")))
        except ValueError:
            raise ValueError(f"{name} is not a number") from None
    return values


FORMAT = PerSplitFormat((".xml",), lambda path: mentions(path, "<annotations"), parse)
