"""Interleaved timings, of our own calls and of peers in other processes."""

import json
import subprocess
import time
from contextlib import contextmanager

import numpy as np


def timed(work):
    """A side of a race: it does the work, and gives the seconds taken."""

    def side():
        started = time.perf_counter()
        work()
        return time.perf_counter() - started

    return side


@contextmanager
def peer(*command):
    """Gives a function that sends the peer a line, and returns its answer."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(list(map(str, command)), text=True, **pipes) as process:

        def ask(line=""):
            print(line, file=process.stdin, flush=True)
            return json.loads(process.stdout.readline())

        yield ask


def race(title, sides, rounds, calls):
    """Print each side's median and quartiles, and its speed over the first side's. Returns the medians."""
    times = {name: [] for name in sides}
    for _ in range(rounds):
        for name, side in sides.items():
            time.sleep(0.15)  # the last side's threads stop spinning
            times[name] += [side() for _ in range(calls)]
    medians = {name: np.median(seconds) for name, seconds in times.items()}
    print(f"\n{title} ({rounds} rounds of {calls})")
    for name, seconds in times.items():
        low, median, high = 1000 * np.percentile(seconds, [25, 50, 75])
        speed = next(iter(medians.values())) / medians[name]
        print(f"  {name:38} {median:8.2f} ms ({low:.2f} to {high:.2f})  {speed:5.2f} ×", flush=True)
    return medians
