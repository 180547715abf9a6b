"""Detections in JSON that give each class's name: Darknet's `-out` file, and anchorkit's own."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import msgspec

from anchorkit.data.documents import MAX_JSON_BYTES, decode_json
from anchorkit.evaluation.saved.collector import DetectionCollector
from anchorkit.evaluation.saved.numbering import Column, Label
from anchorkit.files import numbered_lines, read_text

_FILENAME = re.compile(r'"filename"\s*:\s*"(?:[^"\\]|\\.)*+"')
_DARKNET_LAYOUT = re.compile(r'\{\r?\n "frame_id":\d+, \r?\n "filename":"')
# The only JSON escapes that a file name can need. None holds a control character, such as `\t` or `\u0001`.
_ESCAPE_IN_A_NAME = re.compile(r'\\(?:[\\/"]|u(?!00[01])[0-9a-fA-F]{4})')
_Position = Annotated[int, msgspec.Meta(ge=0)]


class _Fractions(msgspec.Struct):
    center_x: float
    center_y: float
    width: float
    height: float


class _Object(msgspec.Struct):
    name: str
    relative_coordinates: _Fractions
    confidence: float
    class_id: _Position | None = None


class _Frame(msgspec.Struct):
    filename: str
    objects: list[_Object]


class _Detection(msgspec.Struct):
    box: tuple[float, float, float, float]
    score: float
    name: str
    class_id: _Position | None = None


class _Line(msgspec.Struct):
    source: str
    detections: list[_Detection]


def read_darknet(path: Path, collector: DetectionCollector) -> Column:
    """Read the file that `darknet detector test -out` writes."""
    text = _with_escaped_paths(read_text(path, MAX_JSON_BYTES))
    for frame in decode_json(text, list[_Frame], "Darknet's results", path):
        for found in frame.objects:
            x, y, width, height = msgspec.structs.astuple(found.relative_coordinates)
            xyxy = x - width / 2, y - height / 2, x + width / 2, y + height / 2
            label = Label(found.name, found.class_id)
            collector.add(frame.filename, label, found.confidence, xyxy, (path, None), fractions=True)
    return Column.NAME


def _with_escaped_paths(text: str) -> str:
    """Darknet does not escape the backslashes in Windows paths, so `a\\tree.jpg` would hold a tab.

    A file is taken to be unescaped if it has Darknet's own layout, or any backslash that JSON would not need.
    """
    names = "".join(_FILENAME.findall(text))
    if not _DARKNET_LAYOUT.search(text, 0, 100) and "\\" not in _ESCAPE_IN_A_NAME.sub("", names):
        return text
    return _FILENAME.sub(lambda name: name[0].replace("\\", "\\\\"), text)


def read_lines(path: Path, collector: DetectionCollector) -> Column:
    """Read what `anchorkit detect` saves: an object an image, each on its own line or all in one list."""
    text = read_text(path, MAX_JSON_BYTES)
    what = "the results of `anchorkit detect`"
    images: Iterable[tuple[int | None, _Line]]
    if re.match(r"\s*\[", text):
        images = ((None, image) for image in decode_json(text, list[_Line], what, path))
    else:
        images = ((line, decode_json(row, _Line, what, path, line)) for line, row in numbered_lines(text))
    for line, image in images:
        for found in image.detections:
            collector.add(
                image.source, Label(found.name, found.class_id), found.score, found.box, (path, line)
            )
    return Column.NAME
