"""Datasets that are made on the spot."""

import cv2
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


def write_needles(folder, counts=(("train", 300), ("val", 100))):
    """A YOLO dataset of shapes that no stock anchor is like: long thin bars, and threads."""
    rng = np.random.default_rng(0)
    for split, count in counts:
        for number in range(count):
            image, rows = cv2.resize(rng.integers(20, 140, (9, 9, 3), dtype=np.uint8), (416, 416)), []
            for class_id in rng.integers(3, size=rng.integers(3, 8)).tolist():
                long, thin = (
                    (rng.integers(120, 340), rng.integers(7, 14))
                    if class_id < 2
                    else (rng.integers(60, 110), rng.integers(4, 7))
                )
                wh = np.array([long, thin] if class_id == 0 else [thin, long])
                low = rng.integers(416 - wh)
                image[low[1] : low[1] + wh[1], low[0] : low[0] + wh[0]] = rng.integers(130, 256, 3)
                rows.append(" ".join(map(str, [class_id, *((low + wh / 2) / 416), *(wh / 416)])))
            write_file(folder / split / "images" / f"{number}.jpg", encode_image(image, ".jpg"))
            write_file(folder / split / "labels" / f"{number}.txt", "\n".join(rows))
    write_file(folder / "classes.txt", "beam\npole\nthread\n")
    return folder
