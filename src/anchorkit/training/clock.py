"""How far a run has got, and when its next check and checkpoint are due."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager

from anchorkit.errors import notices
from anchorkit.training.history import Step

_CHECKS = 10  # They draw the accuracy curve.
_CHECK_SHARE = 0.04  # At most this share of the time goes to them.
_SAVE_SECONDS = 20.0
_SAVE_SHARE = 0.01  # At most this share of the time goes to checkpoints.
_LEAST_STEPPING_SHARE = 0.5  # This share of a run's time goes to steps, however long loading takes.


def deadline_for(seconds: float, started: float, reserve: float) -> float:
    """Return when the steps must end, in a run of `seconds` that needs `reserve` of them for finishing."""
    now = time.monotonic()
    deadline = started + seconds - min(reserve, seconds / 3)
    if deadline - now >= _LEAST_STEPPING_SHARE * seconds:
        return deadline
    notices.warning(f"Loading took {now - started:.0f} s, so the run will outlast its --time.")
    return now + _LEAST_STEPPING_SHARE * seconds


class Clock:
    """A run goes on after `last`, and ends after `steps` in all or at `deadline`. The other is infinite."""

    def __init__(self, last: Step, steps: float = math.inf, deadline: float = math.inf) -> None:
        self.progress = last.progress
        self.step_seconds = last.seconds
        self._first = last
        self._steps = steps
        self._deadline = deadline
        self._started = time.monotonic()
        self._check_seconds = 0.0
        self._checks_done = math.floor(last.progress * _CHECKS)
        self._save_due = -math.inf

    def progress_before(self, step: int) -> float:
        """Return the progress to draw a batch for. With a number of steps, drawing ahead cannot change it."""
        return max(step / self._steps, self.progress)

    def progress_after(self, steps: int) -> float:
        """Return the share of the run that is done now, by the time or by the number of steps."""
        spent = (time.monotonic() - self._started) / max(self._deadline - self._started, 1e-9)
        return min(1, max(steps / self._steps, self._first.progress + (1 - self._first.progress) * spent))

    @property
    def seconds_left(self) -> float:
        done = max(self.progress - self._first.progress, 1e-9)
        return (time.monotonic() - self._started) * (1 - self.progress) / done

    @property
    def check_is_due(self) -> bool:
        affordable = self._check_seconds <= _CHECK_SHARE * (self.step_seconds - self._first.seconds)
        return affordable and self.progress * _CHECKS >= self._checks_done + 1

    @property
    def save_is_due(self) -> bool:
        return time.perf_counter() >= self._save_due

    @contextmanager
    def stepping(self) -> Iterator[None]:
        before = time.monotonic()
        yield
        self.step_seconds += time.monotonic() - before

    @contextmanager
    def checking(self) -> Iterator[None]:
        before = time.monotonic()
        yield
        self._check_seconds += time.monotonic() - before
        self._checks_done = math.floor(self.progress * _CHECKS)

    @contextmanager
    def saving(self) -> Iterator[None]:
        before = time.perf_counter()
        yield
        self._save_due = before + max(_SAVE_SECONDS, (time.perf_counter() - before) / _SAVE_SHARE)
