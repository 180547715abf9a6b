"""Finds out from a dataset's pictures whether mirroring them would teach a wrong class.

Two classes conflict if the mirror images of one look like the other, and only their direction (east and
west arrows) or their side of the picture (left and right lanes) tells them apart. Class names play no part.

In the arrays below, N counts the sampled boxes and C their classes.
"""

from dataclasses import dataclass
from typing import Any, Literal

import cv2
import numpy as np

from anchorkit.data.dataset import Dataset
from anchorkit.geometry import Bools, Floats, Ints, Pixels
from anchorkit.media.images import size_of
from anchorkit.media.reduced import read_reduced
from anchorkit.process import decoding_threads, ordered_map

_MAX_CLASSES = 128  # the most common ones are compared
_MIN_IMAGES = 3  # a class in fewer images is not compared
_CROPS = 360  # shared between the classes; images of over a megapixel get fewer
_CROPS_PER_CLASS = (12, 80)  # limits on a class's share
_CROPS_PER_IMAGE = 2  # of one class, unless it has too few images
_LABELLED_IMAGES = 2000  # further images whose boxes' positions are compared, which needs no decoding
_SIDE = 32  # crops are resized to this many pixels a side
_CELLS = 8
_DIRECTIONS = 6
_SIGNIFICANCE = 1e-3  # shared between all pairs of classes


@dataclass(frozen=True)
class MirrorConflict:
    """Two classes that mirroring confuses. `str()` gives a sentence for the user.

    Attributes:
        names: The two classes. If `cue` is `side`, the left one is first.
        cue: What tells them apart: their `direction`, or their `side` of the picture.
        agreeing: How many of the compared boxes (for `direction`) or images (for `side`) show it.
        compared: How many were compared.
    """

    names: tuple[str, str]
    cue: Literal["direction", "side"]
    agreeing: int
    compared: int

    def __str__(self) -> str:
        first, second = self.names
        count = f"{self.agreeing:,} of {self.compared:,}"
        if self.cue == "side":
            return (
                f"Mirroring would confuse {first!r} and {second!r}: they look alike, "
                f"and {first!r} is on the left or {second!r} on the right in {count} sampled images."
            )
        return (
            f"Mirroring would confuse {first!r} and {second!r}: "
            f"{count} sampled boxes look like the other class when they are mirrored."
        )


def mirror_conflict(dataset: Dataset, seed: int = 0) -> MirrorConflict | None:
    """Look for two classes that mirroring the pictures from left to right would confuse.

    It compares a bounded sample of the boxes of the 128 most common classes. A pair of classes needs
    about five images each to be found.

    Args:
        dataset: A cleaned training split whose images are all readable.
        seed: Chooses the sample. The same data and seed give the same answer.

    Returns:
        The clearest such pair, or None if mirroring is safe.
    """
    rng = np.random.default_rng(seed)
    rows = _sample(dataset, rng)
    classes, labels = np.unique(dataset.class_ids[rows], return_inverse=True)
    if len(classes) < 2:
        return None
    names = [dataset.names[class_id] for class_id in classes]
    images = dataset.image_ids[rows]
    sample = _Sample(names, labels, images)
    crops = _crops(dataset, rows)
    shapes = np.array([_describe(crop) for crop in crops])
    plain = sample.distances(shapes, shapes)
    mirrored = sample.distances(np.array([_describe(crop[:, ::-1]) for crop in crops]), shapes)
    # A wide neighbourhood sees past near-duplicate frames. A narrow one suits classes with many poses.
    for share in (0.25, 0):
        if conflict := _by_direction(sample, sample.nearest(plain, share), sample.nearest(mirrored, share)):
            return conflict
    colours = crops.mean(axis=(1, 2))
    tints = sample.distances(colours, colours)
    alike = sample.alike(plain, mirrored) & sample.alike(tints, tints)
    seen = np.union1d(images, rng.permutation(len(dataset))[:_LABELLED_IMAGES])
    return _by_side(names, alike, _centres(dataset, classes, seen))


