"""An endless, seeded stream of training batches."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from anchorkit.data import Dataset
from anchorkit.files import MEGABYTE
from anchorkit.geometry import Floats, Ints, Pixels, Size
from anchorkit.media.images import fit, read_image, size_of, to_channels
from anchorkit.network import Network
from anchorkit.training.augment import Sample, compose
from anchorkit.training.recipe import Recipe

CACHE_BYTES = 768 * MEGABYTE  # images beyond this are read from disk each time


class Truths(NamedTuple):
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


class Batches:
    """Each epoch leads one picture with each image; a mosaic's other three are drawn at random."""

    def __init__(self, dataset: Dataset, network: Network, recipe: Recipe, rng: np.random.Generator) -> None:
        self._dataset, self._network, self._recipe, self._rng = dataset, network, recipe, rng
        self._cache: dict[int, Sample] = {}
        self._order = self._shuffled()
        self._size = network.resize.size
        self._drawn = 0

    def draw(self, progress: float) -> tuple[Pixels, Truths]:
        """N×H×W×C pictures and their boxes, for this share of the schedule."""
        recipe, rng = self._recipe, self._rng
        calm = progress >= recipe.calm_from
        if calm:
            self._size = self._network.resize.size
        elif self._network.heads[-1].multi_scale and self._drawn % recipe.steps_a_scale == 0:
            self._size = random_size(self._network, recipe, rng)
        self._drawn += 1
        samples = []
        for _ in range(recipe.batch):
            others = 3 if not calm and rng.random() < recipe.mosaic else 0
            chosen = [next(self._order), *rng.integers(len(self._dataset), size=others).tolist()]
            samples.append(
                compose([self._load(i) for i in chosen], self._size, recipe, self._network.flip, rng)
            )
        return collate(samples, self._network.channels, rng)

    def _shuffled(self) -> Iterator[int]:
        while True:
            yield from self._rng.permutation(len(self._dataset)).tolist()

    def _load(self, index: int) -> Sample:
        if index in self._cache:
            return self._cache[index]
        path, resize, boxes = (
            self._dataset.images[index].path,
            self._network.resize,
            self._dataset.boxes(index),
        )
        assert path is not None
        image = read_image(path)
        sample = Sample(fit(image, resize), resize.to_input(boxes.xyxy, size_of(image)), boxes.class_ids)
        if (len(self._cache) + 1) * sample.pixels.nbytes <= CACHE_BYTES:
            self._cache[index] = sample
        return sample


def collate(samples: Sequence[Sample], channels: int, rng: np.random.Generator) -> tuple[Pixels, Truths]:
    pixels, boxes, class_ids = zip(*samples, strict=True)
    image_ids = np.repeat(np.arange(len(samples)), [len(xyxy) for xyxy in boxes])
    order = rng.permutation(len(image_ids))  # so that no box always loses a contested slot
    truths = Truths(np.vstack(boxes)[order], np.concatenate(class_ids)[order], image_ids[order])
    return np.stack([to_channels(picture, channels) for picture in pixels]), truths


def random_size(network: Network, recipe: Recipe, rng: np.random.Generator) -> Size:
    """YOLOv2's multi-scale input, in whole cells: 320 to 608 at 416, and in proportion at other sizes."""
    size = network.resize.size
    step = round(max(head.stride.max() for head in network.heads))
    if size.width % step or size.height % step:
        return size
    fewest, most = (max(1, round(scale * max(size) / step)) for scale in recipe.scales)
    scale = int(rng.integers(fewest, most + 1)) * step / max(size)
    return Size(*(step * max(1, round(side * scale / step)) for side in size))
