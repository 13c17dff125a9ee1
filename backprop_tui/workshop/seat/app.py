"""The playground as a guest has it: it hears the lecturer, and keeps to its seat."""

import asyncio
import os
import time
from collections.abc import Awaitable, Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from textual import events
from textual.screen import Screen

from backprop_tui.course.lesson import find
from backprop_tui.course.progress import Progress
from backprop_tui.course.tutor import Tutor
from backprop_tui.errors import InputError
from backprop_tui.scenario.library import FOLDER
from backprop_tui.tui.action import Action
from backprop_tui.tui.dialogs import Dialog, Prompt
from backprop_tui.tui.editor import Editor, Review
from backprop_tui.tui.host import Host
from backprop_tui.tui.player import FRAMES_A_SECOND, animate
from backprop_tui.views.canvas import Canvas, Span
from backprop_tui.views.palette import BOLD, Ink
from backprop_tui.views.prose import wrap
from backprop_tui.views.screen import Trim
from backprop_tui.workshop.autosave import ASIDE_KEY, AutosavingApp
from backprop_tui.workshop.catalog import study_in
from backprop_tui.workshop.messages import (
    Answer,
    Destination,
    GoToExperiment,
    GoToLesson,
    Notice,
    Pace,
    Quit,
    Report,
)
from backprop_tui.workshop.saved_work import WorkFolder, work_of
from backprop_tui.workshop.seat.link import Seat
from backprop_tui.workshop.seat.quotas import (
    Share,
    check_length,
    perform_within_limits,
    within_limits,
)

T = TypeVar("T")

_CODE = "Your seat code is "
_LECTURER = "Lecturer: "
_MOST_MESSAGES = 20
_PROGRESS_SECONDS = 0.3


