"""The lecturer's own playground: a process of its own, so that the room never waits for it."""

import asyncio
import socket
import sys

from backprop_tui.errors import InputError
from backprop_tui.workshop.lecturer import presenter
from backprop_tui.workshop.messages import GoToExperiment
from backprop_tui.workshop.saved_work import WorkFolder
from backprop_tui.workshop.server.room import Room


async def demonstrate(room: Room, course: str, live: bool) -> GoToExperiment | None:
    """Lend it the terminal. Returns the experiment that it was left on. Raises InputError."""
    state = room.state.path
    (folder := state / presenter.FOLDER).mkdir(mode=0o700, exist_ok=True)
    ours, theirs = socket.socketpair()
    with ours:
        with theirs:
            arguments = map(str, (state, course, room.edition, theirs.fileno(), int(live)))
            command = [sys.executable, "-P", "-m", presenter.__name__, *arguments]
            process = await asyncio.create_subprocess_exec(*command, pass_fds=[theirs.fileno()])
        try:
            await room.relay.carry(ours)
            if await process.wait():
                raise InputError("it stopped unexpectedly.")
        finally:
            if process.returncode is None:
                process.terminate()
                await process.wait()
    if not (place := WorkFolder(folder).read()[0]):
        return None
    return await asyncio.to_thread(presenter.handed_out, place.lesson or place.own, state)
