"""Label Studio's JSON and JSON-MIN. Sizes are percentages, and a rectangle turns about its top left."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import msgspec

from anchorkit.data.documents import read_json
from anchorkit.data.label_files import mentions
from anchorkit.data.names import tidy_name
from anchorkit.data.per_split import Parsed, PerSplitFormat
from anchorkit.data.records import NO_BOX, Labelled, Record, bounds, stated_size, turned
from anchorkit.errors import AnchorkitError
from anchorkit.files import text_start
from anchorkit.media.headers import is_image

_WHAT = "a Label Studio export"


class _Value(msgspec.Struct):
    x: float | None = None
    y: float | None = None
    width: float | None = None
    height: float | None = None
    rotation: float | None = None
    points: list[Any] | None = None
    rectanglelabels: list[str] = []
    polygonlabels: list[str] = []
    labels: list[str] = []  # beside a bare rectangle or polygon of the same id


class _Result(msgspec.Struct):
    type: str
    id: str | None = None
    value: _Value = msgspec.field(default_factory=_Value)
    original_width: float | None = None
    original_height: float | None = None


class _Annotation(msgspec.Struct):
    result: list[_Result] = []
    was_cancelled: bool | None = False
    ground_truth: bool | None = False
    updated_at: str | None = None


class _Task(msgspec.Struct):
    data: dict[str, Any]
    annotations: list[_Annotation] = []
    completions: list[_Annotation] = []  # their name before version 1


def parse(path: Path) -> Parsed:
    tasks = read_json(path, list[_Task], _WHAT) if mentions(path, '"from_name"') else _expanded(path)
    return Parsed([_record(task, path) for task in tasks])


def _expanded(path: Path) -> list[_Task]:
    """JSON-MIN has a flat item for each annotation, with its shapes under the name of their tool."""
    tasks: dict[str, _Task] = {}
    for number, item in enumerate(read_json(path, list[dict[str, Any]], _WHAT)):
        shapes = [one for value in item.values() if isinstance(value, list) for one in value]
        results = [{**one, "type": "shape", "value": one} for one in shapes if isinstance(one, dict)]
        try:
            annotation = msgspec.convert({**item, "result": results}, _Annotation, strict=False)
        except msgspec.ValidationError as error:
            raise AnchorkitError(f"item {number + 1}: {error}", "Export it again.", path) from error
        tasks.setdefault(str(item.get("id", f"item {number}")), _Task(item)).annotations.append(annotation)
    return list(tasks.values())


def _record(task: _Task, path: Path) -> Record:
    """Several people's boxes would repeat each other, so one's are used: the ground truth, or the latest."""
    texts = [text for text in task.data.values() if isinstance(text, str)]
    address = task.data.get("image") or max(texts, key=lambda text: is_image(Path(text)), default="")
    # Local files are served as `/data/local-files/?d=PATH`; other addresses may end in a signature.
    name = unquote(str(address).partition("?d=")[2] or str(address).partition("?")[0])
    name = re.sub(r"^/data/upload/\d+/[0-9a-f]{8}-", "", name)  # what it adds to an uploaded file's own name
    record = Record(name, fractions=True)
    done = [annotation for annotation in task.annotations or task.completions if not annotation.was_cancelled]
    if not done:
        record.warnings.append(("images without labels (background)", f"nobody has labelled {name}", None))
        return record
    if len(done) > 1:
        record.warnings.append(
            ("images labelled several times (one is used)", f"{name} has {len(done)}", None)
        )
    results = max(done, key=lambda one: (bool(one.ground_truth), one.updated_at or "")).result
    named = {result.id for result in results if result.value.labels}
    for result in results:
        if result.original_width:
            record.size = stated_size(result.original_width, result.original_height)
        names = result.value.rectanglelabels or result.value.polygonlabels or result.value.labels
        try:
            if names and (xyxy := _box(result)):
                record.objects += [Labelled(tidy_name(label) or "?", xyxy) for label in names]
            elif result.original_width and (names or result.id not in named):
                record.warnings.append((NO_BOX, f"{name} has a {result.type} that is no labelled box", None))
        except (TypeError, ValueError, ZeroDivisionError):
            record.errors.append(
                AnchorkitError(f"a {result.type} of {name} is incomplete", "Draw it again.", path)
            )
    return record


def _box(result: _Result) -> Sequence[float] | None:
    """In fractions. A turn is made in pixels, since percentages of the two sides differ."""
    value = result.value
    if value.points is not None:
        return [percent / 100 for percent in bounds(value.points)]
    if value.height is None and not value.rectanglelabels:
        return None
    if value.x is None or value.y is None or value.width is None or value.height is None:
        raise ValueError(value)
    scale = (
        [(result.original_width or 0) / 100, (result.original_height or 0) / 100] * 2
        if value.rotation
        else [1.0] * 4
    )
    xyxy = [
        a * b
        for a, b in zip((value.x, value.y, value.x + value.width, value.y + value.height), scale, strict=True)
    ]
    return [
        side / unit / 100
        for side, unit in zip(turned(xyxy, value.rotation or 0, xyxy[:2]), scale, strict=True)
    ]


def _is_export(path: Path) -> bool:
    listed = text_start(path, 4096).lstrip().startswith("[")
    return listed and (mentions(path, '"original_width"') or mentions(path, '"result"', '"from_name"'))


FORMAT = PerSplitFormat((".json",), _is_export, parse)