class GuestApp(AutosavingApp):
    def __init__(self, seat: Seat) -> None:
        """It may run ahead of time in a vacant seat, until `sit` moves it to a learner's."""
        super().__init__(study_in(seat.folder, seat.course), Host(files=False), seat.folder)
        self.seat = seat
        self.study.listener = self._pass_on
        self._destination: Destination | None = None
        self._seated, self._woken = asyncio.Event(), asyncio.Event()
        self._page: tuple[str, int] | None = None
        self._done: tuple[object, tuple[str, ...]] = None, ()
        """The lessons that are done, and the record of progress that said so."""
        self._page_since = self._progress_at = 0.0

    async def sit(self, seat: Seat, run: Callable[[], Awaitable[object]]) -> int | None:
        """`run_and_save`, for the learner whose seat this is."""
        self.seat, self.work_folder = seat, WorkFolder(seat.folder)
        self.study.folder, self.study.progress = seat.folder, Progress(seat.folder)
        self.host.frames = seat.link.frames
        self.host.greeting = (
            f"You are {seat.name}, and your seat code is {seat.code}. To come back, join under the"
            " same name, with that code as the password. Your work is saved as you go."
        )
        self._page_since = self._progress_at = time.monotonic()
        if seat.first_visit:
            self.messages.append(f"{_CODE}{seat.code}: the password for coming back.")
            start = "Press n to walk through it, s to step downhill, or c for the course."
            self.playground.message = f"{start}\n{self.playground.message}"

        async def seated() -> None:
            # A name that was released has a new code, and may have a message with its old one.
            self.messages = [m for m in self.messages if seat.code in m or not m.startswith(_CODE)]
            self._seated.set()
            await run()

        return await self.run_and_save(seated)

    def on_mount(self) -> None:
        self.run_worker(self._listen())

    async def play(self) -> None:
        def pace() -> float:
            return min(self.host.frames, FRAMES_A_SECOND)

        share = Share(lambda: self.playground.playing, lambda: self.host.frames, self._woken)
        await animate(lambda: self.playground, self.paint, pace, share.rest)

    # What the lecturer sends.

    async def _listen(self) -> None:
        await self._seated.wait()
        async for command in self.seat.link.commands():
            match command:
                case Quit():
                    self.place()  # while an open editor can still hand over its draft
                    self.exit()
                case Pace(frames):
                    self.host.frames = frames
                    self._woken.set()
                case Notice(text):
                    self.announce(_LECTURER + text)
                case _:
                    self._destination = command
                    self.call_later(self._follow)

    def announce(self, text: str) -> None:
        self.messages = [*self.messages, self._pathless(text)][-_MOST_MESSAGES:]
        if self.is_running:
            self.repaint()

    async def _follow(self) -> None:
        if not self._destination:
            return
        dialog = self.screen
        if isinstance(dialog, Prompt) and dialog.line.value and self.study.tutor:
            dialog.say("The lecturer is moving the room on. You follow once this is closed.")
            return
        destination, self._destination = self._destination, None
        self.place()  # an open editor hands over its draft
        while isinstance(self.screen, Dialog):
            await self.pop_screen()
        self.attempt(lambda: self._go(destination))

    def _go(self, destination: Destination) -> None:
        study = self.study
        if isinstance(destination, GoToLesson):
            lesson = find(study.lessons, destination.name)
            if study.tutor and study.tutor.lesson is lesson:
                return
            left = self.leaving(own=False)
            study.open(lesson)
            way_back = "For your own experiment: c, then Playground."
        else:
            left = self.leaving(own=True)
            if isinstance(destination, GoToExperiment):
                self.reopen(destination.work, WorkFolder(Path(os.fsdecode(destination.folder))))
            else:
                self.load(study.scenarios[destination.name])
            self.untouched = work_of(study.own).scenario
            way_back = self.playground.message
        self.set_aside(left)
        way_back = f"Press {ASIDE_KEY} for the work that you left." if left else way_back
        self.tell(f"The lecturer brought you here. {way_back}")

    def progress(self, share: float) -> None:
        if time.monotonic() > self._progress_at + _PROGRESS_SECONDS:
            self._progress_at = time.monotonic()
            self.seat.link.beat()
            words = f"\r\x1b[0mTaking the steps of this run again: {share:.0%}\x1b[K"
            if self._driver and not self.is_headless:
                self._driver.write(f"\x1b[{self.size.height}H{words}")
                self.board.refresh()
            else:
                os.write(1, words.encode())

    # What the lecturer sees.

    def _pass_on(self, tutor: Tutor, answer: str, right: bool | None) -> None:
        self.seat.link.answer(Answer(tutor.lesson.name, tutor.page.title, answer, right))

    def _report(self) -> Report:
        study, tutor, playground = self.study, self.study.tutor, self.playground
        page = (tutor.lesson.name, tutor.index + 1) if tutor else ("", 0)
        if page != self._page:
            self._page, self._page_since = page, time.monotonic()
        working = tutor if not study.may_go_on() else None
        if self._done[0] is not study.progress.record:
            done = tuple(lesson.name for lesson in study.lessons if study.is_done(lesson))
            self._done = study.progress.record, done
        return Report(
            lesson=page[0],
            page=page[1],
            scenario="practice" if study.practicing else playground.scenario.title[:100],
            step=playground.run.state.step,
            loss=float(playground.run.loss),
            diverged=bool(playground.run.failure),
            playing=playground.playing,
            seconds_without_progress=time.monotonic() - self._page_since if working else None,
            wrong_tries=working.wrong if working else 0,
            lessons_done=self._done[1],
        )

    # The screen.

    async def on_event(self, event: events.Event) -> None:
        # The driver opens by reporting the size. Textual would render it all, for 2 MB a seat.
        if not (isinstance(event, events.Resize) and event.size == self._size):
            await super().on_event(event)

    def paint(self) -> None:
        playground, progress = self.playground, self.study.progress
        if progress.trouble:
            progress.trouble = self._pathless(progress.trouble)
        if playground.scenario.data and playground.scenario.data.file:
            playground.message = self._pathless(playground.message)
            playground.experiment.notices = list(map(self._pathless, playground.experiment.notices))
        super().paint()
        self.seat.link.report(self._report())
        self._woken.set()
        if self._destination and len(self.screen_stack) == 1:
            self.call_later(self._follow)

    def actions(self) -> list[Action]:
        if not self.messages:
            return super().actions()
        close = Action("escape", "General", "Close the message", lambda app: self.messages.pop())
        return [close, *(action for action in super().actions() if action.keys != close.keys)]

    def trim(self) -> Trim:
        trim = super().trim()
        if not self.messages:
            return trim
        banner, page = _banner(self.messages, self.size.width), trim.strip or Canvas(0, 0)
        strip = Canvas(banner.width, banner.height + page.height)
        strip.paste(banner, 0, 0)
        strip.paste(page, 0, banner.height)
        return replace(trim, strip=strip)

    # What a guest may do, and may learn of the host.

    def _pathless(self, text: str) -> str:
        """`text`, with each of the host's files called by its name alone."""
        folders = [self.seat.folder, self.seat.folder.parent.parent, self.seat.course, FOLDER]
        for playground in (self.study.own, self.playground):
            data = playground.scenario.data
            folders.append(Path(data.file).parent if data and data.file else None)
        for folder in sorted({str(f) for f in folders if f and f.name}, key=len, reverse=True):
            text = text.replace(folder + os.sep, "")
        return text

    def _guarded(self, work: Callable[[], T]) -> T:
        try:
            return work()
        except InputError as error:
            raise InputError(self._pathless(str(error))) from None
        except MemoryError:
            raise InputError("that needs more memory than a seat has. Make it smaller.") from None

    def attempt(self, work: Callable[[], object]) -> None:
        super().attempt(lambda: self._guarded(work))

    def send(self, command: str) -> None:
        self._guarded(lambda: perform_within_limits(self.playground, command))
        self.repaint()

    def open(self, dialog: Screen[Any]) -> None:
        if isinstance(dialog, Editor):
            describe = dialog.check

            def check(text: str) -> Review:
                check_length(text)
                with within_limits(self.playground):
                    return self._guarded(lambda: describe(text))

            dialog.check = check
        super().open(dialog)

    def copy_to_clipboard(self, text: str) -> None:
        super().copy_to_clipboard(self._pathless(text))


def _banner(messages: list[str], width: int) -> Canvas:
    """The latest message, in reverse, which needs no color."""
    more = f", {len(messages) - 1} more" if len(messages) > 1 else ""
    spans: list[Span] = [(messages[-1], Ink.PAPER + BOLD), ("  ", Ink.PAPER)]
    lines = wrap([*spans, (f"(esc closes{more})".replace(" ", "\u00a0"), Ink.PAPER)], width - 2)
    canvas = Canvas(width, len(lines), Ink.ACTIVE)
    for y, line in enumerate(lines):
        canvas.write(1, y, line)
    return canvas
