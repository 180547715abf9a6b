"""Datasets that are made on the spot."""

import numpy as np

from anchorkit.files import write_file
from anchorkit.media.images import encode_image, read_image


def write_crops(dataset, folder):
    """A classifier's folders: each box of a dataset, with some of its surroundings."""
    for number, entry in enumerate(dataset.images):
        image, boxes = read_image(entry.path), dataset.boxes(number)
        for row, (corners, class_id) in enumerate(
            zip(boxes.xyxy.reshape(-1, 2, 2), boxes.class_ids, strict=True)
        ):
            reach = max(8, 0.7 * np.ptp(corners, axis=0).max())
            (x0, y0), (x1, y1) = np.maximum(corners.mean(axis=0) + np.array([[-reach], [reach]]), 0).astype(
                int
            )
            write_file(
                folder / dataset.names[class_id] / f"{number}-{row}.jpg",
                encode_image(image[y0:y1, x0:x1], ".jpg"),
            )
    return folder
