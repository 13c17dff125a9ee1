"""A workshop without the lecturer's view: a log, and a few commands on standard input."""

import asyncio
import logging
import os
import signal
import sys
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress

from backprop_tui.errors import InputError, suggest
from backprop_tui.text import count, printable
from backprop_tui.workshop import LOGGER
from backprop_tui.workshop.catalog import Target
from backprop_tui.workshop.server.hosting import LOOPBACK_HINT, Invitation
from backprop_tui.workshop.server.room import Room

log = logging.getLogger(LOGGER)

_COMMANDS = "who, code NAME, release NAME, remove NAME, send PLACE, say TEXT, close, open, stop"


async def run_headless(
    room: Room, invitation: Invitation, choices: Sequence[Target], stop: asyncio.Event
) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%H:%M:%S"))
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    print(
        f"Join      {invitation.join_line}\n"
        f"Passcode  {invitation.passcode}\n"
        f"Host key  {invitation.fingerprint}\n"
        f"Results   {room.state.results}\n"
        f"Codes     {room.state.codes}\n"
        f"Commands  {_COMMANDS}",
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
                print(await obey(room, choices, line), flush=True)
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


async def obey(room: Room, choices: Sequence[Target], line: str) -> str:
    """Carry out one command, and say what happened. Raises InputError."""
    match line.split(maxsplit=1):
        case ["who"]:
            rows = [f"{each.name:24} {each.status:9} {each.report.place}" for each in room.roster()]
            return "\n".join(printable(row).replace("\n", " ") for row in rows) or "Nobody yet."
        case ["code", name]:
            learner = room.look_up(name)
            return f"{learner.name}: {learner.code or 'released; the passcode claims it again'}"
        case ["release", name]:
            await room.release(name)
            return f"Released {name}. The passcode now claims the name and its work."
        case ["remove", name]:
            await room.remove(name)
            return f"Removed {name}."
        case ["send", place]:
            sent = room.send_everyone(_find(choices, place).destination)
            return f"Sent {count(sent, 'learner')} to {place}."
        case ["say", text]:
            return f"Told {count(room.announce(text), 'learner')}."
        case ["close" | "open" as verb]:
            room.set_door(verb == "open")
            return f"The door is {'open' if verb == 'open' else 'closed'}."
    raise InputError(f"That is no command. Type one of: {_COMMANDS}.")


def _find(choices: Sequence[Target], place: str) -> Target:
    """By name, or as `lesson NAME` or `scenario NAME` where the two share one."""
    found = [
        choice
        for choice in choices
        if place in (choice.destination.name, f"{choice.kind} {choice.destination.name}")
    ]
    if len(found) > 1:
        raise InputError(f"{place} is both. Type: send lesson {place}, or: send scenario {place}.")
    if not found:
        names = [choice.destination.name for choice in choices]
        raise InputError(f"No lesson or scenario is {printable(place)}. {suggest(place, names)}")
    return found[0]
