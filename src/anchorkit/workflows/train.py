"""From a dataset to a run folder."""

import math
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from anchorkit.data import DataLike, Dataset, as_dataset, require_images
from anchorkit.errors import AnchorkitError, choose, notices
from anchorkit.files import PathLike, write_file
from anchorkit.geometry import Anchors, SizeLike
from anchorkit.inference.detector import Detector
from anchorkit.metrics import Metrics
from anchorkit.network import Model, Network
from anchorkit.network.architectures import DEFAULT_ARCHITECTURE
from anchorkit.process import gentle_interrupt
from anchorkit.workflows.anchors import design_for_network, score_anchors
from anchorkit.workflows.duration import format_duration, parse_duration
from anchorkit.workflows.evaluate import measure
from anchorkit.workflows.export import export_onnx
from anchorkit.workflows.run_folder import ONNX, REPORT, check_run_folder, save_run_model
from anchorkit.workflows.validation import find_validation

if TYPE_CHECKING:
    from anchorkit.training.loop import Step

DEFAULT_TIME = "10m"
_CHECKED_IMAGES = 48  # draw the mAP curve
_FINISHING_SECONDS = 4.0  # to save, export and write the report


@dataclass(frozen=True)
class Run:
    """A finished run. It is also the path of its folder, so it serves wherever a model does."""

    folder: Path
    model: Model
    metrics: Metrics | None  # None if there was nothing to validate on
    epochs: float
    images_per_second: float
    interrupted: bool

    @property
    def map50(self) -> float | None:
        return self.metrics.map50 if self.metrics else None

    @property
    def map(self) -> float | None:
        return self.metrics.map if self.metrics else None

    def __fspath__(self) -> str:
        return os.fspath(self.folder)


class Progress(NamedTuple):
    """What `train` tells its `progress` function after each step."""

    done: float  # from 0 to 1
    epoch: float
    seconds_left: float
    images_per_second: float
    loss: float
    map50: float | None  # at the latest check on validation images


def train(
    data: DataLike,
    out: PathLike,
    *,
    model: PathLike = DEFAULT_ARCHITECTURE,
    weights: PathLike | None = None,
    pretrained: bool = True,
    anchors: str | Anchors = "design",
    time: str | float | None = None,
    epochs: int | None = None,
    split: str | None = None,
    val_split: str | None = None,
    size: SizeLike | None = None,
    resize: str | None = None,
    batch: int | None = None,
    learning_rate: float | None = None,
    augment: bool = True,
    flip: bool = True,
    device: str | None = None,
    seed: int = 0,
    skip_bad: bool = False,
    overwrite: bool = False,
    progress: Callable[[Progress], None] | None = None,
) -> Run:
    """Train a built-in model or a cfg for `time` (default 10 minutes, all told) or for `epochs`.

    The model kept is the moving average at the end, so no checkpoint is ever chosen by a score.
    Ctrl-C ends training early, and the folder is still written.
    """
    started = monotonic()
    seconds = _seconds(time, epochs)
    if isinstance(anchors, str):
        anchors = choose(anchors, ("design", "keep"), "anchors choice")
    folder = Path(out)
    check_run_folder(folder, overwrite)
    require_training_extra()
    training = require_images(as_dataset(data, split, skip_bad=skip_bad, purpose="train"), skip_bad=skip_bad)
    validation = find_validation(training, val_split, skip_bad)
    usable = training.cleaned()
    if not len(usable.xyxy):
        raise AnchorkitError(f"split {training.split!r} has no boxes to learn from", "Check the labels.")

    from anchorkit.training.batches import Batches
    from anchorkit.training.device import pick_device, seeded
    from anchorkit.training.loop import Budget, run_steps
    from anchorkit.training.recipe import Recipe
    from anchorkit.training.start import find_start, initial_model
    from anchorkit.training.trainer import DivergedError, Trainer

    recipe, processor = Recipe().override(batch, learning_rate, augment), pick_device(device)
    start = find_start(model, weights, pretrained, training.names)
    network = start.network.with_resize(start.network.resize.override(size, resize))
    network = _with_anchors(network, usable, anchors, seed).with_heads(classes=len(training.names))
    if not (flip and augment):
        network = network.with_net_options(flip=0)
    notices.info(
        f"Training {model} at {network.resize}, on {processor}, in batches of {recipe.batch}: "
        f"{len(usable):,} images, {len(usable.xyxy):,} boxes, {len(usable.names):,} classes."
    )
    rng = np.random.default_rng(seed)
    first = initial_model(start, network, training.names, rng)
    trainer = Trainer(first, recipe, processor, frozen=start.frozen, pretrained=start.trained)
    measured = validation or usable
    checked = _labelled(measured).sample(_CHECKED_IMAGES)
    watcher = Detector(first, runner=trainer.average.predict)
    if epochs is None:
        reserve = _FINISHING_SECONDS + _seconds_an_image(watcher, checked) * (
            len(checked) + len(validation or ())
        )
        budget = Budget(deadline=started + seconds - min(reserve, seconds / 3))
    else:
        budget = Budget(steps=math.ceil(epochs * len(usable) / recipe.batch))

    steps: list[Step] = []
    map50, diverged = None, False
    with gentle_interrupt() as stop, seeded(seed, processor):
        batches = Batches(usable, network, recipe, rng)
        try:
            for step in run_steps(trainer, batches, budget, lambda: measure(watcher, checked), stop):
                steps.append(step)
                map50 = step.metrics.map50 if step.metrics and validation else map50
                if progress:
                    epoch, speed = step.images / len(usable), step.images / step.seconds
                    progress(
                        Progress(step.progress, epoch, step.seconds_left, speed, sum(step.losses), map50)
                    )
        except DivergedError:
            diverged = True
        finally:  # whatever ended it, what has been learnt is kept
            trained = trainer.model()
            if steps:
                folder = save_run_model(trained, folder, overwrite)
        if diverged:
            kept = f"The last good weights are in {folder}. " if steps else ""
            raise AnchorkitError(
                f"training diverged at step {len(steps) + 1}", f"{kept}Lower --learning-rate."
            )
        if stop.is_set():
            notices.warning(f"Interrupted. The model is saved in {folder}; its export and report follow.")
        facts = {"Model": Path(model).name, "Input": str(network.resize), "Device": str(processor)}
        return _finish(trained, folder, steps, usable, validation, checked, facts, stop.is_set())


