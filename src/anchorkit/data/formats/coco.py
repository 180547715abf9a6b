"""COCO JSON: one file a split, with boxes as left, top, width and height."""

import math
import re
from array import array
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from anchorkit.data.collector import Collector
from anchorkit.data.dataset import Dataset, ImageEntry
from anchorkit.data.documents import read_json
from anchorkit.data.folders import Folders
from anchorkit.data.names import tidy_name
from anchorkit.data.per_split import FileSource, find_label_files, mentions
from anchorkit.data.records import stated_size, turned
from anchorkit.errors import AnchorkitError, excerpt, notices
from anchorkit.progress import tracked

# Ids are compared as text, since tools mix 7 and "7".
Id = int | str
_OTHER_TASKS = ("person_keypoints_", "image_info_", "stuff_", "panoptic_")
_ABSENT = msgspec.Raw()
_CROWD_ATTRIBUTE = re.compile(rb'crowd"\s*:\s*"?(true|1|yes)', re.IGNORECASE)
_ROTATION_ATTRIBUTE = re.compile(rb'"rotation"\s*:\s*(-?\d{1,3}(?:\.\d+)?)\s*[,}]')


class Image(msgspec.Struct, gc=False):
    id: Id
    file_name: str
    width: float | None = None
    height: float | None = None


class Category(msgspec.Struct, gc=False):
    id: Id
    name: str | int
    supercategory: str | None = None


class Annotation(msgspec.Struct, gc=False):
    """Other fields, such as the large segmentations, are never loaded."""

    image_id: Id
    category_id: Id
    bbox: Any = None
    id: Id | None = None
    iscrowd: int | bool | None = 0
    score: float | None = None
    file_name: str | None = None  # in Ultralytics' results


class Label(Annotation, gc=False):
    """An annotation among labels, where one without an image or a category spoils no other."""

    image_id: Id | None = None  # type: ignore[assignment]
    category_id: Id | None = None  # type: ignore[assignment]
    attributes: msgspec.Raw = _ABSENT


class Labels(msgspec.Struct):
    images: list[Image]
    categories: list[Category]
    annotations: list[Label] = []


class _Listing(msgspec.Struct):
    images: list[Image]


class _Outline(msgspec.Struct, gc=False):
    segmentation: msgspec.Raw = _ABSENT


class _Outlines(msgspec.Struct):
    annotations: list[_Outline]


class Document(msgspec.Struct):
    images: list[Image]
    categories: list[Category]
    annotations: list[Annotation] = []


def corners(annotation: Annotation, path: Path) -> tuple[float, float, float, float]:
    try:
        left, top, width, height = map(float, annotation.bbox if isinstance(annotation.bbox, list) else ())
        if math.isfinite(left + top + width + height):
            return left, top, left + width, top + height
    except (OverflowError, TypeError, ValueError):
        pass
    raise AnchorkitError(
        f"annotation {annotation.id} of image {annotation.image_id} has bbox {excerpt(str(annotation.bbox))}",
        "Give four numbers: left, top, width and height.",
        path,
    )


class CocoSource(FileSource):
    def read(self, splits: Sequence[str]) -> Dataset:
        collector = Collector()
        category_ids: dict[str, Id] = {}
        for file in self.files_of(splits):
            self._collect(file, read_json(file, Labels, "COCO labels"), category_ids, collector)
        return replace(collector.finish(list(category_ids)), category_ids=tuple(category_ids.values()))

    def image_paths(self, splits: Sequence[str]) -> list[Path]:
        paths = []
        for file in self.files_of(splits):
            pictures = self.image_finder(file)
            listed = read_json(file, _Listing, "COCO labels").images
            paths += [path for image in listed if (path := pictures.find(image.file_name))]
        return paths

    def _collect(
        self, file: Path, document: Labels, category_ids: dict[str, Id], collector: Collector
    ) -> None:
        """Add the file's classes to `category_ids`, which goes by name."""
        names = _class_names(document, file)
        for name, category_id in names.values():
            category_ids.setdefault(name, category_id)
        number = {name: index for index, name in enumerate(category_ids)}
        class_of = {key: number[name] for key, (name, _) in names.items()}

        pictures = self.image_finder(file)
        index_of: dict[str, int] = {}
        for image in tracked(sorted(document.images, key=_by_id), "finding images"):
            if index_of.setdefault(str(image.id), collector.image_count) != collector.image_count:
                raise AnchorkitError(f"two images have the id {image.id}", "Give each its own.", file)
            entry = ImageEntry(image.file_name, pictures.find(image.file_name), file, image.id)
            collector.add_image(entry, stated_size(image.width, image.height))

        _turn_boxes(document.annotations, file)
        _unmark_masks(document.annotations, file)
        values = array("d")
        for annotation in tracked(document.annotations, "reading labels"):
            index = index_of.get(str(annotation.image_id))
            class_id = class_of.get(str(annotation.category_id))
            if index is None:
                what = f"annotation {annotation.id} is for image {annotation.image_id}, which is not listed"
                collector.warn("labels without an image", what, file, None, "List the image, or delete this.")
                continue
            try:
                if annotation.category_id is None:
                    message = f"annotation {annotation.id} of image {annotation.image_id} has no category_id"
                    raise AnchorkitError(message, "Give it one.", file)
                if class_id is None:
                    message = f"annotation {annotation.id} has the unlisted category {annotation.category_id}"
                    raise AnchorkitError(message, "Add it to the categories.", file)
                values.extend((*corners(annotation, file), class_id, index, bool(annotation.iscrowd)))
            except AnchorkitError as error:
                collector.fail(error, image_id=index)
        table = np.reshape(values, (-1, 7))
        if len(table) and table[:, :4].max() < 2:
            raise AnchorkitError("the boxes look like fractions", "Give them in pixels.", file)
        class_ids, image_ids, crowd = table[:, 4:].T.astype(np.int64)
        collector.add_boxes(table[:, :4], class_ids, image_ids, np.zeros_like(image_ids), crowd > 0)


