"""What training tells its caller, while it runs and when it ends."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from anchorkit.evaluation import Metrics
from anchorkit.network import Model


class Progress(NamedTuple):
    """What a `progress` function is told after each step.

    Attributes:
        done: The share of the run that is done, from 0 to 1.
        epoch: How many passes over the images have been made.
        seconds_left: An estimate of the time that the steps will still take.
        images_per_second: The speed of the steps so far.
        loss: This step's loss.
        map50: AP50 at the latest check on validation images, or None before the first.
    """

    done: float
    epoch: float
    seconds_left: float
    images_per_second: float
    loss: float
    map50: float | None


@dataclass(frozen=True)
class RunResult:
    """A run that has ended. It serves as the path of its folder.

    Attributes:
        folder: The folder that holds its model.
        epochs: How many passes over the images it made.
        images_per_second: The speed of its steps.
        interrupted: Whether a signal stopped it early.
    """

    folder: Path
    epochs: float
    images_per_second: float
    interrupted: bool

    def __fspath__(self) -> str:
        return os.fspath(self.folder)


@dataclass(frozen=True)
class Run(RunResult):
    """A detector's run, which serves wherever a MODEL does.

    Attributes:
        model: The trained model.
        metrics: Its scores on the validation split. They are None without one, after an interruption, and in
            all but the first process under torchrun.
    """

    model: Model
    metrics: Metrics | None

    @property
    def map50(self) -> float | None:
        return self.metrics.map50 if self.metrics else None

    @property
    def map(self) -> float | None:
        return self.metrics.map if self.metrics else None


@dataclass(frozen=True)
class Pretraining(RunResult):
    """A classifier's run, which `train` takes as `weights`.

    Attributes:
        top1: The share of the validation images whose class scores best, or None if none was scored.
        top5: The share whose class is among the best five.
    """

    top1: float | None = None
    top5: float | None = None
