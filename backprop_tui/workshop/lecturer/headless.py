"""A workshop without the lecturer's view: a log, and a few commands on standard input."""

import asyncio
import logging
import os
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import suppress

from backprop_tui.errors import InputError
from backprop_tui.workshop import LOGGER
from backprop_tui.workshop.lecturer.commands import COMMANDS, obey, written
from backprop_tui.workshop.server.hosting import LOOPBACK_HINT, Invitation
from backprop_tui.workshop.server.room import Room

log = logging.getLogger(LOGGER)


async def run_headless(room: Room, invitation: Invitation, stop: asyncio.Event) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%H:%M:%S"))
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    print(
        f"Join      {invitation.join_line}\n"
        f"Passcode  {invitation.passcode}\n"
        f"Host key  {invitation.fingerprint}\n"
        f"Marks     {room.state.gradebook}\n"
        f"Results   {room.state.results}\n"
        f"Codes     {room.state.codes}\n"
        f"Commands  {', '.join(COMMANDS)}, help, stop",
        flush=True,
    )
    if invitation.loopback:
        log.info(LOOPBACK_HINT)
    if not room.register.door_open:
        log.warning("The door is still closed to newcomers. Type open to open it.")
    if room.warning:
        log.warning(room.warning)

    lines: asyncio.Queue[str] = asyncio.Queue()
    loop = asyncio.get_running_loop()
    _read_lines(lambda line: loop.call_soon_threadsafe(lines.put_nowait, line))

    async def take_commands() -> None:
        while (line := await lines.get()) != "stop":
            try:
                print(_help() if line == "help" else await obey(room, line), flush=True)
            except InputError as error:
                print(error, file=sys.stderr)
        stop.set()

    commands = asyncio.create_task(take_commands())
    await stop.wait()
    commands.cancel()


def _read_lines(deliver: Callable[[str], object]) -> None:
    """Pass on the lines of standard input. The end of it does not stop the workshop."""
    # A background job that read its terminal would be suspended, and the whole room with it.
    signal.signal(signal.SIGTTIN, signal.SIG_IGN)

    def read() -> None:
        with suppress(OSError, RuntimeError), os.fdopen(os.dup(0), errors="replace") as lines:
            for line in lines:
                if line.strip():
                    deliver(line.strip())

    threading.Thread(target=read, daemon=True).start()


def _help() -> str:
    return "\n".join("{:34}{}".format(*written(command)) for command in COMMANDS.values())
