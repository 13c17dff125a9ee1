"""A way out of the middle of a step, for the optimizers whose one step can take many seconds."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_GOING: ContextVar[Callable[[], bool] | None] = ContextVar("going", default=None)


class Stopped(Exception):
    """The step was given up. A step changes its run only at its end, so that stands as before."""


@contextmanager
def stoppable(going: Callable[[], bool] | None) -> Iterator[None]:
    """Within it, a search asks `going` before each pass over the rows."""
    token = _GOING.set(going)
    try:
        yield
    finally:
        _GOING.reset(token)


def check_going() -> None:
    if (going := _GOING.get()) and not going():
        raise Stopped
