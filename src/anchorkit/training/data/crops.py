"""Batches for a classifier, from a folder a class, and its accuracy."""

from collections.abc import Sequence
from pathlib import Path
from typing import cast

import cv2
import numpy as np

from anchorkit.backends.pytorch import TorchNetwork
from anchorkit.geometry import Pixels, Size
from anchorkit.media.images import read_image, shrink, size_of
from anchorkit.training.data.augment import Sample, compose
from anchorkit.training.data.batches import Stream
from anchorkit.training.recipe import Recipe

Labelled = Sequence[tuple[Path, int]]

_CROP_AREAS, _CROP_ASPECTS = (0.25, 1.0), (3 / 4, 4 / 3)
_CHECKED_AT_ONCE = 16


class ClassBatches(Stream):
    """Random crops at `low`, and from the recipe's `calm_from` at `high`. Each has one box, for its class."""

    def __init__(
        self, images: Labelled, low: Size, high: Size, flip: bool, recipe: Recipe, seed: int, cache_bytes: int
    ) -> None:
        super().__init__(len(images), recipe, seed, cache_bytes)
        self._images, self._low, self._high, self._flip = images, low, high, flip

    def size_at(self, step: int, progress: float) -> Size:
        return self._high if progress >= self.recipe.calm_from else self._low

    def read(self, index: int) -> Sample:
        path, class_id = self._images[index]
        return Sample(
            shrink(read_image(path), round(1.5 * max(self._high))), np.zeros((1, 4)), np.array([class_id])
        )

    def picture(
        self, index: int, size: Size, recipe: Recipe, progress: float, rng: np.random.Generator
    ) -> Sample:
        source = self.load(index)
        sides, stretch = np.array(size_of(source.pixels)), np.exp(rng.uniform(*np.log(_CROP_ASPECTS)) / 2)
        crop = np.clip(
            np.sqrt(rng.uniform(*_CROP_AREAS) * sides.prod()) * np.array([stretch, 1 / stretch]), 1, sides
        ).astype(int)
        (left, top), (width, height) = rng.integers(sides - crop + 1), crop
        cut = _resized(source.pixels[top : top + height, left : left + width], size)
        relit = compose([Sample(cut, source.xyxy[:0], source.class_ids[:0])], size, recipe, self._flip, rng)
        return source._replace(pixels=relit.pixels)


def accuracy(net: TorchNetwork, images: Labelled, size: Size) -> tuple[float, float]:
    """The shares whose class is the best, and among the best five, in each image's central crop."""
    ranks = []
    for start in range(0, len(images), _CHECKED_AT_ONCE):
        paths, class_ids = zip(*images[start : start + _CHECKED_AT_ONCE], strict=True)
        scores = net.predict(np.stack([_centre(read_image(path), size) for path in paths]))[0].reshape(
            len(paths), -1
        )
        ranks += (scores >= scores[np.arange(len(paths)), class_ids][:, None]).sum(axis=1).tolist()
    return float(np.mean(np.less_equal(ranks, 1))), float(np.mean(np.less_equal(ranks, 5)))


def _centre(image: Pixels, size: Size) -> Pixels:
    sides = np.array(size_of(image))
    width, height = crop = np.maximum((sides / size).min() * np.array(size), 1).astype(int)
    left, top = (sides - crop) // 2
    return _resized(image[top : top + height, left : left + width], size)


def _resized(image: Pixels, size: Size) -> Pixels:
    smooth = cv2.INTER_AREA if image.shape[0] > size.height else cv2.INTER_LINEAR
    return cast(Pixels, cv2.resize(image, size, interpolation=smooth))
