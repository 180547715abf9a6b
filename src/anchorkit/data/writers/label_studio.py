"""Writing Label Studio's tasks, and the labelling interface that they fit."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import quote

from anchorkit.data.writers.elements import element, serialised
from anchorkit.data.writers.split import Split, folder_names
from anchorkit.files import write_file

# These are the names in Label Studio's own template for bounding boxes.
_IMAGE_TAG = "image"
_LABELS_TAG = "label"


def write(splits: Sequence[Split], out: Path) -> None:
    for split, folder in zip(splits, folder_names(splits), strict=True):
        images = PurePosixPath("images", folder)
        split.copy_images(out / images)
        write_file(out / f"{folder or 'tasks'}.json", json.dumps(list(_tasks(split, images))))
    view = element(None, "View")
    element(view, "Image", {"name": _IMAGE_TAG, "value": "$image"})
    labels = element(view, "RectangleLabels", {"name": _LABELS_TAG, "toName": _IMAGE_TAG})
    for name in splits[0].data.names:
        element(labels, "Label", {"value": name})
    write_file(out / "labeling-config.xml", serialised(view))


def _tasks(split: Split, images: PurePosixPath) -> Iterator[dict[str, Any]]:
    """A model's boxes are predictions, which become an annotation when a person submits them."""
    for (file, size, rows), unlabelled in zip(split.each(), split.data.unlabelled, strict=True):
        data = {"image": f"/data/local-files/?d={quote(str(images / file.name))}"}
        regions = [_region(split, row, *size) for row in rows]
        if split.model:
            yield {"data": data, "predictions": [{"model_version": split.mark, "result": regions}]}
        else:
            yield {"data": data, "annotations": [] if unlabelled else [{"result": regions}]}


def _region(split: Split, row: int, width: int, height: int) -> dict[str, Any]:
    x0, y0, x1, y1 = (100 * (split.data.xyxy[row] / (width, height, width, height))).tolist()
    percentages = {"x": x0, "y": y0, "width": x1 - x0, "height": y1 - y0}
    return {
        "id": f"box{row}",
        "type": "rectanglelabels",
        "from_name": _LABELS_TAG,
        "to_name": _IMAGE_TAG,
        "original_width": width,
        "original_height": height,
        "image_rotation": 0,
        "value": {**percentages, "rotation": 0, "rectanglelabels": [split.class_name(row)]},
        **split.score_field(row),
    }
