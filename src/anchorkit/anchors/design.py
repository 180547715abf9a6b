"""Designing anchors that obey a target's heads and constraints, and choosing how many."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from anchorkit.anchors.darknet_file import DarknetFile
from anchorkit.anchors.grid import design_grid, grid_anchors
from anchorkit.anchors.heads import deal_by_rank, design_by_band, join_heads
from anchorkit.anchors.objectives import IOU, OBJECTIVES
from anchorkit.anchors.options import DesignOptions
from anchorkit.anchors.population import BoxesLike, Population, read_population
from anchorkit.anchors.search import MAX_K, Search, check_enough, check_k
from anchorkit.anchors.shapes import by_area
from anchorkit.anchors.targets import ANY, TARGETS, Target
from anchorkit.anchors.yolov5_file import Yolov5File, is_yaml
from anchorkit.errors import AnchorkitError, choose, notices
from anchorkit.geometry import Anchors, Floats

ModelFile = DarknetFile | Yolov5File

WORTHWHILE_GAIN = 0.02  # of mean IoU, for one more anchor
_LONGEST_CURVE = 12
_FEWEST_POINTS = 4
# This fills a place in the list that keras-yolo3 never trains. It is too small to be any box's best.
_UNUSED = (0.01, 0.01)


class CurvePoint(NamedTuple):
    k: int
    mean_iou: float
    head_parameters: int


@dataclass(frozen=True)
class Designer:
    """Designs any number of anchors for one set of boxes and one target.

    With `bands`, each head's anchors are designed for its own band of sizes. Otherwise they are dealt out by
    rank. With `uneven`, the heads that gain most get more.
    """

    population: Population
    target: Target
    file: ModelFile | None
    search: Search
    bands: bool
    uneven: bool

    @classmethod
    def from_options(cls, data: BoxesLike, options: DesignOptions) -> "Designer":
        """Read the boxes and any model file, and check that the options suit each other."""
        target, file = _read_target(options)
        if not target.ratios and any(side % max(target.strides) for side in target.resize.size):
            notices.warning(f"{target.resize.size} is not a multiple of the stride, {max(target.strides):g}.")
        if options.method != "best" and options.objective != "iou":
            raise AnchorkitError("k-means has no choice of objective", "Leave out --method or --objective.")
        whole_pixels = options.whole_pixels or target.whole_pixels
        search = Search(options.method, OBJECTIVES[options.objective], whole_pixels, options.seed)
        population = read_population(data, target.resize, options)
        return cls(population, target, file, search, options.heads == "bands", options.uneven)

    def parse_k(self, k: int | str | None) -> int | None:
        """Return the number of anchors asked for, which by default is the target's, or None for `auto`."""
        text = str(self.target.k if k is None else k).strip().lower()
        if text == "auto":
            return None
        if not text.removeprefix("-").isdecimal() or len(text) >= 10:
            raise AnchorkitError(f"k is {k!r}", "Give a whole number, or auto.")
        check_k(int(text))
        self.target.check_k(int(text))
        return int(text)

    def design(self, k: int) -> Anchors:
        """Return k anchors by rising area, with a mask for each of the target's heads."""
        target = self.target.for_k(k)
        target.check_k(k)
        shapes = self.population.shapes
        resize = self.population.resize
        check_enough(shapes, k)
        if self.uneven and (target.equal or not self.bands):
            cause = f"{target.name} needs" if target.equal else "dealing by rank gives"
            raise AnchorkitError(f"{cause} the same number of anchors on every head", "Leave out --uneven.")
        if target.ratios:
            if self.search.method != "best":
                message = f"k-means cannot give {target.name}'s sizes and ratios"
                raise AnchorkitError(message, "Leave out --method.")
            grid = design_grid(
                shapes, target.strides, k // target.k_step, target.ratios, self.bands, self.search
            )
            return grid_anchors(*grid, resize, even_sides=target.even_sides)
        if target.name != "keras-yolo3":
            heads = len(target.strides)
            return join_heads(self._by_head(target, k, [1 if self.uneven else k // heads] * heads), resize)
        # Its masks are fixed. The tiny network's leave out anchor 0, so a box that it won trains nothing.
        if k == 6:
            anchors = np.vstack([*self._by_head(target, 5, [3, 2]), _UNUSED])
            return Anchors(anchors[by_area(anchors)], resize, ((3, 4, 5), (1, 2, 3)))
        anchors = np.vstack(self._by_head(target, k, [3, 3, 3]))
        return Anchors(anchors[by_area(anchors)], resize, ((6, 7, 8), (3, 4, 5), (0, 1, 2)))

    def _by_head(self, target: Target, k: int, least: list[int]) -> list[Floats]:
        """Return each head's share of k anchors. With bands, a head gets at least its number in `least`."""
        if len(target.strides) == 1 or not self.bands:
            return deal_by_rank(self.search(self.population.shapes, k), target.strides)
        return design_by_band(self.population, target.strides, least, k - sum(least), self.search)

    def curve(self, classes: int, including: int | None = None) -> list[CurvePoint]:
        """Return a point for `including`, and for each k that the heads can share up to 12 or so."""
        target = self.target
        shapes = self.population.shapes
        step = target.k_step if self.uneven else math.lcm(target.k_step, len(target.strides))
        last = min(max(_LONGEST_CURVE, _FEWEST_POINTS * step), MAX_K)
        fewest = max(step, len(target.strides))
        ks = sorted(target.only or {*range(fewest, last + 1, step), including or fewest})
        return [
            CurvePoint(k, IOU.mean(shapes, self.design(k).shapes), target.head_parameters(k, classes))
            for k in [k for k in ks if k <= len(shapes.wh)] or ks[:1]
        ]


def choose_k(points: Sequence[CurvePoint]) -> tuple[int, str]:
    """Return the k that is best if each anchor must add `WORTHWHILE_GAIN`, and a sentence that says why."""
    index = max(range(len(points)), key=lambda i: points[i].mean_iou - WORTHWHILE_GAIN * points[i].k)
    k = points[index].k
    steps = []
    for earlier, later in pairwise(points[max(0, index - 1) : index + 2]):
        each = " each" if later.k - earlier.k > 1 else ""
        rise = 100 * (later.mean_iou - earlier.mean_iou) / (later.k - earlier.k)
        steps.append(f"going from {earlier.k} to {later.k} adds {rise:.1f}{each}")
    if not steps:
        return k, f"Chose k = {k}, the only number that fits these boxes and this target."
    rule = f"an anchor must add {100 * WORTHWHILE_GAIN:g} points of mean IoU to earn its parameters"
    return k, f"Chose k = {k}: {rule}; {', and '.join(steps)}."


def _read_target(options: DesignOptions) -> tuple[Target, ModelFile | None]:
    """Return the target that the options describe, and the model's file if they name one."""
    target = ANY if options.target is None else TARGETS[choose(options.target, TARGETS, "target")]
    file: ModelFile | None = None
    if options.cfg is None:
        target = replace(target, resize=target.resize.override(options.size, options.resize))
    else:
        cfg = Path(options.cfg)
        if is_yaml(cfg):
            file = Yolov5File.read(cfg, options.size, options.resize)
        else:
            file = DarknetFile.read(cfg, options.size, options.resize)
        alike = target.write is file.target.write and len(target.strides) == len(file.target.strides)
        if options.target is not None and not alike:
            raise AnchorkitError(f"this is not a model for {options.target}", "Give --for or --cfg.", cfg)
        if options.strides is not None and isinstance(file, DarknetFile):
            raise AnchorkitError("a cfg's layers set its strides", "Leave out --strides.", cfg)
        target = file.target
    if (ratios := options.ratios) is not None:
        if not target.ratios or not 1 <= ratios * target.k // target.ratios <= MAX_K:
            raise AnchorkitError(f"{target.name} cannot take {ratios} ratios", "Leave out --ratios.")
        target = replace(target, ratios=ratios, k=target.k // target.ratios * ratios)
    if options.strides is not None:
        target = _with_strides(target, options.strides, fixed=file is not None)
    return target, file


def _with_strides(target: Target, strides: str | Sequence[float], *, fixed: bool) -> Target:
    """Return the target with other heads, put in its own order, and as many anchors a head as before."""
    items = strides.split(",") if isinstance(strides, str) else strides
    try:
        values = sorted({float(item) for item in items})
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
    if target.strides[0] > target.strides[-1]:
        values.reverse()
    return replace(target, strides=tuple(values), k=target.k // heads * len(values))
