"""Writing COCO's JSON."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from anchorkit.data.writers.split import Split
from anchorkit.files import write_file


def write(splits: Sequence[Split], out: Path) -> None:
    """Ids that came from COCO labels are kept; others count from 1."""
    for split in splits:
        data = split.data
        split.copy_images(out / "images" / split.name)
        own = [image.id for image in data.images]
        image_ids = own if len({*own} - {None}) == len(own) else list(range(1, len(own) + 1))
        categories = data.category_ids or range(1, len(data.names) + 1)
        boxes = np.hstack([data.xyxy[:, :2], data.xyxy[:, 2:] - data.xyxy[:, :2]]).round(4).tolist()
        document = {
            "info": {"description": split.mark} if split.mark else {},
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
                    **split.score_field(row),
                }
                for row, box in enumerate(boxes)
            ],
        }
        write_file(out / "annotations" / f"instances_{split.name}.json", json.dumps(document))
