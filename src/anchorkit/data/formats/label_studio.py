"""Label Studio's JSON and JSON-MIN: a list of tasks, each with one or several images."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import msgspec

from anchorkit.data.documents import read_json
from anchorkit.data.formats.label_studio_shapes import Value, shape_box
from anchorkit.data.names import tidy_name
from anchorkit.data.per_split import Parsed, PerSplitFormat, mentions
from anchorkit.data.records import NO_BOX, Labelled, Record, stated_size
from anchorkit.errors import AnchorkitError, counted
from anchorkit.files import text_start
from anchorkit.media.headers import is_image

_WHAT = "a Label Studio export"
_UPLOAD = re.compile(r"/?(?:data/)?(upload/(?:\d+/)?[0-9a-f]{8}-(.+))")  # it adds the hex digits to a name


class _Result(msgspec.Struct):
    type: str
    id: str | None = None
    to_name: str = ""  # the name of the <Image> tag that it is drawn on
    item_index: int | None = None  # which image, if the tag shows a list
    value: Value = msgspec.field(default_factory=Value)
    original_width: float | None = None
    original_height: float | None = None


class _Annotation(msgspec.Struct):
    result: list[_Result] = []
    was_cancelled: bool | None = False
    ground_truth: bool | None = False
    updated_at: str | None = None


class _Task(msgspec.Struct):
    data: dict[str, Any]
    annotations: list[_Annotation] | None = None  # An export always has the list, even if it is empty.
    predictions: Any = None
    completions: list[_Annotation] = []  # their name before version 1

    @property
    def done(self) -> list[_Annotation]:
        return [one for one in self.annotations or self.completions if not one.was_cancelled]


def parse(path: Path) -> Parsed:
    tasks = read_json(path, list[_Task], _WHAT) if _is_full(path) else _expanded(path)
    predicted = [task for task in tasks if task.annotations is None and task.predictions and not task.done]
    _take_predictions(predicted, path)
    tags = {
        result.to_name for task in tasks for one in task.done for result in one.result if _is_drawn(result)
    }
    records = [record for task in tasks for record in _records(task, tags, path)]
    # Two uploads may have had the same name, and then a file of that name cannot stand for either.
    uses = Counter(name for name, _ in {(one.filename, one.spellings[0]) for one in records if one.spellings})
    for record in records:
        if uses[record.filename] > 1:
            record.spellings = record.spellings[:1]
    if predicted and records:
        message = f"{counted(len(predicted), 'task')} can only give predictions"
        records[0].warnings.append(("model-labelled files (not yet corrected)", message, None))
    return Parsed(records)


def _is_full(path: Path) -> bool:
    """Return whether a file has whole tasks, and not the flat items of JSON-MIN."""
    return mentions(path, '"from_name"') or not mentions(path, '"original_width"')


def _take_predictions(tasks: Sequence[_Task], path: Path) -> None:
    """Read a file that is yet to be imported, as `label` writes one. An export's predictions are not read."""
    try:
        for task in tasks:
            task.annotations = msgspec.convert(task.predictions, list[_Annotation], strict=False)
    except msgspec.ValidationError as error:
        raise AnchorkitError(f"a task's predictions: {error}", "Write the file again.", path) from error


def _expanded(path: Path) -> list[_Task]:
    """JSON-MIN has a flat item for each annotation, with its shapes under the name of their tool."""
    tasks: dict[str, _Task] = {}
    for number, item in enumerate(read_json(path, list[dict[str, Any]], _WHAT)):
        shapes = [(tool, one) for tool, value in item.items() if isinstance(value, list) for one in value]
        results = [
            {**one, "type": "shape", "to_name": tool, "value": one}
            for tool, one in shapes
            if isinstance(one, dict)
        ]
        try:
            annotation = msgspec.convert({**item, "result": results}, _Annotation, strict=False)
        except msgspec.ValidationError as error:
            raise AnchorkitError(f"item {number + 1}: {error}", "Export it again.", path) from error
        task = tasks.setdefault(str(item.get("id", f"item {number}")), _Task(item))
        task.annotations = [*(task.annotations or ()), annotation]
    return list(tasks.values())


def _is_drawn(result: _Result) -> bool:
    """Return whether a result is a region of an image, and not a choice or a text about the task."""
    return bool(
        result.original_width or (result.value.names and (result.value.points or result.value.x is not None))
    )


