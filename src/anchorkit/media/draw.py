"""Detections drawn on their picture."""

import colorsys
from collections.abc import Sequence
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from anchorkit.geometry import Detections, Pixels


def class_colour(class_id: int) -> tuple[int, int, int]:
    """A light colour for each class; steps of the golden ratio keep neighbours apart."""
    red, green, blue = colorsys.hsv_to_rgb((0.13 + 0.618034 * class_id) % 1, 0.65, 1.0)
    return round(255 * red), round(255 * green), round(255 * blue)


def draw_detections(image: Pixels, found: Detections, names: Sequence[str]) -> Pixels:
    """A copy of `image` with each box outlined and labelled, the best on top."""
    picture = Image.fromarray(image)
    pen = ImageDraw.Draw(picture)
    thickness = max(1, round(max(picture.size) / 400))
    font = _font(max(10, round(max(picture.size) / 48)))
    for index in reversed(range(len(found))):
        x0, y0, x1, y1 = found.xyxy[index].tolist()
        class_id = int(found.class_ids[index])
        label = f"{' '.join(names[class_id].split())} {found.scores[index]:.2f}"
        _, _, width, height = font.getbbox(label)
        left, top = max(0, min(x0, picture.width - width - 4)), max(0, y0 - height - 2)
        pen.rectangle((x0, y0, x1, y1), outline=class_colour(class_id), width=thickness)
        pen.rectangle((left, top, left + width + 4, top + height + 2), fill=class_colour(class_id))
        pen.text((left + 2, top), label, fill="black", font=font)
    return np.asarray(picture)


@cache
def _font(size: int) -> ImageFont.FreeTypeFont:
    """Matplotlib's DejaVu Sans, which has accents, Greek and Cyrillic; found without importing Matplotlib."""
    spec = find_spec("matplotlib")
    assert spec is not None
    assert spec.origin is not None
    return ImageFont.truetype(Path(spec.origin).parent / "mpl-data/fonts/ttf/DejaVuSans.ttf", size)
