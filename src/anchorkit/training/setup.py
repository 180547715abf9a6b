"""A new detector, fitted to its data: the starting weights, the input size, the anchors and the recipe."""

import math
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from anchorkit.anchors.heads import design_for_network, idle_heads
from anchorkit.anchors.population import Population, usable_boxes
from anchorkit.anchors.scoring import score
from anchorkit.data import Dataset
from anchorkit.data.names import read_names
from anchorkit.errors import AnchorkitError, notices
from anchorkit.geometry import Anchors, Resize
from anchorkit.models import ModelSource
from anchorkit.models.recipe import Recipe, Sides
from anchorkit.models.table import YOLOX, BuiltIn
from anchorkit.network import Head, Model, Network
from anchorkit.network.weights import Weights, WeightsFile
from anchorkit.training.default_model import starting_model
from anchorkit.training.from_yolox import (
    adapted,
    has_yolox_stem,
    stem_layers,
    with_new_heads,
    with_only_heads,
    with_region_trunk,
)
from anchorkit.training.initial_weights import initial_weights
from anchorkit.training.input_size import choose_resize
from anchorkit.training.losses import loss_type
from anchorkit.training.mirroring import mirror_conflict
from anchorkit.training.options import TrainOptions
from anchorkit.training.task import Setup

# Trained layers without batch norm keep their size, which may be small, so all trained layers learn slowly.
_RATE_WITHOUT_NORMS = 0.3


class _Start(NamedTuple):
    """A network that fits the data, with the layers that start trained and the recipe that suits them."""

    network: Network
    trained: Weights
    frozen: int
    recipe: Recipe


def set_up_detector(dataset: Dataset, options: TrainOptions, *, on_cpu: bool) -> Setup:
    """Return the model and the recipe that a new run starts with, for a cleaned training split."""
    source, stand_in_note = starting_model(options)
    start = _yolox_start if source.yolox else _darknet_start
    network, trained, frozen, recipe = start(source, dataset, options, on_cpu)
    network, mirroring_note = _with_mirroring(network, dataset, options)
    recipe = replace(recipe, loss=replace(recipe.loss, name=options.loss or recipe.loss.name))
    if not options.augment:
        recipe = recipe.without_augmentation()
    loss = loss_type(network, recipe.loss.name)
    weights = initial_weights(network, trained, frozen, loss, np.random.default_rng(options.seed))
    chosen = {
        "model": options.model or source.name,
        "head": network.heads[0].section.name,
        "loss": recipe.loss.name,
        "size": network.resize.size,
        "resize": network.resize.mode,
        "flip": network.flip,
    }
    notes = tuple(note for note in (stand_in_note, mirroring_note) if note)
    model = Model(network, weights, dataset.names)
    return Setup(model, loss.adapt(recipe), chosen, frozen, tuple(trained), notes)


def _yolox_start(source: ModelSource, dataset: Dataset, options: TrainOptions, on_cpu: bool) -> _Start:
    if not options.pretrained:
        remedy = "Leave out --no-pretrained, or give another --model."
        raise AnchorkitError(f"{source.name} trains only from its own weights", remedy)
    row = source.built_in or YOLOX
    coco = source.load()
    coco = coco.with_resize(_resize(row.sides, coco.network, dataset, options, on_cpu))
    if options.head == "region":
        coco = with_region_trunk(coco)
    elif options.anchors == "design" and (idle := idle_heads(coco.network, dataset.shapes(coco.resize))):
        notices.info(f"{_no_box_suits(idle)} Such a head is left out; --anchors keep keeps it.")
        coco = with_only_heads(coco, [head for head in coco.network.heads if head not in idle])
    network = _fitted(with_new_heads(coco.network, options.head or "yolo"), dataset, options)
    frozen = _frozen_layers(network, coco.weights, options.freeze, stem_layers(network))
    start = adapted(coco, network, dataset, frozen)
    return _Start(start.network, start.weights, frozen, row.recipe)


def _darknet_start(source: ModelSource, dataset: Dataset, options: TrainOptions, on_cpu: bool) -> _Start:
    row = source.built_in or BuiltIn(None)
    network = _network(source, dataset, options)
    trained = _trained_weights(source, network, dataset.names, options)
    frozen = _frozen_layers(network, trained, options.freeze, row.frozen)
    network = network.with_resize(_resize(row.sides, network, dataset, options, on_cpu))
    if idle := idle_heads(network, dataset.shapes(network.resize)):
        notices.info(f"{_no_box_suits(idle)} A model without such a head would be faster.")
    return _Start(_fitted(network, dataset, options), trained, frozen, _recipe(row, network, trained))


