"""Long work, done a slice at a time between keys. Work on a stale question is simply dropped."""

import time
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from msgspec import Struct

from backprop_tui.waiting import Stopped, waited_for

T = TypeVar("T")

_NOTICEABLE, _LONG_SLICE = 0.5, 0.02  # seconds


class _Job(Struct):
    key: object
    start: Callable[[], Iterator[Any]]
    results: Iterator[Any] | None
    latest: Any = None
    wanted: bool = True


def _advance(job: _Job, key_waits: Callable[[], bool]) -> bool:
    """One slice. Returns whether it had something to show."""
    assert job.results
    late, gave_way = time.perf_counter() + _LONG_SLICE, False

    def going(share: float | None) -> bool:
        nonlocal gave_way
        gave_way = key_waits() and time.perf_counter() > late
        return not gave_way

    try:
        with waited_for(going):
            job.latest = next(job.results)
            return True
    except StopIteration:
        job.results = None
    except Stopped:
        if not gave_way:
            raise
        job.results = job.start()
    return False


class Background:
    """One job for each name. A job is a generator that yields its result so far, every few ms.

    On a large model one slice may take far longer. A key then cuts it short, and the job begins
    again, so whatever a job keeps outside itself must be whole at each `go_on`.
    """

    def __init__(self) -> None:
        self._jobs: dict[str, _Job] = {}
        self.halted = False
        """Whether the user has stopped the work. The next command takes it up again."""
        self.coarse = False
        """Whether the latest slice was long enough to hold up a key."""
        self._spent = 0.0

    def want(self, name: str, key: object, start: Callable[[], Iterator[T]]) -> T | None:
        """The latest result of the job `name`, which starts afresh if `key` has changed."""
        job = self._jobs.get(name)
        if job is None or job.key != key:
            job = self._jobs[name] = _Job(key, start, start())
        job.wanted = True
        latest: T | None = job.latest
        return latest

    def result(self, name: str, key: object, find: Callable[[], T]) -> T | None:
        """The same for work that has no slices of its own."""
        return self.want(name, key, lambda: (find() for _ in range(1)))

    def rest(self) -> None:
        """Pause every job until it is wanted again. Each frame begins with this."""
        for job in self._jobs.values():
            job.wanted = False

    @property
    def busy(self) -> bool:
        return not self.halted and any(job.wanted and job.results for job in self._jobs.values())

    @property
    def laboring(self) -> bool:
        """Whether it has been busy for long enough to say so."""
        return self._spent > _NOTICEABLE and self.busy

    def work(self, seconds: float, key_waits: Callable[[], bool] = bool) -> bool:
        """Returns whether any job had something to show."""
        began, news, said = time.perf_counter(), False, self.laboring
        while self.busy:
            for job in list(self._jobs.values()):
                if job.wanted and job.results and not key_waits():
                    news = _advance(job, key_waits) or news
            if time.perf_counter() >= began + seconds or key_waits():
                break
        took = time.perf_counter() - began
        self._spent, self.coarse = self._spent + took if self.busy else 0.0, took > 2 * _LONG_SLICE
        return news or said != self.laboring
