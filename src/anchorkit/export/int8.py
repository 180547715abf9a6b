"""Choosing which layers can go to 8 bits, by what that costs on the user's own images."""

import math
from collections.abc import Callable
from functools import cache

import numpy as np

from anchorkit.backends.arrays import NumpyArithmetic
from anchorkit.backends.onnx_graph import raw_graph
from anchorkit.backends.onnx_int8 import Group, Ranges, groups_of, int8_graph, measure_ranges
from anchorkit.backends.onnx_proto import ModelProto
from anchorkit.backends.onnx_runtime import OnnxRunner
from anchorkit.errors import AnchorkitError
from anchorkit.export.calibration import read_calibration
from anchorkit.export.formats import Exported
from anchorkit.export.int8_report import Quantisation, budget_for, timed_outcomes
from anchorkit.export.options import ExportOptions
from anchorkit.geometry import Floats, Pixels
from anchorkit.inference.detector import Detector
from anchorkit.models.onnx_file import Export
from anchorkit.network import Model, Network
from anchorkit.network.weights import stored_values

_PROBED_IMAGES = 4


def quantise(
    model: Model,
    options: ExportOptions,
    runnable: Callable[[Ranges], Export],
    encode: Callable[[Ranges], bytes],
    float_bytes: int,
) -> Exported:
    """Put as many layers in 8 bits as the budget allows.

    Args:
        model: The float model.
        options: The export's options, with `calibrate` and `budget`.
        runnable: Makes what `Detector` runs, with the tensors of the given ranges in 8 bits.
        encode: Makes the checked file, with those tensors in 8 bits.
        float_bytes: The size of the same export in float32.
    """
    assert options.calibrate is not None
    plain = Detector(Export(raw_graph(model), model.network, model.names, True, "float32"))
    calibration = read_calibration(options.calibrate, plain)
    paths = calibration.paths
    allowed = budget_for(options, calibration)
    ranges = measure_ranges(model, map(_batch, calibration.prepared(plain)))
    order = groups_of(model.network)

    def in_8_bits(in_float: int) -> Ranges:
        return {group: ranges[group] for group in order[in_float:]}

    @cache
    def scores(in_float: int) -> tuple[float, ...]:
        """Measure AP50 and AP, with the first `in_float` groups of `order` in float."""
        detector = plain if in_float == len(order) else Detector(runnable(in_8_bits(in_float)))
        return calibration.scores(detector, f"{len(order) - in_float} of {len(order)} tensors in 8 bits")

    def fits(in_float: int) -> bool:
        pairs = zip(scores(len(order)), scores(in_float), strict=True)
        return all(old - new <= allowed for old, new in pairs)

    in_float = 0
    if not fits(0):
        probes = _batch(np.vstack(list(calibration.prepared(plain, math.ceil(len(paths) / _PROBED_IMAGES)))))
        harm = _harm(model, ranges, probes)
        order.sort(key=lambda group: harm[group] / _gain(model.network, group), reverse=True)
        in_float = _fewest(fits, len(order))
    if in_float == len(order):
        raise AnchorkitError(
            f"no layer can go to 8 bits and lose at most {allowed:g} of AP50 and of AP",
            "Raise --budget, or export without --int8.",
        )
    content = encode(in_8_bits(in_float))
    quantised = Detector(runnable(in_8_bits(in_float)))
    sides = (plain, float_bytes, scores(len(order))), (quantised, len(content), scores(in_float))
    before, after = timed_outcomes(sides, paths[0])
    layers = _readers(order[in_float:]), _readers(order[:in_float])
    return Exported(content, int8=Quantisation(before, after, calibration.basis, allowed, *layers))


def _readers(groups: list[Group]) -> tuple[int, ...]:
    return tuple(sorted(index for group in groups for index in group.readers))


def _gain(network: Network, group: Group) -> float:
    """Return the group's share of the weights plus its share of the arithmetic, which 8 bits can save.

    Ranking by harm alone would keep the largest layers in float first, since they have the most to round.
    """
    every = network.convolutions
    own = [layer for layer in every if layer.index in group.readers]
    arithmetic = sum(layer.flops for layer in own) / sum(layer.flops for layer in every)
    return stored_values(own) / stored_values(every) + arithmetic


def _batch(pixels: Pixels) -> Floats:
    return pixels.transpose(0, 3, 1, 2).astype(np.float32) / 255


def _harm(model: Model, ranges: Ranges, probes: Floats) -> dict[Group, float]:
    """Measure how far each group, alone in 8 bits, moves the outputs of the slots that hold objects."""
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
        moved = slots(int8_graph(model, {group: ranges[group]}))
        errors = (np.square(new - old) for new, old in zip(moved, plain, strict=True))
        harm[group] = sum(
            (weight * (error[:, :, :5].sum(2) + error[:, :, 5:].mean(2))).sum()
            for weight, error in zip(weights, errors, strict=True)
        )
    return harm


def _fewest(fits: Callable[[int], bool], most: int) -> int:
    """Find a small count that fits, by doubling and then bisection. 0 does not fit, and `most` does."""
    low, high = 0, 1
    while high < most and not fits(high):
        low, high = high, min(2 * high, most)
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if fits(middle) else (middle, high)
    return high
