"""The playground as a guest has it: it hears the lecturer, and reports to them."""

import asyncio
import gc
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

from textual import events

from backprop_tui.course.tutor import Tutor
from backprop_tui.errors import InputError
from backprop_tui.tui.action import UNLISTED, Action
from backprop_tui.tui.actions import available
from backprop_tui.tui.course import EVERYWHERE
from backprop_tui.tui.dialogs import AnswerPrompt, Dialog, Prompt
from backprop_tui.tui.typed import key_name, typed_text
from backprop_tui.views.canvas import Canvas
from backprop_tui.views.screen import Trim
from backprop_tui.workshop.autosave import ASIDE_ABOUT
from backprop_tui.workshop.catalog import Catalog
from backprop_tui.workshop.messages import (
    ChallengeCard,
    Command,
    Destination,
    GoToScenario,
    LowerHand,
    Pace,
    Picture,
    PollCard,
    Quit,
    Situation,
    TakeOver,
)
from backprop_tui.workshop.pictures import blot_out, canvas_of, picture_of, with_dialog
from backprop_tui.workshop.saved_work import Place
from backprop_tui.workshop.seat import challenge
from backprop_tui.workshop.seat.banners import challenge_card, followed, put_badges, stacked
from backprop_tui.workshop.seat.classroom import Classroom
from backprop_tui.workshop.seat.confined_app import ConfinedApp
from backprop_tui.workshop.seat.drafts import drafts_of, typed_in
from backprop_tui.workshop.seat.link import Seat
from backprop_tui.workshop.seat.moving import go, keep_to_test, take_up_course, take_up_marks
from backprop_tui.workshop.seat.reports import Reporter
from backprop_tui.workshop.versions import answer_on

_CODE = "Your seat code is "
_ROOM = "The workshop"
_WATCH_SECONDS = 0.1
_NUMERIC = frozenset("0123456789+-.")
_KEPT_KEYS = ("q", "t", "ctrl+l")
"""The playground's own that work while the room is paused or following."""


