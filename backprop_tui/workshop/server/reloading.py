"""An edited course reaches the room once it has passed `check`, and not before."""

import asyncio
import json
import logging
import os
import sys
from contextlib import suppress
from pathlib import Path

from backprop_tui.course.lesson import read_if_lesson
from backprop_tui.errors import InputError
from backprop_tui.workshop import LOGGER
from backprop_tui.workshop.catalog import Catalog, read_catalog, write_edition
from backprop_tui.workshop.server.room import Room

log = logging.getLogger(LOGGER)

Stamps = dict[Path, tuple[int, int]]
_SECONDS = 0.5
_WATCHED = (".toml", ".csv", ".tsv", ".txt", ".py")


def stamps(course: Path, state: Path) -> Stamps:
    """The state folder may lie in the course's, and its tables are no part of the course."""
    found: Stamps = {}
    for folder, folders, names in os.walk(course):
        folders[:] = [f for f in folders if f[0] != "." and Path(folder, f) != state]
        for path in (Path(folder, name) for name in names if name[0] != "."):
            if path.suffix.lower() in _WATCHED:
                with suppress(OSError):
                    status = path.stat()
                    found[path] = status.st_mtime_ns, status.st_size
    return found


def _is_lesson(path: Path) -> bool:
    return path.suffix.lower() == ".toml" and path.exists() and bool(read_if_lesson(path))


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
    edited = [path for path in served | found if served.get(path) != found.get(path)]
    # Nothing depends on a lesson, but any page may depend on a scenario or a table.
    lessons_only = await asyncio.to_thread(all, map(_is_lesson, edited))
    await _check(edited if lessons_only else [course])
    return await asyncio.to_thread(read_catalog, course)


async def keep_reloading(room: Room, course: Path, served: Stamps) -> None:
    async def look() -> Stamps:
        return await asyncio.to_thread(stamps, course, room.state.path)

    tried = served
    while True:
        await asyncio.sleep(_SECONDS)
        if (found := await look()) == tried:
            continue
        tried = found
        try:
            edition = await _checked(course, served, found)
            if await look() == found:
                await asyncio.to_thread(write_edition, room.state.path, edition)
                room.adopt(edition)
                served = found
                log.info("The course was reloaded.")
        except (InputError, OSError) as error:
            fault = str(error).replace(f"{course}{os.sep}", "")
            room.course_fault = fault
            log.warning("Not reloaded: %s", fault)
