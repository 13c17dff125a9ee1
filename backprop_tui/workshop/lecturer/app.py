"""The lecturer's view: a live board of the room, and its keys."""

import asyncio
import logging
from collections import deque
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TypeVar

from textual import events

from backprop_tui.errors import InputError
from backprop_tui.text import count
from backprop_tui.tui.dialogs import Reader
from backprop_tui.tui.picker import Choice, Picker
from backprop_tui.tui.typed import key_name
from backprop_tui.views.canvas import Canvas, Span
from backprop_tui.views.narration import draw_keys
from backprop_tui.views.palette import Ink
from backprop_tui.views.prose import listed
from backprop_tui.workshop.lecturer import controls, panes
from backprop_tui.workshop.lecturer.commands import COMMANDS, written, wrong_answers
from backprop_tui.workshop.lecturer.keys import (
    Key,
    challenge_keys,
    learner_keys,
    poll_keys,
    room_keys,
)
from backprop_tui.workshop.lecturer.playground import demonstrate
from backprop_tui.workshop.lecturer.screen import Overview, draw, draw_notice
from backprop_tui.workshop.messages import GoToExperiment, Picture
from backprop_tui.workshop.output import Output
from backprop_tui.workshop.pictures import canvas_of
from backprop_tui.workshop.server import teaching
from backprop_tui.workshop.server.challenges import leaderboard
from backprop_tui.workshop.server.hosting import Invitation
from backprop_tui.workshop.server.polls import tallies, voters
from backprop_tui.workshop.server.results import Spread, spreads
from backprop_tui.workshop.server.room import Room
from backprop_tui.workshop.server.roster import RosterRow

T = TypeVar("T")

_MOVES = {
    "up": (0, -1), "k": (0, -1), "down": (0, 1), "j": (0, 1), "pageup": (0, -10),
    "pagedown": (0, 10), "left": (-10, 0), "right": (10, 0),
}  # fmt: skip
_MARKING = (
    ("Tries", "A right answer earns the full points, on any try"),
    ("Numbers", "A whole one must be exact, and any other right to 3 significant digits"
                " or the first decimal, whichever is finer, unless the page has a tolerance"),
    ("Own words", "They earn no points. Read them in results.csv"),
    ("A wrong key", "Correct the file and save it, at any time. The answers are marked again"),
)  # fmt: skip


def _moved(rows: list[T], selected: T | None, by: int) -> T | None:
    place = (rows.index(selected) if selected in rows else 0) + by
    return rows[max(0, min(place, len(rows) - 1))] if rows else None


def _shown(key: Key) -> str:
    return key.keys.split()[0].replace("escape", "esc")


class _Notices(logging.Handler):
    """Keeps the latest line of the log. A warning holds its place until a key is pressed."""

    def __init__(self) -> None:
        super().__init__()
        self.latest: Span = ""
        self.past: deque[str] = deque(maxlen=200)
        """The newest first."""

    def emit(self, record: logging.LogRecord) -> None:
        self.past.appendleft(record.getMessage())
        if record.levelno > logging.INFO:
            self.latest = (record.getMessage(), Ink.BAD)
        elif isinstance(self.latest, str):
            self.latest = record.getMessage()


