"""A run from its first step, or its checkpoint, to its last: what detectors and classifiers share."""

import math
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

from anchorkit.errors import AnchorkitError, notices
from anchorkit.network import Model
from anchorkit.network.store import CHECKPOINT
from anchorkit.process import usable_cpus
from anchorkit.training.checkpoint import Checkpoint, Plan, read_checkpoint, write_checkpoint
from anchorkit.training.data.batches import Stream
from anchorkit.training.device import seeded
from anchorkit.training.distributed import ProcessGroup
from anchorkit.training.journal import journal
from anchorkit.training.loop import Budget, Scores, Step, run_steps
from anchorkit.training.losses.table import term_names
from anchorkit.training.trainer import Trainer

METRICS, BOARD = "metrics.csv", "tensorboard"
_SAVE_SECONDS = 20.0
_SAVE_SHARE = 0.01  # of the time, at most, goes to checkpoints
_MOST_WORKERS = 8
_LEAST_STEPPING_SHARE = 0.5  # of the time goes to steps, however long loading takes


def find_checkpoint(folder: Path) -> Checkpoint | None:
    if (folder / CHECKPOINT).exists():
        return read_checkpoint(folder / CHECKPOINT)
    notices.info(f"{folder} has no checkpoint, so training starts from the beginning.")
    return None


@dataclass
class Session:
    folder: Path
    plan: Plan
    trainer: Trainer
    history: list[Step] = field(default_factory=list)

    @classmethod
    def start(cls, folder: Path, plan: Plan, model: Model, group: ProcessGroup) -> "Session":
        return cls(
            folder, plan, Trainer(model, plan.recipe, group, frozen=plan.frozen, pretrained=plan.pretrained)
        )

    @classmethod
    def resume(
        cls, found: Checkpoint, data: str, asked: Mapping[str, object], group: ProcessGroup
    ) -> "Session":
        """The checkpoint must be for this `data`, and agree with what is asked."""
        folder = found.path.parent
        if found.plan.data != data:
            remedy = "Give the same DATA and --split, or start a new run from this one's weights."
            raise AnchorkitError("this run was trained on other images or labels", remedy, folder)
        settings = found.settings()
        for name, value in asked.items():
            if (stored := settings.get(name)) != value and str(stored) != str(value):
                was = f"without {name}" if stored is None else f"with {name} {stored}"
                remedy = "Repeat its command, or start a new run from this one's weights."
                raise AnchorkitError(f"this run was started {was}, not {value}", remedy, folder)
        given = ", ".join(f"{name} {value}" for name, value in found.plan.asked.items())
        notices.info(f"Resuming after step {len(found.history):,}, with {given or 'default settings'}.")
        return cls(folder, found.plan, found.trainer(group), found.history)

    @property
    def where(self) -> str:
        group, mixed = self.trainer.group, self.plan.recipe.mixed_precision
        return str(group.device) + f" × {group.size}" * (group.size > 1) + ", in mixed precision" * mixed

    @property
    def last(self) -> Step:
        return self.history[-1] if self.history else Step()

    def budget(self, started: float, reserve: float) -> Budget:
        """What is left, from `started`, keeping `reserve` seconds back for the work after training."""
        if self.plan.seconds is None:
            return Budget(steps=self.plan.steps or 1)
        seconds = self.plan.seconds * (1 - self.last.progress)
        deadline, now = started + seconds - min(reserve, seconds / 3), time.monotonic()
        if deadline - now < _LEAST_STEPPING_SHARE * seconds:
            deadline = now + _LEAST_STEPPING_SHARE * seconds
            notices.warning(f"Loading took {now - started:.0f} s, so the run will outlast its --time.")
        return Budget(deadline=deadline)

    def run(
        self,
        batches: Stream,
        budget: Budget,
        check: Callable[[], Scores],
        score_names: Sequence[str],
        stop: threading.Event,
        *,
        on_step: Callable[[Step], None],
        workers: int | None,
        tensorboard: bool,
    ) -> None:
        """Train, keeping the checkpoint and the journal up to date."""
        group, due = self.trainer.group, math.inf
        if self.plan.recipe.batch % group.size:
            message = f"a batch of {self.plan.recipe.batch} cannot be shared among {group.size} processes"
            raise AnchorkitError(message, "Give a --batch that they divide.")
        if workers is None:  # on a CPU they would only take turns with the network
            workers = 0 if group.device.type == "cpu" else min(_MOST_WORKERS, usable_cpus())
        with seeded(self.plan.seed, group.device), ExitStack() as stack:
            if group.is_rank_zero:
                due = self.save() if self.last.progress < 1 else math.inf
                terms = term_names(self.trainer.net.model.network)
                board = self.folder / BOARD if tensorboard else None
                record = stack.enter_context(
                    journal(self.folder / METRICS, board, terms, score_names, batches.count, self.history)
                )
            for step in run_steps(
                self.trainer, batches, budget, check, stop, last=self.last, workers=workers
            ):
                self.history.append(step)
                if group.is_rank_zero:
                    record(len(self.history), step)
                    # The caller writes the last checkpoint, once the run's other files are written.
                    if step.progress < 1 and (time.perf_counter() >= due or stop.is_set()):
                        due = self.save()
                    on_step(step)
        group.disband()

    def save(self) -> float:
        """Write the checkpoint, and return the time at which the next is due."""
        before = time.perf_counter()
        write_checkpoint(self.folder / CHECKPOINT, self.plan, self.trainer, self.history)
        return before + max(_SAVE_SECONDS, (time.perf_counter() - before) / _SAVE_SHARE)
