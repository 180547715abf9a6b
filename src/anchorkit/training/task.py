"""What `fit` needs from a kind of run, and how every new run starts."""

import hashlib
import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from anchorkit.models.recipe import Recipe
from anchorkit.network import Model
from anchorkit.runs import RunFolder
from anchorkit.training.data.batches import Batches
from anchorkit.training.device import mixes_precision, timed_batch
from anchorkit.training.distributed import ProcessGroup
from anchorkit.training.history import Scores
from anchorkit.training.options import RunOptions
from anchorkit.training.settings import settings_of
from anchorkit.training.state import RunConfig, TrainState
from anchorkit.training.trainer import Trainer


class Setup(NamedTuple):
    """Where a new run starts. `chosen` has the values that were chosen for options, such as the size."""

    model: Model
    recipe: Recipe
    chosen: dict[str, Any]
    frozen: int = 0
    pretrained: tuple[int, ...] = ()
    notes: tuple[str, ...] = ()  # sentences for the report, on choices that the user may not expect


class Task[R](ABC):
    """Detection or classification, with its data read. `R` is the type of its result."""

    images: int  # how many there are to train on
    digest: str  # It tells these labels from any others.
    score_names: Sequence[str]  # the keys of what `check` returns

    @abstractmethod
    def set_up(self, group: ProcessGroup) -> Setup:
        """Choose a new run's network, its first weights and its recipe."""

    @abstractmethod
    def batches(self, state: TrainState, cache_bytes: int) -> Batches:
        """Say what is about to be trained, and return its batches."""

    @abstractmethod
    def check(self, state: TrainState) -> Scores:
        """Score the averaged weights on a few images, for the accuracy curve."""

    @abstractmethod
    def finishing_seconds(self, state: TrainState) -> float:
        """Estimate the time that the work after the last step will take."""

    @abstractmethod
    def result(self, state: TrainState, model: Model, folder: RunFolder) -> R:
        """Return the run's result, with its validation scores if it has finished. Nothing is written."""

    @abstractmethod
    def write_files(self, state: TrainState, result: R, folder: RunFolder) -> None:
        """Write the files that go beside the model."""

    def final_model(self, trained: Model) -> Model:
        """Return the model as it is to be saved."""
        return trained

    def start(self, options: RunOptions, group: ProcessGroup, *, replaces_model: bool) -> TrainState:
        """Set up a new run. By default each process adds a batch."""
        setup = self.set_up(group)
        batch = options.batch or setup.recipe.optimiser.batch * group.size
        if not options.batch and group.size == 1 and options.seconds is not None:
            batch = timed_batch(group.device, setup.model, batch)
        rate = options.learning_rate or setup.recipe.optimiser.learning_rate
        amp = options.amp
        if amp is None:
            amp = mixes_precision(group.device, suits_model=setup.recipe.optimiser.mixed_precision)
        recipe = setup.recipe.with_optimiser(batch=batch, learning_rate=rate, mixed_precision=amp)
        taken = replace(
            options, batch=batch, learning_rate=rate, amp=amp, time=options.seconds, **setup.chosen
        )
        settings = settings_of(taken)
        config = RunConfig(
            cfg=setup.model.network.to_cfg(),
            names=setup.model.names,
            recipe=recipe,
            frozen=setup.frozen,
            pretrained=setup.pretrained,
            seed=options.seed,
            steps=options.epochs and math.ceil(options.epochs * self.images / batch),
            seconds=options.seconds,
            data=self.digest,
            settings=settings,
            given=tuple(name for name in settings if name in options.given),
            replaces_model=replaces_model,
            notes=setup.notes,
        )
        return TrainState(
            config, Trainer(setup.model, recipe, group, frozen=setup.frozen, pretrained=setup.pretrained)
        )


def labels_digest(parts: Iterable[object]) -> str:
    """Return a digest of labels. Checkpoints store it, so the same labels must always give the same one."""
    summed = hashlib.sha256()
    for part in parts:
        summed.update(part if isinstance(part, bytes) else ascii(part).encode())
    return summed.hexdigest()
