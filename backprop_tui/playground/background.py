"""Long work, done a slice at a time between keys. Work on a stale question is simply dropped."""

import time
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from msgspec import Struct

T = TypeVar("T")

_NOTICEABLE = 0.5  # seconds


class _Job(Struct):
    key: object
    results: Iterator[Any] | None
    latest: Any = None
    wanted: bool = True


class Background:
    """One job for each name. A job is a generator that yields its result so far, every few ms."""

    def __init__(self) -> None:
        self._jobs: dict[str, _Job] = {}
        self.halted = False
        """Whether the user has stopped the work. The next command takes it up again."""
        self._spent = 0.0

    def want(self, name: str, key: object, start: Callable[[], Iterator[T]]) -> T | None:
        """The latest result of the job `name`, which starts afresh if `key` has changed."""
        job = self._jobs.get(name)
        if job is None or job.key != key:
            job = self._jobs[name] = _Job(key, start())
        job.wanted = True
        latest: T | None = job.latest
        return latest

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

    def work(self, seconds: float) -> bool:
        """Returns whether any job had something to show."""
        began, news, said = time.perf_counter(), False, self.laboring
        while self.busy:
            for job in list(self._jobs.values()):
                if job.wanted and job.results:
                    try:
                        job.latest, news = next(job.results), True
                    except StopIteration:
                        job.results = None
            if time.perf_counter() >= began + seconds:
                break
        self._spent = self._spent + time.perf_counter() - began if self.busy else 0.0
        return news or said != self.laboring
