"""Weights that compute the same faster, for the graphs that we run ourselves."""

from dataclasses import replace

import numpy as np

from anchorkit.network import Model, Network, joins, layers
from anchorkit.network.layers import Convolution, Layer
from anchorkit.network.weights import ConvWeights

_LANES = 8  # the channels in a vector; runtimes leave their fast kernels for other counts


def streamlined(model: Model) -> Model:
    """For `raw_graph` alone: the arrays no longer have the cfg's shapes, and some layers have none."""
    network, weights = model.network, {index: layer.folded() for index, layer in model.weights.items()}
    readers: dict[int, list[Layer]] = {}
    for layer in network.layers:
        for source in layer.inputs:
            readers.setdefault(source, []).append(layer)
    for family in _families(network):
        _pad(family, network, readers, weights)
    for head in network.heads:
        first, second = network.layers[head.index - 2], network.layers[head.index - 1]
        if (
            head.index > 1
            and _is_linear_mix(first)
            and _is_linear_mix(second)
            and readers[first.index] == [second]
        ):
            weights[second.index] = _product(weights.pop(first.index), weights[second.index])
    return replace(model, weights=weights)


def _keeps_channels(layer: Layer) -> bool:
    if isinstance(layer, joins.Shortcut):
        return all(other == layer.shape for other in layer.others)
    return isinstance(layer, layers.Dropout | layers.MaxPool)


def _is_dense(layer: Layer) -> bool:
    return isinstance(layer, Convolution) and layer.groups == 1


def _is_linear_mix(layer: Layer) -> bool:
    """A 1×1 convolution without an activation, which does not narrow its input: two of them make one."""
    return (
        isinstance(layer, Convolution)
        and (layer.size, layer.stride, layer.padding, layer.groups, layer.activation)
        == (1, 1, 0, 1, "linear")
        and layer.filters >= layer.kernel_shape[1]
    )


def _families(network: Network) -> set[frozenset[int]]:
    """Sets of layers that must all have the same channels."""
    family = {-1: frozenset([-1])}
    for layer in network.layers:
        joined = frozenset([layer.index]).union(*(family[i] for i in layer.inputs if _keeps_channels(layer)))
        family |= dict.fromkeys(joined, joined)
    return {members for members in family.values() if -1 not in members}


def _pad(
    family: frozenset[int], network: Network, readers: dict[int, list[Layer]], weights: dict[int, ConvWeights]
) -> None:
    """Add channels that nothing reads, if only dense convolutions make and read the family's."""
    makers = {network.layers[index] for index in family if not _keeps_channels(network.layers[index])}
    users = {one for index in family for one in readers.get(index, []) if not _keeps_channels(one)}
    more = -network.layers[min(family)].shape.channels % _LANES
    if not more or not all(map(_is_dense, makers | users)):
        return
    for layer in makers:
        old = weights[layer.index]
        weights[layer.index] = ConvWeights(
            np.pad(old.kernel, [(0, more), *[(0, 0)] * 3]), np.pad(old.bias, (0, more))
        )
    for layer in users:
        old = weights[layer.index]
        weights[layer.index] = replace(old, kernel=np.pad(old.kernel, [(0, 0), (0, more), (0, 0), (0, 0)]))


def _product(first: ConvWeights, second: ConvWeights) -> ConvWeights:
    mix = second.kernel[:, :, 0, 0]
    return ConvWeights((mix @ first.kernel[:, :, 0, 0])[:, :, None, None], mix @ first.bias + second.bias)
