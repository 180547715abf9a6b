"""The training loop: how long it runs, and what it records on the way."""

import math
import threading
import time
from collections.abc import Callable, Iterator
from typing import NamedTuple

from anchorkit.metrics import Metrics
from anchorkit.training.batches import Batches
from anchorkit.training.trainer import Trainer

_CHECKS = 10
_CHECK_SHARE = 0.04  # of the time, at most, goes to the checks that draw the mAP curve


class Budget(NamedTuple):
    """Training ends after `steps` or at `deadline` (on `time.monotonic`); one of them is infinite."""

    steps: float = math.inf
    deadline: float = math.inf


class Step(NamedTuple):
    """`progress` is the share of the schedule that is done."""

    progress: float
    images: int
    seconds: float  # spent on steps so far, without checks
    seconds_left: float
    losses: list[float]
    metrics: Metrics | None


def run_steps(
    trainer: Trainer, batches: Batches, budget: Budget, check: Callable[[], Metrics], stop: threading.Event
) -> Iterator[Step]:
    """Train, yielding after each step. There is always at least one, unless the loss diverges at once."""
    started = time.monotonic()
    progress = stepping = checking = 0.0
    next_check = 1
    while True:
        before = time.monotonic()
        losses = trainer.step(*batches.draw(progress), progress)
        now = time.monotonic()
        stepping += now - before
        progress = min(
            1, max(trainer.steps / budget.steps, (now - started) / max(budget.deadline - started, 1e-9))
        )
        done = progress >= 1 or stop.is_set()
        metrics = None
        if not done and progress * _CHECKS >= next_check and checking <= _CHECK_SHARE * stepping:
            metrics, next_check = check(), math.floor(progress * _CHECKS) + 1
            checking += time.monotonic() - now
        yield Step(progress, trainer.seen, stepping, (now - started) * (1 / progress - 1), losses, metrics)
        if done:
            return
