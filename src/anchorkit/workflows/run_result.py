"""A finished training run: its export, its final scores and its report."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from anchorkit.data import Dataset
from anchorkit.files import write_file
from anchorkit.inference.detector import Detector
from anchorkit.metrics import Metrics
from anchorkit.network import Model, load_model
from anchorkit.workflows.duration import format_duration
from anchorkit.workflows.evaluate import measure
from anchorkit.workflows.export import export_onnx
from anchorkit.workflows.run_folder import ONNX, REPORT

if TYPE_CHECKING:
    from anchorkit.training.loop import Step


@dataclass(frozen=True)
class Run:
    """A finished run. It is also the path of its folder, so it serves wherever a model does."""

    folder: Path
    model: Model
    metrics: Metrics | None  # None if there was nothing to validate on
    epochs: float
    images_per_second: float
    interrupted: bool
    leads: bool = True  # under torchrun, only the first process validates and writes

    @property
    def map50(self) -> float | None:
        return self.metrics.map50 if self.metrics else None

    @property
    def map(self) -> float | None:
        return self.metrics.map if self.metrics else None

    def __fspath__(self) -> str:
        return os.fspath(self.folder)


def finished_run(
    folder: Path,
    names: tuple[str, ...],
    last: "Step",
    training: Dataset,
    validation: Dataset | None,
    leads: bool,
) -> Run:
    """The result of a run that had already finished. Its model is scored again, and nothing is written."""
    model = load_model(folder)
    metrics = None
    if validation and leads:
        # The user may have edited the names since.
        metrics = measure(Detector(replace(model, names=names), runtime="onnxruntime"), validation)
    return Run(folder, model, metrics, last.images / len(training), last.images / last.seconds, False, leads)


def finish(
    model: Model,
    folder: Path,
    steps: Sequence["Step"],
    training: Dataset,
    validation: Dataset | None,
    checked: Dataset,
    facts: dict[str, str],
    leads: bool,
) -> Run:
    """Export, then validate the export, and write the report."""
    from anchorkit.report.run_page import run_page
    from anchorkit.training.losses.table import term_names

    epochs = [step.images / len(training) for step in steps]
    speed, interrupted = steps[-1].images / steps[-1].seconds, steps[-1].progress < 1
    if not leads:
        return Run(folder, model, None, epochs[-1], speed, interrupted, leads=False)
    detector = Detector(export_onnx(model, folder / ONNX), runtime="onnxruntime")
    last_check = measure(detector, checked)
    # After Ctrl-C the user is waiting, so the sample stands in for the whole split.
    metrics = measure(detector, validation) if validation and not interrupted else last_check
    checks = [
        (epoch, *step.scores.values()) for epoch, step in zip(epochs, steps, strict=True) if step.scores
    ]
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
        losses={
            name: [step.losses[index] for step in steps]
            for index, name in enumerate(term_names(model.network))
        },
        checks=[*checks, (epochs[-1], last_check.map50, last_check.map or 0)],
    )
    write_file(folder / REPORT, page)
    return Run(
        folder, model, metrics if validation and not interrupted else None, epochs[-1], speed, interrupted
    )
