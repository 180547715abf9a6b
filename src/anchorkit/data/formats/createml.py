"""Apple's CreateML JSON. A box is its centre and its size, in pixels."""

from pathlib import Path, PureWindowsPath

import msgspec

from anchorkit.data.dataset import Source
from anchorkit.data.documents import read_json
from anchorkit.data.folders import Folders
from anchorkit.data.names import tidy_name
from anchorkit.data.per_image import PerImageFormat
from anchorkit.data.per_split import Parsed, PerSplitFormat, mentions
from anchorkit.data.records import Labelled, Record, centred_box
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
            try:
                if not (name := tidy_name(found.label)):
                    raise ValueError("it has no label")
                xyxy = centred_box(*msgspec.structs.astuple(found.coordinates))
                record.objects.append(Labelled(name, xyxy))
            except ValueError as error:
                record.fail(f"a box of {record.filename}: {error}", "Draw it again.", path)
        records.append(record)
    return Parsed(records)


def is_createml(path: Path) -> bool:
    return mentions(path, '"coordinates"', '"label"')


def _parse_one(path: Path) -> Record:
    records = parse(path).records
    if len(records) > 1:
        raise AnchorkitError("this labels several images, and its neighbours one each", "Move it away.", path)
    return records[0] if records else Record()


def _is_for_one_image(path: Path) -> bool:
    try:
        return is_createml(path) and PureWindowsPath(_parse_one(path).filename).stem == path.stem
    except AnchorkitError:
        return False


_EACH_IMAGE = PerImageFormat(".json", _is_for_one_image, _parse_one)  # as labelImg saves it
_EACH_SPLIT = PerSplitFormat((".json",), is_createml, parse)


def open_createml(path: Path, images: Path | None, folders: Folders) -> Source | None:
    return _EACH_IMAGE(path, images, folders) or _EACH_SPLIT(path, images, folders)
