"""Long work, done a slice at a time between keys. Work on a stale question is simply dropped."""

import time
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from msgspec import Struct

T = TypeVar("T")


class _Job(Struct):
    key: object
    results: Iterator[Any] | None
    latest: Any = None
    wanted: bool = True


class Background:
    """One job for each name. A job is a generator that yields its result so far, every few ms."""

    def __init__(self) -> None:
        self._jobs: dict[str, _Job] = {}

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
        return any(job.wanted and job.results for job in self._jobs.values())

    def work(self, seconds: float) -> bool:
        """Returns whether any job had something to show."""
        deadline, news = time.perf_counter() + seconds, False
        while self.busy:
            for job in list(self._jobs.values()):
                if job.wanted and job.results:
                    try:
                        job.latest, news = next(job.results), True
                    except StopIteration:
                        job.results = None
            if time.perf_counter() >= deadline:
                break
        return news
