"""Apple's CreateML JSON. A box is its centre and its size, in pixels."""

from pathlib import Path

import msgspec

from anchorkit.data.documents import read_json
from anchorkit.data.label_files import mentions
from anchorkit.data.names import tidy_name
from anchorkit.data.per_split import Parsed, PerSplitFormat
from anchorkit.data.records import Labelled, Record, turned
from anchorkit.errors import AnchorkitError


class _Coordinates(msgspec.Struct):
    x: float
    y: float
    width: float
    height: float


class _Object(msgspec.Struct):
    label: str
    coordinates: _Coordinates


class _Image(msgspec.Struct):
    """Tools spell both keys in two ways."""

    image: str = ""
    imagefilename: str = ""
    annotations: list[_Object] = []
    annotation: list[_Object] = []


def parse(path: Path) -> Parsed:
    records = []
    for image in read_json(path, list[_Image], "CreateML labels"):
        record = Record(image.image or image.imagefilename)
        for found in image.annotations or image.annotation:
            x, y, width, height = msgspec.structs.astuple(found.coordinates)
            try:
                if not (name := tidy_name(found.label)):
                    raise ValueError("it has no label")
                xyxy = turned((x - width / 2, y - height / 2, x + width / 2, y + height / 2), 0, (0, 0))
                record.objects.append(Labelled(name, xyxy))
            except ValueError as error:
                record.errors.append(
                    AnchorkitError(f"a box of {record.filename}: {error}", "Draw it again.", path)
                )
        records.append(record)
    return Parsed(records)


FORMAT = PerSplitFormat((".json",), lambda path: mentions(path, b'"coordinates"', b'"label"'), parse)
