"""A float graph turned wholly into 8 bits, by LiteRT's quantisation specification."""

from dataclasses import replace

import numpy as np

from anchorkit.backends.litert.equalise import SATURATION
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
from anchorkit.geometry import Floats
from anchorkit.geometry.groups import joined

# These only choose among values, so their inputs and output must have one grid.
_MOVERS = (
    *("CONCATENATION", "GATHER", "MAX_POOL_2D", "MINIMUM", "PAD", "PADV2", "RESHAPE"),
    *("RESIZE_NEAREST_NEIGHBOR", "SLICE", "SPACE_TO_DEPTH"),
)
_FIXED_OUTPUTS = {"LOGISTIC": Grid(np.array([1 / 256]), -128), "TANH": Grid(np.array([1 / 128]), 0)}
_LEAST_RANGE = 1e-3


def int8_graph(graph: Graph, statistics: dict[Tensor, Statistics]) -> Graph:
    """Return the graph with INT8 activations, kernels, input and outputs. Its biases are INT32."""
    grids = _grids(graph, statistics)
    tensors = {tensor: Tensor(tensor.shape, np.int8, grid=grid) for tensor, grid in grids.items()}
    operators = []
    for operator in graph.operators:
        output = tensors[operator.output]
        if operator.kind in CONVOLUTIONS:
            x = operator.inputs[0]
            inputs = [tensors[x], *_arrays(operator, float(grids[x].steps[0]), statistics[x].mean)]
        else:
            shared = output.grid if operator.kind in _MOVERS else None
            inputs = [tensors.get(tensor) or _constant(tensor, shared) for tensor in operator.inputs]
        fixed = _FIXED_OUTPUTS.get(operator.kind)
        if fixed and output.grid is not fixed:
            inner = Tensor(output.shape, np.int8, grid=fixed)
            operators += [
                replace(operator, inputs=inputs, output=inner),
                Operator("QUANTIZE", [inner], output),
            ]
        else:
            operators.append(replace(operator, inputs=inputs, output=output))
    return Graph(tensors[graph.input], operators, [tensors[tensor] for tensor in graph.outputs])


def _grids(graph: Graph, statistics: dict[Tensor, Statistics]) -> dict[Tensor, Grid]:
    """Return each activation's grid, which spans the values of all the tensors that share it."""
    numbers = {tensor: number for number, tensor in enumerate(graph.activations)}
    pairs = [
        (numbers[tensor], numbers[operator.output])
        for operator in graph.operators
        for tensor in operator.inputs
        if operator.kind in _MOVERS and tensor in numbers
    ]
    groups = joined(np.arange(len(numbers)), *np.array(pairs, np.int64).reshape(-1, 2).T)
    read_in_full = {
        tensor for one in graph.operators if one.kind not in _FIXED_OUTPUTS for tensor in one.inputs
    }
    lows = np.zeros(len(numbers))
    highs = np.zeros(len(numbers))
    highs[0] = 1  # The input's pixels may be brighter than any that were measured.
    for tensor, (low, high, _) in statistics.items():
        limit = np.inf if tensor in read_in_full or tensor in graph.outputs else SATURATION
        group = groups[numbers[tensor]]
        lows[group] = min(lows[group], max(float(low.min()), -limit))
        highs[group] = max(highs[group], min(float(high.max()), limit))
    grids = {
        tensor: _spanning(lows[group], highs[group]) for tensor, group in zip(numbers, groups, strict=True)
    }
    moved = {tensor for one in graph.operators if one.kind in _MOVERS for tensor in one.inputs}
    fixed = (one for one in graph.operators if one.kind in _FIXED_OUTPUTS and one.output not in moved)
    return grids | {one.output: _FIXED_OUTPUTS[one.kind] for one in fixed}


def _spanning(low: float, high: float) -> Grid:
    """Return the grid of 256 levels over a range that holds 0."""
    step = np.float32(max(high - low, _LEAST_RANGE) / 255)
    return Grid(np.array([step]), round(-low / step) - 128)


def _constant(tensor: Tensor, grid: Grid | None) -> Tensor:
    """Put a float constant on the given grid, or else on its own. Shapes and indices stay as they are."""
    if tensor.dtype != np.float32:
        return tensor
    values = np.asarray(tensor.data, np.float64)
    grid = grid or _spanning(values.min(initial=0), values.max(initial=0))
    return constant((values / grid.steps + grid.zero).round().clip(-128, 127), np.int8, grid)


def _arrays(convolution: Operator, input_step: float, input_means: Floats) -> tuple[Tensor, Tensor]:
    """Return the kernel and the bias, with a step for each filter. The bias undoes their mean error."""
    kernel, bias = (np.asarray(tensor.data) for tensor in convolution.inputs[1:])
    axis = 3 if convolution.kind == "DEPTHWISE_CONV_2D" else 0
    others = tuple({0, 1, 2, 3} - {axis})
    # The bias must fit 32 bits, even in a filter whose weights are nearly 0.
    steps = np.maximum(np.abs(kernel).max(axis=others) / 127, np.abs(bias) / input_step / 2**30 + 1e-12)
    steps = steps.astype(np.float32)
    levels = (kernel / np.expand_dims(steps, others)).round()
    errors = levels * np.expand_dims(steps, others) - kernel
    bias = bias - (errors * per_input_channel(convolution, input_means).astype(np.float32)).sum(axis=others)
    bias_steps = steps * np.float32(input_step)
    return (
        constant(levels, np.int8, Grid(steps, axis=axis)),
        constant((bias / bias_steps).round(), np.int32, Grid(bias_steps)),
    )
