"""Detections in JSON: COCO results, Darknet's `-out` file, and anchorkit's own lines."""

import json
from collections.abc import Sequence
from pathlib import Path

import msgspec

from anchorkit.data import Dataset
from anchorkit.data.documents import decode_json, read_json
from anchorkit.data.formats.coco import Annotation, Document, corners
from anchorkit.errors import AnchorkitError
from anchorkit.files import numbered_lines, read_text
from anchorkit.geometry import Detections
from anchorkit.results.tally import Tally


class _Fractions(msgspec.Struct):
    center_x: float
    center_y: float
    width: float
    height: float


class _Object(msgspec.Struct):
    name: str
    relative_coordinates: _Fractions
    confidence: float


class _Frame(msgspec.Struct):
    filename: str
    objects: list[_Object]


class _Detection(msgspec.Struct):
    box: tuple[float, float, float, float]
    score: float
    name: str


class _Line(msgspec.Struct):
    source: str
    detections: list[_Detection]


def read_coco_results(path: Path, tally: Tally) -> None:
    """A bare list, whose ids are those of COCO labels; with other labels, image ids are file stems."""
    truth = tally.truth
    images = {str(image_id): index for index, image_id in enumerate(coco_image_ids(truth))}
    names = {str(number): name for number, name in zip(truth.category_ids, truth.names, strict=False)}
    if names and tally.names:
        raise AnchorkitError(
            "with COCO labels, COCO results use the labels' own categories", "Leave out --names.", path
        )
    results = read_json(path, list[Annotation], "COCO results")
    from_one = not names and _counts_from_one(results, len(tally.names or truth.names))
    for result in results:
        category = str(int(result.category_id) - 1 if from_one else result.category_id)
        if names and category not in names:
            raise AnchorkitError(
                f"the labels have no category {category}", "Number them as the labels do.", path
            )
        key = str(result.image_id)
        # A number that COCO labels lack is a stray, even if some file has it for a name.
        image = images.get(key, f"id {key}" if names and key.isdecimal() else key)
        _add(result, image, names.get(category) or tally.label(category, path), path, tally)


def _counts_from_one(results: Sequence[Annotation], classes: int) -> bool:
    """Without a class 0, either a class past the last or Ultralytics' `file_name` shows that they do."""
    used = {result.category_id for result in results}
    if not results or not used <= set(range(1, classes + 1)):
        return False
    return classes in used or results[0].file_name is not None


def read_scored_coco(path: Path, tally: Tally) -> None:
    """A whole COCO file with scores. Its ids are its own, so images and classes match by name."""
    document = read_json(path, Document, "COCO results")
    images = {str(image.id): image.file_name for image in document.images}
    names = {str(category.id): str(category.name) for category in document.categories}
    for result in document.annotations:
        if str(result.image_id) not in images or str(result.category_id) not in names:
            raise AnchorkitError(
                f"annotation {result.id} has an unlisted image or category", "List it.", path
            )
        _add(result, images[str(result.image_id)], names[str(result.category_id)], path, tally)


def _add(result: Annotation, image: int | str, name: str, path: Path, tally: Tally) -> None:
    if result.score is None:
        raise AnchorkitError("a detection has no score", "Give --detections results, not labels.", path)
    tally.add(image, name, result.score, corners(result, path), (path, None))


def read_darknet(path: Path, tally: Tally) -> None:
    for frame in read_json(path, list[_Frame], "Darknet's results"):
        for found in frame.objects:
            x, y, width, height = msgspec.structs.astuple(found.relative_coordinates)
            xyxy = x - width / 2, y - height / 2, x + width / 2, y + height / 2
            tally.add(frame.filename, found.name, found.confidence, xyxy, (path, None), fractions=True)


def read_lines(path: Path, tally: Tally) -> None:
    for number, text in numbered_lines(read_text(path)):
        line = decode_json(text, _Line, "a line from `anchorkit detect`", path, number)
        for found in line.detections:
            tally.add(
                line.source, tally.label(found.name, path, number), found.score, found.box, (path, number)
            )


def coco_image_ids(truth: Dataset) -> list[int | str]:
    """The labels' own ids, or else each file's stem: as a number if it is one."""
    stems = [Path(image.name).stem for image in truth.images]
    plain: list[int | str] = [int(stem) if stem.isdecimal() and len(stem) < 19 else stem for stem in stems]
    if len(set(plain)) < len(plain):  # 01.jpg and 1.jpg, or one name in two folders
        plain = [str(image.path or image.name) for image in truth.images]
    return [stem if image.id is None else image.id for image, stem in zip(truth.images, plain, strict=True)]


def coco_results(truth: Dataset, found: Sequence[Detections]) -> str:
    """COCO's results file, with the labels' own ids; classes count from 0 if they have none."""
    categories = truth.category_ids or range(len(truth.names))
    return json.dumps(
        [
            {
                "image_id": image_id,
                "category_id": categories[class_id],
                "bbox": [x0, y0, x1 - x0, y1 - y0],
                "score": score,
            }
            for image_id, one in zip(coco_image_ids(truth), found, strict=True)
            for (x0, y0, x1, y1), class_id, score in zip(
                one.xyxy.tolist(), one.class_ids, one.scores.tolist(), strict=True
            )
        ]
    )
