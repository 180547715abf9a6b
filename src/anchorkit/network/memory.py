"""The memory that a network's activations take."""

import math
from collections.abc import Collection, Hashable, Mapping, Sequence

from anchorkit.network.graph import Network
from anchorkit.network.heads import Head
from anchorkit.network.joins import Route
from anchorkit.network.layers import Cost, Dropout, Layer

VALUE_BYTES = {"float32": 4, "float16": 2, "int8": 1}


def peak_size[T: Hashable](
    steps: Sequence[tuple[Collection[T], T]], sizes: Mapping[T, int], outputs: Collection[T]
) -> int:
    """Return the most that is held at once, if each tensor is freed after its last use.

    Args:
        steps: The inputs and the output of each step, in order.
        sizes: The size of each tensor that counts. Those that no step makes are there from the start.
        outputs: The tensors that are never freed.
    """
    last_uses = {tensor: place for place, (inputs, made) in enumerate(steps) for tensor in (*inputs, made)}
    live = peak = sum(sizes[tensor] for tensor in sizes.keys() - {made for _, made in steps})
    for place, (inputs, made) in enumerate(steps):
        live += sizes.get(made, 0)
        peak = max(peak, live)
        freed = (one for one in {*inputs, made} if last_uses[one] == place and one not in outputs)
        live -= sum(sizes.get(one, 0) for one in freed)
    return peak


def peak_values(network: Network) -> int:
    """Return the most values that the input and the layers' outputs hold at once, for one image."""
    owners = {-1: -1}  # the layer whose tensor each one gives
    sizes = {-1: math.prod(network.layers[0].input_shape)}
    steps = []
    for layer in network.layers:
        inputs = [owners[source] for source in layer.inputs]
        owners[layer.index] = inputs[0] if _passes_on(layer) else layer.index
        if not _passes_on(layer):
            sizes[layer.index] = math.prod(layer.shape)
            steps.append((inputs, layer.index))
    return peak_size(steps, sizes, {owners[layer.index] for layer in network.outputs})


def _passes_on(layer: Layer) -> bool:
    if isinstance(layer, Route):
        return len(layer.inputs) == layer.groups == 1
    return isinstance(layer, Cost | Dropout | Head)
