"""Training a detector: its data, its checks, and its export and report."""

from dataclasses import replace
from time import monotonic

import numpy as np

from anchorkit.backends.pytorch import float32_runner
from anchorkit.data import DataLike, require_images
from anchorkit.data.reading import settle_unlabelled
from anchorkit.data.validation import find_validation
from anchorkit.duration import format_duration
from anchorkit.errors import AnchorkitError, counted, notices
from anchorkit.export.onnx import encode_onnx
from anchorkit.inference.detector import Detector
from anchorkit.inference.scoring import measure
from anchorkit.network import Model
from anchorkit.runs import RunFolder
from anchorkit.training.data.batches import DetectionBatches
from anchorkit.training.distributed import ProcessGroup
from anchorkit.training.history import Scores
from anchorkit.training.options import TrainOptions
from anchorkit.training.results import Run
from anchorkit.training.settings import shown
from anchorkit.training.setup import set_up_detector
from anchorkit.training.state import TrainState
from anchorkit.training.task import Setup, Task, labels_digest

_CHECKED_IMAGES = 48
_WRITING_SECONDS = 4.0  # to save, to export and to draw the report


class Detection(Task[Run]):
    def __init__(self, data: DataLike, options: TrainOptions) -> None:
        self._options = options
        skip_bad = options.skip_bad
        listed = options.dataset(data, "train")
        self._unlabelled = int(listed.unlabelled.sum())
        readable = require_images(settle_unlabelled(listed, options.unlabelled), skip_bad=skip_bad)
        self._training = training = readable.cleaned()
        if not len(training.xyxy):
            raise AnchorkitError(f"split {training.split!r} has no boxes to learn from", "Check the labels.")
        # Every process reads this too, so that none times out while it waits for rank zero.
        validation = find_validation(readable, options.val_split, skip_bad)
        self._validation = validation and settle_unlabelled(validation, options.unlabelled)

        scored = self._validation or training
        has_boxes = np.isin(np.arange(len(scored)), scored.image_ids[~scored.crowd])
        self._checked = scored.select_images(has_boxes).sample(_CHECKED_IMAGES)
        self.score_names = ("map50", "map") if self._validation else ("train_map50", "train_map")
        self.images = len(training)
        arrays = training.xyxy, training.class_ids, training.image_ids, training.sizes
        self.digest = labels_digest([training.names, *(array.tobytes() for array in arrays)])

    def set_up(self, group: ProcessGroup) -> Setup:
        return set_up_detector(self._training, self._options, on_cpu=group.device.type == "cpu")

    def batches(self, state: TrainState, cache_bytes: int) -> DetectionBatches:
        config = state.config
        training = self._training
        network = state.trainer.net.model.network
        notices.info(
            f"Training {shown(config.settings['model'])} at {network.resize}, on {state.trainer.hardware}, "
            f"in batches of {config.recipe.optimiser.batch}: "
            f"{len(training):,} images, {len(training.xyxy):,} boxes, {len(training.names):,} classes."
        )
        return DetectionBatches(training, network, config.recipe, config.seed, cache_bytes)

    def check(self, state: TrainState) -> Scores:
        found = measure(_averaged_detector(state), self._checked)
        return dict(zip(self.score_names, (found.map50, found.map or 0), strict=True))

    def finishing_seconds(self, state: TrainState) -> float:
        detector = _averaged_detector(state)
        few = self._checked.sample(3)
        measure(detector, few.sample(1))  # The first call is slower than the rest.
        before = monotonic()
        measure(detector, few)
        seconds_an_image = (monotonic() - before) / len(few)
        return _WRITING_SECONDS + seconds_an_image * (len(self._checked) + len(self._validation or ()))

    def result(self, state: TrainState, model: Model, folder: RunFolder) -> Run:
        metrics = None
        if self._validation and state.finished and state.trainer.group.is_rank_zero:
            # The user may have edited a finished run's names.
            as_trained = replace(model, names=state.config.names)
            metrics = measure(_final_detector(as_trained, state), self._validation)
        epochs = state.last.images / self.images
        return Run(folder.path, epochs, state.images_per_second, not state.finished, model, metrics)

    def write_files(self, state: TrainState, result: Run, folder: RunFolder) -> None:
        from anchorkit.report.run_page import run_page

        model = result.model
        folder.write_export(encode_onnx(model).content)
        detector = _final_detector(model, state)
        last_check = measure(detector, self._checked)
        epochs = [step.images / self.images for step in state.history]
        checks = [
            (epoch, *step.scores.values())
            for epoch, step in zip(epochs, state.history, strict=True)
            if step.scores
        ]
        losses = zip(*(step.losses for step in state.history), strict=True)
        page = run_page(
            title=f"Training run: {folder.path.resolve().name}",
            facts=self._facts(state, result),
            model=model,
            detector=detector,
            training=self._training,
            measured=self._checked,
            held_out=self._validation is not None,
            metrics=result.metrics or last_check,
            epochs=epochs,
            losses=dict(zip(state.trainer.loss.terms, losses, strict=True)),
            checks=[*checks, (result.epochs, last_check.map50, last_check.map or 0)],
        )
        folder.write_report(page)

    def _facts(self, state: TrainState, result: Run) -> dict[str, str]:
        length = f"{result.epochs:.1f} epochs in {format_duration(state.last.seconds)}"
        facts = {
            "Model": shown(state.config.settings["model"]),
            "Input": str(result.model.resize),
            "Device": state.trainer.hardware,
            "Data": f"{self._training.name}: {self.images:,} images ({self._training.split})",
            "Training": f"{length}, interrupted" if result.interrupted else length,
            "Speed": f"{result.images_per_second:.1f} images/s",
        }
        if self._unlabelled:
            fate = "left out" if self._options.unlabelled == "skip" else "learnt as background"
            facts["Without labels"] = f"{counted(self._unlabelled, 'image')}, {fate}"
        if state.config.notes:
            facts["Notes"] = " ".join(state.config.notes)
        return facts


def _final_detector(model: Model, state: TrainState) -> Detector:
    """Return a float32 detector of the saved weights, on the GPU if they were trained on one."""
    device = state.trainer.group.device
    if device.type == "cuda":
        return Detector(model, runner=float32_runner(model, str(device)))
    return Detector(model, runtime="onnxruntime")


def _averaged_detector(state: TrainState) -> Detector:
    return Detector(state.trainer.net.model, runner=state.trainer.average.predict)
