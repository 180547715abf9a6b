"""A classifier's pictures: random crops for training, and central ones for validation."""

from collections.abc import Sequence
from pathlib import Path
from typing import cast

import cv2
import numpy as np

from anchorkit.geometry import Pixels, Size
from anchorkit.media.images import shrink, size_of
from anchorkit.media.reduced import read_reduced
from anchorkit.models.recipe import Augmentation, Recipe
from anchorkit.training.data.augment import Sample, compose
from anchorkit.training.data.batches import Batches

LabelledImages = Sequence[tuple[Path, int]]

_CROP_AREAS = 0.25, 1.0
_CROP_ASPECTS = 3 / 4, 4 / 3


class CropBatches(Batches):
    """Random crops, at `low` and from the recipe's `close_mosaic` at `high`. One box gives each its class."""

    def __init__(
        self,
        images: LabelledImages,
        low: Size,
        high: Size,
        flip: bool,
        recipe: Recipe,
        seed: int,
        cache_bytes: int,
    ) -> None:
        super().__init__(len(images), recipe, seed, cache_bytes)
        self._images = images
        self._low = low
        self._high = high
        self._flip = flip

    def size_at(self, step: int, progress: float) -> Size:
        return self._high if progress >= self.augmentation.close_mosaic else self._low

    def read(self, index: int) -> Sample:
        path, class_id = self._images[index]
        pixels = shrink(read_reduced(path, side := round(1.5 * max(self._high))).pixels, side)
        return Sample(pixels, np.zeros((1, 4)), np.array([class_id]))

    def picture(
        self, index: int, size: Size, augmentation: Augmentation, progress: float, rng: np.random.Generator
    ) -> Sample:
        source = self.load(index)
        sides = np.array(size_of(source.pixels))
        stretch = np.exp(rng.uniform(*np.log(_CROP_ASPECTS)) / 2)
        side = np.sqrt(rng.uniform(*_CROP_AREAS) * sides.prod())
        width, height = crop = np.clip(side * np.array([stretch, 1 / stretch]), 1, sides).astype(int)
        left, top = rng.integers(sides - crop + 1)
        cut = _resized(source.pixels[top : top + height, left : left + width], size)
        varied = compose(
            [Sample(cut, source.xyxy[:0], source.class_ids[:0])], size, augmentation, self._flip, rng
        )
        return source._replace(pixels=varied.pixels)


def centre_crop(image: Pixels, size: Size) -> Pixels:
    """Return the largest central crop that has the proportions of `size`, at that size."""
    sides = np.array(size_of(image))
    width, height = crop = np.maximum((sides / size).min() * np.array(size), 1).astype(int)
    left, top = (sides - crop) // 2
    return _resized(image[top : top + height, left : left + width], size)


def _resized(image: Pixels, size: Size) -> Pixels:
    smooth = cv2.INTER_AREA if image.shape[0] > size.height else cv2.INTER_LINEAR
    return cast(Pixels, cv2.resize(image, size, interpolation=smooth))
