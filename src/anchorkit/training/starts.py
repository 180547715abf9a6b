"""The network, the trained layers and the recipe that a new detector starts with."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from anchorkit.anchors.heads import idle_heads
from anchorkit.data import Dataset
from anchorkit.data.names import read_names
from anchorkit.errors import AnchorkitError, notices
from anchorkit.models import ModelSource
from anchorkit.models.recipe import Recipe
from anchorkit.models.table import YOLOX, BuiltIn
from anchorkit.network import Head, Model, Network
from anchorkit.network.store import names_beside
from anchorkit.network.weights import Weights, WeightsFile
from anchorkit.training.fitted_heads import no_box_suits, with_fitted_heads
from anchorkit.training.from_yolox import (
    adapted,
    backbone_layers,
    carried_outputs,
    has_yolox_stem,
    stem_layers,
    with_new_heads,
    with_only_heads,
    with_region_trunk,
)
from anchorkit.training.input_size import input_for
from anchorkit.training.options import TrainOptions

# Trained layers without batch norm keep their size, which may be small, so all trained layers learn slowly.
_RATE_WITHOUT_NORMS = 0.3


class Start(NamedTuple):
    """A network that fits the data, with the layers that start trained and the recipe that suits them."""

    network: Network
    trained: Weights
    frozen: int
    recipe: Recipe


def yolox_start(source: ModelSource, dataset: Dataset, options: TrainOptions, on_cpu: bool) -> Start:
    """Start from a YOLOX file, whose heads are rebuilt."""
    if not options.pretrained:
        remedy = "Leave out --no-pretrained, or give another --model."
        raise AnchorkitError(f"{source.name} trains only from its own weights", remedy)
    row = source.built_in or YOLOX
    coco = source.load()
    coco = coco.with_resize(input_for(row.sides, coco.network, dataset, options, on_cpu))
    if options.head == "region":
        coco = with_region_trunk(coco)
    elif options.anchors == "design" and (idle := idle_heads(coco.network, dataset.shapes(coco.resize))):
        notices.info(f"{no_box_suits(idle)} Such a head is left out; --anchors keep keeps it.")
        coco = with_only_heads(coco, [head for head in coco.network.heads if head not in idle])
    network = with_fitted_heads(with_new_heads(coco.network, options.head or "yolo"), dataset, options)
    frozen = _frozen_layers(network, coco.weights, options.freeze, stem_layers(network))
    start = adapted(coco, network, dataset, frozen)
    return Start(start.network, start.weights, frozen, row.recipe)


def darknet_start(source: ModelSource, dataset: Dataset, options: TrainOptions, on_cpu: bool) -> Start:
    """Start from a cfg or a built-in network, whose layers stay as they are."""
    row = source.built_in or BuiltIn(None)
    network = _network(source, dataset, options)
    trained = _trained_weights(source, network, dataset.names, options)
    network = network.with_resize(input_for(row.sides, network, dataset, options, on_cpu))
    if idle := idle_heads(network, dataset.shapes(network.resize)):
        notices.info(f"{no_box_suits(idle)} A model without such a head would be faster.")
    fitted = with_fitted_heads(network, dataset, options)
    outputs = network.output_convolutions
    # A run's folder has only its cfg to say that it began from YOLOX.
    if source.weights and trained and has_yolox_stem(network):
        row = replace(YOLOX, frozen=stem_layers(network))
        if outputs <= trained.keys():
            earlier = network.with_heads(classes=_classes_of(trained, network.heads[0]))
            names = names_beside(source.weights, None, earlier.classes)
            trained = {**trained, **carried_outputs(Model(earlier, trained, names), fitted, dataset.names)}
    elif source.weights and _has_other_names(source.weights, dataset.names):
        trained = {index: layer for index, layer in trained.items() if index not in outputs}
    frozen = _frozen_layers(network, trained, options.freeze, row.frozen)
    return Start(fitted, trained, frozen, _recipe(row, network, trained, frozen))


def _classes_of(trained: Weights, head: Head) -> int:
    return len(trained[head.index - 1].bias) // len(head.mask) - 5


def _has_other_names(weights: Path, names: tuple[str, ...]) -> bool:
    beside = weights.with_suffix(".names")
    return beside.exists() and read_names(beside) != names


def _network(source: ModelSource, dataset: Dataset, options: TrainOptions) -> Network:
    network = source.network(len(dataset.names))
    network.require_detector()
    if options.head not in (None, kind := network.heads[0].section.name):
        remedy = "Leave out --head: only a YOLOX model can be given another kind."
        raise AnchorkitError(f"{source.name} has a [{kind}] head", remedy)
    if not source.built_in:
        name = source.require_cfg().name
        notices.info(
            f"The cfg's batch, learning rate and augmentation are for Darknet; {name} trains with ours."
        )
    return network


def _trained_weights(
    source: ModelSource, network: Network, names: tuple[str, ...], options: TrainOptions
) -> Weights:
    """Return the layers that start trained, which may be none."""
    if not (options.weights or options.pretrained):
        return {}
    if source.published:
        return source.published_layers(network, names)
    if source.weights:
        if not options.weights:
            notices.info(f"Starting from {source.weights}.")
        stored = WeightsFile.read(source.weights)
        return stored.unpack(stored.with_its_classes(network), partial=True)
    return source.built_in.pretrained(network) if source.built_in and source.built_in.pretrained else {}


def _frozen_layers(network: Network, trained: Weights, freeze: int | str | None, usual: int) -> int:
    """Return how many first layers do not learn. `backbone` is YOLOX's, or else all before an output."""
    if freeze is None:
        return min(usual, max(trained, default=-1) + 1)
    untrained = [layer.index for layer in network.convolutions if layer.index not in trained]
    most = min([network.heads[0].index - 1, *untrained])
    text = str(freeze).lower()
    if text != "backbone" and not (text.isdecimal() and len(text) < 9 and int(text) <= most):
        remedy = f"Give `backbone`, or a number up to {most}: later layers are outputs, or start untrained."
        raise AnchorkitError(f"cannot freeze {freeze!r} layers", remedy)
    if text != "backbone":
        return int(text)
    return min(most, backbone_layers(network)) if has_yolox_stem(network) else most


def _recipe(row: BuiltIn, network: Network, trained: Weights, frozen: int) -> Recipe:
    if not trained:
        return Recipe()
    learning = trained.keys() - network.output_convolutions - set(range(frozen))
    if any(trained[index].norm is None for index in learning):
        return row.recipe.with_optimiser(pretrained_rate=_RATE_WITHOUT_NORMS)
    return row.recipe
