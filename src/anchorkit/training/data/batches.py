"""An endless, seeded stream of training batches."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from time import perf_counter
from typing import NamedTuple

import numpy as np

from anchorkit.data import Dataset
from anchorkit.files import MEGABYTE
from anchorkit.geometry import Floats, Ints, Pixels, Size
from anchorkit.media.images import fit, size_of, to_channels
from anchorkit.media.reduced import read_reduced
from anchorkit.models.recipe import Augmentation, Recipe
from anchorkit.network import Network
from anchorkit.network.layers import Upsample
from anchorkit.process import decoding_threads, ordered_map
from anchorkit.training.data.augment import Sample, compose, mixup
from anchorkit.training.options import DEFAULT_CACHE_MB

_ORDER, _PICTURE, _SIZE = range(3)  # These keep apart the random streams for each.
_SLOW_READ_SECONDS = 0.01
_CACHE_BYTES = DEFAULT_CACHE_MB * MEGABYTE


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


class SampleCache:
    """Keeps the samples that `read` gives until their pixels fill `room` bytes. Threads may share it."""

    def __init__(self, read: Callable[[int], Sample], room: int = _CACHE_BYTES) -> None:
        self._read = read
        self._room = room
        self._kept: dict[int, Sample] = {}
        self._lock = threading.Lock()
        self._last_read_seconds = 0.0

    def reads_slowly(self, count: int) -> bool:
        """Tell whether some of `count` samples are unread, and take long enough to repay threads."""
        return len(self._kept) < count and self._last_read_seconds > _SLOW_READ_SECONDS

    def __call__(self, index: int) -> Sample:
        if index in self._kept:
            return self._kept[index]
        started = perf_counter()
        sample = self._read(index)
        self._last_read_seconds = perf_counter() - started
        with self._lock:
            if sample.pixels.nbytes <= self._room and index not in self._kept:
                self._kept[index] = sample
                self._room -= sample.pixels.nbytes
        return sample


class Batches(ABC):
    """Batches that depend only on the seed and the step, so that any thread or process can draw any part.

    In an epoch, each of the `count` images is the main one of one picture.
    """

    channels = 3

    def __init__(self, count: int, recipe: Recipe, seed: int, cache_bytes: int) -> None:
        self.count = count
        self.batch = recipe.optimiser.batch
        self.augmentation = recipe.augmentation
        self.seed = seed
        self.load = SampleCache(self.read, cache_bytes)
        self._order = lru_cache(2)(
            lambda epoch: np.random.default_rng([seed, _ORDER, epoch]).permutation(count)
        )

    def draw(self, step: int, progress: float, rank: int = 0, ranks: int = 1) -> tuple[Pixels, Targets]:
        """Return N×H×W×C pictures and their boxes: the share of a step's batch that one of `ranks` learns."""
        size = self.size_at(step, progress)
        augmentation = self.augmentation_at(step)
        share = self.batch // ranks
        first = step * self.batch + rank * share

        def drawn(place: int) -> Sample:
            rng = np.random.default_rng([self.seed, _PICTURE, place])
            epoch, turn = divmod(place, self.count)
            sample = self.picture(int(self._order(epoch)[turn]), size, augmentation, progress, rng)
            order = rng.permutation(len(sample.xyxy))  # so that no box always loses a contested slot
            return Sample(sample.pixels, sample.xyxy[order], sample.class_ids[order])

        threads = decoding_threads() if self.load.reads_slowly(self.count) else 0
        return collate(list(ordered_map(drawn, range(first, first + share), threads)), self.channels)

    def augmentation_at(self, step: int) -> Augmentation:
        return self.augmentation.ramped(step * self.batch, self.count)

    @abstractmethod
    def read(self, index: int) -> Sample:
        """Read an image from the disk. `load` gives the same, from memory while there is room."""

    @abstractmethod
    def size_at(self, step: int, progress: float) -> Size:
        """Return the input size of a step."""

    @abstractmethod
    def picture(
        self, index: int, size: Size, augmentation: Augmentation, progress: float, rng: np.random.Generator
    ) -> Sample:
        """Draw one training picture, whose main image has this index."""


