"""How far a long loop has got, for whoever asked to be told. The command line shows it as a bar."""

from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import TypeVar

# Opens a display, which takes the share that is done and a line of text.
Display = Callable[[], AbstractContextManager[Callable[[float, str], None]]]
T = TypeVar("T")

_STEP = 500  # items between reports; a shorter loop shows nothing
_display: ContextVar[Display | None] = ContextVar("display", default=None)


@contextmanager
def shown_by(display: Display) -> Iterator[None]:
    token = _display.set(display)
    try:
        yield
    finally:
        _display.reset(token)


def tracked(items: Collection[T], text: str) -> Iterator[T]:
    display = _display.get()
    if display is None or len(items) < _STEP:
        yield from items
        return
    with display() as show:
        for done, item in enumerate(items):
            if done % _STEP == 0:
                show(done / len(items), text)
            yield item
