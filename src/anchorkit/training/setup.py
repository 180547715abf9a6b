"""A new detector, fitted to its data: the starting weights, the input size, the anchors and the recipe."""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np

from anchorkit.anchors.heads import design_for_network
from anchorkit.anchors.population import Population, usable_boxes
from anchorkit.anchors.scoring import score
from anchorkit.data import Dataset
from anchorkit.data.names import read_names
from anchorkit.errors import AnchorkitError, notices
from anchorkit.geometry import Anchors, Resize
from anchorkit.models import ModelSource
from anchorkit.models.recipe import YOLOX_RECIPE, Recipe
from anchorkit.network import Model, Network
from anchorkit.network.weights import Weights, WeightsFile
from anchorkit.training.default_model import starting_model
from anchorkit.training.from_yolox import (
    adapted,
    has_yolox_stem,
    stem_layers,
    with_new_heads,
    with_region_trunk,
)
from anchorkit.training.initial_weights import initial_weights
from anchorkit.training.input_size import MOBILE_SIDES, YOLOX_SIDES, choose_resize
from anchorkit.training.losses import loss_type
from anchorkit.training.mirroring import mirror_conflict
from anchorkit.training.options import TrainOptions
from anchorkit.training.task import Setup

# Trained layers without batch norm keep their size, which may be small, so all trained layers learn slowly.
_RATE_WITHOUT_NORMS = 0.3


def set_up_detector(dataset: Dataset, options: TrainOptions, *, on_cpu: bool) -> Setup:
    """Return the model and the recipe that a new run starts with, for a cleaned training split."""
    source, stand_in_note = starting_model(options)
    coco = _yolox_model(source, options) if source.yolox else None
    network = (
        with_new_heads(coco.network, options.head or "yolo") if coco else _network(source, dataset, options)
    )
    trained = coco.weights if coco else _trained_weights(source, network, dataset.names, options)
    frozen = _frozen_layers(source, network, trained, options.freeze)

    network = network.with_resize(_resize(source, network, dataset, options, on_cpu))
    network = _with_anchors(network, dataset, options).with_heads(classes=len(dataset.names))
    network, mirroring_note = _with_mirroring(network, dataset, options)
    if coco:
        start = adapted(coco, network, dataset, frozen)
        network = start.network
        trained = start.weights

    recipe = _recipe(source, network, trained, options)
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


def _yolox_model(source: ModelSource, options: TrainOptions) -> Model:
    if not options.pretrained:
        remedy = "Leave out --no-pretrained, or give another --model."
        raise AnchorkitError(f"{source.name} trains only from its own weights", remedy)
    return with_region_trunk(source.load()) if options.head == "region" else source.load()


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


def _frozen_layers(source: ModelSource, network: Network, trained: Weights, freeze: int | str | None) -> int:
    """Return how many first layers do not learn. `backbone` is all that start trained, up to an output."""
    if freeze is None and source.yolox:
        return stem_layers(network)
    if freeze is None:
        return min(source.built_in.frozen, max(trained, default=-1) + 1) if source.built_in else 0
    untrained = [layer.index for layer in network.convolutions if layer.index not in trained]
    most = min([network.heads[0].index - 1, *untrained])
    text = str(freeze).lower()
    if text != "backbone" and not (text.isdecimal() and len(text) < 9 and int(text) <= most):
        remedy = f"Give `backbone`, or a number up to {most}: later layers are outputs, or start untrained."
        raise AnchorkitError(f"cannot freeze {freeze!r} layers", remedy)
    return most if text == "backbone" else int(text)


def _recipe(source: ModelSource, network: Network, trained: Weights, options: TrainOptions) -> Recipe:
    recipe = source.built_in.recipe if source.built_in and trained else Recipe()
    outputs = {head.index - 1 for head in network.heads}
    if trained and has_yolox_stem(network):
        recipe = YOLOX_RECIPE
    elif any(layer.norm is None for index, layer in trained.items() if index not in outputs):
        recipe = recipe.with_optimiser(pretrained_rate=_RATE_WITHOUT_NORMS)
    recipe = replace(recipe, loss=replace(recipe.loss, name=options.loss or recipe.loss.name))
    return recipe if options.augment else recipe.without_augmentation()


def _resize(
    source: ModelSource, network: Network, dataset: Dataset, options: TrainOptions, on_cpu: bool
) -> Resize:
    """Return the input: the given one, the model's own, or one for the data. Given anchors bring theirs."""
    any_size = source.yolox or (source.built_in and source.built_in.any_size)
    if not any_size:
        return network.resize.override(options.size, options.resize)
    mode = options.resize or Resize.mode
    if options.size:
        return Resize(options.size, mode)
    if isinstance(options.anchors, Anchors):
        return options.anchors.resize.override(mode=options.resize)
    seconds = options.seconds if on_cpu else math.inf
    resize, reason = choose_resize(dataset, mode, seconds, YOLOX_SIDES if source.yolox else MOBILE_SIDES)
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