def _by_id(item: Image | Category) -> tuple[bool, Id]:
    """Numbers come before texts, since the two cannot be compared."""
    return isinstance(item.id, str), item.id


def _turn_boxes(annotations: list[Label], file: Path) -> None:
    """CVAT saves a turned box unturned, with its degrees beside `occluded`. A mask is already turned."""
    for annotation in annotations:
        if not annotation.attributes or annotation.iscrowd:
            continue
        text = bytes(annotation.attributes)
        match = _ROTATION_ATTRIBUTE.search(text)
        if match and b'"occluded"' in text and (degrees := float(match[1])):
            with suppress(AnchorkitError, ValueError):  # a faulty box is reported with its image, later
                x0, y0, x1, y1 = turned(corners(annotation, file), degrees)
                annotation.bbox = [x0, y0, x1 - x0, y1 - y0]


def _unmark_masks(annotations: list[Label], file: Path) -> None:
    """Clear `iscrowd` where it only says that an object's outline is a run-length mask.

    CVAT sets it on every mask. Its annotations are known by their `occluded` attribute. In a file of any
    tool, masks are objects too if there is nothing else, since crowds alone would label nothing.
    """
    marked = [number for number, annotation in enumerate(annotations) if annotation.iscrowd]
    attributes = {number: bytes(annotations[number].attributes) for number in marked}
    suspects = [
        number
        for number, text in attributes.items()
        if (b'"occluded"' in text or len(marked) == len(annotations)) and not _CROWD_ATTRIBUTE.search(text)
    ]
    if not suspects:
        return
    outlines = read_json(file, _Outlines, "COCO labels").annotations
    masks = [number for number in suspects if bytes(outlines[number].segmentation).startswith(b"{")]
    for number in masks:
        annotations[number].iscrowd = 0
    if masks:
        notices.info(f"{file}: iscrowd marks masks here, not crowds. Read as objects: {len(masks):,}.")


def _class_names(document: Labels, file: Path) -> dict[str, tuple[str, Id]]:
    """Return each class's name and id, in order of id. The parent that Roboflow adds is not a class."""
    parents = {category.supercategory for category in document.categories if category.supercategory != "none"}
    used = {str(annotation.category_id) for annotation in document.annotations}
    kept = [
        category
        for category in sorted(document.categories, key=_by_id)
        if str(category.id) in used or category.supercategory != "none" or category.name not in parents
    ]
    names = {str(category.id): (tidy_name(str(category.name)), category.id) for category in kept}
    if len({name for name, _ in names.values() if name}) < len(kept):
        raise AnchorkitError(
            "some categories share an id or a name, or have none", "Give each its own.", file
        )
    return names


def open_coco(path: Path, images: Path | None, folders: Folders) -> CocoSource | None:
    files = find_label_files(path, [".json"], is_coco, folders)
    return CocoSource(path, files, images, folders) if files else None


def is_coco(path: Path) -> bool:
    """COCO's own download also has captions, keypoints, regions of stuff, and unlabelled test images."""
    return not path.name.startswith(_OTHER_TASKS) and mentions(path, '"images"', '"categories"')
