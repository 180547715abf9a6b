"""Detections drawn on their picture."""

import colorsys
from collections.abc import Sequence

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
    """Return a copy of `image` with each box outlined and labelled, in `colour` or its class's.

    Labels move aside for those of earlier boxes, which are on top where there is no room.
    """
    picture = Image.fromarray(image)
    pen = ImageDraw.Draw(picture)
    thickness = max(1, round(max(picture.size) / 400))
    text_size = max(10, round(max(picture.size) / 48))
    boxes = found.xyxy.tolist()
    class_ids = found.class_ids.tolist()
    inks = [colour or class_colour(class_id) for class_id in class_ids]
    for box, ink in zip(reversed(boxes), reversed(inks), strict=True):
        pen.rectangle(box, outline=ink, width=thickness)

    layout = _Layout(size_of(image), line_height(text_size))
    labels = []
    for index, class_id in enumerate(class_ids):
        words = [text_mask(legible(names[class_id], class_id), text_size)]
        if isinstance(found, Detections):
            words.append(text_mask(f" {found.scores[index]:.2f}", text_size))
        corner = layout.place(boxes[index][0], boxes[index][1], sum(word.width for word in words))
        labels.append((corner, words, inks[index]))
    for (left, top), words, ink in reversed(labels):
        for word in words:
            picture.paste(ink, (left, top, left + word.width, top + word.height))
            picture.paste((0, 0, 0), (left, top), word)
            left += word.width
    return np.asarray(picture)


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
