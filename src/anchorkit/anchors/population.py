"""The boxes that anchors are for, and how much each one counts."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from anchorkit.anchors.options import BoxOptions
from anchorkit.anchors.shapes import Shapes
from anchorkit.data import DataLike, Dataset
from anchorkit.data.names import class_numbers
from anchorkit.data.options import DataOptions
from anchorkit.errors import AnchorkitError
from anchorkit.geometry import Floats, Ints, Resize
from anchorkit.geometry.resize import MAX_INPUT_SIDE

BoxesLike = DataLike | ArrayLike  # a dataset, its path, or N×2 sizes in input pixels

_MAX_SIZES = 16  # a longer range of training sizes is sampled evenly


@dataclass(frozen=True, eq=False)
class Population:
    """M boxes in input pixels. `dataset` holds the same boxes, unless they came as bare sizes.

    With `balance` every class weighs the same. Each box counts once at each of `zooms`.
    """

    wh: Floats
    resize: Resize
    dataset: Dataset | None = None
    balance: bool = False
    zooms: tuple[float, ...] = (1.0,)

    @property
    def class_ids(self) -> Ints:
        return self.dataset.class_ids if self.dataset else np.zeros(len(self.wh), np.int64)

    @cached_property
    def weights(self) -> Floats:
        if not self.balance:
            return np.broadcast_to(1 / len(self.wh), len(self.wh))
        counts = np.bincount(self.class_ids)
        return 1 / (counts[self.class_ids] * np.count_nonzero(counts))

    @cached_property
    def shapes(self) -> Shapes:
        groups = [self.wh]
        if self.balance:
            order = np.argsort(self.class_ids)
            groups = np.split(self.wh[order], np.flatnonzero(np.diff(self.class_ids[order])) + 1)
        return Shapes.merged([Shapes.distinct(group) for group in groups]).zoomed(self.zooms)

    def at(self, resize: Resize) -> "Population":
        """Return the same boxes at another input. Bare sizes have no images, so they stay as they are."""
        if resize == self.resize or self.dataset is None:
            return self
        return replace(self, wh=self.dataset.shapes(resize), resize=resize)


def read_population(data: BoxesLike, resize: Resize, options: BoxOptions) -> Population:
    """Return the chosen boxes of a dataset at `resize`, or bare sizes as they are."""
    zooms = zooms_for(options.multi_scale, resize)
    if isinstance(data, Dataset | str | os.PathLike):
        usable = usable_boxes(DataOptions().dataset(data, "train"), options.classes)
        return Population(usable.shapes(resize), resize, usable, options.balance, zooms)
    if options.classes is not None:
        raise AnchorkitError("bare sizes have no classes to choose from", "Give a dataset.")
    try:
        wh_px = np.asarray(data, dtype=np.float64)
    except (TypeError, ValueError):
        wh_px = np.empty(0)
    if wh_px.shape[1:] != (2,) or not wh_px.size or not ((wh_px > 0) & (wh_px < 1e9)).all():
        raise AnchorkitError(
            "the sizes are not pairs of positive numbers", "Give N×2 widths and heights in input pixels."
        )
    return Population(wh_px, resize, zooms=zooms)


def usable_boxes(dataset: Dataset, classes: str | Sequence[str | int] | None) -> Dataset:
    """Return the chosen classes' boxes, cleaned, and without those marked difficult."""
    chosen = np.ones(len(dataset.xyxy), bool)
    if classes is not None:
        chosen = np.isin(dataset.class_ids, class_numbers(dataset.names, classes))
    usable = dataset.select_boxes(chosen & ~dataset.difficult & ~dataset.redundant).cleaned()
    if not len(usable.xyxy):
        cause = "it has none" if classes is None else "it has none of the chosen classes"
        if chosen.any():
            cause = "every one is difficult, a crowd or without area"
        raise AnchorkitError(
            f"no boxes remain in split {dataset.split!r}: {cause}", "Check the labels and classes."
        )
    return usable


def zooms_for(sizes: str | tuple[int, int] | None, resize: Resize) -> tuple[float, ...]:
    """Return the factors by which training sizes such as `320-608`, in steps of 32, scale the boxes."""
    if sizes is None:
        return (1.0,)
    text = sizes if isinstance(sizes, str) else "-".join(map(str, sizes))
    match = re.fullmatch(r"\s*(\d{1,5})\s*(?:-|–|:|,|\.\.)\s*(\d{1,5})\s*", text)
    if not match or not 0 < int(match[1]) <= int(match[2]) <= MAX_INPUT_SIDE:
        raise AnchorkitError(f"{text!r} is not a range of sizes", "Write it like 320-608, the smaller first.")
    low, high = int(match[1]), int(match[2])
    sides = np.linspace(low, high, min(_MAX_SIZES, -(-(high - low) // 32) + 1))
    return tuple((sides / resize.side).tolist())