class LecturerApp(controls.Console, inherit_bindings=False):
    """It never exits by itself, but sets `stop`: the lecturer's playground may have to go first."""

    def __init__(
        self,
        room: Room,
        invitation: Invitation,
        stop: asyncio.Event,
        course: Path | None = None,
        output: Output | None = None,
    ) -> None:
        super().__init__(room)
        self.notices = _Notices()
        self._names: list[str] = []
        self._invitation, self._stop, self._course, self._output = invitation, stop, course, output
        self._tab, self._projector, self._picked = "Roster", False, False
        self._counts = len(room.register.polls), len(room.register.challenges)
        self._question: tuple[str, str] | None = None
        self._corner = 0, 0
        """How far the leaderboard or a learner's screen is scrolled."""
        self._answers_only = False
        self._shown: Picture | None = None
        self._lent: asyncio.Future[GoToExperiment | None] | None = None

    def on_mount(self) -> None:
        self.set_interval(0.5, self.paint)
        self.set_interval(0.1, self._paint_new_picture)
        self.paint()
        if self.room.warning:
            self.notices.past.append(self.room.warning)
            controls.tell(self, "Before you begin", self.room.warning)

    def on_unmount(self) -> None:
        teaching.watch(self.room, "")

    def leave(self) -> None:
        self._stop.set()

    def say(self, text: str, error: bool = False) -> None:
        self.notices.latest = (text, Ink.BAD) if error else text
        self.notices.past.extendleft([text] if text else [])
        self.repaint()

    # Keys.

    def take(self, event: events.Event) -> None:
        if not isinstance(event, events.Key):
            return
        pressed = key_name(event)
        self.notices.latest = ""
        self._settle_tab()
        if pressed in _MOVES:
            self._move(*_MOVES[pressed])
        keys = (key for row in self._keys() for key in row if pressed in key.keys.split())
        if key := next(keys, None):
            self.attempt(
                partial(self.order, key.do) if isinstance(key.do, str) else partial(key.do, self)
            )
        self.repaint()

    def _keys(self) -> list[list[Key]]:
        """The rows of those that apply now: the tab's, and the room's."""
        last = [
            Key("? f1", "This help", lambda _: self._help(), "more"),
            Key("q ctrl+c ctrl+q", "Stop the workshop", controls.stop, "stop"),
        ]
        room = room_keys(self, lambda live: self.run_worker(self._playground(live)))
        if not self._projector:
            room.append(Key("l", "The latest notices, in full", lambda _: self._show_notices()))
        if self.room.watched:
            other = "screen" if self._answers_only else "all wrong answers"
            own = [
                Key("escape enter q", "Stop watching", lambda _: self._watch(""), "back"),
                Key("tab", f"Show their {other}", lambda _: self._switch_watched(), other),
            ]
            return [[*own, *learner_keys(self)[:4]], [*room, *last]]
        tabs = self._tabs()
        following = tabs[(tabs.index(self._tab) + 1) % len(tabs)]
        projector = "leave projector mode" if self._projector else "projector"
        view = [
            Key("tab", "The next tab", lambda _: self._open_tab(following), following.lower()),
            Key("v", "Projector mode, which shows no name", lambda _: self._project(), projector),
        ]
        if self._tab == "Roster" and self.selected:
            watch = Key(
                "enter", "Watch their screen", lambda _: self._watch(self.selected), "watch"
            )
            view += [watch, *learner_keys(self)]
            view.insert(6, Key("/", "Find a learner", lambda _: self._find(), "find"))
        elif self._tab in ("Question", "Challenge"):
            view = (poll_keys if self._tab == "Question" else challenge_keys)(self) + view
        return [view, [*room, *last]]

    def _help(self) -> None:
        own, room = ([(key.keys.split()[0], key.about) for key in row] for row in self._keys())
        keys = {"Here": [("arrows", "Select or scroll"), *own], "The room": room}
        commands = {"Commands, after :": [written(command) for command in COMMANDS.values()]}
        parts = keys, {"How a test is marked": _MARKING}, commands

        def text(width: int) -> list[Span]:
            return [span for part in parts for span in ("\n\n", *listed(part, width))][1:]

        self.open(Reader("Help", text, self.palette))

    def _show_notices(self) -> None:
        controls.tell(
            self, "Notices, the newest first", "\n".join(self.notices.past) or "None yet."
        )

    def _tabs(self) -> list[str]:
        register = self.room.register
        tabs = ["Invitation" if self._projector else "Roster", "Answers"]
        tabs += ["Question"] if register.open_poll else []
        return [*tabs, "Challenge"] if register.challenges else tabs

    def _open_tab(self, tab: str) -> None:
        self._tab, self._question, self._corner = tab, None, (0, 0)

    def _settle_tab(self) -> None:
        """A new question or challenge comes to the front."""
        register = self.room.register
        before, self._counts = self._counts, (len(register.polls), len(register.challenges))
        for tab, old, new in zip(("Question", "Challenge"), before, self._counts, strict=True):
            if new > old:
                self._watch("")
                self._open_tab(tab)
        if self._tab not in (tabs := self._tabs()):
            self._open_tab(tabs[0])
        if self.room.watched and self.room.watched not in register.learners:
            self._watch("")

    def _project(self) -> None:
        self._projector = not self._projector

    def _watch(self, name: str) -> None:
        self._pick(name or self.selected)
        self._corner, self._answers_only = (0, 0), False
        teaching.watch(self.room, name)

    def _switch_watched(self) -> None:
        self._corner, self._answers_only = (0, 0), not self._answers_only

    def _move(self, right: int, down: int) -> None:
        if self.room.watched or self._tab == "Challenge":
            self._corner = max(0, self._corner[0] + right), max(0, self._corner[1] + down)
        elif self._tab == "Answers":
            questions = [(each.lesson, each.question) for each in self._spreads()]
            self._question = _moved(questions, self._question, right + down)
        elif self._tab == "Roster":
            self._pick(_moved(self._names, self.selected, right + down) or "")

    def _pick(self, name: str) -> None:
        self.selected, self._picked = name, True

    def _find(self) -> None:
        learners = [learner for _, learner in sorted(self.room.register.learners.items())]
        choices = [
            Choice(x.name, " ".join(x.details.values()), partial(self._pick, x.name))
            for x in learners
        ]
        self.open(Picker("Find a learner", choices))

    # The screen.

    def paint(self) -> None:
        # Painting on a stalled terminal, as when the lecturer's laptop sleeps, would stop the room.
        if self._lent or (self._output and self._output.busy):
            return
        room, self._shown = self.room, self.room.picture
        self._settle_tab()
        roster = panes.by_urgency(room.roster())
        self._names = [row.name for row in roster]
        # Until the lecturer picks someone, stay at the top, where those who need help appear.
        if self.selected not in self._names or not self._picked:
            self.selected = self._names[0] if roster else ""
        keys = [[(_shown(k), k.label) for k in row if k.label] for row in self._keys()]
        if room.watched:
            self.show(self._watched(roster[self._names.index(self.selected)], keys[0]))
            return
        flags = ["paused"] if room.paused else []
        flags += [f"test: {name}" for name in room.register.open_tests]
        flags += ["course not reloaded"] if room.course_fault else []
        overview = Overview(
            self._invitation, roster, room.limits.seats, room.register.door_open, keys,
            self._tabs(), self._tab, self._body(roster), flags, self._projector,
            self.notices.latest or (room.course_fault, Ink.BAD), room.register.naming,
        )  # fmt: skip
        self.show(draw(overview, *self.size))

    def _paint_new_picture(self) -> None:
        if self.room.picture is not self._shown:
            self.paint()

    def _spreads(self) -> list[Spread]:
        """The projector would give away the answers of a test that is open."""
        hidden = self.room.register.open_tests if self._projector else {}
        return [spread for spread in spreads(self.room.register) if spread.lesson not in hidden]

    def _body(self, roster: list[RosterRow]) -> Callable[[int, int], Canvas]:
        register = self.room.register
        if self._tab == "Answers":
            found = self._spreads()
            questions = [(each.lesson, each.question) for each in found]
            first = questions.index(self._question) if self._question in questions else 0
            withheld = self._projector and bool(register.open_tests)
            return partial(panes.draw_answers, found, first, withheld=withheld)
        if self._tab == "Question":
            poll, counted, voted = register.polls[-1], tallies(register), voters(register)
            return partial(panes.draw_poll, poll, counted, voted, len(self.room.seats))
        if self._tab == "Challenge":
            board = leaderboard(register)
            self._corner = 0, max(0, min(self._corner[1], len(board) - 1))
            latest, named = register.challenges[-1], not self._projector
            return partial(panes.draw_leaderboard, latest, board, self._corner[1], named)
        return partial(panes.draw_roster, roster, self._names.index(self.selected) if roster else 0)

    def _watched(self, row: RosterRow, keys: list[tuple[str, str]]) -> Canvas:
        (width, height), wrong = self.size, wrong_answers(self.room, row.name)
        live = self._shown if row.present and not self._answers_only else None
        picture = canvas_of(live) if live else None
        most = (
            (picture.width - width, picture.height - height + 2) if picture else (0, len(wrong) - 1)
        )
        self._corner = left, top = (
            min(self._corner[0], max(0, most[0])),
            min(self._corner[1], max(0, most[1])),
        )
        wrong = wrong if picture else wrong[top:]
        canvas = Canvas(width, height)
        canvas.paste(panes.draw_watched(row, picture, wrong, (left, top), width, height - 1), 0, 0)
        keys += [("arrows", "scroll")] if picture and max(most) > 0 else []
        canvas.paste(draw_keys(keys, width, kept=0), 0, height - 1)
        if self.notices.latest:
            notice = draw_notice(self.notices.latest, width * 3 // 5, 1, Ink.PANEL)
            canvas.paste(notice, width - notice.width, 0)
        canvas.mend()
        return canvas

    def _write(self, text: str) -> None:
        # While the terminal is lent, this would fill a queue that nobody empties.
        if not self._lent:
            super()._write(text)

    # The lecturer's own playground.

    async def _playground(self, live: bool) -> None:
        self._watch("")
        try:
            experiment = await self._lend(live)
        except (InputError, OSError) as error:
            self.say(f"Your playground failed: {error}", error=True)
            return

        def send(experiment: GoToExperiment) -> None:
            sent = count(teaching.send(self.room, experiment), "learner")
            self.say(f"Sent {sent} to your experiment. Others go there when they join.")

        if experiment:
            text = f"{experiment.work.title}, at step {experiment.work.step:,}. Their work is kept."
            controls.confirm(
                self, "Send everyone to your experiment?", text, partial(send, experiment)
            )

    async def _lend(self, live: bool) -> GoToExperiment | None:
        """Let it have the terminal. Returns as `demonstrate` does, or None if it was cut short."""
        if self._lent:
            return None
        with self.suspend():
            self._lent = playing = asyncio.ensure_future(
                demonstrate(self.room, str(self._course or ""), live)
            )
            await asyncio.wait([playing])
        self._lent = None
        self.redraw()
        return None if playing.cancelled() else playing.result()

    async def exit_on_stop(self) -> None:
        await self._stop.wait()
        if self._lent:
            self._lent.cancel()
        while self._lent:
            await asyncio.sleep(0.02)
        self.exit()
