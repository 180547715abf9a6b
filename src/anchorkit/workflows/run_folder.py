"""A training run's folder."""

import re
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, TypedDict

import numpy as np

from anchorkit.errors import AnchorkitError
from anchorkit.network import Model, save_model
from anchorkit.network.store import BACKBONE, CHECKPOINT, RUN_CFG
from anchorkit.workflows.running import Progress, reporter

if TYPE_CHECKING:
    from anchorkit.training.batches import Stream
    from anchorkit.training.loop import Budget, Scores
    from anchorkit.training.session import Session

ONNX, REPORT = "model.onnx", "report.html"
_UNFINISHED = re.compile(r"\.[0-9a-f]{8}\.part")  # a file that a killed run was writing


class RunOptions(TypedDict):
    """What `run_to_the_end` takes that changes no weight."""

    progress: Callable[[Progress], None] | None
    workers: int | None
    tensorboard: bool
    overwrite: bool


def check_run_folder(folder: Path, overwrite: bool, resume: bool = False) -> None:
    """Refuse, before any time is spent, a folder that is taken or cannot be written."""
    if folder.exists() and not folder.is_dir():
        raise AnchorkitError("this is a file", "Give --out a folder.", folder)
    held = (
        {path.name for path in folder.iterdir() if not _UNFINISHED.match(path.name)}
        if folder.exists()
        else set()
    )
    if held and not overwrite and not (resume and CHECKPOINT in held):
        others = "--resume or --overwrite" if CHECKPOINT in held else "--overwrite"
        problem = "this folder has no checkpoint to resume" if resume else "this folder is not empty"
        raise AnchorkitError(problem, f"Choose another --out, or pass {others}.", folder)
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    try:
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise AnchorkitError(
            f"cannot be written: {error.strerror}", "Choose another --out.", folder
        ) from error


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
    overwrite: bool,
) -> tuple[Model, Path]:
    """Train. Whatever ends it, what has been learnt is saved: returns that model, and its folder."""
    from anchorkit.training.trainer import DivergedError

    folder, leads = session.folder, session.trainer.team.leads
    for path in folder.iterdir() if leads and folder.exists() else ():
        if _UNFINISHED.match(path.name):
            path.unlink()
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
            folder = _save_model(model, folder, overwrite)
    if diverged:
        raise AnchorkitError(
            f"training diverged at step {len(session.history) + 1}",
            f"The last good weights are in {folder}. " * kept + "Start again with a lower --learning-rate.",
        )
    return model, folder


def _save_model(model: Model, folder: Path, overwrite: bool) -> Path:
    """Save the model and return its folder, which is a new one if another run took `folder` meanwhile."""
    if not overwrite and (folder / RUN_CFG).exists():
        folder = Path(tempfile.mkdtemp(prefix=f"{folder.resolve().name}-", dir=folder.resolve().parent))
    save_model(model, folder / RUN_CFG, overwrite=True)
    for stale in (ONNX, REPORT, BACKBONE):
        (folder / stale).unlink(missing_ok=True)
    return folder
