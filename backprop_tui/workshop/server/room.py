"""The live room: who may sit, who is sitting, and all that the lecturer can do."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal, TypeAlias
from weakref import WeakValueDictionary

import msgspec

from backprop_tui.errors import InputError, suggest
from backprop_tui.storage import set_aside, write_atomically
from backprop_tui.text import count, printable
from backprop_tui.workshop import LOGGER
from backprop_tui.workshop.limits import Limits
from backprop_tui.workshop.messages import (
    LONGEST,
    Answer,
    Destination,
    Notice,
    Report,
    Welcome,
    pack,
)
from backprop_tui.workshop.seat.confinement import LOG
from backprop_tui.workshop.server.credentials import fold, is_machine_login, new_code
from backprop_tui.workshop.server.launcher import Launcher
from backprop_tui.workshop.server.register import Learner, Register, StateFolder
from backprop_tui.workshop.server.results import codes_csv, results_csv
from backprop_tui.workshop.server.seat_process import SeatProcess

log = logging.getLogger(LOGGER)

STUCK_SECONDS = 180
STUCK_TRIES = 3
_LONGEST_MESSAGE = 300  # four lines of a small screen
_STOPPED = "The workshop has stopped."

Status: TypeAlias = Literal["diverged", "stuck", "playing", "here", "away", "released"]


class Refusal(Exception):
    """Why a guest gets no seat, in words for the guest."""


@dataclass(frozen=True)
class Admission:
    """What a guest has proved at the gateway."""

    name: str
    code: str = ""
    """The code of the seat that they proved to be theirs. Empty if they knew the passcode."""


@dataclass(frozen=True)
class RosterRow:
    """One line of the roster."""

    name: str
    status: Status
    report: Report
    seconds_without_progress: float = 0


class Room:
    def __init__(self, state: StateFolder, launcher: Launcher, limits: Limits) -> None:
        self.state, self.limits = state, limits
        self.register, self.warning = state.load()
        """The warning is about the stored state, for the lecturer, and is usually empty."""
        self._launcher = launcher
        self._seats: dict[str, SeatProcess] = {}
        self._turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._destination: Destination | None = None
        self._sent: set[str] = set()
        self._stopping = False
        self._unsaved = True
        self._save_soon = asyncio.Event()
        self._saving = asyncio.Lock()
        self._written: dict[Path, bytes] = {}
        self._sharing: asyncio.TimerHandle | None = None

    # The guests' side.

    def learner(self, name: str) -> Learner | None:
        return self.register.learners.get(fold(name))

    async def host(
        self, admission: Admission, seat: SeatProcess, greet: Callable[[Learner], None]
    ) -> None:
        """Seat a guest, and return when they have left. Raises Refusal."""
        key = fold(admission.name)
        try:
            async with self._turn(key):
                self._check(admission)
                earlier = self._seats.get(key)
                # Taken before anything is awaited, so that the room cannot overfill.
                self._seats[key] = seat
                if earlier:
                    earlier.dismiss("Your seat was opened from another connection.")
                    await earlier.over.wait()
                if seat.dismissal is not None:
                    return
                learner = await self._claim(admission)
                greet(learner)
                await seat.start(self._launcher, self._welcome(learner, admission, seat))
            log.info("%s %s.", learner.name, "is back" if admission.code else "joined")
            self._catch_up(key)
            await seat.listen(partial(self._hear, learner, seat))
        except (OSError, msgspec.DecodeError) as error:
            log.error("%s's seat failed: %s", admission.name, error)
            if not seat.crashed:
                raise Refusal("Your seat could not be started. Please tell the lecturer.") from None
        else:
            if seat.crashed:
                log.warning("%s's seat crashed: see %s", learner.name, self.state.seat(key) / LOG)
            else:
                log.info("%s left.", learner.name)
        finally:
            if self._seats.get(key) is seat:
                del self._seats[key]
            seat.over.set()
            self._share_frames_soon()

    @asynccontextmanager
    async def _turn(self, key: str) -> AsyncIterator[None]:
        """Only one process may ever use a learner's folder."""
        async with self._turns.setdefault(key, asyncio.Lock()):
            yield

    def _check(self, admission: Admission) -> None:
        learner = self.learner(admission.name)
        if self._stopping:
            raise Refusal(_STOPPED)
        if admission.code != (learner.code if learner else ""):
            if admission.code:
                raise Refusal("That seat is no longer yours. Join again with the room's passcode.")
            raise Refusal("Someone has just taken that name. Join again with another.")
        if not learner and is_machine_login(admission.name):
            raise Refusal(
                f"{admission.name} is a machine's login, which ssh sends when it is given no name."
                "\nJoin again with a name of your own before the host: ssh NAME@HOST."
            )
        if not learner and not self.register.door_open:
            raise Refusal("The door is closed to newcomers. Ask the lecturer to open it.")
        if fold(admission.name) not in self._seats and len(self._seats) >= self.limits.seats:
            seats = count(self.limits.seats, "seat")
            raise Refusal(f"The room is full ({seats}). Try again when someone has left.")
        if not learner and len(self.register.learners) >= self.limits.names:
            raise Refusal("The room's list of names is full. Please tell the lecturer.")

    async def _claim(self, admission: Admission) -> Learner:
        name = admission.name
        self.state.seat(name).mkdir(mode=0o700, parents=True, exist_ok=True)
        learner = self.register.learners.setdefault(fold(name), Learner(name=name))
        if not admission.code:
            learner.code = new_code()
            # A code is on disk before anyone sees it.
            self._unsaved = True
            await self.save()
        return learner

    def _welcome(self, learner: Learner, admission: Admission, seat: SeatProcess) -> Welcome:
        return Welcome(
            name=learner.name,
            code=learner.code,
            first_visit=not admission.code,
            folder=bytes(self.state.seat(learner.name)),
            depth=seat.depth,
            frames=self._share(joining=1),
            limits=self.limits,
        )

    def _hear(self, learner: Learner, seat: SeatProcess, news: Report | Answer) -> None:
        self._unsaved = True
        if isinstance(news, Answer):
            learner.record(news)
            self._save_soon.set()
            return
        learner.report, seat.reported_at = news, time.monotonic()
        if news.playing != seat.playing:
            seat.playing = news.playing
            self._share_frames_soon()

    def _share(self, joining: int = 0) -> float:
        playing = joining + sum(seat.playing for seat in self._seats.values())
        return self.limits.frames / max(1, playing)

    def _share_frames_soon(self) -> None:
        # When a whole room presses play, each seat hears a few times, and not once for each other.
        if self._sharing is None:
            self._sharing = asyncio.get_running_loop().call_later(0.1, self._share_frames)

    def _share_frames(self) -> None:
        self._sharing = None
        frames = self._share()
        for seat in self._seats.values():
            if seat.playing:
                seat.pace(frames)

    # The lecturer's side. A name that is not known raises InputError.

    def roster(self) -> list[RosterRow]:
        return [self._roster_row(*entry) for entry in sorted(self.register.learners.items())]

    def _roster_row(self, key: str, learner: Learner) -> RosterRow:
        report, seat = learner.report, self._seats.get(key)
        if seat is None:
            return RosterRow(learner.name, "away" if learner.code else "released", report)
        seconds = 0.0
        if report.seconds_without_progress is not None:
            seconds = report.seconds_without_progress + time.monotonic() - seat.reported_at
        status: Status = "playing" if seat.playing else "here"
        if seconds >= STUCK_SECONDS or report.wrong_tries >= STUCK_TRIES:
            status = "stuck"
        return RosterRow(learner.name, "diverged" if report.diverged else status, report, seconds)

    def look_up(self, name: str) -> Learner:
        if learner := self.learner(name):
            return learner
        names = [learner.name for learner in self.register.learners.values()]
        raise InputError(f"Nobody here is called {printable(name)}. {suggest(name, names)}")

    def send_everyone(self, destination: Destination) -> int:
        """Returns how many are connected. The others go there when they next join."""
        if len(pack(destination)) > LONGEST:
            raise InputError(f"That experiment is too large to send: over {LONGEST:,} bytes.")
        self._destination, self._sent = destination, set()
        for key in self._seats:
            self._catch_up(key)
        return len(self._sent)

    def _catch_up(self, key: str) -> None:
        seat = self._seats.get(key)
        owed = self._destination if key not in self._sent else None
        if owed and seat and seat.send(owed):
            self._sent.add(key)

    def announce(self, text: str) -> int:
        """Returns how many were told."""
        if len(text) > _LONGEST_MESSAGE:
            raise InputError(f"A message has at most {_LONGEST_MESSAGE} characters. Shorten it.")
        notice = Notice(printable(text))
        return sum(seat.send(notice) for seat in self._seats.values())

    def set_door(self, is_open: bool) -> None:
        """A closed door stops new names. Learners who have a seat can always come back."""
        self.register.door_open = is_open
        self._unsaved = True
        self._save_soon.set()

    async def release(self, name: str) -> None:
        """Whoever next gives the passcode under this name gets its work, and a new code."""
        async with self._turn(fold(name)):
            learner = self.look_up(name)
            learner.code = ""
            await self._vacate(name, "The lecturer has released your name. Your work is kept.")
        await self.save()

    async def remove(self, name: str) -> None:
        """Forget a learner. Their work and results are set aside in the state folder."""
        async with self._turn(fold(name)):
            learner = self.look_up(name)
            learner.code = ""
            await self._vacate(name, "The lecturer has removed your seat.")
            folder = self.state.seat(name)
            try:
                write_atomically(folder / self.state.results.name, results_csv([learner]))
                set_aside(folder, "removed")
            except OSError as error:
                raise InputError(f"{folder} could not be set aside: {error.strerror}.") from None
            del self.register.learners[fold(name)]
            self._sent.discard(fold(name))
            self._unsaved = True
        await self.save()

    async def _vacate(self, name: str, reason: str) -> None:
        if seat := self._seats.get(fold(name)):
            seat.dismiss(reason)
            await seat.over.wait()
        self._unsaved = True

    # Keeping it all.

    async def save(self) -> None:
        """A failure is reported and tried again: a full disk should not end the class."""
        async with self._saving:
            if not self._unsaved:
                return
            self._unsaved = False
            # The copy is what lets another thread lay out the tables while the room goes on.
            stored = msgspec.json.encode(self.register)
            try:
                await asyncio.to_thread(self._write, stored)
            except OSError as error:
                self._unsaved = True
                log.error("The room could not be saved in %s: %s.", self.state.path, error.strerror)

    def _write(self, stored: bytes) -> None:
        copy = msgspec.json.decode(stored, type=Register)
        learners = [learner for _, learner in sorted(copy.learners.items())]
        for path, data in (
            (self.state.register, stored),
            (self.state.results, results_csv(learners)),
            (self.state.codes, codes_csv(learners)),
        ):
            if self._written.get(path) != data:
                write_atomically(path, data)
                self._written[path] = data

    async def keep_saved(self) -> None:
        """Runs until the room stops: answers are saved at once, and reports every few seconds."""
        while not self._stopping:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._save_soon.wait(), 5)
            self._save_soon.clear()
            await self.save()
            if not self._stopping:
                await asyncio.sleep(0.25)

    async def stop(self) -> None:
        """Every seat saves and quits."""
        self._stopping = True
        self._save_soon.set()
        seats = list(self._seats.values())
        for seat in seats:
            seat.dismiss(_STOPPED)
        for seat in seats:
            await seat.over.wait()
        await self.save()
