"""The weights that training starts from.

Batch norm hides a kernel's size from the network, but not from Adam, which moves every weight by about
the rate. So a kernel's size decides how fast its layer learns, and is set here.
"""

import math
from dataclasses import replace

import numpy as np

from anchorkit.geometry import Floats
from anchorkit.network import Head, Network
from anchorkit.network.weights import EPSILON, ConvWeights, Weights, random_weights
from anchorkit.training.losses.base import Loss

# Root mean squares of kernels.
_TRAINED_SIZE = 0.12
_NEW_SIZE = 0.05
_SPATIAL_SIZE = 0.1


def initial_weights(
    network: Network, trained: Weights, frozen: int, loss: type[Loss], rng: np.random.Generator
) -> Weights:
    """Return weights for every layer, with the `trained` ones where they fit. Other outputs start afresh."""
    weights = random_weights(network, rng)
    for layer in network.convolutions:
        new = weights[layer.index]
        if layer.normalised and layer.groups == layer.filters > 1 and layer.size > 1:
            weights[layer.index] = replace(new, kernel=_spatial_filters(new.kernel, rng))
        elif layer.normalised and trained:
            weights[layer.index] = replace(new, kernel=new.kernel * min(1, _NEW_SIZE / _size(new.kernel)))
    for head in network.heads:
        weights[head.index - 1] = _new_output(weights[head.index - 1], head, loss.initial_objectness(head))
    for index, given in trained.items():
        if given.kernel.shape == weights[index].kernel.shape:
            weights[index] = given if index < frozen else _resized(given, _TRAINED_SIZE)
    return weights


def _size(kernel: Floats) -> float:
    return math.sqrt(np.square(kernel, dtype=np.float64).mean())


def _resized(weights: ConvWeights, size: float) -> ConvWeights:
    """Rescale a kernel under batch norm to this size, without changing what the layer computes."""
    if weights.norm is None or not _size(weights.kernel) > 0:
        return weights
    gain = size / _size(weights.kernel)
    (scale, mean, variance) = weights.norm
    scale = scale * np.sqrt((variance + EPSILON / gain**2) / (variance + EPSILON))
    norm = np.stack([scale, mean * gain, variance * gain**2])
    return replace(weights, kernel=weights.kernel * gain, norm=norm)


def _spatial_filters(noise: Floats, rng: np.random.Generator) -> Floats:
    """Draw depthwise filters that, in turn, keep a map, blur it, and take its slope across and down.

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


def _new_output(weights: ConvWeights, head: Head, prior: float) -> ConvWeights:
    """Return an output layer whose boxes start at the anchors, with the confidence `prior`."""
    bias = np.zeros((len(head.mask), 5 + head.classes), np.float32)
    bias[:, 4] = math.log(prior / (1 - prior))
    bias[:, 5:] = -math.log(max(1, head.classes - 1))
    return replace(weights, kernel=weights.kernel * np.float32(0.05), bias=bias.ravel())
