"""A new detector, fitted to its data: the starting weights, the input size, the anchors and the recipe."""

from dataclasses import replace

import numpy as np

from anchorkit.data import Dataset
from anchorkit.errors import notices
from anchorkit.network import Model, Network
from anchorkit.training.default_model import starting_model
from anchorkit.training.initial_weights import initial_weights
from anchorkit.training.losses import loss_type
from anchorkit.training.mirroring import mirror_conflict
from anchorkit.training.options import TrainOptions
from anchorkit.training.starts import darknet_start, yolox_start
from anchorkit.training.task import Setup


def set_up_detector(dataset: Dataset, options: TrainOptions, *, on_cpu: bool) -> Setup:
    """Return the model and the recipe that a new run starts with, for a cleaned training split."""
    source, stand_in_note = starting_model(options)
    start = yolox_start if source.yolox else darknet_start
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
