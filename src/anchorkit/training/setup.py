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
from anchorkit.models import ModelSource, resolve_model
from anchorkit.models.recipe import Recipe
from anchorkit.network import Model, Network
from anchorkit.network.weights import Weights, WeightsFile
from anchorkit.training.initial_weights import initial_weights
from anchorkit.training.input_size import choose_resize
from anchorkit.training.losses import loss_type
from anchorkit.training.options import TrainOptions
from anchorkit.training.task import Setup

# Trained layers without batch norm keep their size, which may be small, so all trained layers learn slowly.
_RATE_WITHOUT_NORMS = 0.3


def set_up_detector(dataset: Dataset, options: TrainOptions, *, on_cpu: bool) -> Setup:
    """Return the model and the recipe that a new run starts with, for a cleaned training split."""
    source = resolve_model(options.model, options.weights, prefer_name=True)
    network = source.network(len(dataset.names))
    network.require_detector()
    if not source.built_in:
        name = source.require_cfg().name
        notices.info(
            f"The cfg's batch, learning rate and augmentation are for Darknet; {name} trains with ours."
        )
    loss = loss_type(network, options.loss)
    trained = _trained_weights(source, network, dataset.names, options)
    frozen = _frozen_layers(source, network, trained, options.freeze)
    recipe = loss.adapt(_recipe(source, network, trained, options))

    if options.size is None and source.built_in and source.built_in.any_size:
        network = network.with_resize(_chosen_resize(dataset, options, on_cpu))
    else:
        network = network.with_resize(network.resize.override(options.size, options.resize))
    network = _with_anchors(network, dataset, options).with_heads(classes=len(dataset.names))
    if not options.flip:
        network = network.with_net_options(flip=0)

    weights = initial_weights(network, trained, frozen, loss, np.random.default_rng(options.seed))
    chosen = {"size": network.resize.size, "resize": network.resize.mode}
    return Setup(Model(network, weights, dataset.names), recipe, chosen, frozen, tuple(trained))


def _trained_weights(
    source: ModelSource, network: Network, names: tuple[str, ...], options: TrainOptions
) -> Weights:
    """Return the layers that start trained, which may be none."""
    if not (options.weights or options.pretrained):
        return {}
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
    if any(layer.norm is None for index, layer in trained.items() if index not in outputs):
        recipe = recipe.with_optimiser(pretrained_rate=_RATE_WITHOUT_NORMS)
    recipe = replace(recipe, loss=replace(recipe.loss, name=options.loss))
    return recipe if options.augment else recipe.without_augmentation()


def _chosen_resize(dataset: Dataset, options: TrainOptions, on_cpu: bool) -> Resize:
    """Choose the input of a model that has no size of its own. Given anchors bring theirs."""
    if isinstance(options.anchors, Anchors):
        return options.anchors.resize.override(mode=options.resize)
    resize, reason = choose_resize(
        dataset, options.resize or Resize.mode, options.seconds if on_cpu else math.inf
    )
    notices.info(reason)
    return resize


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
