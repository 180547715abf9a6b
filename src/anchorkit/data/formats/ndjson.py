"""Ultralytics NDJSON: a line for the dataset, then a line an image with YOLO's rows. No URL is ever read."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec

from anchorkit.data.documents import MAX_JSON_BYTES, decode_json
from anchorkit.data.names import tidy_name
from anchorkit.data.per_split import Parsed, PerSplitFormat, mentions
from anchorkit.data.records import Labelled, Record, bounds, centred_box, stated_size
from anchorkit.data.splits import split_name
from anchorkit.errors import excerpt
from anchorkit.files import read_text

_WHAT = "Ultralytics NDJSON"
_CENTRED = ("boxes", "bboxes", "pose")  # a pose's keypoints follow its box
_OUTLINED = ("segments", "obb")


class _Dataset(msgspec.Struct):
    class_names: dict[int, str | int] | list[str | int]


class _Image(msgspec.Struct):
    file: str
    width: float | None = None
    height: float | None = None
    split: str | None = None
    annotations: dict[str, Any] | None = None


def parse(path: Path) -> Parsed:
    # Only a line feed ends a line, since JSON's strings may hold Unicode's other line breaks.
    lines = enumerate(read_text(path, MAX_JSON_BYTES).split("\n"), 1)
    filled = ((line, text) for line, text in lines if text.strip())
    line, text = next(filled, (1, ""))
    listed = decode_json(text, _Dataset, _WHAT, path, line).class_names
    numbered = listed.items() if isinstance(listed, dict) else enumerate(listed)
    names = {number: tidy_name(str(name)) or str(number) for number, name in sorted(numbered)}
    images = {line: decode_json(text, _Image, _WHAT, path, line) for line, text in filled}
    uses = Counter(image.file for image in images.values())
    records = []
    for line, image in images.items():
        record = _record(image, names, path, line)
        if image.split:
            # Two splits may use one name, and then only a split's own folder can tell the images apart.
            bare = [image.file] if uses[image.file] == 1 else []
            record.spellings = [f"{image.split}/{image.file}", f"{image.split}/images/{image.file}", *bare]
        records.append(record)
    return Parsed(records, list(names.values()), [path.parent / path.stem / "images"])


def _record(image: _Image, names: dict[int, str], path: Path, line: int) -> Record:
    size = stated_size(image.width, image.height) if image.width else None
    record = Record(image.file, size, fractions=True, subset=split_name(image.split or ""))
    kinds = {kind: rows for kind, rows in (image.annotations or {}).items() if rows}
    if not kinds:
        return record
    # Several kinds would describe the same objects, and Ultralytics too reads only one.
    kind = next((kind for kind in (*_CENTRED, *_OUTLINED) if kind in kinds), "")
    if kind and len(kinds) > 1:
        record.warnings.append(("images with several kinds of labels", f"only its {kind} are read", line))
    try:
        if not kind:
            raise ValueError(f"{excerpt(', '.join(kinds))} gives no boxes")
        for row in msgspec.convert(kinds[kind], list[list[float]], strict=False):
            xyxy = _box(kind, row[1:])
            if row[0] not in names:
                raise ValueError(f"class {row[0]:g} is not in class_names")
            record.objects.append(Labelled(names[int(row[0])], xyxy, line))
    except (ValueError, msgspec.ValidationError) as error:
        remedy = "Give rows as YOLO's label files do, in fractions of the image."
        record.fail(f"{image.file}: {error}", remedy, path, line)
    return record


def _box(kind: str, values: list[float]) -> Sequence[float]:
    if kind == "pose":
        values = values[:4]
    if not (len(values) == 4 if kind in _CENTRED else len(values) >= 6 and len(values) % 2 == 0):
        raise ValueError(f"a row of {kind} has {len(values)} coordinates")
    if max(map(abs, values)) >= 2:
        raise ValueError("the values look like pixels")
    return centred_box(*values) if kind in _CENTRED else bounds(values)


FORMAT = PerSplitFormat((".ndjson", ".jsonl"), lambda path: mentions(path, '"class_names"'), parse)
