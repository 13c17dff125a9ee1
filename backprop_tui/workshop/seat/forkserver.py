"""The fork server: a process that loads the app once, and then forks a seat on each request.

It never learns a passcode, a name or a code, so no seat can inherit one. It outlives the server
just long enough to see every seat out, however the server ended.
"""

import asyncio
import gc
import importlib
import os
import select
import signal
import socket
import struct
import sys
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from backprop_tui.errors import InputError
from backprop_tui.workshop.seat.confinement import become_seat
from backprop_tui.workshop.seat.link import Seat
from backprop_tui.workshop.seat.memory import fill_holes

PID = struct.Struct("q")
"""Every request and reply. To ask for a seat, send 0 with a terminal and a link, and get its
process id, or 0. To kill a seat, send its id. Once warm, the fork server sends one 0 unasked."""


def main(descriptor: str, module: str, grace: str, course_folder: str = "") -> None:
    control = socket.socket(fileno=int(descriptor))
    course = Path(course_folder) if course_folder else None
    try:
        run = importlib.import_module(module).warm(course)
    except InputError as error:
        sys.exit(str(error))
    # The default loop, if warming left one, would be one poller shared by all seats.
    asyncio.set_event_loop(None)
    fill_holes()
    gc.freeze()
    # A service manager signals every process at once; this one has to be the last to go.
    for request in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(request, signal.SIG_IGN)
    seats: set[int] = set()
    try:
        with suppress(ConnectionError):
            control.sendall(PID.pack(0))
            _serve(control, seats, course, run)
    finally:
        _see_out(seats, float(grace))
    os._exit(0)


def _serve(
    control: socket.socket, seats: set[int], course: Path | None, run: Callable[[Seat], int | None]
) -> None:
    while True:
        _reap(seats)
        if not select.select([control], [], [], 0.25)[0]:
            continue
        request, descriptors, _, _ = socket.recv_fds(control, PID.size, 2)
        if not request:
            return
        if pid := PID.unpack(request)[0]:
            # A child that has not been reaped still owns its id, so this cannot hit a stranger.
            if pid in seats:
                os.kill(pid, signal.SIGKILL)
            continue
        with suppress(OSError):
            pid = _fork(control, descriptors, course, run)
            seats.add(pid)
        for descriptor in descriptors:
            os.close(descriptor)
        control.sendall(PID.pack(pid))


def _fork(
    control: socket.socket,
    descriptors: list[int],
    course: Path | None,
    run: Callable[[Seat], int | None],
) -> int:
    if pid := os.fork():
        return pid
    try:
        control.close()
        terminal, link = descriptors
        # Held until the process ends: the server takes a closed link to mean just that.
        line = socket.socket(fileno=link)
        become_seat(terminal, line, course, run)
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(0)


def _reap(seats: set[int]) -> None:
    while seats and (pid := os.waitpid(-1, os.WNOHANG)[0]):
        seats.discard(pid)


def _see_out(seats: set[int], grace: float) -> None:
    for pid in seats:
        os.kill(pid, signal.SIGTERM)
    deadline = time.monotonic() + grace
    while seats and time.monotonic() < deadline:
        time.sleep(0.02)
        _reap(seats)
    for pid in seats:
        os.kill(pid, signal.SIGKILL)
        os.waitpid(pid, 0)


if __name__ == "__main__":
    main(*sys.argv[1:])
