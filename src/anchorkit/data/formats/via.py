"""The VGG Image Annotator, versions 1 and 2: its JSON export, its project file and its CSV."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec

from anchorkit.data.documents import decode_json, read_json
from anchorkit.data.names import tidy_name
from anchorkit.data.per_split import Parsed, PerSplitFormat, mentions
from anchorkit.data.records import NO_BOX, Labelled, Record, bounds, ellipse_box, turned
from anchorkit.data.tables import TABLE_SUFFIXES, has_columns, read_table
from anchorkit.errors import AnchorkitError, excerpt, notices
from anchorkit.files import text_start

_WHAT = "VIA labels"
_OWN_KEYS = ("_via_settings", "_via_img_metadata", "shape_attributes", "file_attributes", "base64_img_data")
_COLUMNS = (("filename", "#filename"), ("regionshapeattributes",), ("regionattributes",))
# What the attribute that holds the class is usually called, with the likeliest first.
_CLASS_ATTRIBUTES = ("class", "classes", "classname", "label", "labels", "category", "type", "name", "names")
_DEFAULT_VALUES = {"not_defined", "unknown"}  # VIA's sample project gives them to every new region


class _Shape(msgspec.Struct):
    """An absent number is NaN, which no box accepts."""

    name: str = ""
    x: float = math.nan
    y: float = math.nan
    width: float = math.nan
    height: float = math.nan
    cx: float = math.nan
    cy: float = math.nan
    r: float = math.nan
    rx: float = math.nan
    ry: float = math.nan
    theta: float = 0  # radians
    all_points_x: list[float] = []
    all_points_y: list[float] = []


class _Region(msgspec.Struct):
    shape_attributes: _Shape
    region_attributes: dict[str, Any] = {}


class _Image(msgspec.Struct):
    filename: str
    regions: list[_Region | None] | dict[str, _Region | None] = []  # a dict in version 1


class _Project(msgspec.Struct):
    images: dict[str, _Image] = msgspec.field(name="_via_img_metadata")


_Drawn = list[tuple[Record, _Region, int]]  # each region, with its image's record and its line


def parse(path: Path) -> Parsed:
    records, drawn = _from_json(path) if path.suffix.lower() == ".json" else _from_csv(path)
    attribute = _class_attribute([region for _, region, _ in drawn], path)
    for record in records:  # VIA lists every image of the project, whether or not anybody has opened it.
        record.labelled = bool(record.errors)
    for record, region, line in drawn:
        record.labelled = True
        shape = region.shape_attributes
        names = ["object"] if attribute is None else _values(region.region_attributes.get(attribute))
        try:
            if shape.name.strip().lower() == "point":
                record.warnings.append((NO_BOX, f"{record.filename} has a point", line or None))
            elif not names:
                raise ValueError(f"its attribute {attribute!r} is empty")
            else:
                record.objects += [Labelled(name, _box(shape), line) for name in names]
        except ValueError as error:
            message = f"a region of {record.filename}: {error}"
            record.fail(message, "Complete it in VIA.", path, line or None)
    return Parsed(records)


def _from_json(path: Path) -> tuple[list[Record], _Drawn]:
    if mentions(path, '"_via_img_metadata"'):
        images = read_json(path, _Project, _WHAT).images
    else:
        images = read_json(path, dict[str, _Image], _WHAT)
    records: dict[str, Record] = {}
    drawn: _Drawn = []
    for image in images.values():
        record = records.setdefault(image.filename, Record(image.filename))
        regions = image.regions.values() if isinstance(image.regions, dict) else image.regions
        drawn += [(record, region, 0) for region in regions if region]
    return list(records.values()), drawn


def _from_csv(path: Path) -> tuple[list[Record], _Drawn]:
    table = read_table(path, _COLUMNS, ())
    records = {name: Record(name, errors=faults) for name, faults in table.faults.items()}
    drawn: _Drawn = []
    for (name, shape, attributes), _, line in table.rows():
        record = records.setdefault(name, Record(name))
        text = f'{{"shape_attributes": {shape}, "region_attributes": {attributes}}}'
        try:
            if shape != "{}":  # the row of an image without regions
                drawn.append((record, decode_json(text, _Region, _WHAT, path, line), line))
        except AnchorkitError as error:
            record.errors.append(error)
    return list(records.values()), drawn


def _values(attribute: object) -> list[str]:
    """Return an attribute's text, or its ticked checkboxes."""
    if isinstance(attribute, dict):
        values = [option for option, ticked in attribute.items() if ticked]
    else:
        values = attribute if isinstance(attribute, list) else [attribute]
    return [name for value in values if value is not None and (name := tidy_name(str(value)))]


def _class_attribute(regions: Sequence[_Region], path: Path) -> str | None:
    """VIA's users name their own attributes. The class is the only one in use, or one named like a class."""
    used = {
        key
        for region in regions
        for key, value in region.region_attributes.items()
        if set(_values(value)) - _DEFAULT_VALUES and key != "image_quality"  # also from the sample project
    }
    if len(used) <= 1:
        return next(iter(used), None)
    listed = excerpt(", ".join(sorted(used)))
    plain = {"".join(filter(str.isalpha, key.lower())): key for key in sorted(used)}
    for name in _CLASS_ATTRIBUTES:
        if name in plain:
            notices.warning(f"{path}: of the attributes {listed}, {plain[name]!r} is read as the class.")
            return plain[name]
    remedy = "In VIA, rename the one that holds the class to `class`."
    raise AnchorkitError(f"regions have several attributes: {listed}", remedy, path)


def _box(shape: _Shape) -> Sequence[float]:
    match shape.name.strip().lower():
        case "rect":
            return turned((shape.x, shape.y, shape.x + shape.width, shape.y + shape.height))
        case "circle":
            return ellipse_box(shape.cx, shape.cy, shape.r, shape.r)
        case "ellipse":
            return ellipse_box(shape.cx, shape.cy, shape.rx, shape.ry, math.degrees(shape.theta))
        case "polygon" | "polyline" if len(shape.all_points_x) == len(shape.all_points_y) > 0:
            return bounds(list(zip(shape.all_points_x, shape.all_points_y, strict=True)))
    raise ValueError(f"its shape, {excerpt(shape.name)}, is unknown or incomplete")


def _is_via(path: Path) -> bool:
    if path.suffix.lower() != ".json":
        return has_columns(path, _COLUMNS)
    # A large COCO file is not searched to its end: VIA's keys come early.
    start = text_start(path, 65_536)
    return any(f'"{key}"' in start for key in _OWN_KEYS)


FORMAT = PerSplitFormat((".json", *TABLE_SUFFIXES), _is_via, parse)
