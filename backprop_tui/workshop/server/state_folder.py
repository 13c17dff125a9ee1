"""The folder in which a room is kept, and keeping it up to date."""

import asyncio
import fcntl
import hashlib
import logging
import time
from contextlib import suppress
from pathlib import Path
from typing import IO

import msgspec

from backprop_tui.errors import InputError
from backprop_tui.storage import read_versioned, set_aside, write_atomically
from backprop_tui.workshop import LOGGER
from backprop_tui.workshop.catalog import EDITION
from backprop_tui.workshop.messages import GoToExperiment
from backprop_tui.workshop.server.credentials import fold
from backprop_tui.workshop.server.register import FORMAT, Register, upgraded
from backprop_tui.workshop.server.tables import codes_csv, gradebook_csv, results_csv

log = logging.getLogger(LOGGER)


class StateFolder:
    """One server's folder, held from construction until `close`."""

    def __init__(self, path: Path) -> None:
        self.path = path = path.resolve()
        self.register = path / "room.json"
        self.results = path / "results.csv"
        self.gradebook = path / "gradebook.csv"
        self.codes = path / "codes.csv"
        self.host_key = path / "host_key"
        self.log = path / "forkserver.log"
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
        (path / "seats").mkdir(mode=0o700, exist_ok=True)
        self._lock: IO[bytes] = (path / "lock").open("ab")
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            self._lock.close()
            raise InputError(
                f"{path}: another workshop is using this folder."
                " Stop it, or choose another folder with --state."
            ) from None

    def close(self) -> None:
        with suppress(OSError):
            (self.path / EDITION).unlink()
        self._lock.close()

    def seat(self, name: str) -> Path:
        """A learner's own folder. No part of the name is in its path."""
        return self.path / "seats" / hashlib.sha256(fold(name).encode()).hexdigest()[:20]

    def load(self) -> tuple[Register, str]:
        """The stored register, and a warning if it had to be started afresh."""
        register, kept = read_versioned(self.register, Register, FORMAT)
        if not kept:
            register = upgraded(register or Register())
            self._drop_unused_weights(register)
            return register, ""
        for table in (self.results, self.gradebook):
            if table.exists():
                set_aside(table, "before-damage")
        return Register(), (
            f"The room's register was damaged, and is kept as {kept.name}."
            " Learners get their work back by joining again under the same name."
        )

    def _drop_unused_weights(self, register: Register) -> None:
        """Those who got an experiment have a copy of their own."""
        places = [register.destination, *(each.owed for each in register.learners.values())]
        used = {place.work.checkpoint for place in places if isinstance(place, GoToExperiment)}
        for path in (self.path / "runs").glob("*.safetensors"):
            if path.name not in used:
                path.unlink()


class Saver:
    def __init__(self, state: StateFolder, register: Register) -> None:
        self._state, self._register = state, register
        self._unsaved, self._stopping = True, False
        self._soon, self._saving = asyncio.Event(), asyncio.Lock()
        self._written: dict[Path, bytes] = {}

    def note_change(self, urgent: bool = True) -> None:
        """An urgent one is saved at once, and any other within a few seconds."""
        self._unsaved = True
        if urgent:
            self._soon.set()

    async def save(self) -> None:
        """A failure is reported and tried again: a full disk should not end the class."""
        async with self._saving:
            if not self._unsaved:
                return
            self._unsaved = False
            # The copy is what lets another thread lay out the tables while the room goes on.
            stored = msgspec.json.encode(self._register)
            try:
                await asyncio.to_thread(self._write, stored)
            except OSError as error:
                self._unsaved = True
                log.error(
                    "The room could not be saved in %s: %s.", self._state.path, error.strerror
                )

    def _write(self, stored: bytes) -> None:
        self._put(self._state.register, stored)
        copy = msgspec.json.decode(stored, type=Register)
        self._put(self._state.codes, codes_csv(copy))
        self._put(self._state.results, results_csv(copy))
        self._put(self._state.gradebook, gradebook_csv(copy))

    def _put(self, path: Path, data: bytes) -> None:
        if self._written.get(path) != data:
            write_atomically(path, data)
            self._written[path] = data

    async def keep_saved(self) -> None:
        while not self._stopping:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._soon.wait(), 5)
            self._soon.clear()
            began = time.monotonic()
            await self.save()
            if not self._stopping:  # a large room's tables must not keep the server busy
                await asyncio.sleep(min(1, 0.25 + 2 * (time.monotonic() - began)))

    def stop(self) -> None:
        self._stopping = True
        self._soon.set()
