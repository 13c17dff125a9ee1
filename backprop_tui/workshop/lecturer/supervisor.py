"""Running the lecturer's view in the server's own process, so that its faults stay its own."""

import asyncio
import io
import logging
import sys
from contextlib import suppress
from pathlib import Path

from rich.console import Console

from backprop_tui.storage import write_atomically
from backprop_tui.workshop import LOGGER
from backprop_tui.workshop.lecturer.app import LecturerApp
from backprop_tui.workshop.output import Output
from backprop_tui.workshop.server.hosting import Invitation
from backprop_tui.workshop.server.room import Room

log = logging.getLogger(LOGGER)

_MOST_CRASHES = 5


async def run_view(
    room: Room,
    invitation: Invitation,
    course: Path | None,
    stop: asyncio.Event,
) -> bool:
    """Returns when the workshop is to stop, or with False if the view keeps crashing.

    A crash of the view must not end the class.
    """
    output, before = Output(), sys.__stderr__
    vars(sys)["__stderr__"] = output.as_text()
    log.setLevel(logging.INFO)
    try:
        for _ in range(_MOST_CRASHES):
            app = LecturerApp(room, invitation, stop, course, output)
            await _run_once(app, room.state.path / "view.log")
            if stop.is_set():
                return True
        return False
    finally:
        vars(sys)["__stderr__"] = before


async def _run_once(app: LecturerApp, crash_log: Path) -> None:
    # The crash screen prints local variables, codes among them, and may be on a projector.
    crash = io.StringIO()
    app.error_console = Console(file=crash)
    log.addHandler(app.notices)
    watch = asyncio.create_task(app.exit_on_stop())
    try:
        await app.run_async()
    finally:
        watch.cancel()
        log.removeHandler(app.notices)
    if crash.getvalue():
        with suppress(OSError):
            write_atomically(crash_log, crash.getvalue().encode(errors="replace"))
