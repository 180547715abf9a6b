"""Timing jobs against each other."""

import time
from collections.abc import Callable, Sequence
from statistics import median

_ROUNDS = 3


def median_seconds(jobs: Sequence[Callable[[], object]], seconds: float) -> list[float]:
    """Return each job's median time. The jobs take turns, for about `seconds` each in all."""
    times: list[list[float]] = [[] for _ in jobs]
    for _ in range(_ROUNDS):
        for job, spent in zip(jobs, times, strict=True):
            job()  # warms the caches and wakes the threads
            end = (after := time.perf_counter()) + seconds / _ROUNDS
            while after < end:
                before = time.perf_counter()
                job()
                spent.append((after := time.perf_counter()) - before)
    return list(map(median, times))
