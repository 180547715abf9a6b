"""The process that we run in: the processors and memory that it may use, sharing work, and signals."""

import math
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

_REDIRECTING = threading.RLock()
_HANG_UP = getattr(signal, "SIGHUP", None)  # Windows has none
_STOP_SIGNALS = [number for number in (signal.SIGINT, signal.SIGTERM, _HANG_UP) if number]


def usable_cpus(root: Path = Path("/")) -> int:
    """Count the processors that the process may run on, within any quota of its container."""
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    groups = root / "sys/fs/cgroup"
    quotas = [[group / "cpu.max"] for group in _control_groups(root)]
    quotas.append([groups / "cpu/cpu.cfs_quota_us", groups / "cpu/cpu.cfs_period_us"])
    for files in quotas:
        with suppress(OSError, ValueError):  # no such group, or "max"
            quota, period = map(int, " ".join(file.read_text() for file in files).split())
            count = min(count, math.ceil(quota / period)) if quota > 0 else count
    return count


def usable_memory(root: Path = Path("/")) -> float:
    """Return the machine's memory in bytes, within any limit of the process's container."""
    limits = [
        os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") if hasattr(os, "sysconf") else math.inf
    ]
    files = [group / "memory.max" for group in _control_groups(root)]
    for file in (*files, root / "sys/fs/cgroup/memory/memory.limit_in_bytes"):
        with suppress(OSError, ValueError):  # no such group, or "max"
            limits.append(int(file.read_text()))
    return min(limits)


def _control_groups(root: Path) -> list[Path]:
    """In version 2, every group from the process's own up to the top may set a limit."""
    with suppress(OSError):
        own = Path((root / "proc/self/cgroup").read_text().rpartition("0::/")[2].partition("\n")[0])
        return [root / "sys/fs/cgroup" / place for place in (own, *own.parents)]
    return []


def decoding_threads() -> int:
    """Return how many threads should decode images. More than eight would wait for Python's lock."""
    return min(usable_cpus(), 8)


def world_size() -> int:
    """Return how many processes `torchrun` has started to train together. Without it there is one."""
    return int(os.environ.get("WORLD_SIZE", 1))


def is_rank_zero() -> bool:
    """Return whether this is the process that validates, writes and prints. Under `torchrun`, only one is."""
    return world_size() == 1 or int(os.environ.get("RANK", 0)) == 0


def ordered_map[T, R](work: Callable[[T], R], items: Iterable[T], workers: int) -> Iterator[R]:
    """Map on `workers` threads, or on this one. Few items are taken ahead, so they may be endless."""
    if not workers:
        yield from map(work, items)
        return
    pending: deque[Future[R]] = deque()
    pool = ThreadPoolExecutor(workers)

    def submitted() -> Iterator[Future[R]]:
        try:
            for item in items:
                yield pool.submit(work, item)
        except Exception as error:  # raised in its turn, since what `items` gave before still counts
            failed: Future[R] = Future()
            failed.set_exception(error)
            yield failed

    try:
        for future in submitted():
            pending.append(future)
            while pending and (len(pending) > 2 * workers or pending[0].done()):
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


@contextmanager
def on_stop_signal(respond: Callable[[], None]) -> Iterator[None]:
    """Call `respond` at the first Ctrl-C, SIGTERM or SIGHUP. A second Ctrl-C or SIGTERM interrupts at once.

    Under `nohup`, SIGHUP stays ignored. Ctrl-C is taken even in a script's background job, which starts with
    it ignored, so that `kill -INT` works there.
    """
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    signalled = False

    def handle(number: int, _: object) -> None:
        nonlocal signalled
        _silence_closed_terminal()
        if not signalled:
            signalled = True
            respond()
        elif number != _HANG_UP:  # a closing terminal sends that twice
            raise KeyboardInterrupt

    under_nohup = _HANG_UP and signal.getsignal(_HANG_UP) == signal.SIG_IGN
    numbers = [number for number in _STOP_SIGNALS if not (under_nohup and number == _HANG_UP)]
    previous = {number: signal.signal(number, handle) for number in numbers}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


@contextmanager
def gentle_interrupt() -> Iterator[threading.Event]:
    """Give an event that the first stop signal sets, so that a loop can finish the work in hand."""
    stop = threading.Event()
    with on_stop_signal(stop.set):
        yield stop


@contextmanager
def without_stderr() -> Iterator[None]:
    """Hide what a library prints straight to the descriptor. One thread at a time may do so."""
    with _REDIRECTING:
        saved = os.dup(2)
        try:
            with Path(os.devnull).open("wb") as nowhere:
                os.dup2(nowhere.fileno(), 2)
            yield
        finally:
            os.dup2(saved, 2)
            os.close(saved)


def _silence_closed_terminal() -> None:
    """Printing to a terminal that has gone would fail, and cut short the saving of the work."""
    for descriptor in (1, 2):
        try:
            os.write(descriptor, b"")
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
