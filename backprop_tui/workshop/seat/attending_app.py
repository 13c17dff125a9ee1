"""A playground that hears the lecturer, and reports to them."""

import asyncio
import gc
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import Any

from msgspec import json
from msgspec.structs import replace

from backprop_tui.course.tutor import Tutor
from backprop_tui.errors import InputError
from backprop_tui.tui.action import Action
from backprop_tui.tui.course import course_actions
from backprop_tui.tui.dialogs import AnswerPrompt, Dialog, Prompt
from backprop_tui.workshop.catalog import Catalog
from backprop_tui.workshop.messages import (
    Command,
    Destination,
    GoToScenario,
    LowerHand,
    Pace,
    Picture,
    Quit,
    Situation,
)
from backprop_tui.workshop.pictures import blot_out, canvas_of, picture_of, with_dialog
from backprop_tui.workshop.saved_work import Place
from backprop_tui.workshop.seat import challenge
from backprop_tui.workshop.seat.classroom import Classroom
from backprop_tui.workshop.seat.confined_app import ConfinedApp
from backprop_tui.workshop.seat.drafts import draft_key, drafts_of, typed_in
from backprop_tui.workshop.seat.link import Seat
from backprop_tui.workshop.seat.moving import go, keep_to_test, take_up_course, take_up_marks
from backprop_tui.workshop.seat.reports import Reporter
from backprop_tui.workshop.versions import answer_on

_CODE = "Your seat code is "
_WATCH_SECONDS = 0.1


