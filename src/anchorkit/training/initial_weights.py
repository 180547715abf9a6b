"""The weights that training starts from.

Batch norm hides a kernel's size from the network, but not from Adam, which moves every weight by about
the rate. So a kernel's size decides how fast its layer learns, and is set here.
"""

import math
from dataclasses import replace

import numpy as np

from anchorkit.geometry import Floats
from anchorkit.network import Head, Model, Network, RegionHead
from anchorkit.network.architectures import DEFAULT_ARCHITECTURE
from anchorkit.network.weights import EPSILON, ConvWeights, random_weights
from anchorkit.training.recipe import FOR_DEFAULT_MODEL, Recipe
from anchorkit.training.start import Start

_OBJECTS_A_HEAD = 3  # what a new head expects to find in an image
_BARE_RATE = 0.3
# Root mean squares of kernels.
_TRAINED_SIZE = 0.12
_NEW_SIZE = 0.05
_SPATIAL_SIZE = 0.1


def initial_model(start: Start, network: Network, names: tuple[str, ...], rng: np.random.Generator) -> Model:
    """`network`, with the start's weights where they fit. A head for other classes starts afresh."""
    weights = random_weights(network, rng)
    for layer in network.convolutions:
        new = weights[layer.index]
        if layer.normalised and layer.groups == layer.filters > 1 and layer.size > 1:
            weights[layer.index] = replace(new, kernel=_spatial_filters(new.kernel, rng))
        elif layer.normalised and start.trained:
            weights[layer.index] = replace(new, kernel=new.kernel * min(1, _NEW_SIZE / _size(new.kernel)))
    for head in network.heads:
        weights[head.index - 1] = _quiet_output(weights[head.index - 1], head)
    for index, trained in start.trained.items():
        if trained.kernel.shape == weights[index].kernel.shape:
            weights[index] = trained if index < start.frozen else _resized(trained, _TRAINED_SIZE)
    return Model(network, weights, names)


def initial_recipe(start: Start) -> Recipe:
    """Trained layers without batch norm keep their size, which may be small, so then all learn slowly."""
    outputs = {head.index - 1 for head in start.network.heads}
    bare = any(layer.norm is None for index, layer in start.trained.items() if index not in outputs)
    recipe = FOR_DEFAULT_MODEL if start.name == DEFAULT_ARCHITECTURE and start.trained else Recipe()
    return replace(recipe, pretrained_rate=_BARE_RATE) if bare else recipe


def _size(kernel: Floats) -> float:
    return math.sqrt(np.square(kernel, dtype=np.float64).mean())


def _resized(weights: ConvWeights, size: float) -> ConvWeights:
    """The same function, from a kernel of this size if batch norm follows it."""
    if weights.norm is None or not _size(weights.kernel) > 0:
        return weights
    gain, (scale, mean, variance) = size / _size(weights.kernel), weights.norm
    scale = scale * np.sqrt((variance + EPSILON / gain**2) / (variance + EPSILON))
    norm = np.stack([scale, mean * gain, variance * gain**2])
    return replace(weights, kernel=weights.kernel * gain, norm=norm)


def _spatial_filters(noise: Floats, rng: np.random.Generator) -> Floats:
    """Depthwise filters that, in turn, keep a map, blur it, and take its slope across and down.

    Slopes tell a cell which way an object lies. Random filters scramble that, and take long to learn it.
    """
    filters, _, side, _ = noise.shape
    y, x = np.mgrid[:side, :side] - side // 2
    bell = np.exp(-(x * x + y * y) / 2 / rng.uniform(0.5, 1.4, (filters, 1, 1)) ** 2)
    signed = bell * rng.choice([-1, 1], (filters, 1, 1))
    kinds = np.stack([bell * (bell == 1), bell, x * signed, y * signed])
    chosen = kinds[np.arange(filters) % len(kinds), np.arange(filters)]
    chosen /= np.sqrt(np.square(chosen).mean(axis=(1, 2), keepdims=True))
    return (_SPATIAL_SIZE * (chosen[:, None] + 0.1 * noise / _size(noise))).astype(np.float32)


def _quiet_output(weights: ConvWeights, head: Head) -> ConvWeights:
    """An output layer that starts at the anchors, and expects a few objects an image."""
    bias = np.zeros((len(head.mask), 5 + head.classes), np.float32)
    # The region loss's gradient fades with the confidence, so that head starts less sure.
    prior = 0.05 if isinstance(head, RegionHead) else min(0.05, _OBJECTS_A_HEAD / head.slot_count)
    bias[:, 4] = math.log(prior / (1 - prior))
    bias[:, 5:] = -math.log(max(1, head.classes - 1))
    return replace(weights, kernel=weights.kernel * np.float32(0.05), bias=bias.ravel())
