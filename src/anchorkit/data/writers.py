"""Writing a dataset as Darknet, YOLO, VOC or COCO."""

import json
import shutil
from collections.abc import Callable, Iterator, Sequence
from itertools import compress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import yaml
from lxml import etree

from anchorkit.data.dataset import Dataset
from anchorkit.errors import AnchorkitError
from anchorkit.files import write_file


class Split(NamedTuple):
    """`files` has a name for each image, with a stem that no other image in any split has."""

    name: str
    data: Dataset
    files: Sequence[Path]

    def copy_images(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        for image, file in zip(self.data.images, self.files, strict=True):
            if image.path:
                shutil.copyfile(image.path, folder / file)

    def each(self) -> Iterator[tuple[Path, list[int], range]]:
        """Yield each image's file, size, and the rows of its boxes."""
        return zip(self.files, self.data.sizes.tolist(), self.data.rows_by_image(), strict=True)

    def labelled(self) -> Iterator[tuple[Path, list[int], range]]:
        """Yield `each` image but the unlabelled, which an empty label file would make background."""
        return compress(self.each(), ~self.data.unlabelled)


class Writer(NamedTuple):
    """All splits have the same classes. The flags say what the format can hold."""

    write: Callable[[Sequence[Split], Path], None]
    difficult: bool = False
    crowd: bool = False
    sizes: bool = False
    unlabelled: bool = True


def _write_rows(split: Split, folder: Path) -> None:
    data = split.data
    low, high = data.xyxy[:, :2], data.xyxy[:, 2:]
    fractions = (np.hstack([(low + high) / 2, high - low]) / np.tile(data.sizes[data.image_ids], 2)).tolist()
    for file, _, rows in split.labelled():
        lines = (
            f"{data.class_ids[row]} {' '.join(f'{value:.8f}' for value in fractions[row])}\n" for row in rows
        )
        write_file(folder / file.with_suffix(".txt"), "".join(lines))


def _darknet(splits: Sequence[Split], out: Path) -> None:
    """Labels lie beside their images, where every fork finds them. Paths are from `out`."""
    names = splits[0].data.names
    settings = [f"classes = {len(names)}", "names = obj.names", "backup = backup"]
    for split in splits:
        split.copy_images(out / "obj")
        _write_rows(split, out / "obj")
        write_file(out / f"{split.name}.txt", "".join(f"obj/{file}\n" for file in split.files))
        settings.append(f"{'valid' if split.name == 'val' else split.name} = {split.name}.txt")
    (out / "backup").mkdir()
    write_file(out / "obj.names", "".join(f"{name}\n" for name in names))
    write_file(out / "obj.data", "".join(f"{line}\n" for line in settings))


def _yolo(splits: Sequence[Split], out: Path) -> None:
    for split in splits:
        split.copy_images(out / "images" / split.name)
        _write_rows(split, out / "labels" / split.name)
    settings = {split.name: f"images/{split.name}" for split in splits}
    names = dict(enumerate(splits[0].data.names))
    write_file(
        out / "data.yaml", yaml.safe_dump({**settings, "names": names}, allow_unicode=True, sort_keys=False)
    )


def _voc(splits: Sequence[Split], out: Path) -> None:
    def add(parent: etree._Element, tag: str, **children: object) -> etree._Element:
        element = etree.SubElement(parent, tag)
        for name, value in children.items():
            etree.SubElement(element, name).text = f"{value:.10g}" if isinstance(value, float) else str(value)
        return element

    for split in splits:
        data = split.data
        split.copy_images(out / "JPEGImages")
        write_file(
            out / "ImageSets" / "Main" / f"{split.name}.txt",
            "".join(f"{file.stem}\n" for file in split.files),
        )
        for file, (width, height), rows in split.labelled():
            root = etree.Element("annotation")
            etree.SubElement(root, "filename").text = file.name
            add(root, "size", width=width, height=height, depth=3)
            for row in rows:
                name = data.names[data.class_ids[row]]
                x0, y0, x1, y1 = data.xyxy[row].round(4).tolist()
                try:
                    found = add(root, "object", name=name, difficult=int(data.difficult[row]))
                except ValueError as error:
                    raise AnchorkitError(f"XML cannot hold the name {name!r}", "Rename the class.") from error
                add(found, "bndbox", xmin=x0, ymin=y0, xmax=x1, ymax=y1)
            text = etree.tostring(root, encoding="utf-8", pretty_print=True)
            write_file(out / "Annotations" / file.with_suffix(".xml"), text)


def _coco(splits: Sequence[Split], out: Path) -> None:
    """Ids that came from COCO labels are kept; others count from 1."""
    for split in splits:
        data = split.data
        split.copy_images(out / "images" / split.name)
        own = [image.id for image in data.images]
        image_ids = own if len({*own} - {None}) == len(own) else list(range(1, len(own) + 1))
        categories = data.category_ids or range(1, len(data.names) + 1)
        boxes = np.hstack([data.xyxy[:, :2], data.xyxy[:, 2:] - data.xyxy[:, :2]]).round(4).tolist()
        document = {
            "info": {},
            "images": [
                {"id": image_id, "file_name": file.name, "width": width, "height": height}
                for image_id, (file, (width, height), _) in zip(image_ids, split.each(), strict=True)
            ],
            "categories": [
                {"id": number, "name": name} for number, name in zip(categories, data.names, strict=True)
            ],
            "annotations": [
                {
                    "id": row + 1,
                    "image_id": image_ids[data.image_ids[row]],
                    "category_id": categories[data.class_ids[row]],
                    "bbox": box,
                    "area": round(box[2] * box[3], 4),
                    "iscrowd": int(data.crowd[row]),
                }
                for row, box in enumerate(boxes)
            ],
        }
        write_file(out / "annotations" / f"instances_{split.name}.json", json.dumps(document))


WRITERS = {
    "darknet": Writer(_darknet),
    "yolo": Writer(_yolo),
    "voc": Writer(_voc, difficult=True, sizes=True),
    "coco": Writer(_coco, crowd=True, sizes=True, unlabelled=False),
}
