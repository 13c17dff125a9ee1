"""Textual's terminal driver, made to outlast a stray byte and to notice a lost terminal."""

import os
from contextlib import suppress
from threading import Event
from typing import IO, Any

from textual.drivers.linux_driver import LinuxDriver

_LONGEST_WAIT = 0.002


class _Forgiving:
    """A failed write would end Textual's writer thread, whose full queue would hang the app."""

    def __init__(self, file: IO[str], flushed: Event) -> None:
        self._file, self._flushed = file, flushed

    def write(self, text: str) -> None:
        with suppress(OSError):
            self._file.write(text)

    def flush(self) -> None:
        with suppress(OSError):
            self._file.flush()
        self._flushed.set()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._file, name)


class SturdyDriver(LinuxDriver):
    def start_application_mode(self) -> None:
        # A hang-up also sends SIGCONT, on which Textual would start a second pair of threads.
        if (self._key_thread and self._key_thread.is_alive()) or self.hung_up():
            return
        self._flushed = Event()
        self._file = _Forgiving(self._file, self._flushed)  # type: ignore[assignment,arg-type]
        super().start_application_mode()  # type: ignore[no-untyped-call]

    def write(self, data: str) -> None:
        """A thread writes it, which gets its turn only once this one waits. So wait, briefly."""
        self._flushed.clear()
        super().write(data)
        self._flushed.wait(_LONGEST_WAIT)

    def run_input_thread(self) -> None:
        while not self.exit_event.is_set():
            try:
                super().run_input_thread()
            except OSError:  # the terminal has gone, as `hung_up` is about to find
                return
            except Exception:  # a byte that is not UTF-8, or a sequence that trips the parser
                continue

    def hung_up(self) -> bool:
        """Whether the terminal has gone. If so, what is still written goes nowhere, quietly."""
        if not self.input_tty or os.isatty(self.fileno):
            return False
        nowhere = os.open(os.devnull, os.O_WRONLY)
        for descriptor in (1, 2):
            os.dup2(nowhere, descriptor)
        os.close(nowhere)
        return True
