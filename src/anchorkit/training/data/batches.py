"""An endless, seeded stream of training batches."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from anchorkit.data import Dataset
from anchorkit.geometry import Floats, Ints, Pixels, Size
from anchorkit.media.images import fit, read_image, size_of, to_channels
from anchorkit.network import Network, RegionHead
from anchorkit.training.data.augment import Sample, compose, mixup
from anchorkit.training.data.cache import CACHE_BYTES, SampleCache
from anchorkit.training.recipe import Recipe

_ORDER, _PICTURE, _SIZE = range(3)  # keep apart the generators for each


class Targets(NamedTuple):
    """The boxes of a batch, in input pixels."""

    xyxy: Floats
    class_ids: Ints
    image_ids: Ints

    @property
    def centres(self) -> Floats:
        return (self.xyxy[:, :2] + self.xyxy[:, 2:]) / 2

    @property
    def wh(self) -> Floats:
        return self.xyxy[:, 2:] - self.xyxy[:, :2]


class Stream(ABC):
    """Batches that depend only on the seed and the step, so that any thread or process can draw any part.

    Each epoch leads one picture with each image.
    """

    channels = 3

    def __init__(self, count: int, recipe: Recipe, seed: int, cache_bytes: int) -> None:
        self.count, self.recipe, self.seed = count, recipe, seed
        self._cache = SampleCache(cache_bytes)
        self._order = lru_cache(2)(
            lambda epoch: np.random.default_rng([seed, _ORDER, epoch]).permutation(count)
        )

    def draw(self, step: int, progress: float, part: int = 0, parts: int = 1) -> tuple[Pixels, Targets]:
        """N×H×W×C pictures and their boxes: one of `parts` of a step's batch, at this `progress`."""
        size, share = self.size_at(step, progress), self.recipe.batch // parts
        recipe, samples = self.recipe_at(step), []
        for place in range(step * recipe.batch + part * share, step * recipe.batch + (part + 1) * share):
            rng, (epoch, turn) = (
                np.random.default_rng([self.seed, _PICTURE, place]),
                divmod(place, self.count),
            )
            sample = self.picture(int(self._order(epoch)[turn]), size, recipe, progress, rng)
            order = rng.permutation(len(sample.xyxy))  # so that no box always loses a contested slot
            samples.append(Sample(sample.pixels, sample.xyxy[order], sample.class_ids[order]))
        return collate(samples, self.channels)

    def recipe_at(self, step: int) -> Recipe:
        return self.recipe.after(step, self.count)

    def load(self, index: int) -> Sample:
        """From memory while there is room, and past that from disk each time."""
        return self._cache.get(index, self.read)

    @abstractmethod
    def read(self, index: int) -> Sample: ...

    @abstractmethod
    def size_at(self, step: int, progress: float) -> Size: ...

    @abstractmethod
    def picture(
        self, index: int, size: Size, recipe: Recipe, progress: float, rng: np.random.Generator
    ) -> Sample: ...


class Batches(Stream):
    """For a detector. A mosaic's other three pieces are cut round boxes that are drawn at random."""

    def __init__(
        self, dataset: Dataset, network: Network, recipe: Recipe, seed: int, cache_bytes: int = CACHE_BYTES
    ) -> None:
        super().__init__(len(dataset), recipe, seed, cache_bytes)
        self._dataset, self._network, self.channels = dataset, network, network.channels

    def size_at(self, step: int, progress: float) -> Size:
        recipe, network = self.recipe, self._network
        if progress >= recipe.calm_from:
            return network.resize.size
        if network.heads[-1].multi_scale:
            return random_size(
                network, recipe, np.random.default_rng([self.seed, _SIZE, step // recipe.steps_a_scale])
            )
        if isinstance(network.heads[-1], RegionHead):
            return network.resize.size
        first = min(1, max(recipe.first_scale, recipe.least_side / network.resize.side))
        return scaled_size(network, first + (1 - first) * progress / recipe.calm_from)

    def picture(
        self, index: int, size: Size, recipe: Recipe, progress: float, rng: np.random.Generator
    ) -> Sample:
        mosaic = progress < recipe.calm_from and rng.random() < recipe.mosaic
        sample = self._composed(index, size, recipe, mosaic, rng)
        if mosaic and recipe.mixing and rng.random() < recipe.mixing:
            return mixup(sample, self._composed(int(rng.integers(self.count)), size, recipe, mosaic, rng))
        return sample

    def _composed(
        self, index: int, size: Size, recipe: Recipe, mosaic: bool, rng: np.random.Generator
    ) -> Sample:
        network, image_ids = self._network, self._dataset.image_ids
        pieces: list[tuple[int, int | None]] = [(index, None)]
        if mosaic:
            for box in self._chances.searchsorted(rng.random(3) * self._chances[-1]):
                image = int(image_ids[box])
                pieces.append((image, int(box - image_ids.searchsorted(image))))
            rng.shuffle(pieces)
        if not network.heads[-1].multi_scale:
            closer = (network.resize.side / max(size)) ** recipe.cropping
            recipe = replace(recipe, zoom=(recipe.zoom[0] * closer, recipe.zoom[1] * closer))
        images, aims = zip(*pieces, strict=True)
        return compose(list(map(self.load, images)), size, recipe, network.flip, rng, aims)

    @cached_property
    def _chances(self) -> Floats:
        """Each box's, cumulated. A crowded image or a common class counts by the root of its boxes."""
        image_ids, class_ids = self._dataset.image_ids, self._dataset.class_ids
        weights = np.bincount(image_ids)[image_ids] ** -0.5
        return np.cumsum(weights / np.sqrt(np.bincount(class_ids, weights)[class_ids]))

    def read(self, index: int) -> Sample:
        path, resize, boxes = (
            self._dataset.images[index].path,
            self._network.resize,
            self._dataset.boxes(index),
        )
        assert path is not None
        image = read_image(path)
        return Sample(fit(image, resize), resize.to_input(boxes.xyxy, size_of(image)), boxes.class_ids)


def collate(samples: Sequence[Sample], channels: int) -> tuple[Pixels, Targets]:
    pixels, boxes, class_ids = zip(*samples, strict=True)
    image_ids = np.repeat(np.arange(len(samples)), [len(xyxy) for xyxy in boxes])
    targets = Targets(np.vstack(boxes), np.concatenate(class_ids), image_ids)
    return np.stack([to_channels(picture, channels) for picture in pixels]), targets


def scaled_size(network: Network, scale: float) -> Size:
    """The input, scaled to whole cells of its coarsest head."""
    size, step = network.resize.size, _cell(network)
    if size.width % step or size.height % step:
        return size
    return Size(*(step * max(1, round(side * scale / step)) for side in size))


def random_size(network: Network, recipe: Recipe, rng: np.random.Generator) -> Size:
    """YOLOv2's multi-scale input: 320 to 608 at 416, and in proportion at other sizes."""
    cells = max(network.resize.size) / _cell(network)
    fewest, most = (max(1, round(scale * cells)) for scale in recipe.scales)
    return scaled_size(network, int(rng.integers(fewest, most + 1)) / cells)


def _cell(network: Network) -> int:
    return max(1, round(max(head.stride.max() for head in network.heads)))
