"""Scaling the channels of each feature map to one range, without changing what the graph computes.

An INT8 tensor has one step for all its channels, so a channel with a tenth of the widest one's range keeps
under five bits. Here a convolution divides each channel by its range, and the next ones multiply it back
(Nagel and others, "Data-free quantization through weight equalization and bias correction", 2019).
That paper needs rectifiers between them. For x·σ(x), only the σ gets the true values, from one more MUL.
A channel whose x is mostly negative then still has a narrow x·σ(x), which a depthwise convolution would
magnify with its rounding. Before one of those, another MUL boosts such a channel's σ.
"""

from collections import Counter
from dataclasses import replace

import numpy as np

from anchorkit.backends.litert.graph import (
    CONVOLUTIONS,
    Graph,
    Grid,
    Operator,
    Tensor,
    constant,
    per_input_channel,
)
from anchorkit.backends.litert.statistics import Statistics
from anchorkit.geometry import Floats, Ints
from anchorkit.geometry.groups import joined

SATURATION = 6.3  # Beyond this, the INT8 form of σ is 0 or 1.
_RELU6 = 3
_LEAST_BOOST = 3  # A smaller gain is not worth a MUL.
_LARGEST_GATE = 2.2  # A boosted σ may reach this, which costs the other channels about a bit of theirs.
_WIDEST_RATIO = 256  # A channel that is almost always 0 is not stretched further, against its map's widest.
# Scaling a channel of these operators' first input scales that of their output alike.
_HOMOGENEOUS = (
    "PAD",
    "PADV2",
    "MAX_POOL_2D",
    "MEAN",
    "RESIZE_NEAREST_NEIGHBOR",
    "RELU",
    "LEAKY_RELU",
    "ADD",
    "MUL",
)


def equalised(graph: Graph, statistics: dict[Tensor, Statistics]) -> tuple[Graph, dict[Tensor, Statistics]]:
    """Return a graph with the same input and outputs, and its statistics."""
    readers = Counter(tensor for operator in graph.operators for tensor in operator.inputs)
    gates = {one for one in graph.operators if one.kind == "LOGISTIC" and readers[one.inputs[0]] > 1}
    statistics = dict(statistics)
    gated = {gate.inputs[0]: statistics[gate.inputs[0]] for gate in gates}
    for product in (one for one in graph.operators if one.kind == "MUL"):
        x = product.inputs[0]
        if x in gated and readers[x] == 2 and (statistics[product.output].low > -1).all():
            # This is swish or mish, which is 0 however far its input goes below the saturation.
            statistics[x] = statistics[x]._replace(low=np.maximum(statistics[x].low, -SATURATION))
    scales = _scales(graph, statistics, gates)
    boosts = {}
    for product in (one for one in graph.operators if one.kind == "MUL" and one.inputs[0] in gated):
        boost = _boost(statistics[product.output], statistics[product.inputs[1]], scales[product.output])
        if boost.max() >= _LEAST_BOOST and (chain := _chain_to_depthwise(graph, product.output)):
            boosts[product] = boost
            scales |= {tensor: scales[tensor] / boost for tensor in chain}
    statistics = {tensor: Statistics(*np.divide(own, scales[tensor])) for tensor, own in statistics.items()}
    operators = []
    for operator in graph.operators:
        x = operator.inputs[0]
        if operator.kind in CONVOLUTIONS:
            operator = _rescaled(operator, scales[x], scales[operator.output])
        elif operator in gates and (scales[x] != 1).any():
            operators.append(Operator("MUL", [x, _factors(scales[x])], restored := Tensor(x.shape)))
            statistics[restored] = gated[x]
            operator = replace(operator, inputs=[restored])
        elif operator in boosts:
            gate, factors = operator.inputs[1], constant(boosts[operator], np.int8, Grid(np.ones(1)))
            operators.append(Operator("MUL", [gate, factors], boosted := Tensor(x.shape)))
            statistics[boosted] = Statistics(*np.multiply(statistics[gate], boosts[operator]))
            operator = replace(operator, inputs=[x, boosted])
        operators.append(operator)
    return graph._replace(operators=operators), statistics


def _factors(values: Floats) -> Tensor:
    """Return positive factors as an INT8 constant, with all 255 of its levels above zero."""
    step = np.float32(values.max() / 255)
    return constant((values / step).round() - 128, np.int8, Grid(np.array([step]), -128))


