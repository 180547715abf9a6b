"""The input size that suits a dataset's boxes and a run's length."""

import math
from typing import NamedTuple

import numpy as np
import torch

from anchorkit.data import Dataset
from anchorkit.errors import notices
from anchorkit.geometry import Anchors, Resize, Size
from anchorkit.models.recipe import Sides
from anchorkit.network import Network
from anchorkit.training.device import mixes_precision
from anchorkit.training.options import TrainOptions

_CELL = 32
# Sides here are the root of an input's area.
_LEAST_SIDE = 224
_MOST_SIDE = 640
_MOST_ENLARGED_SIDE = 736  # The default model then fits in 4 GB, in mixed precision.
_WANTED_BOX_PX = 32  # √area of the smallest class's median box
_FEWEST_BOXES_SHARE = 0.01  # a rarer class does not set the size, unless most classes are as rare
_MOST_ASPECT = 3.0
_PROBE_SIDE = 8192  # boxes are measured at this side, where rounding does not matter
_GIVE_SIZE = "give --size for a larger input"


class Choice(NamedTuple):
    resize: Resize
    reason: str


def input_for(
    sides: Sides | None, network: Network, dataset: Dataset, options: TrainOptions, on_cpu: bool
) -> Resize:
    """Return the input: the given one, the model's own, or one for the data. Given anchors bring theirs."""
    if sides is None:
        return network.resize.override(options.size, options.resize)
    mode = options.resize or Resize.mode
    if options.size:
        return Resize(options.size, mode)
    if isinstance(options.anchors, Anchors):
        return options.anchors.resize.override(mode=options.resize)
    seconds = options.seconds if on_cpu else math.inf
    mixed = mixes_precision(torch.device("cpu"), suits_model=True) if options.amp is None else options.amp
    resize, reason = choose_resize(dataset, mode, seconds, sides, in_float32=on_cpu and not mixed)
    notices.info(reason)
    return resize


def choose_resize(
    dataset: Dataset, mode: str, cpu_seconds: float | None, sides: Sides, *, in_float32: bool = False
) -> Choice:
    """In the images' mean proportions: large enough for the smallest class, if they and the time allow.

    `cpu_seconds` is infinite where time sets no limit, and None for a run that is measured in epochs.
    No speed is measured, so the choice repeats.
    """
    width, height = dataset.sizes.T.astype(np.float64)
    aspect = np.exp(np.log(np.clip(width / height, 1 / _MOST_ASPECT, _MOST_ASPECT)).mean())
    proportions = aspect ** np.array([0.5, -0.5])
    probe = Resize(Size(*np.rint(_PROBE_SIDE * proportions).astype(int).tolist()), mode)
    enlargements = np.sqrt(probe.scales(dataset.sizes).prod(axis=1))
    # More time goes half to pixels, and half to steps.
    leisure = ((cpu_seconds or 600) / 600) ** 0.25
    remedy = "a longer --time would allow a larger input" if cpu_seconds else _GIVE_SIZE
    surplus = min(max(1, leisure), sides.most_enlargement)
    for_boxes = surplus * _PROBE_SIDE * _WANTED_BOX_PX / _smallest_class(dataset, probe)[0]
    limits = [
        (max(for_boxes, sides.for_large_boxes), "that is enough"),
        (surplus * _PROBE_SIDE / float(np.median(enlargements)), "the images hold no more detail"),
        (min(surplus * _MOST_SIDE, _MOST_ENLARGED_SIDE), _GIVE_SIZE),
        (max(_LEAST_SIDE, sides.for_ten_minutes * leisure), remedy),
        (sides.in_float32 if in_float32 else math.inf, f"that keeps the run within 4 GB, so {_GIVE_SIZE}"),
    ]
    side, limit = min(limits)
    if side < _LEAST_SIDE:
        side = _LEAST_SIDE
        limit = "give --size for a smaller input"
    resize = Resize(Size(*(_CELL * round(side * share / _CELL) for share in proportions)), mode)
    box_px, class_id = _smallest_class(dataset, resize)
    return Choice(
        resize,
        f"Chose {resize.size}, in the images' proportions. There a usual box of the smallest class, "
        f"{dataset.names[class_id]}, is {box_px:.0f} pixels across; {limit}.",
    )


def _smallest_class(dataset: Dataset, resize: Resize) -> tuple[float, int]:
    """The √area in input pixels of its median box, and its number."""
    sides = np.sqrt(dataset.shapes(resize).prod(axis=1))
    class_ids, counts = np.unique(dataset.class_ids, return_counts=True)
    medians = sides[np.lexsort((sides, dataset.class_ids))][np.cumsum(counts) - counts + counts // 2]
    common = counts >= min(np.median(counts), _FEWEST_BOXES_SHARE * counts.sum())
    return float(medians[common].min()), int(class_ids[common][medians[common].argmin()])
