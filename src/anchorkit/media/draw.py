"""Detections drawn on their picture."""

import colorsys
from collections.abc import Sequence
from functools import lru_cache

import cv2
import numpy as np
from PIL import Image, ImageDraw

from anchorkit.geometry import Boxes, Detections, Floats, Pixels, Size
from anchorkit.media.images import size_of
from anchorkit.media.lettering import legible, line_height, text_mask

# Where a label is tried, in lines below its usual place, which is just above its box.
_LINES = (0, 1, 2, -1, 3, -2, 4, -3, 5, -4, 6, -5, 7, -6, 8, -7)
_OUTWARDS = np.array([-1, -1, 1, 1])


def class_colour(class_id: int) -> tuple[int, int, int]:
    """Return a light colour for each class; steps of the golden ratio keep neighbours apart."""
    red, green, blue = colorsys.hsv_to_rgb((0.13 + 0.618034 * class_id) % 1, 0.65, 1.0)
    return round(255 * red), round(255 * green), round(255 * blue)


def draw_detections(
    image: Pixels, found: Boxes, names: Sequence[str], colour: tuple[int, int, int] | None = None
) -> Pixels:
    """Return a copy of an RGB image, with what `draw_on` draws."""
    draw_on(picture := image.copy(), found, names, colour)
    return picture


def draw_on(
    image: Pixels,
    found: Boxes,
    names: Sequence[str],
    colour: tuple[int, int, int] | None = None,
    *,
    bgr: bool = False,
) -> None:
    """Outline and label each box on the image itself, in `colour` or its class's.

    Labels move aside for those of earlier boxes, which are on top where there is no room.
    """
    longest_side = max(size_of(image))
    thickness = max(1, round(longest_side / 400))
    text_size = max(10, round(longest_side / 48))
    boxes = found.xyxy.tolist()
    class_ids = found.class_ids.tolist()
    inks = [(colour or class_colour(class_id))[:: -1 if bgr else 1] for class_id in class_ids]
    for box, ink in zip(reversed(boxes), reversed(inks), strict=True):
        x0, y0, x1, y1 = (int(max(-longest_side, min(side, 2 * longest_side))) for side in box)
        for inset in range(min(thickness, 1 + min(x1 - x0, y1 - y0) // 2)):
            cv2.rectangle(image, (x0 + inset, y0 + inset), (x1 - inset, y1 - inset), ink)

    layout = _Layout(size_of(image), line_height(text_size))
    labels = []
    for index, class_id in enumerate(class_ids):
        texts = [legible(names[class_id], class_id)]
        if isinstance(found, Detections):
            texts.append(f" {found.scores[index]:.2f}")
        label = np.hstack([_plate(text, text_size, inks[index]) for text in texts])
        labels.append((layout.place(boxes[index][0], boxes[index][1], label.shape[1]), label))
    for (left, top), label in reversed(labels):
        place = image[top : top + label.shape[0], left : left + label.shape[1]]
        place[:] = label[: place.shape[0], : place.shape[1]]


@lru_cache(maxsize=1024)
def _plate(text: str, size: int, ink: tuple[int, ...]) -> Pixels:
    """Return the text in black, on a plate of the ink."""
    uncovered = 1 - np.asarray(text_mask(text, size))[..., None] / 255
    return (uncovered * ink).round().astype(np.uint8)


class _Layout:
    """Finds free places in a picture of `size` for labels that are `height` pixels tall."""

    def __init__(self, size: Size, height: int) -> None:
        self._size = size
        self._height = height
        self._taken_columns = [0] * size.height  # a bit for each pixel of each row

    def place(self, x: float, y: float, width: int) -> tuple[int, int]:
        """Take the top left corner for a label whose box has its own at `x`, `y`."""
        left = max(0, min(round(x), self._size.width - width))
        columns = ((1 << width) - 1) << left
        lowest = max(0, self._size.height - self._height)
        usual = max(0, min(round(y) - self._height, lowest))
        for line in _LINES:
            top = max(0, min(usual + line * self._height, lowest))
            rows = range(top, min(top + self._height, self._size.height))
            # All labels are equally tall, so one that overlaps this one covers its first or last row.
            if not (self._taken_columns[rows[0]] | self._taken_columns[rows[-1]]) & columns:
                for row in rows:
                    self._taken_columns[row] |= columns
                return left, top
        return left, usual


def close_up(image: Pixels, boxes: Floats, longest_side: int, colours: Sequence[str | None]) -> Pixels:
    """Crop to the surroundings of N×4 boxes, and outline each one that has a colour.

    A box may be reversed, empty or outside the image. A small crop is enlarged, so that outlines are thin.
    """
    size = np.array(size_of(image))
    corners = np.clip(np.sort(boxes.reshape(-1, 2, 2), axis=1), 0, size)
    low = corners[:, 0].min(axis=0)
    high = corners[:, 1].max(axis=0)
    margin = max(24, 0.3 * (high - low).max())
    (x0, y0), (x1, y1) = np.clip([low - margin, high + margin], 0, size).astype(int)
    picture = Image.fromarray(image[y0:y1, x0:x1])
    scale = longest_side / max(picture.size)
    picture = picture.resize((max(1, round(picture.width * scale)), max(1, round(picture.height * scale))))
    pen = ImageDraw.Draw(picture)
    for box, colour in zip((corners - (x0, y0)).reshape(-1, 4) * scale, colours, strict=True):
        if colour:  # A black edge shows it on any picture.
            pen.rectangle((box + 3 * _OUTWARDS).tolist(), outline="black", width=5)
            pen.rectangle((box + 2 * _OUTWARDS).tolist(), outline=colour, width=3)
    return np.asarray(picture)
