"""Choosing which layers can go to 8 bits, by what that costs on the user's own images."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import numpy as np

from anchorkit.backends.arrays import NumpyArithmetic
from anchorkit.backends.onnx_graph import raw_graph
from anchorkit.backends.onnx_int8 import Group, Ranges, groups_of, int8_graph, measure_ranges
from anchorkit.backends.onnx_proto import ModelProto
from anchorkit.backends.onnx_runtime import OnnxRunner
from anchorkit.data import DataLike
from anchorkit.errors import AnchorkitError, notices
from anchorkit.geometry import Floats
from anchorkit.inference.detector import Detector
from anchorkit.inference.onnx_file import Export
from anchorkit.media.images import fit, read_image, to_channels
from anchorkit.network import Model
from anchorkit.workflows.bench import median_seconds
from anchorkit.workflows.calibration import read_calibration
from anchorkit.workflows.evaluate import measure

DEFAULT_BUDGET = 0.01
# A model agrees less with itself in 8 bits than its accuracy suffers: any box near the threshold counts.
AGREEMENT_BUDGET = 0.05
_PROBED_IMAGES = 4


@dataclass(frozen=True)
class Outcome:
    runtime: str
    milliseconds: float
    map50: float | None = None
    map: float | None = None


@dataclass(frozen=True)
class Quantisation:
    """Without labels, the scores are against the float model's own detections; without those, None."""

    before: Outcome
    after: Outcome
    basis: str
    budget: float
    int8_layers: tuple[int, ...]
    float_layers: tuple[int, ...]

    @property
    def speed_up(self) -> float:
        return self.before.milliseconds / self.after.milliseconds


def quantise(model: Model, data: DataLike, budget: float | None) -> tuple[ModelProto, Quantisation]:
    """The raw graph with as many layers in 8 bits as lose at most `budget` of AP50."""
    if budget is not None and not 0 <= budget <= 1:
        raise AnchorkitError(f"the budget is {budget}", "Give a loss of AP50 from 0 to 1, such as 0.01.")
    plain = Detector(model)
    paths, truth, labelled, basis = read_calibration(data, plain)
    allowed = budget if budget is not None else DEFAULT_BUDGET if labelled else AGREEMENT_BUDGET
    ranges = measure_ranges(model, (_batch(model, path) for path in paths))
    order = groups_of(model.network)

    def detector(spared: int) -> Detector:
        proto = int8_graph(model, ranges, order[spared:])
        return Detector(Export(proto, model.network, model.names, True, "int8"))

    @cache
    def scores(spared: int) -> tuple[float, ...]:
        """With the first groups of `order` in float."""
        if truth is None:
            return ()
        metrics = measure(plain if spared == len(order) else detector(spared), truth)
        notices.info(
            f"With {len(order) - spared} of {len(order)} tensors in 8 bits, AP50 is {metrics.map50:.4f}."
        )
        return metrics.map50, metrics.map or 0

    def fits(spared: int) -> bool:
        return truth is None or scores(len(order))[0] - scores(spared)[0] <= allowed

    spared = 0
    if not fits(0):
        probes = np.vstack([_batch(model, path) for path in paths[:: math.ceil(len(paths) / _PROBED_IMAGES)]])
        order = _by_harm(model, ranges, probes)
        spared = _fewest(fits, len(order))
    if spared == len(order):
        raise AnchorkitError(
            f"no layer can go to 8 bits and lose at most {allowed:g} of AP50", "Raise --budget."
        )
    sides, image = (plain, detector(spared)), read_image(paths[0])
    times = median_seconds([partial(side, image) for side in sides], 1.0)
    before, after = (
        Outcome(side.runtime, 1000 * seconds, *scores(count))
        for side, seconds, count in zip(sides, times, (len(order), spared), strict=True)
    )
    in_int8, in_float = (
        tuple(sorted(i for g in part for i in g.readers)) for part in (order[spared:], order[:spared])
    )
    return int8_graph(model, ranges, order[spared:]), Quantisation(
        before, after, basis, allowed, in_int8, in_float
    )


def _batch(model: Model, path: Path) -> Floats:
    pixels = to_channels(fit(read_image(path), model.resize), model.network.channels)
    return pixels.transpose(2, 0, 1)[None].astype(np.float32) / 255


def _by_harm(model: Model, ranges: Ranges, probes: Floats) -> list[Group]:
    """The groups, by how far each alone moves the outputs of the slots that hold objects; worst first."""
    heads = model.network.heads

    def slots(proto: ModelProto) -> list[Floats]:
        outputs = OnnxRunner(proto.SerializeToString())(probes)
        return [
            raw.reshape(len(raw), len(head.mask), 5 + head.classes, -1)
            for head, raw in zip(heads, outputs, strict=True)
        ]

    plain = slots(raw_graph(model))
    weights = [head.squash(NumpyArithmetic(), one[:, :, 4]) for head, one in zip(heads, plain, strict=True)]
    harm = {}
    for group in ranges:
        errors = (
            np.square(new - old)
            for new, old in zip(slots(int8_graph(model, ranges, [group])), plain, strict=True)
        )
        harm[group] = sum(
            (weight * (error[:, :, :5].sum(2) + error[:, :, 5:].mean(2))).sum()
            for weight, error in zip(weights, errors, strict=True)
        )
    return sorted(harm, key=harm.__getitem__, reverse=True)


def _fewest(fits: Callable[[int], bool], most: int) -> int:
    """A small count that fits, by doubling and then halving. 0 does not fit, and `most` does."""
    low, high = 0, 1
    while high < most and not fits(high):
        low, high = high, min(2 * high, most)
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if fits(middle) else (middle, high)
    return high
