"""What a user asks of anchor design, settled into boxes, a target and a search."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypedDict

import numpy as np
from numpy.typing import ArrayLike

from anchorkit.anchors.darknet_file import DarknetFile
from anchorkit.anchors.design import Sharing
from anchorkit.anchors.objectives import OBJECTIVES
from anchorkit.anchors.population import Population, usable_boxes, zooms_for
from anchorkit.anchors.search import MAX_K, METHODS, Search
from anchorkit.anchors.targets import ANY, TARGETS, Target
from anchorkit.anchors.yolov5_file import Yolov5File, is_yaml
from anchorkit.data import DataLike, Dataset, as_dataset
from anchorkit.errors import AnchorkitError, choose, notices
from anchorkit.files import PathLike
from anchorkit.geometry import Resize, SizeLike
from anchorkit.models import resolve_model

BoxesLike = DataLike | ArrayLike  # a dataset, its path, or N×2 sizes in input pixels
ModelFile = DarknetFile | Yolov5File


class BoxOptions(TypedDict, total=False):
    """Which boxes count, and how much."""

    classes: str | Sequence[str | int] | None
    balance: bool
    multi_scale: str | tuple[int, int] | None


class DesignOptions(BoxOptions, total=False):
    """Named like the options of `anchorkit anchors`; `target` is `--for`."""

    target: str | None
    cfg: PathLike | None
    size: SizeLike | None
    resize: str | None
    strides: str | Sequence[float] | None
    ratios: int | None
    heads: str
    uneven: bool
    method: str
    objective: str
    whole_pixels: bool
    seed: int


@dataclass(frozen=True)
class Brief:
    population: Population
    target: Target
    search: Search
    sharing: Sharing
    file: ModelFile | None
    classes: int  # how many the data has, chosen or not


def settle(data: BoxesLike, options: DesignOptions) -> Brief:
    if unknown := options.keys() - DesignOptions.__annotations__.keys():
        raise TypeError(f"unexpected keyword {min(unknown)!r}")
    target, file = _target(options)
    search = Search(
        choose(options.get("method", Search.method), METHODS, "method"),
        OBJECTIVES[choose(options.get("objective", "iou"), OBJECTIVES, "objective")],
        options.get("whole_pixels", False) or target.whole_pixels,
        options.get("seed", Search.seed),
    )
    if not target.ratios and any(side % max(target.strides) for side in target.resize.size):
        notices.warning(f"{target.resize.size} is not a multiple of the stride, {max(target.strides):g}.")
    if search.method != Search.method and search.objective != Search.objective:
        raise AnchorkitError("k-means has no choice of objective", "Leave out --method or --objective.")
    bands = choose(options.get("heads", "bands"), ("bands", "rank"), "way to share out anchors") == "bands"
    population = gather(data, target.resize, options)
    classes = len(population.dataset.names) if population.dataset else 1
    return Brief(population, target, search, Sharing(bands, options.get("uneven", False)), file, classes)


def gather(data: BoxesLike, resize: Resize, options: BoxOptions) -> Population:
    zooms, classes = zooms_for(options.get("multi_scale"), resize), options.get("classes")
    if isinstance(data, Dataset | str | os.PathLike):
        usable = usable_boxes(as_dataset(data, None, skip_bad=False, purpose="train"), classes)
        return Population(usable.shapes(resize), resize, usable, options.get("balance", False), zooms)
    if classes is not None:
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


def _target(options: DesignOptions) -> tuple[Target, ModelFile | None]:
    name, cfg = options.get("target"), options.get("cfg")
    size, mode, strides, ratios = (
        options.get("size"),
        options.get("resize"),
        options.get("strides"),
        options.get("ratios"),
    )
    target = ANY if name is None else TARGETS[choose(name, TARGETS, "target")]
    file: ModelFile | None = None
    if cfg is None:
        target = replace(target, resize=target.resize.override(size, mode))
    else:
        file = (
            Yolov5File.read(Path(cfg), size, mode)
            if is_yaml(cfg)
            else DarknetFile.read(resolve_model(cfg).require_cfg(), size, mode)
        )
        if name is not None and (
            target.write is not file.target.write or len(target.strides) != len(file.target.strides)
        ):
            raise AnchorkitError(f"this is not a model for {name}", "Give --for or --cfg.", Path(cfg))
        if strides is not None and isinstance(file, DarknetFile):
            raise AnchorkitError("a cfg's layers set its strides", "Leave out --strides.", Path(cfg))
        target = file.target
    if ratios is not None:
        if not target.ratios or not 1 <= ratios * target.k // target.ratios <= MAX_K:
            raise AnchorkitError(f"{target.name} cannot take {ratios} ratios", "Leave out --ratios.")
        target = replace(target, ratios=ratios, k=target.k // target.ratios * ratios)
    return (target if strides is None else _with_strides(target, strides, fixed=file is not None)), file


def _with_strides(target: Target, strides: str | Sequence[float], *, fixed: bool) -> Target:
    """The target with other heads, put in its own order, and as many anchors a head as before."""
    try:
        values = sorted(
            {float(item) for item in (strides.split(",") if isinstance(strides, str) else strides)}
        )
    except ValueError:
        values = []
    if not values or not all(1 <= value <= 1024 for value in values):
        raise AnchorkitError(f"{strides!r} is not a list of strides", "Write it like 8,16,32.")
    heads = len(target.strides)
    if len(values) > target.most_heads or (len(values) != heads and (fixed or target.only)):
        raise AnchorkitError(
            f"{len(values)} strides do not fit {target.name}",
            f"Give {heads}, or use --for with a target of several heads.",
        )
    coarse_first = target.strides[0] > target.strides[-1]
    return replace(
        target, strides=tuple(values[:: -1 if coarse_first else 1]), k=target.k // heads * len(values)
    )
