"""From a dataset to a run folder."""

import math
from collections.abc import Callable
from dataclasses import replace
from inspect import unwrap
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING, Unpack

import numpy as np

from anchorkit.claims import job
from anchorkit.data import DataLike, Dataset, as_dataset, require_images
from anchorkit.data.reading import UNLABELLED_CHOICES, settle_unlabelled
from anchorkit.errors import AnchorkitError, choose, counted, notices
from anchorkit.files import PathLike
from anchorkit.geometry import Anchors, Size, SizeLike
from anchorkit.inference.detector import Detector
from anchorkit.network.architectures import DEFAULT_ARCHITECTURE
from anchorkit.process import DEFAULT_CACHE_MB, gentle_interrupt
from anchorkit.workflows import running
from anchorkit.workflows.evaluate import measure
from anchorkit.workflows.run_folder import (
    RunOptions,
    claim_run_folder,
    holds_model,
    is_finished,
    run_to_the_end,
)
from anchorkit.workflows.run_result import Run, finish, finished_run
from anchorkit.workflows.train_setup import fitted_network, fitted_resize
from anchorkit.workflows.validation import find_validation

if TYPE_CHECKING:
    from anchorkit.training.session import Session

_CHECKED_IMAGES = 48  # draw the mAP curve
_FINISHING_SECONDS = 4.0  # to save, export and write the report


@job()
def train(
    data: DataLike,
    out: PathLike,
    *,
    model: PathLike = DEFAULT_ARCHITECTURE,
    weights: PathLike | None = None,
    pretrained: bool = True,
    freeze: int | str | None = None,
    anchors: str | Anchors = "design",
    loss: str = "anchorkit",
    time: str | float | None = None,
    epochs: int | None = None,
    split: str | None = None,
    val_split: str | None = None,
    unlabelled: str | None = None,
    size: SizeLike | None = None,
    resize: str | None = None,
    batch: int | None = None,
    learning_rate: float | None = None,
    augment: bool = True,
    flip: bool = True,
    device: str | None = None,
    amp: bool | None = None,
    workers: int | None = None,
    cache_mb: int = DEFAULT_CACHE_MB,
    tensorboard: bool = False,
    seed: int = 0,
    skip_bad: bool = False,
    resume: bool = False,
    overwrite: bool = False,
    progress: Callable[[running.Progress], None] | None = None,
) -> Run:
    """Train a built-in model or a cfg for `time` (default 10 minutes, all told) or for `epochs`.

    The model kept is the moving average at the end, so no checkpoint is ever chosen by a score.
    Ctrl-C ends training early, and the folder is still written.
    """
    started, folder = monotonic(), Path(out)
    seconds, room = running.seconds_of(time, epochs), running.cache_bytes(cache_mb, workers)
    if isinstance(anchors, str):
        anchors = choose(anchors, ("design", "keep"), "anchors choice")
    loss = choose(loss, ("anchorkit", "darknet"), "loss")
    unlabelled = unlabelled and choose(unlabelled, UNLABELLED_CHOICES, "choice for unlabelled images")
    claim_run_folder(folder, overwrite, resume)
    running.require_training_extra(tensorboard=tensorboard)
    shapes = anchors if isinstance(anchors, str) else anchors.shapes.tolist()
    asked = running.chosen(
        _DEFAULTS, model=model, weights=weights, pretrained=pretrained, freeze=freeze, anchors=shapes,
        loss=loss, time=time and seconds, epochs=epochs, size=size and Size.parse(size), resize=resize,
        batch=batch, learning_rate=learning_rate, augment=augment, flip=flip, amp=amp, seed=seed,
        unlabelled=unlabelled,
    )  # fmt: skip

    from anchorkit.training.checkpoint import Plan
    from anchorkit.training.device import pick_device
    from anchorkit.training.distributed import process_group
    from anchorkit.training.initial_weights import initial_model, initial_recipe
    from anchorkit.training.session import Session, find_checkpoint
    from anchorkit.training.start import find_start, with_frozen

    with process_group(pick_device(device)) as group:
        checkpoint = find_checkpoint(folder) if resume else None
        if checkpoint:
            unlabelled = unlabelled or checkpoint.settings()["unlabelled"]
        listed = as_dataset(data, split, skip_bad=skip_bad, purpose="train")
        training = require_images(settle_unlabelled(listed, unlabelled), skip_bad=skip_bad)
        usable = training.cleaned()
        if not len(usable.xyxy):
            raise AnchorkitError(f"split {training.split!r} has no boxes to learn from", "Check the labels.")
        labels = running.digest(
            [
                usable.names,
                *(x.tobytes() for x in (usable.xyxy, usable.class_ids, usable.image_ids, usable.sizes)),
            ]
        )
        if checkpoint:
            session = Session.resume(checkpoint, labels, asked, group)
        else:
            start = with_frozen(find_start(model, weights, pretrained, usable.names), freeze)
            if size is None and start.any_size:
                on_cpu = group.device.type == "cpu"
                fitted = fitted_resize(usable, anchors, resize, seconds if on_cpu else math.inf)
            else:
                fitted = start.network.resize.override(size, resize)
            network = fitted_network(start.network.with_resize(fitted), usable, anchors, flip, seed)
            recipe = initial_recipe(start).override(batch, learning_rate, augment, amp, group)
            recipe = replace(recipe, darknet_loss=loss == "darknet")
            steps = running.steps_of(epochs, len(usable), recipe.batch)
            plan = Plan(
                network.to_cfg(), usable.names, recipe, start.frozen, tuple(start.trained), seed, steps,
                seconds, labels, asked, val_split, holds_model(folder),
            )  # fmt: skip
            first = initial_model(start, network, usable.names, np.random.default_rng(seed))
            session = Session.start(folder, plan, first, group)
        # Every process reads it, so that none times out waiting for the first.
        validation = find_validation(training, val_split or session.plan.val_split, skip_bad)
        validation = validation and settle_unlabelled(validation, unlabelled)
        if is_finished(session):
            return finished_run(
                folder, session.plan.names, session.last, usable, validation, group.is_rank_zero
            )
        return _learn(
            session, usable, validation, started, room, int(listed.unlabelled.sum()),
            progress=progress, workers=workers, tensorboard=tensorboard,
        )  # fmt: skip


