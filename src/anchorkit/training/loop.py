"""The training loop: how long it runs, and what it records on the way."""

import math
import threading
import time
from collections.abc import Callable, Iterator
from itertools import count
from typing import NamedTuple

import torch

from anchorkit.process import ordered_map
from anchorkit.training.data.batches import Stream
from anchorkit.training.trainer import Trainer

Scores = dict[str, float]

_CHECKS = 10
_CHECK_SHARE = 0.04  # of the time, at most, goes to the checks that draw the accuracy curve


class Budget(NamedTuple):
    """Training ends after `steps` or at `deadline` (on `time.monotonic`); one of them is infinite."""

    steps: float = math.inf
    deadline: float = math.inf


class Step(NamedTuple):
    """`progress` is the share of the schedule that is done."""

    progress: float = 0
    images: int = 0
    seconds: float = 0  # spent on steps so far, without checks
    seconds_left: float = 0
    losses: tuple[float, ...] = ()
    scores: Scores | None = None


def run_steps(
    trainer: Trainer,
    batches: Stream,
    budget: Budget,
    check: Callable[[], Scores],
    stop: threading.Event,
    *,
    last: Step,
    workers: int,
) -> Iterator[Step]:
    """Go on after `last`, yielding after each step. With `workers`, that many threads draw batches ahead."""
    group, started = trainer.group, time.monotonic()
    progress, stepping, checking, next_check = (
        last.progress,
        last.seconds,
        0.0,
        math.floor(last.progress * _CHECKS) + 1,
    )
    # With a number of steps, a batch must not depend on how far ahead it is drawn.
    jobs = ((step, max(step / budget.steps, progress)) for step in count(trainer.steps))
    drawn = ordered_map(lambda job: batches.draw(*job, group.rank, group.size), jobs, workers)
    while progress < 1:
        before = time.monotonic()
        torch.manual_seed(hash((batches.seed, trainer.steps, group.rank)))  # for dropout and drop_path
        losses = trainer.step(*next(drawn), progress, batches.recipe_at(trainer.steps).drop_path)
        now = time.monotonic()
        stepping += now - before
        by_time = last.progress + (1 - last.progress) * (now - started) / max(budget.deadline - started, 1e-9)
        own = min(1, max(trainer.steps / budget.steps, by_time))
        progress, stopping = group.total([own * group.is_rank_zero, stop.is_set()])
        if stopping:
            stop.set()
        scores, done = None, progress >= 1 or bool(stopping)
        due = progress * _CHECKS >= next_check and checking <= _CHECK_SHARE * (stepping - last.seconds)
        if group.is_rank_zero and due and not done:
            scores, next_check = check(), math.floor(progress * _CHECKS) + 1
            checking += time.monotonic() - now
        left = (now - started) * (1 - progress) / max(progress - last.progress, 1e-9)
        yield Step(progress, trainer.seen, stepping, left, tuple(losses), scores)
        if done:
            return
