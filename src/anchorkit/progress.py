"""The progress of loops over items. The command line shows it as a bar, and Python callers get a share.

A loop wraps its items in `tracked`. Whoever wants to know opens `shown_by` or `reported_to` around the
call, so the functions in between pass nothing on.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from operator import length_hint

# A display is opened for one loop. It takes the share that is done and a line of text.
Display = Callable[[], AbstractContextManager[Callable[[float, str], None]]]
Listener = Callable[[float], None]

_STEP = 500  # A quick loop reports once in this many items, so a shorter one shows nothing.
_display: ContextVar[Display | None] = ContextVar("display", default=None)
_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


def shown_by(display: Display | None) -> AbstractContextManager[None]:
    """Show every tracked loop of the block on `display`. None hides them."""
    return _setting(_display, display)


def reported_to(progress: Listener | None) -> AbstractContextManager[None]:
    """Tell a user's `progress` function the share that is done, after each item of the block's slow loop."""
    return _setting(_listener, progress)


def tracked[T](items: Iterable[T], text: str, *, slow: bool = False, total: int | None = None) -> Iterator[T]:
    """Yield the items, and report how many of them are done.

    Args:
        items: What the loop goes through.
        text: What the loop does, such as "reading labels".
        slow: Whether an item takes long, as decoding an image does. Each one is then reported.
        total: The number of items, if they have no `len`.
    """
    total = total or length_hint(items)
    step = 1 if slow else _STEP
    display = _display.get() if total >= step else None
    listener = _listener.get() if slow else None
    with display() if display else nullcontext() as show:
        for done, item in enumerate(items):
            if show and done % step == 0:
                show(min(1, done / total), text)
            yield item
            if listener and total:
                listener(min(1, (done + 1) / total))


@contextmanager
def _setting[T](variable: ContextVar[T], value: T) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)
