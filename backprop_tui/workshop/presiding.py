"""Running the lecturer's view in the server's own process, so that its faults stay its own."""

import asyncio
import io
import logging
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from rich.console import Console

from backprop_tui.storage import write_atomically
from backprop_tui.workshop.hosting import Invitation
from backprop_tui.workshop.lectern import Lectern
from backprop_tui.workshop.output import Output
from backprop_tui.workshop.room import Room
from backprop_tui.workshop.serve import Choice

log = logging.getLogger(__package__)

_MOST_CRASHES = 5


async def run_lectern(
    room: Room,
    invitation: Invitation,
    choices: Sequence[Choice],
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
            lectern = Lectern(room, invitation, stop, choices, course, output)
            await _run_once(lectern, room.state.path / "view.log")
            if stop.is_set():
                return True
        return False
    finally:
        vars(sys)["__stderr__"] = before


async def _run_once(lectern: Lectern, crash_log: Path) -> None:
    # The crash screen prints local variables, codes among them, and may be on a projector.
    crash = io.StringIO()
    lectern.error_console = Console(file=crash)
    log.addHandler(lectern.notices)
    watch = asyncio.create_task(lectern.exit_on_stop())
    try:
        await lectern.run_async()
    finally:
        watch.cancel()
        log.removeHandler(lectern.notices)
    if crash.getvalue():
        with suppress(OSError):
            write_atomically(crash_log, crash.getvalue().encode(errors="replace"))
