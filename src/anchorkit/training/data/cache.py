"""Training images, kept in memory while there is room."""

import threading
from collections.abc import Callable

from anchorkit.files import MEGABYTE
from anchorkit.process import DEFAULT_CACHE_MB
from anchorkit.training.data.augment import Sample

CACHE_BYTES = DEFAULT_CACHE_MB * MEGABYTE


class SampleCache:
    """Keeps samples until their pixels fill `room` bytes. Threads may share it."""

    def __init__(self, room: int = CACHE_BYTES) -> None:
        self._kept: dict[int, Sample] = {}
        self._room, self._lock = room, threading.Lock()

    def get(self, index: int, read: Callable[[int], Sample]) -> Sample:
        if index in self._kept:
            return self._kept[index]
        sample = read(index)
        with self._lock:
            if sample.pixels.nbytes <= self._room and index not in self._kept:
                self._kept[index], self._room = sample, self._room - sample.pixels.nbytes
        return sample
