"""The playground as a guest has it: what the room does to its screen and its keys."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from textual import events

from backprop_tui.errors import InputError
from backprop_tui.tui.action import UNLISTED, Action
from backprop_tui.tui.actions import available
from backprop_tui.tui.course import EVERYWHERE
from backprop_tui.tui.dialogs import Prompt
from backprop_tui.tui.typed import key_name, typed_text
from backprop_tui.views.canvas import Canvas
from backprop_tui.views.screen import Trim
from backprop_tui.workshop.autosave import ASIDE_ABOUT
from backprop_tui.workshop.messages import (
    ChallengeCard,
    GoToScenario,
    PollCard,
    TakeOver,
)
from backprop_tui.workshop.seat import challenge
from backprop_tui.workshop.seat.attending_app import AttendingApp
from backprop_tui.workshop.seat.banners import challenge_card, followed, put_badges, stacked

_ROOM = "The workshop"
_NUMERIC = frozenset("0123456789+-.")
_KEPT_KEYS = ("q", "t", "ctrl+l")
"""The playground's own that work while the room is paused or following."""


class GuestApp(AttendingApp):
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
        self._report()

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
        elif room.following or room.situation.paused or room.poll:
            if isinstance(event, events.Key):
                self.press(key_name(event))
        else:
            super().take(event)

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
            add("escape", "Close the message", partial(room.close_message, self.messages))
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
