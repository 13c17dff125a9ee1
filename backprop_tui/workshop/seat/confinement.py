"""How a freshly forked process becomes a seat: its terminal, its limits, its way out."""

import os
import resource
import signal
import socket
import sys
import traceback
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from msgspec import msgpack

from backprop_tui.workshop.limits import MEGABYTE, Limits
from backprop_tui.workshop.messages import HEADER, Welcome
from backprop_tui.workshop.output import Output
from backprop_tui.workshop.seat.link import Link, Seat
from backprop_tui.workshop.seat.memory import give_back
from backprop_tui.workshop.terminal import environment

LOG = "errors.log"
_BEATS_A_TRIM = 5
_WELCOME = msgpack.Decoder(Welcome)


def become_seat(
    terminal: int, line: socket.socket, course: Path | None, run: Callable[[Seat], int | None]
) -> None:
    length = int.from_bytes(line.recv(HEADER, socket.MSG_WAITALL))
    welcome = _WELCOME.decode(line.recv(length, socket.MSG_WAITALL))
    folder = Path(os.fsdecode(welcome.folder))
    os.umask(0o077)
    os.chdir(folder)
    # With no PATH, nothing finds a browser, a pager or an editor to start for a guest.
    os.environ.update(environment(welcome.depth), HOME=str(folder), PATH=os.devnull)
    guard = _Guard(line, welcome.limits)
    _take_terminal(terminal, folder / LOG)
    link = Link(line, welcome.frames, guard.beat)
    seat = Seat(
        welcome.name, welcome.code, welcome.first_visit, folder, course, welcome.depth, link,
        welcome.situation,
    )  # fmt: skip
    try:
        if not run(seat):
            link.say_goodbye()
    except BaseException:
        traceback.print_exc()


def _take_terminal(terminal: int, log: Path) -> None:
    os.login_tty(terminal)
    long = log.exists() and log.stat().st_size > MEGABYTE
    with log.open("wb" if long else "ab") as file:
        os.dup2(file.fileno(), 2)
    # Textual paints on `__stderr__`, and prints its crash screen, with locals, on `stderr`.
    screen = Output().as_text()
    keys = os.fdopen(0, encoding="utf-8", closefd=False)
    errors = os.fdopen(2, "w", 1, "utf-8", errors="backslashreplace", closefd=False)
    vars(sys).update(
        stdin=keys, __stdin__=keys, stdout=errors, stderr=errors,
        __stdout__=screen, __stderr__=screen,
    )  # fmt: skip


class _Guard:
    """Holds this process to its limits, and turns a hang-up into an orderly `Quit`."""

    def __init__(self, line: socket.socket, limits: Limits) -> None:
        self._line, self._limits = line, limits
        self._leaving = False
        self._group_is_nice = sys.platform != "linux"
        self._beats = 0
        os.nice(limits.niceness)
        _lower(resource.RLIMIT_CORE, 0)
        _lower(resource.RLIMIT_FSIZE, limits.file_size)
        if sys.platform == "linux":
            pages = int(Path("/proc/self/statm").read_text().split()[0])
            _lower(resource.RLIMIT_AS, pages * resource.getpagesize() + limits.memory)
        self._most_resident = _peak_resident() + limits.memory
        # Left to their defaults these two end the process, even inside a long call into NumPy.
        for timer in (signal.SIGPROF, signal.SIGALRM):
            signal.signal(timer, signal.SIG_DFL)
        for request in (signal.SIGHUP, signal.SIGTERM, signal.SIGINT):
            signal.signal(request, self._leave)
        signal.setitimer(signal.ITIMER_PROF, limits.runaway)

    def beat(self) -> None:
        signal.setitimer(signal.ITIMER_PROF, self._limits.runaway)
        # macOS does not enforce a limit on memory, so there it is checked after the fact.
        if sys.platform != "linux" and _peak_resident() > self._most_resident:
            self._leave()
        self._beats += 1
        if self._beats % _BEATS_A_TRIM == 2:
            give_back()
        if not self._group_is_nice:
            self._group_is_nice = self._make_group_nice()

    def _make_group_nice(self) -> bool:
        """Linux may schedule by session, and then a process's own niceness counts for nothing."""
        try:
            Path("/proc/self/autogroup").write_text(str(self._limits.niceness))
        except OSError as error:
            # The kernel takes ten of these a second, from the whole machine.
            return not isinstance(error, BlockingIOError)
        return True

    def _leave(self, *_: object) -> None:
        if not self._leaving:
            self._leaving = True
            signal.setitimer(signal.ITIMER_REAL, self._limits.grace)
            with suppress(OSError):
                self._line.shutdown(socket.SHUT_RD)


def _peak_resident() -> int:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak if sys.platform == "darwin" else peak * 1024


def _lower(kind: int, limit: int) -> None:
    present = resource.getrlimit(kind)[0]
    if present == resource.RLIM_INFINITY or limit < present:
        resource.setrlimit(kind, (limit, limit))