def _records(task: _Task, tags: Collection[str], path: Path) -> list[Record]:
    """Make a record for each image of a task that one of the export's <Image> `tags` shows."""
    addresses = _addresses(task)
    fields = _fields(tags or [""], list(addresses))
    if fields is None:
        if tags:
            message = f"cannot tell which of the images {sorted(addresses)} each of {sorted(tags)} shows"
            remedy = "Export as JSON, not JSON-MIN, and name each image in `data` as its results' `to_name`."
            raise AnchorkitError(message, remedy, path)
        fields = {field: field for field in addresses}
    images = {field: list(map(_image_record, addresses[field])) for field in dict.fromkeys(fields.values())}
    records = [record for listed in images.values() for record in listed]
    for record in records:
        record.labelled = bool(task.done)
        if len(task.done) > 1:
            message = f"{record.filename} has {len(task.done)}"
            record.warnings.append(("images labelled several times (one is used)", message, None))
    # Several people's boxes would repeat each other, so one's are used: the ground truth, or the latest.
    best = max(
        task.done, key=lambda one: (bool(one.ground_truth), one.updated_at or ""), default=_Annotation()
    )
    named = {result.id for result in best.result if result.value.names}
    for result in filter(_is_drawn, best.result):
        listed = images[fields[result.to_name]]
        index = result.item_index
        if index is None:
            index = 0 if len(listed) == 1 else _place_by_tag(result.to_name, tags, len(listed))
        if index is None or not 0 <= index < len(listed):
            message = f"a {result.type} does not say which image of {listed[0].filename}'s task it is on"
            raise AnchorkitError(message, "Export as JSON, which gives each region's `item_index`.", path)
        _add(result, listed[index], result.id in named, path)
    return records


def _place_by_tag(tag: str, tags: Collection[str], count: int) -> int | None:
    """Return which of `count` images a tag shows, if the tags count them, as `img-1` and `img-2` do."""
    numbers = {name: int(match[0]) for name in tags if (match := re.search(r"\d{1,6}$", name))}
    first = min(numbers.values(), default=0)
    in_order = first <= 1 and sorted(numbers.values()) == list(range(first, first + count))
    return numbers[tag] - first if in_order and tag in numbers else None


def _addresses(task: _Task) -> dict[str, list[str]]:
    """Return the fields of a task's data that hold images. If there are none, return its first text."""
    texts = {
        field: listed
        for field, value in task.data.items()
        if (
            listed := [one for one in (value if isinstance(value, list) else [value]) if isinstance(one, str)]
        )
    }
    images = {
        field: listed
        for field, listed in texts.items()
        if field == "image" or is_image(Path(_image_record(listed[0]).filename))
    }
    return images or dict([next(iter(texts.items()), ("", [""]))])


def _fields(tags: Collection[str], fields: Sequence[str]) -> dict[str, str] | None:
    """Return the field that each tag shows, or None if their names do not tell. No export states it."""

    def distinctive(name: str) -> str:
        return re.sub(r"image|img|picture|photo|label|url|[\W_]", "", name.lower())

    if len(fields) == 1:
        return dict.fromkeys(tags, fields[0])
    found = {}
    for tag in tags:
        alike = (
            [tag] if tag in fields else [field for field in fields if distinctive(field) == distinctive(tag)]
        )
        if len(alike) != 1:
            # `image` is the usual field beside a thumbnail, but beside `image2` it is only one of a pair.
            usual = "image" in fields and not any(distinctive(field).isdigit() for field in fields)
            one_of_several = distinctive(tag) and re.search("image|img", tag.lower())
            return {tag: "image"} if len(tags) == 1 and usual and not one_of_several else None
        found[tag] = alike[0]
    return found


def _image_record(address: str) -> Record:
    # Local files are served as `/data/local-files/?d=PATH`; other addresses may end in a signature.
    name = unquote(address.partition("?d=")[2] or address.partition("?")[0])
    if upload := _UPLOAD.fullmatch(name):
        return Record(upload[2], fractions=True, spellings=(f"media/{upload[1]}", upload[2]))
    return Record(name, fractions=True)


def _add(result: _Result, record: Record, named_elsewhere: bool, path: Path) -> None:
    if result.original_width:
        record.size = stated_size(result.original_width, result.original_height)
    names = result.value.names
    try:
        if names and (
            xyxy := shape_box(result.value, result.original_width or 0, result.original_height or 0)
        ):
            record.objects += [Labelled(tidy_name(label) or "?", xyxy) for label in names]
        elif names or not named_elsewhere:
            record.warnings.append(
                (NO_BOX, f"{record.filename} has a {result.type} that is no labelled box", None)
            )
    except (TypeError, ValueError, ArithmeticError):
        message = f"a {result.type} of {record.filename} is incomplete"
        record.fail(message, "Draw it again.", path)


def _is_export(path: Path) -> bool:
    listed = text_start(path, 4096).lstrip().startswith("[")
    signs = ['"original_width"'], ['"result"', '"from_name"'], ['"result"', '"data"', '"/data/']
    return listed and any(mentions(path, *words) for words in signs)


FORMAT = PerSplitFormat((".json",), _is_export, parse)
