"""A line that shows while long work holds up the screen, and the way to stop that work."""

import asyncio
import threading
import time
from collections.abc import Callable
from contextlib import suppress

_BEAT = 0.15  # seconds
_PATIENCE = 2  # beats
_SPINNER = "-\\|/"
_BAR = 20


def busy_words(beats: int, share: float | None, stoppable: bool) -> str:
    words = f" {_SPINNER[beats % len(_SPINNER)]} Working"
    if share is None:
        return f"{words}…{'   esc stops' * stoppable}"
    done = int(_BAR * min(max(share, 0), 1))
    return f"{words} {'━' * done}{'·' * (_BAR - done)} {share:4.0%}   esc stops"


class Busy:
    """A thread asks the event loop to answer, and shows the line while it does not.

    So no work has to announce itself. Where there may be no thread, the work's own reports ask.
    """

    def __init__(self, show: Callable[[str], object], clear: Callable[[], object]) -> None:
        self._show, self._clear = show, clear
        self._share: float | None = None
        self._missed = 0
        self._stopped = self._abandoned = self._heard = False
        self._due = 0.0
        self.heeded = False
        """Whether some work has heard of the latest stop."""
        self._lock, self._closed = threading.Lock(), threading.Event()

    def going(self, share: float | None) -> bool:
        """Hear the share of the work that is done. Returns whether to go on."""
        self._share, self._heard = self._share if share is None else share, True
        self.heeded = self.heeded or self._stopped
        return not (self._stopped or self._abandoned)

    def beat_if_due(self, listen: Callable[[], object]) -> None:
        """In place of the thread. `listen` reads the keys that are waiting."""
        if (now := time.monotonic()) >= self._due:
            self._due = now + _BEAT
            listen()
            self.beat(lambda: asyncio.get_running_loop().call_soon(self.answer))

    def stop(self) -> bool:
        """From any thread. A key that was typed ahead, before the line showed, stops nothing.

        Returns whether it showed.
        """
        with self._lock:
            self.heeded = self.heeded and self._stopped
            self._stopped = self._missed > _PATIENCE
            return self._stopped

    def abandon(self, *_: object) -> None:
        """Stop all work, for good. A signal calls this, so it takes no lock."""
        self._abandoned = True

    def start(self) -> None:
        loop = asyncio.get_running_loop()
        threading.Thread(target=self._watch, args=[loop], daemon=True).start()

    def close(self) -> None:
        with self._lock:
            self._closed.set()

    def _watch(self, loop: asyncio.AbstractEventLoop) -> None:
        with suppress(RuntimeError):  # the loop has closed
            while not self._closed.wait(_BEAT):
                self.beat(lambda: loop.call_soon_threadsafe(self.answer))

    def beat(self, ask: Callable[[], object]) -> None:
        with self._lock:
            if self._closed.is_set():
                return
            self._missed += 1
            if self._missed == 1:
                ask()
            elif self._missed > _PATIENCE:
                self._show(busy_words(self._missed, self._share, self._heard))

    def answer(self) -> None:
        with self._lock:
            shown = self._missed > _PATIENCE
            self._missed, self._share, self._stopped, self._heard = 0, None, False, False
        if shown:
            self._clear()