def _chain_to_depthwise(graph: Graph, tensor: Tensor) -> list[Tensor]:
    """Return the map and any padded copy, if only a depthwise convolution reads them, or else nothing."""
    match [one for one in graph.operators if tensor in one.inputs]:
        case [Operator(kind="PAD", output=padded)]:
            rest = _chain_to_depthwise(graph, padded)
            return rest and [tensor, *rest]
        case [Operator(kind="DEPTHWISE_CONV_2D")]:
            return [tensor]
    return []


def _boost(product: Statistics, gate: Statistics, scales: Floats) -> Ints:
    """Return the whole number by which each channel of x·σ(x) can grow, and still fit its map's range."""
    used = np.maximum(product.high, -2 * product.low) / scales
    room = np.minimum(1 / np.maximum(used, 1e-6), _LARGEST_GATE / np.maximum(gate.high, 1e-6))
    return room.clip(1, 127).astype(np.int64)


def _scales(graph: Graph, statistics: dict[Tensor, Statistics], gates: set[Operator]) -> dict[Tensor, Floats]:
    """Return what each channel of each map is divided by."""
    channels, fixed = _shared_channels(graph, list(statistics), gates)
    ranges = np.zeros(sum(map(len, channels.values())))
    for tensor, (low, high, _) in statistics.items():
        own = np.maximum(-low, high)
        np.maximum.at(ranges, channels[tensor], np.maximum(own, own.max() / _WIDEST_RATIO))
    for gate in gates:  # These factors are stored as INT8.
        gated = channels[gate.inputs[0]]
        unit = max(ranges[gated].max(), 1e-3) / 255
        ranges[gated] = unit * np.ceil(ranges[gated] / unit - 1e-6).clip(1, 255)
    ranges[fixed] = 1
    ranges[ranges == 0] = 1
    return {tensor: ranges[own] for tensor, own in channels.items()}


def _shared_channels(
    graph: Graph, maps: list[Tensor], gates: set[Operator]
) -> tuple[dict[Tensor, Ints], Ints]:
    """Give one number to the channels that must share a scale, and list those that must keep theirs."""
    starts = np.cumsum([0, *(tensor.shape[3] for tensor in maps)])
    numbers = dict(zip(maps, map(np.arange, starts, starts[1:]), strict=False))
    pairs = [np.zeros((2, 0), np.int64)]
    fixed = [graph.input, *graph.outputs]
    for operator in graph.operators:
        inputs = [tensor for tensor in operator.inputs if tensor in numbers]
        output = operator.output
        if operator.kind in CONVOLUTIONS:
            fixed += [output] * (operator.options["fusedActivationFunction"] == _RELU6)
        elif operator.kind == "CONCATENATION":
            pairs.append(np.stack([np.hstack([numbers[one] for one in inputs]), numbers[output]]))
        elif operator.kind == "SLICE":
            start = np.asarray(operator.inputs[1].data)[3]
            pairs.append(np.stack([numbers[inputs[0]][start:][: output.shape[3]], numbers[output]]))
        elif operator.kind in _HOMOGENEOUS and inputs[0].shape[3] == output.shape[3]:
            scaled = inputs if operator.kind == "ADD" else inputs[:1]
            pairs += [np.stack([numbers[one], numbers[output]]) for one in scaled]
            fixed += inputs[len(scaled) :]
        else:
            fixed += [output] if operator in gates else [*inputs, output]
    groups = joined(np.arange(starts[-1]), *np.hstack(pairs))
    unscaled = np.hstack([numbers[tensor] for tensor in fixed if tensor in numbers])
    return {tensor: groups[own] for tensor, own in numbers.items()}, groups[unscaled]


def _rescaled(convolution: Operator, before: Floats, after: Floats) -> Operator:
    """Return the convolution for an input that is divided by `before`, and an output divided by `after`."""
    x, kernel, bias = convolution.inputs
    per_filter = after if convolution.kind == "DEPTHWISE_CONV_2D" else after[:, None, None, None]
    weights = np.asarray(kernel.data) * (per_input_channel(convolution, before) / per_filter).astype(
        np.float32
    )
    return replace(convolution, inputs=[x, constant(weights), constant(np.asarray(bias.data) / after)])
