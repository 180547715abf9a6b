"""Weights that compute the same faster, for the graphs that we run ourselves."""

from dataclasses import replace

import numpy as np

from anchorkit.network import Model, Network, joins, layers
from anchorkit.network.layers import Convolution, Layer
from anchorkit.network.weights import ConvWeights

_LANES = 8  # the channels in a vector; runtimes leave their fast kernels for other counts


def streamlined(model: Model) -> Model:
    """Pad channels to whole vectors, and merge linear 1×1 convolutions before a head.

    The result is only for `raw_graph`: its arrays no longer have the cfg's shapes, and some layers have none.
    """
    network = model.network
    weights = {index: layer.folded() for index, layer in model.weights.items()}
    readers: dict[int, list[Layer]] = {}
    for layer in network.layers:
        for source in layer.inputs:
            readers.setdefault(source, []).append(layer)
    for family in _families(network):
        _pad(family, network, readers, weights)
    for head in network.heads:
        first, second = network.layers[head.index - 2], network.layers[head.index - 1]
        adjacent = head.index > 1 and readers.get(first.index) == [second]
        if adjacent and _is_linear_mix(first) and _is_linear_mix(second):
            weights[second.index] = _product(weights.pop(first.index), weights[second.index])
    return replace(model, weights=weights)


def _keeps_channels(layer: Layer) -> bool:
    if isinstance(layer, joins.Shortcut):
        return all(other == layer.shape for other in layer.others)
    return isinstance(layer, layers.Dropout | layers.MaxPool)


def _is_dense(layer: Layer) -> bool:
    return isinstance(layer, Convolution) and layer.groups == 1


def _is_linear_mix(layer: Layer) -> bool:
    """Tell whether this is a linear 1×1 convolution that keeps or widens its input. Two such make one."""
    if not isinstance(layer, Convolution) or layer.activation != "linear":
        return False
    pointwise = (layer.size, layer.stride, layer.padding, layer.groups) == (1, 1, 0, 1)
    return pointwise and layer.filters >= layer.kernel_shape[1]


def _families(network: Network) -> set[frozenset[int]]:
    """Return the sets of layers that must all have the same channels."""
    family = {-1: frozenset([-1])}
    for layer in network.layers:
        joined = frozenset([layer.index]).union(*(family[i] for i in layer.inputs if _keeps_channels(layer)))
        family |= dict.fromkeys(joined, joined)
    return {members for members in family.values() if -1 not in members}


def _pad(
    family: frozenset[int], network: Network, readers: dict[int, list[Layer]], weights: dict[int, ConvWeights]
) -> None:
    """Add channels that nothing reads, if only dense convolutions write and read this family's outputs."""
    makers = {network.layers[index] for index in family if not _keeps_channels(network.layers[index])}
    users = {one for index in family for one in readers.get(index, []) if not _keeps_channels(one)}
    more = -network.layers[min(family)].shape.channels % _LANES
    if not more or not all(map(_is_dense, makers | users)):
        return
    for layer in makers:
        old = weights[layer.index]
        kernel = np.pad(old.kernel, [(0, more), (0, 0), (0, 0), (0, 0)])
        weights[layer.index] = ConvWeights(kernel, np.pad(old.bias, (0, more)))
    for layer in users:
        old = weights[layer.index]
        weights[layer.index] = replace(old, kernel=np.pad(old.kernel, [(0, 0), (0, more), (0, 0), (0, 0)]))


def _product(first: ConvWeights, second: ConvWeights) -> ConvWeights:
    mix = second.kernel[:, :, 0, 0]
    return ConvWeights((mix @ first.kernel[:, :, 0, 0])[:, :, None, None], mix @ first.bias + second.bias)
