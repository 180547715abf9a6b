"""Reading and writing COCO results."""

import json
from collections.abc import Sequence
from pathlib import Path

from anchorkit.data import Dataset
from anchorkit.data.documents import read_json
from anchorkit.data.formats.coco import Annotation, Document, corners
from anchorkit.errors import AnchorkitError
from anchorkit.evaluation.saved.collector import DetectionCollector
from anchorkit.evaluation.saved.images import stem_of
from anchorkit.evaluation.saved.numbering import Column, Label
from anchorkit.geometry import Detections


class _Result(Annotation, gc=False):
    category_name: str | int | None = None


def read_results(path: Path, collector: DetectionCollector) -> Column:
    """Read a bare list. A row's `file_name` and `category_name` come before its ids."""
    results = read_json(path, list[_Result], "COCO results")
    images = _images(results, path, collector)
    named = collector.numbering.choice in (None, "names") and all(
        result.category_name is not None for result in results
    )
    for result in results:
        label = Label(str(result.category_name if named else result.category_id))
        _add(result, images[str(result.image_id), result.file_name], label, path, collector)
    if named:
        return Column.NAME
    return Column.ULTRALYTICS_CATEGORY if any(result.file_name for result in results) else Column.CATEGORY


def read_scored_file(path: Path, collector: DetectionCollector) -> Column:
    """Read a whole COCO file with scores. Its ids are its own, so images and classes match by name."""
    document = read_json(path, Document, "COCO results")
    images = {str(image.id): image.file_name for image in document.images}
    labels = {str(category.id): Label(str(category.name)) for category in document.categories}
    for result in document.annotations:
        if str(result.image_id) not in images or str(result.category_id) not in labels:
            raise AnchorkitError(
                f"annotation {result.id} has an unlisted image or category", "List it.", path
            )
        _add(result, images[str(result.image_id)], labels[str(result.category_id)], path, collector)
    return Column.NAME


def _add(
    result: Annotation, image: int | str, label: Label, path: Path, collector: DetectionCollector
) -> None:
    if result.score is None:
        raise AnchorkitError("a detection has no score", "Give --detections results, not labels.", path)
    if result.category_id is None:
        raise AnchorkitError("a detection has no category_id", "Give each its class.", path)
    collector.add(image, label, result.score, corners(result, path), (path, None))


def _images(
    results: Sequence[_Result], path: Path, collector: DetectionCollector
) -> dict[tuple[str, str | None], int | str]:
    """Map each pair of an image id and a file name to the image's index, or to the text to find it by."""
    truth = collector.truth
    has_ids = any(image.id is not None for image in truth.images)
    by_id = {str(image_id): index for index, image_id in enumerate(_image_ids(truth))}
    pairs = dict.fromkeys((str(result.image_id), result.file_name) for result in results)
    if has_ids:
        _refuse_stems_for_ids([key for key, file_name in pairs if not file_name], by_id, truth, path)
    images: dict[tuple[str, str | None], int | str] = {}
    for key, file_name in pairs:
        if not file_name:
            # A number that COCO labels lack is a stray, even if some file has it for a name.
            image = by_id.get(key, f"id {key}" if has_ids and key.isdecimal() else key)
        elif not has_ids or key not in by_id or key == str(_stem_id(file_name)):
            image = file_name
        elif by_id[key] in collector.images.candidates(file_name):
            image = by_id[key]
        else:
            raise AnchorkitError(
                f"image_id {key} has the file_name {file_name!r}, but {truth.images[by_id[key]].name!r} "
                "in the labels",
                "Check that these results are for these labels.",
                path,
            )
        images[key, file_name] = image
    return images


def _refuse_stems_for_ids(keys: Sequence[str], by_id: dict[str, int], truth: Dataset, path: Path) -> None:
    """Some tools write a file's stem as its id. If the labels have other ids, boxes would go astray."""
    by_stem = {str(_stem_id(image.name)): index for index, image in enumerate(truth.images)}
    if set(keys) <= by_id.keys() or not set(keys) <= by_stem.keys():
        return
    if clash := next((key for key in keys if by_id.get(key, by_stem[key]) != by_stem[key]), None):
        raise AnchorkitError(
            f"the image ids look like file names: {clash} is {truth.images[by_id[clash]].name!r} in the "
            f"labels, but may mean {truth.images[by_stem[clash]].name!r}",
            "Use the labels' ids, or give each detection a file_name.",
            path,
        )


def _stem_id(file_name: str) -> int | str:
    stem = stem_of(file_name)
    return int(stem) if stem.isdecimal() and len(stem) < 19 else stem


def _image_ids(truth: Dataset) -> list[int | str]:
    """Return the labels' own ids, or else each file's stem, as a number if it is one."""
    plain = [_stem_id(image.name) for image in truth.images]
    if len(set(plain)) < len(plain):  # 01.jpg and 1.jpg, or one name in two folders
        plain = [str(image.path or image.name) for image in truth.images]
    return [stem if image.id is None else image.id for image, stem in zip(truth.images, plain, strict=True)]


def coco_results(truth: Dataset, found: Sequence[Detections]) -> str:
    """Return COCO results with the labels' own ids. Without those, classes count from 0 and are named."""
    categories = [{"category_id": category} for category in truth.category_ids] or [
        {"category_id": number, "category_name": name} for number, name in enumerate(truth.names)
    ]
    return json.dumps(
        [
            {"image_id": image_id, **categories[class_id], "bbox": [x0, y0, x1 - x0, y1 - y0], "score": score}
            for image_id, one in zip(_image_ids(truth), found, strict=True)
            for (x0, y0, x1, y1), class_id, score in zip(
                one.xyxy.tolist(), one.class_ids, one.scores.tolist(), strict=True
            )
        ]
    )
