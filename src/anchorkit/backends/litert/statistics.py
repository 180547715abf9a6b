"""The values that each channel of a float graph takes on some images."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from anchorkit.backends.arrays import NumpyArithmetic
from anchorkit.backends.litert.flatbuffer import serialised
from anchorkit.backends.litert.graph import Graph, Operator, Tensor, constant
from anchorkit.backends.litert.runtime import LiteRtRunner
from anchorkit.geometry import Floats, Pixels
from anchorkit.network import Head
from anchorkit.process import usable_cpus

_REDUCTIONS = ("REDUCE_MIN", "REDUCE_MAX", "MEAN")
# A head's objectness and classes need only reach these, which are scores of 0.0009 and 0.993.
_LOGITS = -7.0, 5.0
_LEAST_OBJECTNESS = 0.05  # of a slot whose box matters


class Statistics(NamedTuple):
    """Each channel's lowest, highest and mean value."""

    low: Floats
    high: Floats
    mean: Floats


def measure(graph: Graph, heads: Sequence[Head], images: Iterable[Pixels]) -> dict[Tensor, Statistics]:
    """Run 1×H×W×C images, and return the statistics of every feature map.

    A head's one range must serve tx to th, where a step of 0.1 moves a box's side by a tenth. So its range
    is not that of all its values, but that of the ones which matter.
    """
    maps = [tensor for tensor in graph.activations if len(tensor.shape) == 4]
    axes = constant([1, 2], np.int32)
    reducers = {
        tensor: [Operator(kind, [tensor, axes], Tensor((1, tensor.shape[3]))) for kind in _REDUCTIONS]
        for tensor in maps
    }
    # Each map is reduced as soon as it is made, so that it can be freed.
    operators = list(reducers[graph.input])
    for operator in graph.operators:
        operators += [operator, *reducers.get(operator.output, ())]
    reduced = [reducers[tensor][kind].output for kind in range(len(_REDUCTIONS)) for tensor in maps]
    runner = LiteRtRunner(
        serialised(Graph(graph.input, operators, [*graph.outputs, *reduced])), usable_cpus()
    )

    rows = []
    needed = []
    for image in images:
        outputs = runner.channels_last(image)
        needed.append(list(map(_needed_range, heads, outputs)))
        rows.append(np.hstack(outputs[len(heads) :]).reshape(len(_REDUCTIONS), -1))
    lows, highs, means = np.stack(rows, axis=1)
    ends = np.cumsum([tensor.shape[3] for tensor in maps])[:-1]
    columns = (
        np.split(row, ends)
        for row in (lows.min(axis=0), highs.max(axis=0), means.mean(axis=0, dtype=np.float64))
    )
    statistics = dict(zip(maps, map(Statistics, *columns), strict=True))
    for padding in (one for one in graph.operators if one.kind == "PADV2"):
        statistics[padding.output] = statistics[padding.inputs[0]]  # Its border stands for −∞.
    for head, tensor, ranges in zip(heads, graph.outputs, np.stack(needed, axis=1), strict=True):
        if not head.new_coords:
            low, high, mean = statistics[tensor]
            statistics[tensor] = Statistics(
                np.maximum(low, ranges.min()), np.minimum(high, ranges.max()), mean
            )
    return statistics


def _needed_range(head: Head, output: Floats) -> tuple[float, float]:
    slots = output.reshape(-1, 5 + head.classes)
    objects = slots[head.squash(NumpyArithmetic(), slots[:, 4]) > _LEAST_OBJECTNESS]
    # A softmax depends on the differences between its highest values, wherever those lie.
    exact = np.append(objects[:, :4], objects[:, 5:].max(axis=1) if head.softmax else [])
    return exact.min(initial=_LOGITS[0]), exact.max(initial=_LOGITS[1])
