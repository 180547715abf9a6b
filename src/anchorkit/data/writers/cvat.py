"""Writing CVAT for images 1.1: a task, or a project whose subsets are the splits."""

from collections.abc import Sequence
from pathlib import Path

from anchorkit.data.documents import Element
from anchorkit.data.writers.elements import element, serialised
from anchorkit.data.writers.split import Split, folder_names
from anchorkit.files import write_file

# CVAT gives a number's least value, its greatest and its step, a line each.
_SCORE = {
    "name": "score",
    "mutable": False,
    "input_type": "number",
    "default_value": 1,
    "values": "0\n1\n0.0001",
}


def write(splits: Sequence[Split], out: Path) -> None:
    subsets = folder_names(splits)
    root = element(None, "annotations", version="1.1")
    _add_meta(root, splits, subsets)
    for split, subset in zip(splits, subsets, strict=True):
        split.copy_images(out / "images" / subset)
        # CVAT finds a frame by its name, or else by its place among the sorted names.
        frames = {file: number for number, file in enumerate(sorted(split.files, key=str))}
        for file, (width, height), rows in split.each():
            stated = {"id": frames[file], "name": file.name, "width": width, "height": height}
            image = element(root, "image", stated | ({"subset": subset} if subset else {}))
            for row in rows:
                _add_box(image, split, row)
    write_file(out / "annotations.xml", serialised(root))


def _add_meta(root: Element, splits: Sequence[Split], subsets: list[str]) -> None:
    first = splits[0]
    meta = element(root, "meta")
    name = first.mark or "dataset"
    if subsets == [""]:
        owner = element(meta, "task", name=name, size=len(first.data), mode="annotation")
    else:
        owner = element(meta, "project", name=name, subsets="\n".join(subsets))
        tasks = element(owner, "tasks")
        for number, split in enumerate(splits, 1):
            element(tasks, "task", id=number, name=split.name, size=len(split.data), subset=split.name)
    labels = element(owner, "labels")
    for class_name in first.data.names:
        attributes = element(element(labels, "label", name=class_name, type="rectangle"), "attributes")
        if first.model:
            element(attributes, "attribute", **_SCORE)


def _add_box(image: Element, split: Split, row: int) -> None:
    corners = dict(zip(("xtl", "ytl", "xbr", "ybr"), split.corners(row), strict=True))
    source = "auto" if split.model else "manual"
    stated = {"label": split.class_name(row), "source": source, "occluded": 0, **corners, "z_order": 0}
    box = element(image, "box", stated)
    for name, score in split.score_field(row).items():
        element(box, "attribute", {"name": name}).text = str(score)
