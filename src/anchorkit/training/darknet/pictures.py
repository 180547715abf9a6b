"""Darknet's training pictures: drawn with replacement, jittered, recoloured, and joined in mosaics."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple, cast

import cv2
import numpy as np

from anchorkit.data import Dataset
from anchorkit.geometry import Bools, Floats, Pixels, Size
from anchorkit.media.images import size_of
from anchorkit.network import Network
from anchorkit.process import ordered_map
from anchorkit.training.darknet.schedule import Schedule
from anchorkit.training.data.augment import Sample, mixup, mosaic, mosaic_windows, warp
from anchorkit.training.data.batches import SampleCache, Targets, collate, read_sample

_STEPS_PER_SIZE = 10
_LAST_AT_LARGEST = 100  # iterations
_MOST_ZOOM = 2.5  # about the most that multi-scale and jitter together enlarge a picture
_SEAMS = 0.2, 0.8
# Whether each tile of a mosaic shows the right and the bottom of its image, which then meet the seams.
_FAR_CORNERS = np.array([(True, True), (False, True), (True, False), (False, False)])


class Iteration(NamedTuple):
    """`new_size` is the input size, if that has just changed. `parts` has each subdivision's pictures."""

    new_size: Size | None
    parts: list[tuple[Pixels, Targets]]


class Pictures:
    """Draws batches by the augmentation keys of a cfg's `[net]` and of its last head."""

    def __init__(self, dataset: Dataset, network: Network, rng: np.random.Generator) -> None:
        self._dataset = dataset
        self._network = network
        self._rng = rng
        net = network.sections[0]
        head = network.heads[-1].section
        net.refuse(blur=0, track=0, contrastive=0, adversarial_lr=0, mosaic_bound=0, dynamic_minibatch=0)
        self._hue = net.number("hue", 0)
        self._noise = net.number("gaussian_noise", 0)
        self._mosaic = net.flag("mosaic")
        self._mixup = net.flag("mixup")
        self._step = net.integer("resize_step", 32)
        self._jitter = head.number("jitter", 0.2)
        self._factors = {}
        for part, key in ((net, "saturation"), (net, "exposure"), (head, "resize"), (head, "random")):
            self._factors[key] = part.number(key, 1) or 1
            if not 0.1 <= self._factors[key] <= 10:
                raise part.invalid(key, "a factor near 1, such as 1.5")
        if head.number("random", 0) == 1:
            self._factors["random"] = 1.4
        if not 0 <= self._jitter <= 0.5:
            raise head.invalid("jitter", "a number from 0 to 0.5")
        self._load = SampleCache(partial(read_sample, dataset, _MOST_ZOOM * network.resize.side))
        self._sized = 0
        self.size = network.resize.size

    def iterations(self, left: int, schedule: Schedule, *, ahead: bool) -> Iterator[Iteration]:
        """Yield the pictures of the iterations that are `left`. With `ahead`, a thread prepares them."""

        def prepare(remaining: int) -> Iteration:
            resized = self.choose_size(remaining)
            parts = [self.draw(schedule.part) for _ in range(schedule.subdivisions)]
            return Iteration(self.size if resized else None, parts)

        return ordered_map(prepare, range(left, 0, -1), int(ahead))  # One thread keeps the seed's order.

    def choose_size(self, iterations_left: int) -> bool:
        """Return whether this iteration has a new input size. The first and last sizes are the largest."""
        self._sized += 1
        if not self._network.heads[-1].multi_scale or self._sized % _STEPS_PER_SIZE != 1:
            return False
        largest = self._sized == 1 or iterations_left < _LAST_AT_LARGEST
        factor = self._factors["random"] if largest else self._scaled("random")
        own = self._network.resize.size
        size = Size(*(self._step * int(factor * side / self._step + 1.5) for side in own))
        self.size = own if factor < 1 and (size.width > own.width or size.height > own.height) else size
        return True

    def draw(self, count: int) -> tuple[Pixels, Targets]:
        pixels, targets = collate([self._sample() for _ in range(count)], self._network.channels)
        order = self._rng.permutation(len(targets.xyxy))  # so that no box always loses a contested slot
        return pixels, Targets(targets.xyxy[order], targets.class_ids[order], targets.image_ids[order])

    def _sample(self) -> Sample:
        """Draw one picture. Darknet makes half of them mosaics or mixups, if the cfg asks for those."""
        combined = self._rng.random() < 0.5
        if combined and self._mosaic:
            windows = mosaic_windows(self.size, _SEAMS, self._rng)
            return mosaic(list(map(self._jittered, windows, _FAR_CORNERS)))
        sample = self._jittered(self.size, None)
        return mixup(sample, self._jittered(self.size, None)) if combined and self._mixup else sample

    def _jittered(self, window: Size, far_corner: Bools | None) -> Sample:
        """Draw an image, jitter it to the input's size, and cut out the window."""
        rng = self._rng
        source = self._load(int(rng.integers(len(self._dataset))))
        sides = np.array(size_of(source.pixels))
        zoom = self._factors["resize"]
        zooms = (1 - max(zoom, 1 / zoom)) / 2, (1 - 1 / zoom) / 2 if zoom > 1 else 0
        # The shares cut from the left and top, and from the right and bottom; negative ones are padding.
        cuts = (rng.uniform(-self._jitter, self._jitter, (2, 2)) + rng.uniform(*zooms, (2, 1))) * sides
        if self._network.resize.mode == "letterbox":
            cuts -= ((sides / self.size).max() * np.array(self.size) - sides) / 2
        if (sides - cuts.sum(0) < 1).any():
            cuts = 0 * cuts
        scale = self.size / (sides - cuts.sum(0))
        offset = -cuts[0] * scale
        extent = sides * scale
        if far_corner is not None:
            end = window - np.minimum(offset + extent, self.size)
            offset = offset + np.where(far_corner, end, -np.maximum(offset, 0))
        if self._network.flip and rng.random() < 0.5:
            scale = scale * (-1, 1)
            offset = offset + extent * (1, 0)
        tile = warp(source, window, scale, offset, cv2.mean(source.pixels[::4, ::4]))
        xyxy = np.clip(tile.xyxy, 0, [*window, *window])
        keep = (xyxy[:, 2:] - xyxy[:, :2] >= 1).all(axis=1)
        return Sample(self._recoloured(tile.pixels), xyxy[keep], tile.class_ids[keep])

    def _recoloured(self, pixels: Pixels) -> Pixels:
        shift = self._rng.uniform(-1, 1) * self._hue
        gains = self._scaled("saturation"), self._scaled("exposure")
        if shift or gains != (1, 1):
            levels: Floats = np.arange(256.0)
            table = np.stack([(levels + 256 * shift).round() % 256, *np.outer(gains, levels).round()], axis=1)
            hsv = cv2.LUT(
                cv2.cvtColor(pixels, cv2.COLOR_RGB2HSV_FULL), table.clip(0, 255).astype(np.uint8)[:, None]
            )
            pixels = cast(Pixels, cv2.cvtColor(hsv, cv2.COLOR_HSV2RGB_FULL))
        if self._noise > 0 and self._rng.random() < 0.5:
            pixels = (pixels + self._rng.normal(0, self._noise, pixels.shape)).clip(0, 255).astype(np.uint8)
        return pixels

    def _scaled(self, key: str) -> float:
        """Draw a factor from 1 to the key's value, or its reciprocal."""
        return (1 + self._rng.random() * (self._factors[key] - 1)) ** (1 if self._rng.random() < 0.5 else -1)