def require_training_extra() -> None:
    if missing := [name for name in ("torch", "safetensors", "huggingface_hub") if not find_spec(name)]:
        raise AnchorkitError(
            f"training needs {', '.join(missing)}",
            "Install anchorkit with its train extra: in a clone, run `pip install '.[train]'`.",
        )


def _seconds(time: str | float | None, epochs: int | None) -> float:
    if epochs is None:
        return parse_duration(DEFAULT_TIME if time is None else time)
    if time is not None:
        raise AnchorkitError("both a time and a number of epochs are given", "Give --time or --epochs.")
    if epochs < 1:
        raise AnchorkitError(f"epochs is {epochs}", "Give at least 1.")
    return math.inf


def _with_anchors(network: Network, dataset: Dataset, anchors: str | Anchors, seed: int) -> Network:
    if isinstance(anchors, Anchors):
        if anchors.resize != network.resize:
            raise AnchorkitError(
                f"the anchors are for {anchors.resize}, and the network is {network.resize}",
                "Design and train with the same size and resize.",
            )
        return network.with_heads(anchors=anchors)
    if anchors == "keep":
        return network
    designed = design_for_network(dataset, network, seed)
    new, old = (score_anchors(dataset, shapes).mean_iou for shapes in (designed, network.anchors))
    notices.info(
        f"Designed {len(designed)} anchors: mean IoU {new:.1%}, against {old:.1%} for the model's own."
    )
    return network.with_heads(anchors=designed)


def _labelled(dataset: Dataset) -> Dataset:
    return dataset.select_images(np.isin(np.arange(len(dataset)), dataset.image_ids[~dataset.crowd]))


def _seconds_an_image(detector: Detector, dataset: Dataset) -> float:
    measure(detector, dataset.sample(1))  # the first call is slower than the rest
    before, few = monotonic(), dataset.sample(3)
    measure(detector, few)
    return (monotonic() - before) / len(few)


def _finish(
    model: Model,
    folder: Path,
    steps: Sequence["Step"],
    training: Dataset,
    validation: Dataset | None,
    checked: Dataset,
    facts: dict[str, str],
    interrupted: bool,
) -> Run:
    """Export, then validate the export, and write the report."""
    from anchorkit.report.run_page import run_page
    from anchorkit.training.trainer import LOSS_TERMS

    detector = Detector(export_onnx(model, folder / ONNX), runtime="onnxruntime")
    last_check = measure(detector, checked)
    # After Ctrl-C the user is waiting, so the sample stands in for the whole split.
    metrics = measure(detector, validation) if validation and not interrupted else last_check
    epochs = [step.images / len(training) for step in steps]
    speed = steps[-1].images / steps[-1].seconds
    checks = [(epoch, step.metrics) for epoch, step in zip(epochs, steps, strict=True) if step.metrics]
    length = (
        f"{epochs[-1]:.1f} epochs in {format_duration(steps[-1].seconds)}" + ", interrupted" * interrupted
    )
    page = run_page(
        title=f"Training run: {folder.resolve().name}",
        facts={
            **facts,
            "Data": f"{len(training):,} images ({training.split})",
            "Training": length,
            "Speed": f"{speed:.1f} images/s",
        },
        model=model,
        detector=detector,
        training=training,
        measured=checked,
        held_out=validation is not None,
        metrics=metrics,
        epochs=epochs,
        losses={name: [step.losses[index] for step in steps] for index, name in enumerate(LOSS_TERMS)},
        checks=[*checks, (epochs[-1], last_check)],
    )
    write_file(folder / REPORT, page)
    return Run(
        folder, model, metrics if validation and not interrupted else None, epochs[-1], speed, interrupted
    )
