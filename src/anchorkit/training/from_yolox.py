"""A YOLOX model, made ready to learn other classes without changing the boxes that it finds."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from torch import Tensor

from anchorkit.backends.pytorch import TorchNetwork
from anchorkit.data import Dataset
from anchorkit.geometry import Anchors, Floats
from anchorkit.media.images import fit, read_image
from anchorkit.network import Head, Model, Network
from anchorkit.network.cfg import section
from anchorkit.network.weights import EPSILON, ConvWeights

_STEM_KERNEL = 6
_FIRST_LEARNING_STRIDE = 8
_SAMPLED_IMAGES = 24  # for batch norm's first statistics
# With this `scale_x_y` a cell can reach the centres in its neighbours, where the sigmoid is still straight.
_SCALE_XY = 6
_REGION_STRIDE = 16
_REGION_ANCHORS = 5


def has_yolox_stem(network: Network) -> bool:
    """Whether a network starts as an imported YOLOX does, as do the runs that began from one."""
    return any(first.size == _STEM_KERNEL and not first.normalised for first in network.convolutions[:1])


def stem_layers(network: Network) -> int:
    """Return how many layers come before stride 8. They hold general features, and cost most to train."""
    width = network.resize.size.width / _FIRST_LEARNING_STRIDE
    return next(layer.index for layer in network.layers if layer.shape.width <= width)


def with_region_trunk(model: Model) -> Model:
    """Return the model with only the head that becomes a `[region]` one, and the layers that it needs."""
    return with_only_heads(
        model, [head for head in model.network.heads if head.mean_stride == _REGION_STRIDE]
    )


def with_new_heads(network: Network, kind: str) -> Network:
    """Return the network with `yolo` or `region` heads that are fit to train, and undesigned anchors."""
    if kind == "yolo":
        options = {"scale_x_y": _SCALE_XY}
        # Every anchor starts from the same output, and two or three a head did no better on Aquarium.
        sides_in_cells = np.ones(1)
    else:
        options = {"coords": 4, "softmax": 1, "bias_match": 1, "rescore": 1}
        sides_in_cells = np.geomspace(1.5, 6, _REGION_ANCHORS)
    sections = list(network.sections)
    for head in network.heads:
        sections[head.index + 1] = section(kind, classes=head.classes, num=1, anchors="1,1", **options)
    shapes = np.vstack([np.outer(sides_in_cells, head.stride) for head in network.heads])
    masks = np.arange(len(shapes)).reshape(len(network.heads), -1)
    return Network(sections).with_heads(
        anchors=Anchors(shapes, network.resize, tuple(map(tuple, masks.tolist())))
    )


def adapted(coco: Model, network: Network, dataset: Dataset, frozen: int) -> Model:
    """Return `network`, which has the layers of `coco` but other heads, with weights that find its boxes.

    An export has batch norm folded away, and learns far worse without it. So it is put back in the layers
    that will learn, with the statistics of some of the user's images. Each layer computes what it did.
    """
    outputs = {head.index - 1 for head in network.heads}
    learning = [index for index in coco.weights if index >= frozen and index not in outputs]
    sections = list(network.sections)
    weights = dict(coco.weights)
    moments = _output_moments(coco, dataset, learning)
    for index, (mean, variance) in moments.items():
        weights[index] = _with_batch_norm(weights[index], mean, variance)
        sections[index + 1] = sections[index + 1].updated(batch_normalize=1)
    for old, new in zip(coco.network.heads, network.heads, strict=True):
        weights[new.index - 1] = _output_layer(coco.weights[old.index - 1], old, new)
    return Model(Network(sections), weights, dataset.names)


def with_only_heads(model: Model, kept: Sequence[Head]) -> Model:
    """Return the model with only these heads, and the layers that they need."""
    layers = model.network.layers
    needed = {head.index for head in kept}
    for layer in reversed(layers):
        if layer.index in needed:
            needed.update(source for source in layer.inputs if source >= 0)
    places = {old: new for new, old in enumerate(sorted(needed))}
    sections = [model.network.sections[0]]
    for old, new in places.items():
        part = layers[old].section
        for key in part.options.keys() & {"layers", "from"}:
            offsets = [places[source] - new for source in layers[old].references(key)]
            part = part.updated(**{key: ",".join(map(str, offsets))})
        sections.append(part)
    weights = {places[old]: layer for old, layer in model.weights.items() if old in needed}
    return replace(model, network=Network(sections), weights=weights)


def _with_batch_norm(folded: ConvWeights, mean: Floats, variance: Floats) -> ConvWeights:
    """Unfold a layer whose outputs have these moments. Its filters get one size, to suit one rate."""
    gain = 1 / np.sqrt(np.square(folded.kernel).mean(axis=(1, 2, 3)) + 1e-12)
    scale = np.sqrt(variance + EPSILON / gain**2)
    norm = np.stack([scale, (mean - folded.bias) * gain, variance * gain**2])
    return ConvWeights(folded.kernel * gain[:, None, None, None], mean, norm)


def _output_moments(model: Model, dataset: Dataset, layers: list[int]) -> dict[int, Floats]:
    """Return the 2×filters means and variances of these convolutions' outputs, before their activations."""
    seen: dict[int, list[Tensor]] = {index: [] for index in layers}

    def record(index: int, _module: object, _input: object, output: Tensor) -> None:
        seen[index].append(torch.stack([output.mean((0, 2, 3)), output.square().mean((0, 2, 3))]))

    net = TorchNetwork(model)
    for index in layers:
        net.blocks[str(index)].register_forward_hook(partial(record, index))
    for path in dataset.sample(_SAMPLED_IMAGES).image_paths:
        net.predict(fit(read_image(path), model.resize)[None])
    moments = {}
    for index, by_image in seen.items():
        mean, square = torch.stack(by_image).mean(0).numpy()
        moments[index] = np.stack([mean, np.maximum(square - mean**2, 0)])
    return moments


def _output_layer(trained: ConvWeights, old: Head, new: Head) -> ConvWeights:
    """Give each anchor the trained box and objectness, moved to predict the same. Classes start level."""
    shape = len(new.mask), 5 + new.classes
    kernel = np.zeros((*shape, *trained.kernel.shape[1:]), np.float32)
    bias = np.full(shape, -np.log(max(1, new.classes - 1)), np.float32)
    kernel[:, :5] = trained.kernel[:5]
    bias[:, :5] = trained.bias[:5]
    kernel[:, :2] *= old.scale_xy / new.scale_xy
    bias[:, :2] *= old.scale_xy / new.scale_xy
    bias[:, 2:4] += np.log(old.anchors / new.anchors)
    return ConvWeights(kernel.reshape(-1, *kernel.shape[2:]), bias.ravel())
