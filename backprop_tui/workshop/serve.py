"""The `serve` command: host a workshop until the lecturer stops it."""

import asyncio
import os
import signal
import sys
from contextlib import suppress
from pathlib import Path

from backprop_tui.errors import InputError
from backprop_tui.workshop.limits import Limits

APP = "backprop_tui.workshop.seat.preload"


def check_options(host: str, port: int, seats: int, course: Path | None, headless: bool) -> None:
    if sys.platform not in ("linux", "darwin"):
        raise InputError(
            "A workshop needs a Linux or macOS host; on Windows, run it inside WSL."
            " Learners can join from any system that has ssh."
        )
    if not 0 <= port <= 65535:
        raise InputError(f"--port {port}: a port is a number from 0 to 65535.")
    if seats < 1:
        raise InputError(f"--seats {seats}: a workshop needs at least one seat.")
    if not host.strip():
        raise InputError("--host is empty. Use 127.0.0.1 for this machine, or 0.0.0.0 for a room.")
    if course is not None and not course.is_dir():
        raise InputError(f"--course {course}: there is no such folder.")
    if not (headless or (sys.stdin.isatty() and sys.stdout.isatty())):
        raise InputError("The lecturer's view needs a terminal. Add --headless to log instead.")


def serve(
    host: str,
    port: int,
    seats: int,
    state: Path,
    course: Path | None,
    headless: bool,
    class_list: Path | None = None,
) -> None:
    """Returns when every seat is saved and gone. Raises InputError."""
    # These come late because they import what only Linux and macOS have.
    from backprop_tui.workshop.lecturer.headless import run_headless
    from backprop_tui.workshop.server import enrolment
    from backprop_tui.workshop.server.class_list import read_class_list
    from backprop_tui.workshop.server.credentials import PASSCODE_VARIABLE
    from backprop_tui.workshop.server.hosting import open_workshop

    listed, notes = read_class_list(class_list) if class_list else ([], [])
    passcode = os.environ.get(PASSCODE_VARIABLE)
    if passcode is not None and not (passcode.strip() and passcode.isprintable()):
        raise InputError(
            f"{PASSCODE_VARIABLE} is blank, or cannot be typed. Set it to a passcode,"
            " or unset it to have one generated."
        )

    async def run() -> None:
        stop = asyncio.Event()
        for request in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            # Under nohup, a hang-up is meant to be ignored; but a view cannot outlive its terminal.
            ignored = request == signal.SIGHUP and signal.getsignal(request) == signal.SIG_IGN
            if not (headless and ignored):
                asyncio.get_running_loop().add_signal_handler(request, stop.set)
        async with open_workshop(
            APP,
            state,
            host=host,
            port=port,
            course=course,
            passcode=passcode,
            limits=Limits(seats=seats),
        ) as (room, invitation):
            if listed:
                room.warning = f"{room.warning} {enrolment.enrol(room, listed, notes)}".strip()
            finished = False
            if not headless:
                from backprop_tui.workshop.lecturer.supervisor import run_view

                finished = await run_view(room, invitation, course, stop)
            if not finished:
                await run_headless(room, invitation, stop)
        with suppress(OSError):
            print(f"The workshop has stopped. Marks: {room.state.gradebook}", file=sys.stderr)

    # Every key passes through this process, and would wait for the thread that writes the tables.
    sys.setswitchinterval(0.0005)
    asyncio.run(run())