class DetectionBatches(Batches):
    """A detector's batches. A mosaic's other three tiles are cut round boxes that are drawn at random."""

    def __init__(
        self, dataset: Dataset, network: Network, recipe: Recipe, seed: int, cache_bytes: int = _CACHE_BYTES
    ) -> None:
        super().__init__(len(dataset), recipe, seed, cache_bytes)
        self._dataset = dataset
        self._network = network
        self.channels = network.channels

    def size_at(self, step: int, progress: float) -> Size:
        augmentation = self.augmentation
        network = self._network
        if progress >= augmentation.close_mosaic:
            return network.resize.size
        if network.heads[-1].multi_scale:
            rng = np.random.default_rng([self.seed, _SIZE, step // augmentation.steps_per_scale])
            return random_size(network, augmentation.scales, rng)
        first = min(1, max(augmentation.first_scale, augmentation.least_side / network.resize.side))
        return scaled_size(network, first + (1 - first) * progress / augmentation.close_mosaic)

    def picture(
        self, index: int, size: Size, augmentation: Augmentation, progress: float, rng: np.random.Generator
    ) -> Sample:
        chance = augmentation.mosaic * (self._whole_in_a_tile if augmentation.spare_large_boxes else 1)
        mosaic = progress < augmentation.close_mosaic and rng.random() < chance
        sample = self._composed(index, size, augmentation, mosaic, rng)
        if mosaic and augmentation.mixup and rng.random() < augmentation.mixup:
            return mixup(
                sample, self._composed(int(rng.integers(self.count)), size, augmentation, mosaic, rng)
            )
        return sample

    def _composed(
        self, index: int, size: Size, augmentation: Augmentation, mosaic: bool, rng: np.random.Generator
    ) -> Sample:
        network = self._network
        image_ids = self._dataset.image_ids
        tiles: list[tuple[int, int | None]] = [(index, None)]  # each an image, and the box in it to show
        if mosaic:
            for box in self._cumulative_weights.searchsorted(rng.random(3) * self._cumulative_weights[-1]):
                image = int(image_ids[box])
                tiles.append((image, int(box - image_ids.searchsorted(image))))
            rng.shuffle(tiles)
        if not network.heads[-1].multi_scale:
            closer = (network.resize.side / max(size)) ** augmentation.crop_share
            least, most = augmentation.zoom
            augmentation = replace(augmentation, zoom=(least * closer, most * closer))
        images, boxes = zip(*tiles, strict=True)
        return compose(list(map(self.load, images)), size, augmentation, network.flip, rng, boxes)

    @cached_property
    def _whole_in_a_tile(self) -> float:
        """The chance that a box lies whole in a tile of half the input's sides, if placed at random."""
        resize = self._network.resize
        room = 1 - 2 * self._dataset.shapes(resize) / resize.size
        return float(room.clip(min=0).prod(axis=1).mean())

    @cached_property
    def _cumulative_weights(self) -> Floats:
        """The running sum of the boxes' chances to be drawn for a tile.

        An image or a class counts by the square root of its boxes, which favours uncrowded and rare ones.
        """
        image_ids = self._dataset.image_ids
        class_ids = self._dataset.class_ids
        weights = np.bincount(image_ids)[image_ids] ** -0.5
        return np.cumsum(weights / np.sqrt(np.bincount(class_ids, weights)[class_ids]))

    def read(self, index: int) -> Sample:
        resize = self._network.resize
        pixels, source = read_reduced(self._dataset.path_of(index), resize.side)
        boxes = self._dataset.boxes(index)
        return Sample(fit(pixels, resize, source), resize.to_input(boxes.xyxy, source), boxes.class_ids)


def read_sample(dataset: Dataset, least_side: float, index: int) -> Sample:
    """Read an image with its boxes, at its own size or at a smaller one that still has `least_side`."""
    pixels, source = read_reduced(dataset.path_of(index), least_side)
    boxes = dataset.boxes(index)
    return Sample(pixels, boxes.xyxy * np.tile(np.divide(size_of(pixels), source), 2), boxes.class_ids)


def collate(samples: Sequence[Sample], channels: int) -> tuple[Pixels, Targets]:
    pixels, boxes, class_ids = zip(*samples, strict=True)
    image_ids = np.repeat(np.arange(len(samples)), [len(xyxy) for xyxy in boxes])
    targets = Targets(np.vstack(boxes), np.concatenate(class_ids), image_ids)
    return np.stack([to_channels(picture, channels) for picture in pixels]), targets


def scaled_size(network: Network, scale: float) -> Size:
    """Return the input size, scaled to whole cells of its coarsest map."""
    size = network.resize.size
    step = _cell(network)
    if size.width % step or size.height % step:
        return size
    return Size(*(step * max(1, round(side * scale / step)) for side in size))


def random_size(network: Network, scales: tuple[float, float], rng: np.random.Generator) -> Size:
    """Draw YOLOv2's multi-scale input: 320 to 608 at 416, and in proportion at other sizes."""
    cells = max(network.resize.size) / _cell(network)
    fewest, most = (max(1, round(scale * cells)) for scale in scales)
    return scaled_size(network, int(rng.integers(fewest, most + 1)) / cells)


def _cell(network: Network) -> int:
    """Return the coarsest stride of a head, or of a map that is upsampled to be joined with a finer one."""
    width = network.resize.size.width
    upsampled = [width * one.stride / one.shape.width for one in network.layers if isinstance(one, Upsample)]
    return max(1, round(max(upsampled + [head.stride.max() for head in network.heads])))
