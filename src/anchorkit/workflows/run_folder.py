"""A training run's folder."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, TypedDict

import numpy as np

from anchorkit.claims import refuse_input
from anchorkit.errors import AnchorkitError, counted, notices
from anchorkit.files import claim_folder, remove_partial_files
from anchorkit.network import Model, save_model
from anchorkit.network.store import BACKBONE, CHECKPOINT, RUN_CFG
from anchorkit.workflows.running import Progress, reporter

if TYPE_CHECKING:
    from anchorkit.training.data.batches import Stream
    from anchorkit.training.loop import Budget, Scores
    from anchorkit.training.session import Session

ONNX, REPORT = "model.onnx", "report.html"
UNFINISHED = "unfinished"  # holds a stopped run's model while an earlier run's is still in the folder
_MODEL_FILES = RUN_CFG, "model.weights", "model.names", ONNX, REPORT, BACKBONE


class RunOptions(TypedDict):
    """What `run_to_the_end` takes that changes no weight."""

    progress: Callable[[Progress], None] | None
    workers: int | None
    tensorboard: bool


def claim_run_folder(folder: Path, overwrite: bool, resume: bool = False) -> None:
    """Claim the folder for the rest of the job. Refuse one that is taken, before any time is spent."""
    if os.environ.get("RANK", "0") != "0":  # under torchrun, only the first process writes
        return
    held = claim_folder(folder)
    if held and not overwrite and not (resume and CHECKPOINT in held):
        others = "--resume or --overwrite" if CHECKPOINT in held else "--overwrite"
        problem = "this folder has no checkpoint to resume" if resume else "this folder is not empty"
        raise AnchorkitError(problem, f"Choose another --out, or pass {others}.", folder)


def holds_model(folder: Path) -> bool:
    return (folder / "model.weights").exists()


def is_finished(session: "Session") -> bool:
    """The last checkpoint is written after every other file, so it shows that the run is whole."""
    finished = session.last.progress >= 1 and holds_model(session.folder)
    if finished:
        notices.info(f"This run has finished, so nothing in {session.folder} is changed.")
    return finished


def run_to_the_end(
    session: "Session",
    batches: "Stream",
    budget: "Budget",
    check: Callable[[], "Scores"],
    score_names: Sequence[str],
    stop: Event,
    *,
    progress: Callable[[Progress], None] | None,
    workers: int | None,
    tensorboard: bool,
) -> tuple[Model, Path]:
    """Train. Whatever ends it, what has been learnt is saved: returns that model, and its folder."""
    from anchorkit.training.trainer import DivergedError

    folder, leads = session.folder, session.trainer.group.is_rank_zero
    if leads:
        for name in (*_MODEL_FILES, "metrics.csv"):
            refuse_input(folder / name)
            refuse_input(folder / UNFINISHED / name)
        remove_partial_files(folder)
    diverged, report = False, reporter(progress, batches.count)
    try:
        session.run(
            batches,
            budget,
            check,
            score_names,
            stop,
            on_step=report,
            workers=workers,
            tensorboard=tensorboard,
        )
    except DivergedError:
        diverged = True
    finally:
        model = session.trainer.model()
        sound = all(np.isfinite(layer.folded().kernel).all() for layer in model.weights.values())
        if kept := bool(session.history) and leads and sound:
            folder = _save_model(model, session)
    if diverged or not sound:
        raise AnchorkitError(
            f"training diverged at step {len(session.history) + 1}",
            f"The last good weights are in {folder}. " * kept + "Start again with a lower --learning-rate.",
        )
    steps = len(session.history)
    if session.last.progress < 1:
        notices.warning(f"Interrupted. The model is saved in {folder}; --resume goes on from here.")
    elif session.plan.seconds and steps < session.plan.recipe.warm_up_steps:
        notices.warning(f"--time allowed only {counted(steps, 'step')}, too few to learn. Give it more.")
    return model, folder


def _save_model(model: Model, session: "Session") -> Path:
    """Save the model and return its folder. Only a finished model replaces an earlier run's."""
    folder, aside = session.folder, session.folder / UNFINISHED
    finished = session.last.progress >= 1
    if session.plan.replaces_model and not finished:
        notices.warning(f"The earlier model in {folder} stays until this run has finished.")
        folder = aside
    save_model(model, folder / RUN_CFG, overwrite=True)
    for stale in (ONNX, REPORT, BACKBONE):
        (folder / stale).unlink(missing_ok=True)
    if finished and aside.is_dir():
        for name in _MODEL_FILES:
            (aside / name).unlink(missing_ok=True)
        with suppress(OSError):  # the user's own files stay
            aside.rmdir()
    return folder
