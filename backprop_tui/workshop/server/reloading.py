"""An edited course reaches the room once it has passed `check`, and not before."""

import asyncio
import json
import logging
import os
import sys
from contextlib import suppress
from pathlib import Path

from backprop_tui.errors import InputError
from backprop_tui.workshop import LOGGER
from backprop_tui.workshop.catalog import Catalog, read_catalog
from backprop_tui.workshop.checked_files import Stamps, stamps, unproved, write_proved
from backprop_tui.workshop.server.room import Room

log = logging.getLogger(LOGGER)

_SECONDS = 0.5


async def _check(paths: list[Path]) -> None:
    """In a process of its own, since it trains models. Raises InputError with the first fault."""
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-P", "-m", "backprop_tui", "check", "--json"),
        *paths,
        stdin=asyncio.subprocess.DEVNULL,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.PIPE,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
    )
    try:
        with suppress(OSError):
            os.setpriority(os.PRIO_PROCESS, process.pid, 10)
        results, said = await process.communicate()
    except asyncio.CancelledError:
        process.kill()
        await process.wait()
        raise
    if process.returncode:
        faults = [said.decode(errors="replace").strip()]
        with suppress(ValueError):
            faults = [fault for result in json.loads(results) for fault in result["faults"]]
        raise InputError(faults[0].partition("\n")[0])


async def _checked(course: Path, served: Stamps, found: Stamps) -> Catalog:
    if due := await asyncio.to_thread(unproved, served, found):
        await _check(due)
    return await asyncio.to_thread(read_catalog, course)


async def keep_reloading(room: Room, course: Path, served: Stamps) -> None:
    async def look() -> Stamps:
        return await asyncio.to_thread(stamps, course, room.state.path)

    tried, tests = served, list(room.register.open_tests)
    while True:
        await asyncio.sleep(_SECONDS)
        before, tests = tests, list(room.register.open_tests)
        # An edit that had to wait for a test is tried again once that has ended.
        if (found := await look()) == tried and (found == served or tests == before):
            continue
        tried = found
        try:
            edition = await _checked(course, served, found)
            if await look() == found:
                room.adopt(edition)
                served = found
                log.info("The course was reloaded.")
                await asyncio.to_thread(write_proved, room.state.path, served)
        except (InputError, OSError) as error:
            fault = str(error).replace(f"{course}{os.sep}", "")
            room.course_fault = fault
            log.warning("Not reloaded: %s", fault)