class AttendingApp(ConfinedApp):
    def __init__(self, seat: Seat) -> None:
        """It may run ahead of time in a vacant seat, until `sit` moves it to a learner's."""
        super().__init__(seat)
        self.room = Classroom(seat.link, seat.situation)
        self.study.listener = self._pass_on
        self._destination: Destination | None = None
        self._seated = asyncio.Event()
        self._course = _course_of(Situation())
        self._catalog = Catalog(self.study.lessons, self.study.scenarios)
        self._reporter = Reporter(self.study)
        self._picture_is_due = False
        self._typed: dict[str, object] = {}
        """For each open test, what the server has the drafts of."""
        self._reported: dict[str, dict[str, Any]] = {}
        self._unentered: dict[str, str] = {}
        """The answer in the making, which is a draft once its prompt is taken away."""
        self._take_up_course()

    async def sit(self, seat: Seat, run: Callable[[], Awaitable[object]]) -> int | None:
        """`run_and_save`, for the learner whose seat this is."""
        self.move_in(seat)
        self.room = Classroom(seat.link, seat.situation)
        self._take_up_course()
        self.host.greeting = (
            f"You are {seat.name}, and your seat code is {seat.code}. To come back, join under the"
            " same name, with that code as the password. Your work is saved as you go."
        )
        if seat.first_visit:
            self.messages.append(f"{_CODE}{seat.code}: the password for coming back.")
            course = " c is the course," * any(not each.test for each in self.study.lessons)
            start = f"n walks through it, s steps downhill,{course} and ! raises your hand."
            self.playground.message = f"{start}\n{self.playground.message}"

        async def seated() -> None:
            # A name that was released has a new code, and may have a message with its old one.
            self.messages = [m for m in self.messages if seat.code in m or not m.startswith(_CODE)]
            with suppress(InputError):
                keep_to_test(self)
            self._seated.set()
            await run()

        return await self.run_and_save(seated)

    def on_mount(self) -> None:
        self.run_worker(self._listen())

    # What the lecturer sends.

    async def _listen(self) -> None:
        await self._seated.wait()
        self._hear(self.room.situation)
        async for command in self.seat.link.commands():
            self._hear(command)

    def _hear(self, command: Command) -> None:
        room = self.room
        match command:
            case Quit():
                self.exit()
                return
            case Pace(frames):
                self.host.frames = frames
                self.woken.set()
                return
            case Picture():
                room.picture = canvas_of(command) if room.following else None
            case LowerHand():
                room.hand = False
            case Situation():
                room.situation = command
                self.playground.playing &= not command.paused
                self._write("")
            case _:
                self._destination = command
        if self._is_due_to_move():
            self.call_later(self._move)
        self.repaint()

    def _is_due_to_move(self) -> bool:
        now = self.room.situation
        return bool(self._destination or self._is_called() or self._course != _course_of(now))

    def _is_called(self) -> bool:
        return self.room.situation.broadcast not in (0, self.room.joined)

    async def _move(self) -> None:
        """An answer in the making is waited for, unless it is to a test that has ended."""
        if not self._is_due_to_move():
            return
        room, dialog, tutor = self.room, self.screen, self.study.tutor
        if isinstance(dialog, Dialog) and not (tutor and self.is_closed(tutor.lesson.name)):
            if not (self._destination or self._is_called()):
                return
            if isinstance(dialog, Prompt) and dialog.line.value and tutor:
                dialog.say("The lecturer is moving the room on. You follow once this is closed.")
                return
        self.place()  # an open editor hands over its draft
        self.drafts |= self._unentered
        while isinstance(self.screen, Dialog):
            await self.pop_screen()
        self.insist(self._take_up_course)
        self.insist(partial(keep_to_test, self))
        if destination := self._destination:
            self._destination = None
            room.follow(False)
            self.attempt(partial(self._go, destination))
            # What was left is megabytes of arrays in circles, which Python seldom looks for.
            self.set_timer(1, gc.collect)
        if self._is_called():
            self._follow()

    def _take_up_course(self) -> None:
        self._catalog = take_up_course(self, self._catalog, self._course[0], self.room.situation)
        take_up_marks(self, self.room.situation)
        self._course = _course_of(self.room.situation)

    def is_closed(self, lesson: str) -> bool:
        tests = (each.name for each in self._catalog.lessons if each.test)
        return lesson in tests and lesson not in self.room.situation.open_tests

    def _go(self, destination: Destination) -> None:
        card, told = self.room.situation.challenge, go(self, destination)
        contest = card and destination == GoToScenario(card.scenario)
        self.tell(challenge.rules(card) if card and contest else told)

    def _follow(self) -> None:
        self.room.joined, self.playground.playing = self.room.situation.broadcast, False
        self.room.follow(True)

    def attempt(self, work: Callable[[], object]) -> None:
        super().attempt(work)
        self.insist(partial(keep_to_test, self))

    def _take_up_draft(self) -> None:
        if (tutor := self.study.tutor) and len(self.screen_stack) == 1:
            text = self.drafts.pop(draft_key(tutor.lesson, tutor.page), "")
            if text and not tutor.solved and tutor.page.task in ("answer", "model"):
                self._put_back(text)

    def _put_back(self, text: str) -> None:
        self.do(next(action for action in course_actions(self) if action.keys == "enter"))
        if isinstance(prompt := self.screen, AnswerPrompt):
            prompt.line.value = text
            prompt.line.cursor_position = len(text)

    def announce(self, text: str) -> None:
        super().announce(text)
        if self._seated.is_set():
            self.room.cover_notices()

    # What the lecturer sees.

    def _report(self) -> None:
        """After each paint, which may also follow the closing of a dialog that was waited for."""
        room = self.room
        self.seat.link.report(self._reporter.report(self._catalog, room, self.working, self.size))
        if len(self.screen_stack) == 1 and self._seated.is_set():
            if self._is_due_to_move():
                self.call_later(self._move)
            elif (tutor := self.study.tutor) and draft_key(tutor.lesson, tutor.page) in self.drafts:
                self.call_later(self._take_up_draft)

    def _pass_on(self, tutor: Tutor, answer: str, right: bool | None) -> None:
        self.seat.link.send(answer_on(tutor, answer, right))

    def place(self) -> Place:
        """Whenever work is saved, the server gets its drafts: the test may end at any time."""
        place, study = super().place(), self.study
        if self.is_running and self._seated.is_set() and not self._exit:
            dialog, tutor, self._unentered = self.screen_stack[-1], study.tutor, {}
            if isinstance(dialog, AnswerPrompt) and tutor and tutor.lesson.test:
                self._unentered = {draft_key(tutor.lesson, tutor.page): dialog.line.value}
            for test in (each for each in study.lessons if each.test):
                typed = typed_in(study, test, self.drafts | self._unentered)
                if self._typed.get(test.name) != (test, typed):
                    self._typed[test.name] = test, typed
                    self.seat.link.send(drafts := drafts_of(study, test, typed))
                    self._reported[test.name] = json.decode(json.encode(drafts))
        reported = tuple(self._reported.values())
        return replace(place, drafts=place.drafts | self._unentered, reported=reported)

    def do(self, action: Action) -> None:
        tutor = self.study.tutor
        shown = tutor.hints_shown if tutor else 0
        super().do(action)
        if tutor and (hint := self._reporter.hint_taken(tutor, action.keys, shown)):
            self.seat.link.send(hint)

    def _write(self, text: str) -> None:
        super()._write(text)
        if self.room.situation.watched and not self._picture_is_due:
            self._picture_is_due = True
            self.set_timer(_WATCH_SECONDS, self._send_picture)

    def _send_picture(self) -> None:
        """Nothing leaves the seat unless its learner is being told so."""
        self._picture_is_due = False
        if self.room.situation.watched:
            blot_out(canvas := with_dialog(self), self.seat.code)
            self.seat.link.send(picture_of(canvas))


def _course_of(situation: Situation) -> tuple[int, tuple[str, ...], object]:
    return situation.edition, situation.open_tests, situation.marks