_DEFAULTS = unwrap(train).__kwdefaults__ or {}


def _learn(
    session: "Session",
    dataset: Dataset,
    validation: Dataset | None,
    started: float,
    cache_bytes: int,
    unlabelled: int,
    **options: Unpack[RunOptions],
) -> Run:
    from anchorkit.training.data.batches import Batches

    plan, trainer = session.plan, session.trainer
    name, network = plan.asked.get("model", DEFAULT_ARCHITECTURE), trainer.net.model.network
    notices.info(
        f"Training {name} at {network.resize}, on {session.where}, in batches of {plan.recipe.batch}: "
        f"{len(dataset):,} images, {len(dataset.xyxy):,} boxes, {len(dataset.names):,} classes."
    )
    checked = _labelled(validation or dataset).sample(_CHECKED_IMAGES)
    watcher = Detector(trainer.net.model, runner=trainer.average.predict)
    reserve = 0 if plan.seconds is None else _reserve(watcher, checked, len(validation or ()))
    keys = ("map50", "map") if validation else ("train_map50", "train_map")

    def check() -> dict[str, float]:
        found = measure(watcher, checked)
        return dict(zip(keys, (found.map50, found.map or 0), strict=True))

    with gentle_interrupt() as stop:
        batches = Batches(dataset, network, plan.recipe, plan.seed, cache_bytes)
        budget = session.budget(started, reserve)
        trained, folder = run_to_the_end(session, batches, budget, check, keys, stop, **options)
        facts = {"Model": name, "Input": str(network.resize), "Device": session.where}
        if unlabelled:
            fate = "left out" if plan.asked.get("unlabelled") == "skip" else "learnt as background"
            facts["Without labels"] = f"{counted(unlabelled, 'image')}, {fate}"
        run = finish(
            trained, folder, session.history, dataset, validation, checked, facts, trainer.group.is_rank_zero
        )
        if run.leads and not run.interrupted:
            session.save()
        return run


def _labelled(dataset: Dataset) -> Dataset:
    return dataset.select_images(np.isin(np.arange(len(dataset)), dataset.image_ids[~dataset.crowd]))


def _reserve(detector: Detector, checked: Dataset, validated: int) -> float:
    """The seconds that finishing will take."""
    measure(detector, checked.sample(1))  # the first call is slower than the rest
    before, few = monotonic(), checked.sample(3)
    measure(detector, few)
    return _FINISHING_SECONDS + (monotonic() - before) / len(few) * (len(checked) + validated)
