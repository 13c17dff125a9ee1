"""Long work reports to whoever waits for it, who may show how far it is, or stop it.

The work calls `go_on` every few milliseconds, and needs to know nothing of who is waiting.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import TypeAlias

Waiter: TypeAlias = Callable[[float | None], bool]
"""It hears the share of the work that is done, if that is known, and answers whether to go on."""

_WAITERS: ContextVar[Sequence[Waiter]] = ContextVar("waiters", default=())


class Stopped(Exception):
    """It is no InputError, so that nothing takes it for a verdict on what was being tried."""

    def __init__(self, kept: str = "") -> None:
        self.kept = kept
        """A sentence on what stays done. With none, nothing has changed."""


def go_on(share: float | None = None) -> None:
    """Raises Stopped if a waiter has had enough."""
    for waiter in _WAITERS.get():
        if not waiter(share):
            raise Stopped


@contextmanager
def _heard_by(waiters: list[Waiter]) -> Iterator[None]:
    token = _WAITERS.set(waiters)
    try:
        yield
    finally:
        _WAITERS.reset(token)
        waiters.clear()  # a task that began meanwhile has inherited them, and outlasts the wait


def waited_for(waiter: Waiter) -> AbstractContextManager[None]:
    """Within it, work reports to `waiter`, besides any that were waiting already."""
    return _heard_by([*_WAITERS.get(), waiter])


def unheard() -> AbstractContextManager[None]:
    """For the short end of a job, which would leave things half done if it were stopped."""
    return _heard_by([])


def measured_by(whole: Callable[[float | None], float]) -> AbstractContextManager[None]:
    """Within it, `whole` turns the share of a part of the job into a share of all of it."""
    outer = _WAITERS.get()
    return _heard_by([lambda share: all(waiter(whole(share)) for waiter in outer)] if outer else [])


def part(done: int, parts: int) -> AbstractContextManager[None]:
    """One of several equal parts of a job, after `done` of them."""
    return measured_by(lambda share: (done + (share or 0)) / parts)
