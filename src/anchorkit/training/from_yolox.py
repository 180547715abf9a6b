"""A YOLOX model, made ready to learn other classes without changing the boxes that it finds."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from torch import Tensor

from anchorkit.backends.pytorch import TorchNetwork
from anchorkit.data import Dataset
from anchorkit.data.names import numbered_names, numbers_of
from anchorkit.geometry import Anchors, Floats, Ints
from anchorkit.media.images import fit
from anchorkit.media.reduced import read_reduced
from anchorkit.network import Head, Model, Network
from anchorkit.network.cfg import section
from anchorkit.network.layers import Upsample
from anchorkit.network.weights import EPSILON, ConvWeights, Weights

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
    width = network.resize.size.width
    return next(
        one.index for one in network.layers if round(width / one.shape.width) >= _FIRST_LEARNING_STRIDE
    )


def backbone_layers(network: Network) -> int:
    """Return how many layers come before the neck, which starts with a convolution and an upsampling."""
    return next((one.index - 1 for one in network.layers if isinstance(one, Upsample)), len(network.layers))


def with_region_trunk(model: Model) -> Model:
    """Return the model with only the head that becomes a `[region]` one, and the layers that it needs."""
    nearest = min(model.network.heads, key=lambda head: abs(head.mean_stride - _REGION_STRIDE))
    return with_only_heads(model, [nearest])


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
    outputs = network.output_convolutions
    # The first layer stays folded even if it learns, since `has_yolox_stem` goes by that.
    learning = [index for index in coco.weights if index >= max(1, frozen) and index not in outputs]
    sections = list(network.sections)
    weights = dict(coco.weights)
    moments = _output_moments(coco, dataset, learning)
    for index, (mean, variance) in moments.items():
        weights[index] = _with_batch_norm(weights[index], mean, variance)
        sections[index + 1] = sections[index + 1].updated(batch_normalize=1)
    weights |= carried_outputs(coco, network, dataset.names)
    return Model(Network(sections), weights, dataset.names)


def carried_outputs(trained: Model, network: Network, names: tuple[str, ...]) -> Weights:
    """Return output layers for the anchors and classes of `network` that predict what the trained ones do.

    A class that the trained model has under the same name keeps its output, and the others start level.
    """
    by_position = trained.names == numbered_names(len(names))
    known = np.arange(len(names)) if by_position else np.array(numbers_of(names, trained.names))
    return {
        new.index - 1: _output_layer(trained.weights[old.index - 1], old, new, known)
        for old, new in zip(trained.network.heads, network.heads, strict=True)
    }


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
        pixels, source = read_reduced(path, model.resize.side)
        net.predict(fit(pixels, model.resize, source)[None])
    moments = {}
    for index, by_image in seen.items():
        mean, square = torch.stack(by_image).mean(0).numpy()
        moments[index] = np.stack([mean, np.maximum(square - mean**2, 0)])
    return moments


def _output_layer(trained: ConvWeights, old: Head, new: Head, known: Ints) -> ConvWeights:
    """`known` has the trained number of each new class, or −1. A lone trained anchor serves all new ones."""
    old_kernel = trained.kernel.reshape(len(old.mask), -1, *trained.kernel.shape[1:])
    old_bias = trained.bias.reshape(len(old.mask), -1)
    shape = len(new.mask), 5 + new.classes
    kernel = np.zeros((*shape, *trained.kernel.shape[1:]), np.float32)
    bias = np.full(shape, -np.log(max(1, new.classes - 1)), np.float32)
    sources = np.concatenate([np.arange(5), np.where(known >= 0, 5 + known, -1)])
    kept = sources >= 0
    kernel[:, kept] = old_kernel[:, sources[kept]]
    bias[:, kept] = old_bias[:, sources[kept]]
    kernel[:, :2] *= old.scale_xy / new.scale_xy
    bias[:, :2] *= old.scale_xy / new.scale_xy
    bias[:, 2:4] += np.log(old.anchors / new.anchors)
    return ConvWeights(kernel.reshape(-1, *kernel.shape[2:]), bias.ravel())
