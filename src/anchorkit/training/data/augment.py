"""Random training pictures, cut from images that are already at the input size."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from anchorkit.geometry import Floats, Ints, Pixels, Size
from anchorkit.media.images import GREY, size_of
from anchorkit.training.recipe import Recipe

# A box cut down to less than this share of itself no longer shows its object,
_LEAST_VISIBLE = 0.2
_FILLING = 0.3  # unless it fills this share of its piece, which must not be taught as background
_LEAST_CUT_SIDE_PX = 2.0  # nor does one cut to a sliver
_SEAMS = 0.3, 0.7  # where a mosaic's pieces meet
_TO_GREY = np.full((3, 3), 1 / 3)
_ABOUT_GREY = np.array([[0, -1, 1], [1, 0, -1], [-1, 1, 0]]) / np.sqrt(3)  # the cross product with that axis


class Sample(NamedTuple):
    """A picture with its boxes, in that picture's own pixels."""

    pixels: Pixels
    xyxy: Floats
    class_ids: Ints


def compose(
    sources: Sequence[Sample],
    size: Size,
    recipe: Recipe,
    flip: bool,
    rng: np.random.Generator,
    aims: Sequence[int | None] = (),
) -> Sample:
    """One source zoomed, shifted, mirrored and relit; or a mosaic of four.

    `aims` may name, for each source, a box that its piece should show.
    """
    width, height = size
    windows = [(0, 0, width, height)]
    if len(sources) == 4:
        x, y = np.maximum(rng.uniform(*_SEAMS, 2) * size, 1).astype(int).tolist()
        windows = [(0, 0, x, y), (x, 0, width, y), (0, y, x, height), (x, y, width, height)]
    canvas = np.empty((height, width, 3), np.uint8)
    boxes, class_ids = [], []
    for source, aim, (x0, y0, x1, y1) in zip(sources, aims or [None] * len(sources), windows, strict=True):
        scale = np.divide(size, size_of(source.pixels)) * np.exp(rng.uniform(*np.log(recipe.zoom)))
        scale *= np.exp(rng.uniform(-recipe.stretch, recipe.stretch) * np.array([1, -1]))
        window = Size(x1 - x0, y1 - y0)
        offset = _place(source, window, scale, recipe.shift, aim, rng)
        tile = _cut(source, window, scale, offset, flip and rng.random() < recipe.mirroring)
        canvas[y0:y1, x0:x1] = cv2.transform(tile.pixels, _relighting(recipe, rng))
        boxes.append(tile.xyxy + np.array([x0, y0, x0, y0]))
        class_ids.append(tile.class_ids)
    return Sample(canvas, np.vstack(boxes), np.concatenate(class_ids))


def blend(one: Sample, other: Sample) -> Sample:
    """Two pictures of one size, half and half, with the boxes of both."""
    pixels = cv2.addWeighted(one.pixels, 0.5, other.pixels, 0.5, 0).astype(np.uint8, copy=False)
    return Sample(pixels, np.vstack([one.xyxy, other.xyxy]), np.concatenate([one.class_ids, other.class_ids]))


def _relighting(recipe: Recipe, rng: np.random.Generator) -> Floats:
    """A 3×3 matrix for RGB: a turn about the grey axis, a scaling away from it, and a gain a channel."""
    turn = np.radians(rng.uniform(-1, 1) * recipe.hue_degrees)
    colour = np.cos(turn) * (np.eye(3) - _TO_GREY) + np.sin(turn) * _ABOUT_GREY
    gains = np.exp(recipe.gain * (rng.uniform(-1, 1) + rng.uniform(-1, 1, (3, 1)) / 4))
    return gains * (_TO_GREY + np.exp(rng.uniform(-1, 1) * recipe.saturation) * colour)


def _place(
    source: Sample, window: Size, scale: Floats, shift: float, aim: int | None, rng: np.random.Generator
) -> Floats:
    """Where the scaled source's corner lies in the window: anywhere, or so that the box `aim` shows."""
    room = window - scale * size_of(source.pixels)
    if aim is None:
        return rng.random(2) * room + rng.uniform(-shift, shift, 2) * window
    low, high = source.xyxy[aim].reshape(2, 2) * scale
    slack = np.multiply(window, shift / 2)
    offset = rng.random(2) * (window - (high - low)) - low
    return np.clip(offset, np.minimum(room, 0) - slack, np.maximum(room, 0) + slack)


def _cut(source: Sample, window: Size, scale: Floats, offset: Floats, mirror: bool) -> Sample:
    """A window on the scaled and shifted source, with the boxes that show in it."""
    if mirror:
        scale, offset = scale * (-1, 1), offset * (-1, 1) + (window.width, 0)
    # Boxes measure from pixel edges, and OpenCV from pixel centres.
    matrix = np.column_stack([np.diag(scale), offset + (scale - 1) / 2])
    pixels = cv2.warpAffine(source.pixels, matrix, window, flags=cv2.INTER_LINEAR, borderValue=(GREY,) * 3)

    whole = np.sort(source.xyxy.reshape(-1, 2, 2) * scale + offset, axis=1)
    shown = np.clip(whole, 0, window)
    whole_wh, shown_wh = whole[:, 1] - whole[:, 0], shown[:, 1] - shown[:, 0]
    least = np.minimum(_LEAST_VISIBLE * whole_wh.prod(axis=1), _FILLING * window.width * window.height)
    keep = shown_wh.prod(axis=1) > least
    keep &= (shown_wh >= np.minimum(whole_wh, _LEAST_CUT_SIDE_PX)).all(axis=1)
    return Sample(pixels.astype(np.uint8, copy=False), shown[keep].reshape(-1, 4), source.class_ids[keep])
