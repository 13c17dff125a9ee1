"""The live room: who may sit, who is sitting, and what passes between them and the server."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial
from weakref import WeakValueDictionary

import msgspec

from backprop_tui.errors import InputError, suggest
from backprop_tui.text import count, printable
from backprop_tui.workshop import LOGGER
from backprop_tui.workshop.catalog import Catalog, write_edition
from backprop_tui.workshop.limits import Limits
from backprop_tui.workshop.messages import (
    Answer,
    Drafts,
    GoToLesson,
    HintTaken,
    News,
    Picture,
    Report,
    Situation,
    TakeOver,
    Welcome,
)
from backprop_tui.workshop.seat.confinement import LOG
from backprop_tui.workshop.server import course_changes
from backprop_tui.workshop.server.credentials import fold, is_machine_login, new_code
from backprop_tui.workshop.server.known_pages import KnownPage
from backprop_tui.workshop.server.launcher import Launcher
from backprop_tui.workshop.server.recording import record, record_missed_drafts
from backprop_tui.workshop.server.register import Learner, Outline, outline_of
from backprop_tui.workshop.server.relay import Relay
from backprop_tui.workshop.server.remarking import mark_again, mark_if_late
from backprop_tui.workshop.server.roster import RosterRow, roster_row
from backprop_tui.workshop.server.seat_process import SeatProcess
from backprop_tui.workshop.server.situations import Situations
from backprop_tui.workshop.server.state_folder import Saver, StateFolder

log = logging.getLogger(LOGGER)

_STOPPED = "The workshop has stopped."
_SHARED = ("playing", "working", "hand", "following", "size")
"""The parts of a report that matter to others."""
_PICTURES_A_FRAME = 4
"""Showing the lecturer's picture costs a seat this much less than a frame of its own play."""


class Refusal(Exception):
    """Why a guest gets no seat, in words for the guest."""


@dataclass(frozen=True)
class Admission:
    """What a guest has proved at the gateway."""

    name: str
    code: str = ""
    """The code of the seat that they proved to be theirs. Empty if they knew the passcode."""
    typed: str = ""
    """The name that they gave, if it was another that leads to this seat."""


