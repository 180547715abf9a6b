"""Training a backbone as a classifier, as YOLOv2 does before it learns to detect."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from inspect import unwrap
from pathlib import Path
from time import monotonic

import numpy as np

from anchorkit.claims import job
from anchorkit.data.class_folders import read_class_folders
from anchorkit.errors import AnchorkitError, choose, notices
from anchorkit.files import PathLike, write_file
from anchorkit.geometry import Resize, Size, SizeLike
from anchorkit.network import Model, Network, read_network, save_model
from anchorkit.network.architectures import ARCHITECTURES
from anchorkit.network.cfg import section
from anchorkit.network.store import BACKBONE, RUN_CFG
from anchorkit.network.weights import pack_weights, random_weights
from anchorkit.process import DEFAULT_CACHE_MB, gentle_interrupt
from anchorkit.workflows import running
from anchorkit.workflows.run_folder import claim_run_folder, holds_model, is_finished, run_to_the_end

_LOW = Size(224, 224)
_HIGH_SHARE = 1 / 17  # the paper has 160 epochs at 224, then 10 at 448
_CHECKED_IMAGES = 256
_SCORES = "top1", "top5"


@dataclass(frozen=True)
class Pretraining:
    """It is also the path of its folder, which `train` takes as `weights`. Scores need validation images."""

    folder: Path
    top1: float | None
    top5: float | None
    epochs: float
    images_per_second: float
    interrupted: bool
    leads: bool

    def __fspath__(self) -> str:
        return os.fspath(self.folder)


@job()
def pretrain(
    images: PathLike,
    out: PathLike,
    *,
    model: PathLike = "darknet19",
    time: str | float | None = None,
    epochs: int | None = None,
    size: SizeLike = _LOW,
    high_size: SizeLike | None = None,
    batch: int | None = None,
    learning_rate: float | None = None,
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
) -> Pretraining:
    """Train from nothing at `size`, and for the last epochs at `high_size`: by default, twice that."""
    started, folder = monotonic(), Path(out)
    seconds, room = running.seconds_of(time, epochs), running.cache_bytes(cache_mb, workers)
    claim_run_folder(folder, overwrite, resume)
    running.require_training_extra(tensorboard=tensorboard)
    low = Size.parse(size)
    asked = running.chosen(
        _DEFAULTS, model=model, time=time and seconds, epochs=epochs, size=low, batch=batch, seed=seed,
        high_size=high_size and Size.parse(high_size), learning_rate=learning_rate, flip=flip, amp=amp,
    )  # fmt: skip

    from anchorkit.training.checkpoint import Plan
    from anchorkit.training.data.crops import ClassBatches, accuracy
    from anchorkit.training.device import pick_device
    from anchorkit.training.distributed import process_group
    from anchorkit.training.recipe import CLASSIFIER
    from anchorkit.training.session import Session, find_checkpoint

    with process_group(pick_device(device)) as group:
        names, training, validation = read_class_folders(Path(images), skip_bad=skip_bad)
        labels = running.digest([names, *((path.name, number) for path, number in training)])
        if checkpoint := find_checkpoint(folder) if resume else None:
            session = Session.resume(checkpoint, labels, asked, group)
        else:
            high = Size.parse(high_size or (2 * low.width, 2 * low.height))
            network = _logits_of(model, len(names)).with_resize(Resize(low)).with_resize(Resize(high))
            share = _HIGH_SHARE if epochs is None else min(0.5, max(1, round(_HIGH_SHARE * epochs)) / epochs)
            recipe = replace(CLASSIFIER.override(batch, learning_rate, True, amp, group), calm_from=1 - share)
            steps = running.steps_of(epochs, len(training), recipe.batch)
            plan = Plan(
                network.to_cfg(),
                names,
                recipe,
                0,
                (),
                seed,
                steps,
                seconds,
                labels,
                asked,
                None,
                holds_model(folder),
            )
            session = Session.start(
                folder,
                plan,
                Model(network, random_weights(network, np.random.default_rng(seed)), names),
                group,
            )
        plan, high = session.plan, session.trainer.net.model.resize.size
        low, flips = Size.parse(plan.asked.get("size", _LOW)), plan.asked.get("flip", True)
        batches = ClassBatches(training, low, high, flips, plan.recipe, plan.seed, room)
        notices.info(f"Pretraining at {low}, then {high}, on {session.where}: {len(training):,} images.")

        def scores(most: int) -> dict[str, float]:
            if not (sample := validation[:: max(1, len(validation) // most)]):
                return {}
            now = batches.size_at(0, session.last.progress)
            return dict(zip(_SCORES, accuracy(session.trainer.average, sample, now), strict=True))

        if not is_finished(session):
            with gentle_interrupt() as stop:
                budget = session.budget(started, 2 + (plan.seconds or 0) / 50)
                trained, folder = run_to_the_end(
                    session,
                    batches,
                    budget,
                    lambda: scores(_CHECKED_IMAGES),
                    _SCORES,
                    stop,
                    progress=progress,
                    workers=workers,
                    tensorboard=tensorboard,
                )
                if group.is_rank_zero:
                    whole = Network([*trained.network.sections, section("softmax", groups=1)])
                    save_model(replace(trained, network=whole), folder / RUN_CFG, overwrite=True)
                    write_file(folder / BACKBONE, pack_weights(dict(sorted(trained.weights.items())[:-1]), 0))
                    session.save()
        last = session.last
        final = scores(max(1, len(validation))) if group.is_rank_zero and last.progress >= 1 else {}
    speed = last.images / last.seconds
    return Pretraining(
        folder,
        final.get("top1"),
        final.get("top5"),
        last.images / len(training),
        speed,
        last.progress < 1,
        group.is_rank_zero,
    )


_DEFAULTS = unwrap(pretrain).__kwdefaults__ or {}


def _logits_of(model: PathLike, classes: int) -> Network:
    """A classifier for this many classes, without its softmax. A detector's name gives its backbone's."""
    if Path(model).suffix.lower() == ".cfg":
        network = read_network(Path(model))
    else:
        network = ARCHITECTURES[ARCHITECTURES[choose(str(model), ARCHITECTURES, "model")].backbone].build(
            classes
        )
    sections = [part for part in network.sections if part.name not in ("softmax", "cost")]
    if (
        network.heads
        or not network.convolutions
        or network.channels != 3
        or "avgpool" not in [part.name for part in sections[-2:]]
    ):
        remedy = (
            "Give a colour network that ends in a convolution and [avgpool], in either order, then [softmax]."
        )
        raise AnchorkitError("this is not a classifier that can be trained", remedy, network.file)
    output = 1 + network.convolutions[-1].index
    sections[output] = sections[output].updated(filters=classes)
    return Network(sections, network.file)
