"""A training run's folder: the name of every file in it, its lock, and every write."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

from anchorkit.claims import refuse_input
from anchorkit.errors import AnchorkitError, notices
from anchorkit.files import claim_folder, remove_partial_files, write_file
from anchorkit.network import Model, save_model
from anchorkit.process import is_rank_zero

_CFG = "model.cfg"
_WEIGHTS = "model.weights"
_NAMES = "model.names"
_EXPORT = "model.onnx"
_REPORT = "report.html"
_BACKBONE = "backbone.weights"
_CHECKPOINT = "checkpoint.safetensors"
_METRICS = "metrics.csv"
_TENSORBOARD = "tensorboard"
_UNFINISHED = "unfinished"  # It holds a stopped run's model while an earlier run's is still in the folder.
_DERIVED_FILES = _EXPORT, _REPORT, _BACKBONE
_MODEL_FILES = _CFG, _WEIGHTS, _NAMES, *_DERIVED_FILES


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def cfg(self) -> Path:
        return self.path / _CFG

    @property
    def checkpoint(self) -> Path:
        return self.path / _CHECKPOINT

    @property
    def report(self) -> Path:
        return self.path / _REPORT

    @property
    def tensorboard(self) -> Path:
        return self.path / _TENSORBOARD

    @property
    def starting_weights(self) -> Path:
        """The weights that another run starts from: a classifier's backbone, or else the whole model's."""
        return self.path / (_BACKBONE if (self.path / _BACKBONE).exists() else _WEIGHTS)

    @property
    def holds_model(self) -> bool:
        return (self.path / _WEIGHTS).exists()

    def require_model(self) -> Path:
        """Return the path of the run's cfg, which must exist."""
        if self.cfg.exists():
            return self.cfg
        if self.checkpoint.exists():
            raise AnchorkitError(
                "this run has not finished", "Wait for it, or train it on with --resume.", self.path
            )
        raise AnchorkitError(
            f"this folder has no {_CFG}", "Give a training run's folder or a .cfg file.", self.path
        )

    def claim(self, *, overwrite: bool = False, resume: bool = False) -> None:
        """Lock the folder for the rest of the job. Refuse one that is taken, before any time is spent."""
        if not is_rank_zero():
            return
        held = claim_folder(self.path)
        if held and not overwrite and not (resume and _CHECKPOINT in held):
            others = "--resume or --overwrite" if _CHECKPOINT in held else "--overwrite"
            problem = "this folder has no checkpoint to resume" if resume else "this folder is not empty"
            raise AnchorkitError(problem, f"Choose another --out, or pass {others}.", self.path)

    def begin_writing(self) -> None:
        """Refuse a run that would replace one of its own inputs, and clear what a killed run left."""
        for name in (*_MODEL_FILES, _METRICS):
            refuse_input(self.path / name)
            refuse_input(self.path / _UNFINISHED / name)
        remove_partial_files(self.path)

    def write_checkpoint(self, content: bytes) -> None:
        write_file(self.checkpoint, content, durable=True)

    def open_metrics(self) -> TextIO:
        """Start the metrics file anew. It is flushed line by line, so that it can be watched."""
        return (self.path / _METRICS).open("w", buffering=1, newline="")

    def write_model(self, model: Model, *, finished: bool, keep_earlier: bool) -> "RunFolder":
        """Save the model, and return the folder that holds it.

        With `keep_earlier`, the model in the folder is another run's, and only a finished one replaces it.
        """
        aside = RunFolder(self.path / _UNFINISHED)
        home = aside if keep_earlier and not finished else self
        if home is aside:
            notices.warning(f"The earlier model in {self.path} stays until this run has finished.")
        save_model(model, home.path / _CFG, overwrite=True)
        home._remove(_DERIVED_FILES)
        if finished and aside.path.is_dir():
            aside._remove(_MODEL_FILES)
            with suppress(OSError):  # the user's own files stay
                aside.path.rmdir()
        return home

    def write_export(self, content: bytes) -> None:
        write_file(self.path / _EXPORT, content)

    def write_report(self, page: str) -> None:
        write_file(self.report, page)

    def write_backbone(self, content: bytes) -> None:
        write_file(self.path / _BACKBONE, content)

    def _remove(self, names: tuple[str, ...]) -> None:
        for name in names:
            (self.path / name).unlink(missing_ok=True)
