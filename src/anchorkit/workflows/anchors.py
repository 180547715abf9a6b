"""Designing and scoring anchors for a dataset."""

import os
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from anchorkit.anchors.design import check_enough, design
from anchorkit.anchors.heads import design_for_heads
from anchorkit.anchors.shapes import Shapes, best_iou
from anchorkit.data import DataLike, Dataset, as_dataset
from anchorkit.errors import AnchorkitError
from anchorkit.geometry import Anchors, Floats, Resize, SizeLike
from anchorkit.network import Network

DEFAULT_K = 5


@dataclass(frozen=True)
class AnchorScore:
    """`mean_iou` is the mean, over `boxes` boxes, of each one's best IoU with an anchor, centres aligned."""

    mean_iou: float
    boxes: int


def design_anchors(
    data: DataLike | ArrayLike,
    k: int = DEFAULT_K,
    *,
    method: str = "best",
    size: SizeLike | None = None,
    resize: str | None = None,
    seed: int = 0,
) -> Anchors:
    """k anchors for a dataset, its path, or an N×2 array of box sizes in input pixels."""
    geometry = Resize().override(size, resize)
    return Anchors(design(Shapes.distinct(box_shapes(data, geometry)), k, method, seed), geometry)


def design_for_network(
    data: DataLike | ArrayLike, network: Network, *, method: str = "best", seed: int = 0, strict: bool = True
) -> Anchors:
    """As many anchors as each head has now. Unless `strict`, too few distinct shapes are no error."""
    network.require_detector()
    wh_px = box_shapes(data, network.resize)
    counts = [len(head.mask) for head in network.heads]
    if strict:
        check_enough(Shapes.distinct(wh_px), sum(counts))
    strides = [float(head.stride.mean()) for head in network.heads]
    return design_for_heads(wh_px, strides, counts, network.resize, method, seed)


def score_anchors(
    data: DataLike | ArrayLike,
    anchors: Anchors | ArrayLike,
    *,
    size: SizeLike | None = None,
    resize: str | None = None,
) -> AnchorScore:
    """How well anchors in input pixels fit. `Anchors` bring their own geometry."""
    if not isinstance(anchors, Anchors):
        anchors = Anchors(np.asarray(anchors))
    iou = best_iou(box_shapes(data, anchors.resize.override(size, resize)), anchors.shapes)
    return AnchorScore(float(np.sort(iou).mean()), len(iou))


def box_shapes(data: DataLike | ArrayLike, resize: Resize) -> Floats:
    """N×2 input pixels of the boxes that anchors are for: cleaned, and not marked difficult."""
    if isinstance(data, Dataset | str | os.PathLike):
        dataset = as_dataset(data, None, skip_bad=False, purpose="train")
        usable = dataset.select_boxes(~dataset.difficult).cleaned()
        if not len(usable.xyxy):
            cause = "every box is difficult, a crowd or without area" if len(dataset.xyxy) else "it has none"
            raise AnchorkitError(f"no boxes remain in split {dataset.split!r}: {cause}", "Check the labels.")
        return usable.shapes(resize)
    wh_px = np.asarray(data, dtype=np.float64)
    if wh_px.shape[1:] != (2,) or not wh_px.size or not (np.isfinite(wh_px) & (wh_px > 0)).all():
        raise AnchorkitError(
            f"the sizes, of shape {wh_px.shape}, are not pairs of positive numbers",
            "Give N×2 widths and heights in input pixels.",
        )
    return wh_px