def _no_box_suits(heads: list[Head]) -> str:
    return f"No box suits a head of stride {' or '.join(f'{head.mean_stride:g}' for head in heads)}."


def _fitted(network: Network, dataset: Dataset, options: TrainOptions) -> Network:
    return _with_anchors(network, dataset, options).with_heads(classes=len(dataset.names))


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
        return _read_trained(source.weights, network, names)
    return source.built_in.pretrained(network) if source.built_in and source.built_in.pretrained else {}


def _read_trained(path: Path, network: Network, names: tuple[str, ...]) -> Weights:
    """Read a file's layers. Its outputs are left out if the names beside it are those of other classes."""
    stored = WeightsFile.read(path)
    trained = stored.unpack(stored.with_its_classes(network), partial=True)
    beside = path.with_suffix(".names")
    if beside.exists() and read_names(beside) != names:
        for head in network.heads:
            trained.pop(head.index - 1, None)
    return trained


def _frozen_layers(network: Network, trained: Weights, freeze: int | str | None, usual: int) -> int:
    """Return how many first layers do not learn. `backbone` is all that start trained, up to an output."""
    if freeze is None:
        return min(usual, max(trained, default=-1) + 1)
    untrained = [layer.index for layer in network.convolutions if layer.index not in trained]
    most = min([network.heads[0].index - 1, *untrained])
    text = str(freeze).lower()
    if text != "backbone" and not (text.isdecimal() and len(text) < 9 and int(text) <= most):
        remedy = f"Give `backbone`, or a number up to {most}: later layers are outputs, or start untrained."
        raise AnchorkitError(f"cannot freeze {freeze!r} layers", remedy)
    return most if text == "backbone" else int(text)


def _recipe(row: BuiltIn, network: Network, trained: Weights) -> Recipe:
    if not trained:
        return Recipe()
    if has_yolox_stem(network):  # A run's folder has only its cfg to say what it began from.
        return YOLOX.recipe
    outputs = {head.index - 1 for head in network.heads}
    if any(layer.norm is None for index, layer in trained.items() if index not in outputs):
        return row.recipe.with_optimiser(pretrained_rate=_RATE_WITHOUT_NORMS)
    return row.recipe


def _resize(
    sides: Sides | None, network: Network, dataset: Dataset, options: TrainOptions, on_cpu: bool
) -> Resize:
    """Return the input: the given one, the model's own, or one for the data. Given anchors bring theirs."""
    if sides is None:
        return network.resize.override(options.size, options.resize)
    mode = options.resize or Resize.mode
    if options.size:
        return Resize(options.size, mode)
    if isinstance(options.anchors, Anchors):
        return options.anchors.resize.override(mode=options.resize)
    seconds = options.seconds if on_cpu else math.inf
    resize, reason = choose_resize(dataset, mode, seconds, sides)
    notices.info(reason)
    return resize


def _with_mirroring(network: Network, dataset: Dataset, options: TrainOptions) -> tuple[Network, str | None]:
    """Return the network with `flip` as given or as the pictures allow, and the reason if they do not."""
    if options.flip is not None:
        changed = network.flip != options.flip
        return network.with_net_options(flip=int(options.flip)) if changed else network, None
    if not (network.flip and options.augment and (conflict := mirror_conflict(dataset, options.seed))):
        return network, None
    note = f"{conflict} So pictures are not mirrored."
    notices.info(f"{note} --flip overrides that.")
    return network.with_net_options(flip=0), note


def _with_anchors(network: Network, dataset: Dataset, options: TrainOptions) -> Network:
    if isinstance(options.anchors, Anchors):
        if options.anchors.resize != network.resize:
            raise AnchorkitError(
                f"the anchors are for {options.anchors.resize}, and the network is {network.resize}",
                "Design and train with the same size and resize.",
            )
        return network.with_heads(anchors=options.anchors)
    if not isinstance(options.anchors, str):
        raise AnchorkitError("these anchors have no input size", "Give `design`, `keep` or an `Anchors`.")
    if options.anchors == "keep":
        return network
    boxes = usable_boxes(dataset, None)
    population = Population(boxes.shapes(network.resize), network.resize, boxes)
    designed = design_for_network(population, network, options.seed)
    new, old = (score(population, anchors).mean_iou for anchors in (designed, network.anchors))
    notices.info(
        f"Designed {len(designed)} anchors: mean IoU {new:.1%}, against {old:.1%} for the model's own."
    )
    return network.with_heads(anchors=designed)
