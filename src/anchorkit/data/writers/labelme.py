"""Writing a JSON file beside each image, for LabelMe and X-AnyLabeling."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from anchorkit.data.writers.split import Split, folder_names
from anchorkit.files import write_file

_VERSION = "5.0.0"  # of the LabelMe whose files these are like


def write(splits: Sequence[Split], out: Path) -> None:
    for split, folder in zip(splits, folder_names(splits), strict=True):
        split.copy_images(out / folder)
        for file, (width, height), rows in split.labelled():
            document: dict[str, Any] = {
                "version": _VERSION,
                "flags": {},
                "shapes": [_shape(split, row) for row in rows],
                "imagePath": file.name,
                "imageData": None,
                "imageHeight": height,
                "imageWidth": width,
                **({"description": split.mark} if split.mark else {}),
            }
            write_file(out / folder / file.with_suffix(".json"), json.dumps(document))


def _shape(split: Split, row: int) -> dict[str, Any]:
    """X-AnyLabeling shows `score` and `difficult`, and LabelMe keeps them unseen."""
    corners = split.corners(row)
    return {
        "label": split.class_name(row),
        "points": [corners[:2], corners[2:]],
        "group_id": None,
        "shape_type": "rectangle",
        "flags": {},
        "difficult": bool(split.data.difficult[row]),
        **split.score_field(row),
    }