class Room:
    def __init__(
        self, state: StateFolder, launcher: Launcher, limits: Limits, catalog: Catalog
    ) -> None:
        self.state, self.limits = state, limits
        self.register, self.warning = state.load()
        """The warning is about the stored state, for the lecturer, and is usually empty."""
        self.saver = Saver(state, self.register)
        self.seats: dict[str, SeatProcess] = {}
        """Those who are connected, by folded name."""
        self.relay = Relay(self.seats, _PICTURES_A_FRAME * limits.frames, self.changed)
        self.paused = False
        self.watched = ""
        """A folded name, whose screen `picture` is."""
        self.picture: Picture | None = None
        self.edition = 0
        self.course_fault = ""
        """Why the latest edit of the course is not being served."""
        self._launcher = launcher
        self._turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._stopping = False
        self._updating: asyncio.TimerHandle | None = None
        record_missed_drafts(self.register, state)
        told = course_changes.settle_restart(self.register, catalog)
        course_changes.check_kinds(self.register, catalog)
        self.catalog, pages = course_changes.keyed(self.register, catalog)
        if self.catalog != catalog:  # the seats are forked with the titles as they are written
            write_edition(state.path, self.catalog)
            self.edition = 1
        told += self._take_in(pages)
        self.warning = " ".join([self.warning, *told]).strip()

    # The guests' side.

    def learner(self, name: str) -> Learner | None:
        return self.register.learners.get(fold(name))

    async def host(
        self, admission: Admission, seat: SeatProcess, greet: Callable[[Learner], None]
    ) -> None:
        """Seat a guest, and return when they have left. Raises Refusal."""
        key = fold(admission.name)
        try:
            async with self.turn(key):
                self._check(admission)
                earlier = self.seats.get(key)
                # Taken before anything is awaited, so that the room cannot overfill.
                self.seats[key] = seat
                if earlier:
                    earlier.dismiss("Your seat was opened from another connection.")
                    await earlier.over.wait()
                if seat.dismissal is not None:
                    return
                learner = await self._claim(admission)
                greet(learner)
                await seat.start(self._launcher, self._welcome(learner, admission, seat))
            self._update_soon()
            log.info("%s %s.", learner.name, "is back" if admission.code else "joined")
            self.catch_up(key)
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
            if known := self.learner(key):
                self._count_time(known, seat)
            if self.seats.get(key) is seat:
                del self.seats[key]
            seat.over.set()
            self._update_soon()

    @asynccontextmanager
    async def turn(self, key: str) -> AsyncIterator[None]:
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
        if fold(admission.name) not in self.seats and len(self.seats) >= self.limits.seats:
            seats = count(self.limits.seats, "seat")
            raise Refusal(f"The room is full ({seats}). Try again when someone has left.")
        if not learner and len(self.register.learners) >= self.limits.names:
            raise Refusal("The room's list of names is full. Please tell the lecturer.")

    async def _claim(self, admission: Admission) -> Learner:
        name = admission.name
        self.state.seat(name).mkdir(mode=0o700, parents=True, exist_ok=True)
        learner = self.register.learners.setdefault(fold(name), Learner(name=name, owed="class"))
        if not admission.code:
            learner.code, learner.arrived = new_code(), True
            if admission.typed:
                words = f"You joined as {admission.typed}, which is {learner.name} in this class."
                self.register.post(words, fold(name))
            # A code is on disk before anyone sees it.
            self.saver.note_change()
            await self.saver.save()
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
            situation=self._situations().of(fold(learner.name)),
        )

    def _hear(self, learner: Learner, seat: SeatProcess, news: News) -> None:
        if isinstance(news, Report):
            self._count_time(learner, seat)
            before, seat.report, learner.report = seat.report, news, news
            if news.hand and not before.hand:
                seat.hand_since = time.monotonic()
                log.info("%s has raised a hand.", learner.name)
            if news.following and not before.following:
                self.relay.catch_up(seat)
            self.saver.note_change(urgent=False)
            if any(getattr(news, x) != getattr(before, x) for x in _SHARED):
                self._update_soon()
        elif isinstance(news, Picture):
            self.picture = news if fold(learner.name) == self.watched else self.picture
        elif isinstance(news, TakeOver):
            self.relay.take_over(seat)
        else:
            if isinstance(news, Answer | HintTaken) and news.lesson not in self.register.lessons:
                self.outline(news.lesson)
            record(self.register, learner, news)
            if isinstance(news, Answer | Drafts):
                for answer in news.answers if isinstance(news, Drafts) else [news]:
                    mark_if_late(learner, answer, self.catalog, self.state)
            # Drafts come every few seconds, and count only once the test is over.
            typing = isinstance(news, Drafts) and news.test in self.register.open_tests
            self.saver.note_change(urgent=not typing)
            self._update_soon()

    def _count_time(self, learner: Learner, seat: SeatProcess) -> None:
        """Since the last report, if that was from a task not yet done."""
        report, since, seat.reported_at = seat.report, seat.reported_at, time.monotonic()
        if report.question and report.seconds_without_progress is not None:
            learner.effort(report.lesson, report.question).seconds += seat.reported_at - since

    # What the seats are told.

    def changed(self) -> None:
        """Call it after any change by the lecturer."""
        self.saver.note_change()
        self._update()

    def _update_soon(self) -> None:
        # When a whole room presses play, each seat hears a few times, and not once for each other.
        if self._updating is None:
            delay = max(0.1, 2 * len(self.seats) / self.limits.frames / _PICTURES_A_FRAME)
            self._updating = asyncio.get_running_loop().call_later(delay, self._update)

    def _update(self) -> None:
        if self._updating:
            self._updating.cancel()
        self._updating = None
        frames, situations = self._share(), self._situations()
        for key, seat in self.seats.items():
            if key in self.register.learners:
                seat.inform(situations.of(key))
            if seat.report.playing or seat.report.working:
                seat.pace(frames)
        self.relay.count_audience()

    def _situations(self) -> Situations:
        common = Situation(paused=self.paused, broadcast=self.relay.broadcast, edition=self.edition)
        return Situations(self.register, common, self.watched)

    def _share(self, joining: int = 0) -> float:
        playing = joining + sum(s.report.playing or s.report.working for s in self.seats.values())
        return self.limits.frames / max(1, playing)

    def catch_up(self, key: str) -> bool:
        """Send a learner where they are due. Returns whether they went."""
        learner, seat = self.register.learners.get(key), self.seats.get(key)
        if not (learner and seat):
            return False
        owed = self.register.destination if learner.owed == "class" else learner.owed
        if isinstance(owed, GoToLesson) and not self.catalog.lesson(owed.name):
            return False
        if not (owed and seat.send(owed)):
            return False
        learner.owed = None
        self.saver.note_change(urgent=False)
        return True

    # The course.

    def outline(self, name: str) -> Outline | None:
        """From now on the lesson is in the gradebook."""
        if name not in self.register.lessons and (lesson := self.catalog.lesson(name)):
            self.register.lessons[name] = outline_of(lesson)
        return self.register.lessons.get(name)

    def adopt(self, edition: Catalog) -> None:
        """Raises InputError or OSError, and then nothing has changed."""
        if missing := course_changes.missing_tests(self.register, edition):
            raise InputError(f"the test {missing[0]} is open. End it, or put it back.")
        course_changes.check_kinds(self.register, edition)
        edition, pages = course_changes.keyed(self.register, edition)
        write_edition(self.state.path, edition)
        self.catalog, self.edition, self.course_fault = edition, self.edition + 1, ""
        if told := self._take_in(pages):
            log.warning("%s", " ".join(told))
        self.changed()

    def _take_in(self, pages: dict[str, list[KnownPage]]) -> list[str]:
        """Bring the register into line with the catalog. Returns what to tell the lecturer."""
        told = list(mark_again(self.register, self.state, self.catalog, pages))
        self.register.pages = pages
        return told + course_changes.outline_again(self.register, self.catalog)

    # The lecturer's side.

    def roster(self) -> list[RosterRow]:
        learners = sorted(self.register.learners.items())
        return [roster_row(self.register, each, self.seats.get(key)) for key, each in learners]

    def look_up(self, name: str) -> Learner:
        if learner := self.learner(name):
            return learner
        names = [learner.name for learner in self.register.learners.values()]
        raise InputError(f"Nobody here is called {printable(name)}. {suggest(name, names)}")

    async def vacate(self, name: str, reason: str, then: tuple[str, str] | None = None) -> None:
        """`then` is the name and code of a seat to which the guest moves, still connected."""
        if seat := self.seats.get(fold(name)):
            seat.then = then if seat.dismissal is None else None
            seat.dismiss(reason)
            await seat.over.wait()

    async def stop(self) -> None:
        """Every seat saves and quits."""
        self._stopping = True
        self.saver.stop()
        seats = list(self.seats.values())
        for seat in seats:
            seat.dismiss(_STOPPED)
        for seat in seats:
            await seat.over.wait()
        self.saver.note_change()
        await self.saver.save()