@dataclass(frozen=True)
class _Sample:
    """The sampled boxes: each one's index into `names`, and its image."""

    names: list[str]
    labels: Ints
    images: Ints

    def distances(self, queries: Floats, features: Floats) -> Floats:
        """Give N×N Euclidean distances. They are NaN within an image, whose boxes are not independent."""
        squares = (queries**2).sum(axis=1)[:, None] + (features**2).sum(axis=1) - 2 * queries @ features.T
        return np.where(self.images[:, None] == self.images, np.nan, np.sqrt(np.maximum(squares, 0)))

    def nearest(self, distances: Floats, share: float) -> Floats:
        """Give the N×C mean distances to the nearest `share` of each class's boxes, and at least to one."""
        columns = [np.sort(distances[:, self.labels == label]) for label in range(len(self.names))]
        return np.transpose([np.nanmean(to[:, : int(share * to.shape[1]) + 1], axis=1) for to in columns])

    def own(self, nearest: Floats) -> Floats:
        """Pick each box's own class from N×C values, as N×1."""
        return np.take_along_axis(nearest, self.labels[:, None], axis=1)

    def totals(self, values: Floats | Bools) -> Floats:
        """Sum the rows of N×C values by the boxes' classes, into C×C."""
        return np.eye(len(self.names))[self.labels].T @ values

    def alike(self, plain: Floats, mirrored: Floats) -> Bools:
        """Flag the C×C pairs where a mirrored box is often as near the other class as it was to its own."""
        mistaken = self.nearest(mirrored, 0.25) <= self.own(self.nearest(plain, 0.25))
        often = self.totals(mistaken) >= 0.15 * np.bincount(self.labels)[:, None]
        return often & often.T


def _by_direction(sample: _Sample, plain: Floats, mirrored: Floats) -> MirrorConflict | None:
    """Find two classes whose boxes change class when mirrored, from their N×C distances to the classes."""
    swaps = (sample.own(plain) < plain) & (mirrored < sample.own(mirrored))
    # A box may also match a mirrored copy of itself in the other class, far better than it matches any other.
    swaps |= 2 * mirrored < np.minimum(plain.min(axis=1, keepdims=True), sample.own(mirrored))
    agreeing = _both_ways(sample.totals(swaps))
    compared = _both_ways(sample.totals(np.ones_like(plain)))
    # A mirrored "e" is nearer to some other letter than to "e", but it is not that letter. So mirroring
    # must also take the boxes at least half of the way to the other class.
    beyond_half = _both_ways(sample.totals((sample.own(plain) + plain) / 2 - mirrored)) / compared
    # Boxes of one class in one image count as one trial.
    trials = _both_ways(np.bincount(np.unique([sample.labels, sample.images], axis=1)[0])[:, None])
    # If mirroring changes nothing, a box that is right with chance p swaps with chance p(1 - p) ≤ 1/4.
    share = agreeing / compared
    found = (beyond_half > 0) & (share >= 0.5) & _significant(share, trials, chance=0.25)
    pair = _best(np.triu(found, 1), beyond_half)
    if pair is None:
        return None
    names = sample.names[pair[0]], sample.names[pair[1]]
    return MirrorConflict(names, "direction", int(agreeing[pair]), int(compared[pair]))


def _by_side(names: list[str], alike: Bools, centres: Floats) -> MirrorConflict | None:
    """Find two classes that look alike, of which one keeps to the left of the other."""
    present = ~np.isnan(centres)
    # Where one of the two classes is absent, the other is compared with the middle of the picture.
    places = np.where(present, centres, 0.5)
    agreeing = np.zeros(alike.shape)
    compared = np.ones(alike.shape)
    sided = np.zeros_like(alike)
    for left, place in enumerate(places):
        ordered = place < places
        agreeing[left] = ordered.sum(axis=1)
        compared[left] = (present[left] | present).sum(axis=1)
        keeps_left = ordered[:, present[left]].mean(axis=1)
        keeps_right = (ordered & present).sum(axis=1) / present.sum(axis=1)
        sided[left] = np.minimum(keeps_left, keeps_right) >= 0.8
    pair = _best(alike & sided & _significant(agreeing / compared, compared, chance=0.5), agreeing)
    if pair is None:
        return None
    return MirrorConflict((names[pair[0]], names[pair[1]]), "side", int(agreeing[pair]), int(compared[pair]))


def _both_ways(totals: Floats | Ints) -> Floats:
    return np.asarray(totals + totals.T, np.float64)


def _significant(share: Floats, trials: Floats, chance: float) -> Bools:
    """Flag the C×C pairs whose `share` of successes is too far above `chance` to be luck."""
    share = np.clip(share, chance, 1 - 1e-9)
    # By the Chernoff bound, so many successes have a probability of at most exp(-surprise).
    surprise = trials * (share * np.log(share / chance) + (1 - share) * np.log((1 - share) / (1 - chance)))
    pairs = len(share) * (len(share) - 1) / 2
    return np.greater(surprise, np.log(pairs / _SIGNIFICANCE))


