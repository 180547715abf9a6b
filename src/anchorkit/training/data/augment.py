"""Random training pictures: zoom, shift, flip, colour, mosaic and mixup."""

from collections.abc import Sequence
from typing import NamedTuple, cast

import cv2
import numpy as np

from anchorkit.geometry import Floats, Ints, Pixels, Size
from anchorkit.media.images import GREY, size_of
from anchorkit.models.recipe import Augmentation

# A cut box keeps its label if this share of it still shows, or if it fills this share of its tile,
# since so large an object must not be taught as background. A sliver always loses its label.
_LEAST_VISIBLE = 0.2
_FILLING = 0.3
_LEAST_CUT_SIDE_PX = 2.0
_SEAMS = 0.3, 0.7  # the range in which a mosaic's tiles meet, in shares of each side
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
    augmentation: Augmentation,
    flip: bool,
    rng: np.random.Generator,
    shown_boxes: Sequence[int | None] = (),
) -> Sample:
    """Zoom, shift, flip and recolour one source, or four of them as a mosaic.

    `shown_boxes` may give, for each source, the index of a box that its tile should show.
    """
    windows = mosaic_windows(size, _SEAMS, rng) if len(sources) == 4 else [size]
    tiles = []
    for source, box, window in zip(sources, shown_boxes or [None] * len(sources), windows, strict=True):
        scale = np.divide(size, size_of(source.pixels)) * np.exp(rng.uniform(*np.log(augmentation.zoom)))
        scale *= np.exp(rng.uniform(-augmentation.stretch, augmentation.stretch) * np.array([1, -1]))
        offset = _offset(source, window, scale, augmentation.shift, box, rng)
        if flip and rng.random() < augmentation.flip:
            scale = scale * (-1, 1)
            offset = offset * (-1, 1) + (window.width, 0)
        tile = _with_visible_boxes(warp(source, window, scale, offset, (GREY,) * 3))
        tiles.append(
            tile._replace(pixels=cast(Pixels, cv2.transform(tile.pixels, _colour_matrix(augmentation, rng))))
        )
    return mosaic(tiles) if len(tiles) == 4 else tiles[0]


def mosaic_windows(size: Size, seams: tuple[float, float], rng: np.random.Generator) -> list[Size]:
    """Draw the sizes of a mosaic's four tiles, row by row. They meet within the shares `seams`."""
    x, y = np.maximum(rng.uniform(*seams, 2) * size, 1).astype(int).tolist()
    return [Size(width, height) for height in (y, size.height - y) for width in (x, size.width - x)]


def mosaic(tiles: Sequence[Sample]) -> Sample:
    """Join four tiles of the sizes that `mosaic_windows` gave."""
    x, y = size_of(tiles[0].pixels)
    pixels = np.vstack([np.hstack([tile.pixels for tile in row]) for row in (tiles[:2], tiles[2:])])
    corners = [(left, top, left, top) for top in (0, y) for left in (0, x)]
    xyxy = np.vstack([tile.xyxy + corner for tile, corner in zip(tiles, corners, strict=True)])
    return Sample(pixels, xyxy, np.concatenate([tile.class_ids for tile in tiles]))


def mixup(one: Sample, other: Sample) -> Sample:
    """Blend two pictures of one size half and half, and keep the boxes of both."""
    pixels = cast(Pixels, cv2.addWeighted(one.pixels, 0.5, other.pixels, 0.5, 0))
    return Sample(pixels, np.vstack([one.xyxy, other.xyxy]), np.concatenate([one.class_ids, other.class_ids]))


def warp(source: Sample, window: Size, scale: Floats, offset: Floats, fill: Sequence[float]) -> Sample:
    """Scale and shift a picture into a window. A negative scale flips it. The boxes are not clipped."""
    # Boxes measure from pixel edges, and OpenCV from pixel centres.
    matrix = np.column_stack([np.diag(scale), offset + (scale - 1) / 2])
    pixels = cast(Pixels, cv2.warpAffine(source.pixels, matrix, window, borderValue=fill))
    corners = np.sort(source.xyxy.reshape(-1, 2, 2) * scale + offset, axis=1)
    return Sample(pixels, corners.reshape(-1, 4), source.class_ids)


def _with_visible_boxes(tile: Sample) -> Sample:
    """Clip the boxes to the tile, and drop those that no longer show their object."""
    window = size_of(tile.pixels)
    shown = np.clip(tile.xyxy, 0, [*window, *window])
    whole_wh = tile.xyxy[:, 2:] - tile.xyxy[:, :2]
    shown_wh = shown[:, 2:] - shown[:, :2]
    least_area = np.minimum(_LEAST_VISIBLE * whole_wh.prod(axis=1), _FILLING * window.width * window.height)
    keep = shown_wh.prod(axis=1) > least_area
    keep &= (shown_wh >= np.minimum(whole_wh, _LEAST_CUT_SIDE_PX)).all(axis=1)
    return Sample(tile.pixels, shown[keep], tile.class_ids[keep])


def _colour_matrix(augmentation: Augmentation, rng: np.random.Generator) -> Floats:
    """Draw a 3×3 matrix that turns RGB about the grey axis, saturates it, and gives each channel a gain."""
    turn = np.radians(rng.uniform(-1, 1) * augmentation.hue_degrees)
    colour = np.cos(turn) * (np.eye(3) - _TO_GREY) + np.sin(turn) * _ABOUT_GREY
    gains = np.exp(augmentation.gain * (rng.uniform(-1, 1) + rng.uniform(-1, 1, (3, 1)) / 4))
    return gains * (_TO_GREY + np.exp(rng.uniform(-1, 1) * augmentation.saturation) * colour)


def _offset(
    source: Sample, window: Size, scale: Floats, shift: float, box: int | None, rng: np.random.Generator
) -> Floats:
    """Draw where the scaled source's corner lies in the window: anywhere, or so that `box` shows."""
    room = window - scale * size_of(source.pixels)
    if box is None:
        return rng.random(2) * room + rng.uniform(-shift, shift, 2) * window
    low, high = source.xyxy[box].reshape(2, 2) * scale
    slack = np.multiply(window, shift / 2)
    offset = rng.random(2) * (window - (high - low)) - low
    return np.clip(offset, np.minimum(room, 0) - slack, np.maximum(room, 0) + slack)