class GuestApp(ConfinedApp):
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

    # What the lecturer sees.

    def _pass_on(self, tutor: Tutor, answer: str, right: bool | None) -> None:
        self.seat.link.send(answer_on(tutor, answer, right))

    def place(self) -> Place:
        """Whenever work is saved, the server gets its drafts: the test may end at any time."""
        place, study = super().place(), self.study
        if self._exit or not (self.is_running and self._seated.is_set()):
            return place
        dialog = self.screen_stack[-1]
        prompt = dialog.line.value if isinstance(dialog, AnswerPrompt) else ""
        for test in (each for each in study.lessons if each.test):
            typed = typed_in(study, test, prompt)
            if self._typed.get(test.name) != (test, typed):
                self._typed[test.name] = test, typed
                self.seat.link.send(drafts_of(study, test, typed))
        return place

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

    # The screen.

    def attempt(self, work: Callable[[], object]) -> None:
        super().attempt(work)
        self.insist(partial(keep_to_test, self))

    def paint(self) -> None:
        room, (width, height) = self.room, self.size
        if room.following:
            keys = [(a.shown or a.keys.split()[0], a.label) for a in self.actions() if a.label]
            canvas = followed(room.picture, bool(room.situation.broadcast), keys, width, height)
            canvas.paste(self._strip(None) or Canvas(0, 0), 0, 0)
            canvas.mend()
            self.show(canvas)
        else:
            super().paint()
        self.seat.link.report(self._reporter.report(self._catalog, room, self.working, self.size))
        if len(self.screen_stack) == 1 and self._seated.is_set() and self._is_due_to_move():
            self.call_later(self._move)

    def show(self, canvas: Canvas) -> None:
        if badges := self.room.badges():
            put_badges(canvas, badges)
            canvas.mend()
        super().show(canvas)

    def _strip(self, page: Canvas | None) -> Canvas | None:
        room, width = self.room, self.size.width
        strips = room.strips(self.messages, width)
        if card := self._challenge():
            strips.append(challenge_card(card, width))
        if not strips:
            return page
        above = [Canvas(width, 1)] if room.badges() else []
        return stacked([*above, *strips, *([page] if page and not room.poll else [])], width)

    def trim(self) -> Trim:
        trim = super().trim()
        return replace(trim, strip=self._strip(trim.strip))

    # Keys.

    async def on_event(self, event: events.Event) -> None:
        held = self.room.situation.paused and len(self.screen_stack) > 1 and not self.room.poll
        typed = isinstance(event, events.InputEvent | events.Paste)
        if not (held and typed and getattr(event, "key", "") != "ctrl+c"):
            await super().on_event(event)

    def take(self, event: events.Event) -> None:
        room = self.room
        typed = typed_text(event)
        if (poll := self._typed_poll()) and typed and typed.strip() and typed != "!":
            self._type_vote(poll, " ".join(typed.split()))
        elif not (room.following or room.situation.paused or room.poll):
            super().take(event)
        elif isinstance(event, events.Key):
            self.press(key_name(event))

    def actions(self) -> list[Action]:
        room, usual = self.room, super().actions()
        if room.following or room.situation.paused:
            usual = [action for action in usual if action.keys.partition(" ")[0] in _KEPT_KEYS]
        elif room.poll:  # its card lies over the page, whose keys would answer blindly
            usual = [action for action in usual if action.group not in ("Lessons", UNLISTED)]
        if self._typed_poll():  # any character begins the answer
            usual = [
                action
                for action in usual
                if not any(len(k) == 1 for k in action.keys.split()[:1]) and action.keys != "space"
            ]
            usual.append(Action("ctrl+c", "General", "Quit", lambda app: app.exit(), "quit"))
        elif room.poll and room.poll.voting:  # a number that is no option must not reach the panes
            usual = [action for action in usual if not _NUMERIC & set(action.keys.split())]
        if (tutor := self.study.tutor) and tutor.lesson.test:
            barred = self._not_in_a_test()
            usual = [action for action in usual if action.about not in barred]
        if not self.study.lessons:
            usual = [action for action in usual if action.group != "The course"]
            if not (room.following or room.situation.paused or room.poll):
                usual.append(Action("c", UNLISTED, "There is no lesson", _refuse_course))
        own = self._room_actions()
        taken = {action.keys for action in own}
        usual = [action for action in usual if action.keys.partition(" ")[0] not in taken]
        about, label = ("Lower", "lower hand") if room.hand else ("Raise", "hand")
        hand = Action("!", _ROOM, f"{about} your hand", lambda _: room.toggle_hand(), label)
        before = "s" if room.hand or (tutor and tutor.wrong) else "l"
        place = next((k for k, action in enumerate(usual) if action.keys == before), 0)
        return [*own, *usual[:place], hand, *usual[place:]]

    def _not_in_a_test(self) -> set[str]:
        """By their words, since a page that is typed on takes their keys away."""
        # The editor would judge a backward pass, and show the right one.
        keys = ("m", "x", *(("e", "E") if "model" in self.playground.locked else ()))
        own = {action.about for action in available(self, ()) if action.keys in keys}
        return {*own, *(a.about for a in EVERYWHERE if a.keys not in ("c", "k")), ASIDE_ABOUT}

    def _room_actions(self) -> list[Action]:
        """Of two with one key, the first is the one that works."""
        room, actions = self.room, list[Action]()

        def add(key: str, about: str, do: Callable[[], object], label: str = "") -> None:
            if all(key != action.keys for action in actions):
                shown = "esc" if key == "escape" else ""
                actions.append(Action(key, _ROOM, about, lambda _: do(), label, shown=shown))

        if room.notices or self.messages:
            close = room.close_notice if room.notices else self.messages.pop
            add("escape", "Close the message", close)
        if poll := room.poll:
            for k, option in enumerate(poll.options if poll.voting else (), 1):
                add(str(k), f"Vote for answer {k}", partial(room.vote, poll, option))
            if poll.voting and not poll.options:
                add("enter", "Answer the lecturer", partial(self._type_vote, poll), "answer")
            add("escape", "Hide the question", partial(room.hide_poll, True))
        elif room.situation.poll:
            add("#", "Show the lecturer's question", partial(room.hide_poll, False), "question")
        if room.situation.paused:
            return actions
        if room.following:
            take_over = partial(self.seat.link.send, TakeOver())
            add("enter", "Take the lecturer's experiment over", take_over, "take over")
            add("escape", "Go back to your own work", partial(room.follow, False), "my work")
            return actions
        if room.situation.broadcast:
            add("@", "Follow the lecturer", self._follow, "follow")
        if card := self._challenge():
            add("enter", "Score your settings", partial(self._score, card), "score")
        elif card := room.situation.challenge:
            return_to = partial(self._go, GoToScenario(card.scenario))
            add("*", "Go to the challenge", return_to, "challenge")
        return actions

    def _typed_poll(self) -> PollCard | None:
        poll = self.room.poll
        return poll if poll and poll.voting and not poll.options else None

    def _type_vote(self, poll: PollCard, begun: str = "") -> None:
        vote, text = partial(self.room.vote, poll), begun or self.room.own_vote(poll)
        prompt = Prompt("Your answer", vote, text, "A number, or a few words.")
        prompt.line.select_on_focus = not begun
        self.open(prompt)

    def _challenge(self) -> ChallengeCard | None:
        """The open one, while its scenario is in view."""
        card, playground = self.room.situation.challenge, self.playground
        if not card or self.room.following or playground is not self.study.own:
            return None
        scenario = self.study.scenarios.get(card.scenario)
        return card if scenario and scenario.title == playground.scenario.title else None

    def _score(self, card: ChallengeCard) -> None:
        scenario, playground = self.study.scenarios[card.scenario], self.playground
        settings = challenge.entered(card, scenario, playground.run.settings)
        if score := challenge.score(card, scenario, settings, playground):
            self.seat.link.send(score)


def _refuse_course(app: object) -> None:
    raise InputError("this course has no lessons, and no test is open.")


def _course_of(situation: Situation) -> tuple[int, tuple[str, ...], object]:
    return situation.edition, situation.open_tests, situation.marks
