"""Detections drawn on their picture."""

import colorsys
from collections.abc import Sequence
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from anchorkit.geometry import Boxes, Detections, Floats, Pixels
from anchorkit.media.images import shrink, size_of


def class_colour(class_id: int) -> tuple[int, int, int]:
    """A light colour for each class; steps of the golden ratio keep neighbours apart."""
    red, green, blue = colorsys.hsv_to_rgb((0.13 + 0.618034 * class_id) % 1, 0.65, 1.0)
    return round(255 * red), round(255 * green), round(255 * blue)


def draw_detections(
    image: Pixels, found: Boxes, names: Sequence[str], colour: tuple[int, int, int] | None = None
) -> Pixels:
    """A copy of `image` with each box outlined and labelled, the best on top, in `colour` or its class's."""
    picture = Image.fromarray(image)
    pen = ImageDraw.Draw(picture)
    thickness = max(1, round(max(picture.size) / 400))
    font = _font(max(10, round(max(picture.size) / 48)))
    for index in reversed(range(len(found))):
        x0, y0, x1, y1 = found.xyxy[index].tolist()
        class_id = int(found.class_ids[index])
        label = names[class_id] + (f" {found.scores[index]:.2f}" if isinstance(found, Detections) else "")
        ink = colour or class_colour(class_id)
        _, _, width, height = font.getbbox(label)
        left, top = max(0, min(x0, picture.width - width - 4)), max(0, y0 - height - 2)
        pen.rectangle((x0, y0, x1, y1), outline=ink, width=thickness)
        pen.rectangle((left, top, left + width + 4, top + height + 2), fill=ink)
        pen.text((left + 2, top), label, fill="black", font=font)
    return np.asarray(picture)


def close_up(image: Pixels, xyxy: Floats, longest_side: int) -> Pixels:
    """One box outlined, with some of its surroundings. It may be reversed, empty or outside the image."""
    size = np.array(size_of(image))
    corners = np.clip(np.sort(xyxy.reshape(2, 2), axis=0), 0, size)
    margin = max(24, 0.3 * np.ptp(corners, axis=0).max())
    (x0, y0), (x1, y1) = np.clip(corners + np.array([[-margin], [margin]]), 0, size).astype(int)
    small = shrink(image[y0:y1, x0:x1], longest_side)
    picture = Image.fromarray(small)
    outline = (corners - (x0, y0)) * len(small) / (y1 - y0) + [[-1], [1]]
    ImageDraw.Draw(picture).rectangle(outline.ravel().tolist(), outline="#ff3b30")
    return np.asarray(picture)


@cache
def _font(size: int) -> ImageFont.FreeTypeFont:
    """Matplotlib's DejaVu Sans, which has accents, Greek and Cyrillic; found without importing Matplotlib."""
    spec = find_spec("matplotlib")
    assert spec is not None
    assert spec.origin is not None
    return ImageFont.truetype(Path(spec.origin).parent / "mpl-data/fonts/ttf/DejaVuSans.ttf", size)
