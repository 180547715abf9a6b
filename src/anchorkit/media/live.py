"""Reading a live source on a thread of its own, so that a slow consumer does not fall behind."""

import atexit
import threading
from collections import deque
from collections.abc import Generator
from contextlib import closing


class ReadAhead[T]:
    """Takes `items` as they come, and holds up to `capacity` of them for the consumer.

    When it is full, it discards the oldest item if `drop`, and otherwise waits. `dropped` counts the
    items that were discarded before the one that was given last.
    """

    def __init__(self, items: Generator[T, None, None], capacity: int, *, drop: bool) -> None:
        self._items = items
        self._drop = drop
        self._waiting: deque[tuple[int, T]] = deque(maxlen=capacity)
        self._changed = threading.Condition()
        self._ended = False
        self._error: Exception | None = None
        self._thread = threading.Thread(target=self._read, daemon=True)
        self.dropped = 0
        self._thread.start()
        atexit.register(self.close)  # Python can crash if it exits while a thread is inside OpenCV

    def __iter__(self) -> Generator[T, None, None]:
        given = 0
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._waiting or self._ended)
                if not self._waiting:
                    break
                number, item = self._waiting.popleft()
                self._changed.notify_all()
            self.dropped = number - given
            given += 1
            yield item
        if self._error:
            raise self._error

    def close(self) -> None:
        """Stop reading, and wait until `items` is closed."""
        self._end()
        self._thread.join()
        atexit.unregister(self.close)

    def _end(self) -> None:
        with self._changed:
            self._ended = True
            self._changed.notify_all()

    def _has_room(self) -> bool:
        return self._drop or len(self._waiting) != self._waiting.maxlen

    def _read(self) -> None:
        try:
            with closing(self._items):
                for numbered in enumerate(self._items):
                    with self._changed:
                        self._changed.wait_for(lambda: self._ended or self._has_room())
                        if self._ended:
                            return
                        self._waiting.append(numbered)
                        self._changed.notify_all()
        except Exception as error:
            self._error = error
        finally:
            self._end()