def _best(found: Bools, scores: Floats) -> tuple[int, int] | None:
    """Pick the pair with the highest score among those that were found."""
    return divmod(int(np.where(found, scores, -np.inf).argmax()), len(found)) if found.any() else None


def _sample(dataset: Dataset, rng: np.random.Generator) -> Ints:
    """Choose the rows of a bounded number of boxes of each class, in the order of their images."""
    counts = np.bincount(dataset.class_ids)
    classes = np.argsort(-counts, kind="stable")[: min(_MAX_CLASSES, np.count_nonzero(counts))]
    chosen = np.zeros(len(dataset.class_ids), bool)
    if len(classes) < 2:
        return np.flatnonzero(chosen)
    megapixels = max(1, dataset.sizes.prod(axis=1).mean() / 1e6)
    quota = int(np.clip(_CROPS / megapixels / len(classes), *_CROPS_PER_CLASS))
    # All classes take images in one order, so that a decoded image serves several of them.
    turns = rng.permutation(len(dataset))
    for class_id in classes:
        rows = np.flatnonzero(dataset.class_ids == class_id)
        images = dataset.image_ids[rows]
        rank_in_image = np.arange(len(rows)) - np.searchsorted(images, images)
        if np.count_nonzero(rank_in_image == 0) >= _MIN_IMAGES:
            chosen[rows[np.lexsort((turns[images], rank_in_image // _CROPS_PER_IMAGE))[:quota]]] = True
    return np.flatnonzero(chosen)


def _centres(dataset: Dataset, classes: Ints, images: Ints) -> Floats:
    """Give each class's mean x in each of the sorted `images`, as a share of the width; NaN if absent."""
    boxes = dataset.select_boxes(np.isin(dataset.image_ids, images) & np.isin(dataset.class_ids, classes))
    cells = np.searchsorted(classes, boxes.class_ids), np.searchsorted(images, boxes.image_ids)
    sums, counts = np.zeros((2, len(classes), len(images)))
    np.add.at(sums, cells, boxes.xyxy[:, ::2].mean(axis=1) / boxes.sizes[boxes.image_ids, 0])
    np.add.at(counts, cells, 1)
    return sums / np.where(counts, counts, np.nan)


def _crops(dataset: Dataset, rows: Ints) -> Pixels:
    """Cut the boxes out as N×side×side×3 pixels, with a margin that keeps their outlines in view."""

    def cut(image_id: int) -> list[Any]:
        crops = []
        boxes = dataset.xyxy[rows[dataset.image_ids[rows] == image_id]].reshape(-1, 2, 2)
        smallest = max(1, np.ptp(boxes, axis=1).min())
        image, source = read_reduced(
            dataset.path_of(image_id), dataset.sizes[image_id].min() * _SIDE / smallest
        )
        for corners in boxes * np.divide(size_of(image), source):
            margin = 1 + 0.06 * (corners[1] - corners[0])
            x0, y0 = np.maximum(corners[0] - margin, 0).round().astype(int)
            x1, y1 = (corners[1] + margin).round().astype(int)
            crops.append(cv2.resize(image[y0:y1, x0:x1], (_SIDE, _SIDE), interpolation=cv2.INTER_AREA))
        return crops

    image_ids = np.unique(dataset.image_ids[rows]).tolist()
    return np.array([crop for crops in ordered_map(cut, image_ids, decoding_threads()) for crop in crops])


def _describe(crop: Pixels) -> Floats:
    """Give a histogram of edge directions for each cell of a crop, as one vector of length 1.

    Edges count in any colour and with either polarity, so a dark arrow matches a light one.
    """
    dx = cv2.Sobel(crop, cv2.CV_32F, 1, 0)
    dy = cv2.Sobel(crop, cv2.CV_32F, 0, 1)
    # Squaring a gradient as a complex number doubles its angle, which makes opposite gradients equal.
    edges = ((dx + 1j * dy) ** 2).sum(axis=2)
    offsets = np.angle(edges)[..., None] - np.linspace(0, 2 * np.pi, _DIRECTIONS, False, dtype=np.float32)
    votes = np.sqrt(np.abs(edges))[..., None] * np.maximum(np.cos(offsets), 0) ** 2
    cells = cv2.resize(cv2.GaussianBlur(votes, (0, 0), 1.5), (_CELLS, _CELLS))
    # The middle counts most, since the rim is often background, or the frame that two signs share.
    weights = cv2.getGaussianKernel(_CELLS, 3)
    vector = (cells * np.outer(weights, weights)[..., None]).ravel()
    return np.asarray(vector / max(float(np.linalg.norm(vector)), 1e-6), np.float64)
