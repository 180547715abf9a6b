"""Generated pictures with exact labels, for trying the whole job offline."""

from pathlib import Path

import cv2
import numpy as np

from anchorkit.files import write_file
from anchorkit.geometry import Pixels, pairwise_iou
from anchorkit.media.images import encode_image

NAMES = ("disc", "pillar", "wedge")
_ASPECTS = (1.0, 0.4, 1.8)  # width over height, so that each class wants its own anchor
_WIDTH, _HEIGHT = 320, 240


def write_demo_dataset(folder: Path, *, train: int = 400, val: int = 60, seed: int = 0) -> None:
    """Write a YOLO dataset of coloured shapes on mottled backgrounds."""
    rng = np.random.default_rng(seed)
    for split, count in (("train", train), ("val", val)):
        for number in range(count):
            image, rows = _picture(rng)
            write_file(folder / "images" / split / f"{number:04}.jpg", encode_image(image, ".jpg"))
            write_file(folder / "labels" / split / f"{number:04}.txt", rows)
    write_file(folder / "data.yaml", f"train: images/train\nval: images/val\nnames: [{', '.join(NAMES)}]\n")


def _picture(rng: np.random.Generator) -> tuple[Pixels, str]:
    ground = rng.integers(10, 90, (6, 8, 3), dtype=np.uint8)
    image = np.asarray(cv2.resize(ground, (_WIDTH, _HEIGHT), interpolation=cv2.INTER_CUBIC), np.uint8)
    placed = np.empty((0, 4))
    rows = ""
    for class_id in rng.integers(len(NAMES), size=rng.integers(2, 6)).tolist():
        stretch = np.sqrt(_ASPECTS[class_id] * rng.uniform(0.85, 1.15))
        half = (rng.uniform(18, 48) * np.array([stretch, 1 / stretch])).astype(int)
        centre = rng.integers(half, (_WIDTH, _HEIGHT) - half)
        box = np.concatenate([centre - half, centre + half + 1])
        if pairwise_iou(box[None].astype(float), placed).any():
            continue
        placed = np.vstack([placed, box])
        x, y = centre.tolist()
        across, down = half.tolist()
        colour = rng.integers(120, 256, 3).tolist()
        if NAMES[class_id] == "disc":
            cv2.ellipse(image, (x, y), (across, down), 0, 0, 360, colour, cv2.FILLED)
        elif NAMES[class_id] == "pillar":
            cv2.rectangle(image, (x - across, y - down), (x + across, y + down), colour, cv2.FILLED)
        else:
            cv2.fillConvexPoly(
                image, np.array([(x - across, y + down), (x + across, y + down), (x, y - down)]), colour
            )
        fractions = np.concatenate([centre + 0.5, 2 * half + 1]) / (_WIDTH, _HEIGHT, _WIDTH, _HEIGHT)
        rows += f"{class_id} {' '.join(f'{value:.6f}' for value in fractions)}\n"
    return image, rows
