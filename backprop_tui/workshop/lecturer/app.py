"""The lecturer's view: a live board of the room, and its keys."""

import asyncio
import logging
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from textual import events

from backprop_tui.errors import InputError
from backprop_tui.tui.host import Host
from backprop_tui.tui.terminal import TerminalApp
from backprop_tui.views.canvas import Span
from backprop_tui.views.palette import Ink
from backprop_tui.workshop.catalog import Target
from backprop_tui.workshop.lecturer import controls
from backprop_tui.workshop.lecturer.playground import demonstrate
from backprop_tui.workshop.lecturer.screen import Overview, by_urgency, draw
from backprop_tui.workshop.messages import GoToExperiment
from backprop_tui.workshop.output import Output
from backprop_tui.workshop.server.hosting import Invitation
from backprop_tui.workshop.server.results import spreads
from backprop_tui.workshop.server.room import Room


class _Key(NamedTuple):
    keys: str
    label: str
    do: Callable[["LecturerApp"], object]


_ROOM_KEYS = (
    _Key("g", "send everyone", controls.send),
    _Key("p", "my playground", lambda app: app.run_worker(controls.playground(app))),
    _Key("m", "message", controls.message),
    _Key("d", "door", controls.door),
    _Key("e", "results", lambda app: app.run_worker(controls.results(app))),
    _Key("q ctrl+c ctrl+q", "stop", controls.stop),
)
_LEARNER_KEYS = (
    _Key("/", "find", controls.find),
    _Key("c", "code", controls.code),
    _Key("r", "release", controls.release),
    _Key("x", "remove", controls.remove),
)
_MOVES = {
    "up": -1, "k": -1, "down": 1, "j": 1, "pageup": -10, "left": -10, "pagedown": 10, "right": 10,
}  # fmt: skip


class _Notices(logging.Handler):
    """Keeps the latest line of the log. A warning holds its place until a key is pressed."""

    def __init__(self) -> None:
        super().__init__()
        self.latest: Span = ""

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno > logging.INFO:
            self.latest = (record.getMessage(), Ink.BAD)
        elif isinstance(self.latest, str):
            self.latest = record.getMessage()


class LecturerApp(TerminalApp, inherit_bindings=False):
    """It never exits by itself, but sets `stop`: the lecturer's playground may have to go first."""

    def __init__(
        self,
        room: Room,
        invitation: Invitation,
        stop: asyncio.Event,
        choices: Sequence[Target] = (),
        course: Path | None = None,
        output: Output | None = None,
    ) -> None:
        super().__init__(Host(), None, braille=False)
        self.room, self.choices = room, choices
        self.notices = _Notices()
        self.names: list[str] = []
        self.selected = ""
        """A name and not a row, because rows move as learners get stuck."""
        self._invitation, self._stop, self._course, self._output = invitation, stop, course, output
        self._answers = self._projector = self._picked = False
        self._question = 0
        self._lent: asyncio.Future[GoToExperiment | None] | None = None

    def on_mount(self) -> None:
        self.set_interval(0.5, self.paint)
        self.paint()
        if self.room.warning:
            controls.tell(self, "Warning", self.room.warning)

    def leave(self) -> None:
        self._stop.set()

    # Keys.

    def take(self, event: events.Event) -> None:
        if not isinstance(event, events.Key):
            return
        pressed = event.character if event.is_printable else event.key
        self.notices.latest = ""
        if pressed in _MOVES:
            self._move(_MOVES[pressed])
        elif pressed == "ctrl+l":
            self.redraw()
        for key in (key for row in self._keys() for key in row if pressed in key.keys.split()):
            key.do(self)
        self.repaint()

    def _keys(self) -> list[Sequence[_Key]]:
        """The rows of those that apply now."""
        back = "invitation" if self._projector else "roster"
        projector = "leave projector mode" if self._projector else "projector"
        view = (
            _Key("tab", back if self._answers else "answers", LecturerApp._switch),
            _Key("v", projector, LecturerApp._project),
            _Key("t", "theme", lambda app: app.restyle(dark=not app.palette.dark)),
        )
        on_roster = self.selected and not (self._projector or self._answers)
        return [view + _LEARNER_KEYS if on_roster else view, _ROOM_KEYS]

    def _switch(self) -> None:
        self._answers = not self._answers

    def _project(self) -> None:
        self._projector, self._answers = not self._projector, False

    def _move(self, by: int) -> None:
        if self._answers:
            self._question += by
        elif self.selected in self.names:
            row = self.names.index(self.selected) + by
            self.pick(self.names[max(0, min(row, len(self.names) - 1))])

    def pick(self, name: str) -> None:
        self.selected, self._picked = name, True

    def attempt(self, work: Callable[[], object]) -> None:
        try:
            work()
        except InputError as error:
            self.say(str(error), Ink.BAD)

    def say(self, text: str, ink: Ink = Ink.TEXT) -> None:
        self.notices.latest = text if ink == Ink.TEXT else (text, ink)
        self.repaint()

    # The screen.

    def paint(self) -> None:
        # Painting on a stalled terminal, as when the lecturer's laptop sleeps, would stop the room.
        if self._output and self._output.busy:
            return
        room = self.room
        roster = by_urgency(room.roster())
        self.names = [row.name for row in roster]
        # Until the lecturer picks someone, stay at the top, where those who need help appear.
        if self.selected not in self.names or not self._picked:
            self.selected = self.names[0] if roster else ""
        questions = spreads(room.register.learners.values()) if self._answers else []
        if self._answers:
            self._question = max(0, min(self._question, len(questions) - 1))
        overview = Overview(
            self._invitation,
            roster,
            questions,
            room.limits.seats,
            room.register.door_open,
            [[(key.keys.split()[0], key.label) for key in row] for row in self._keys()],
            answers=self._answers,
            projector=self._projector,
            learner=self.names.index(self.selected) if roster else 0,
            question=self._question,
            notice=self.notices.latest,
        )
        self.show(draw(overview, *self.size))

    def _write(self, text: str) -> None:
        # While the terminal is lent, this would fill a queue that nobody empties.
        if not self._lent:
            super()._write(text)

    # The lecturer's own playground.

    async def lend(self) -> GoToExperiment | None:
        """Let it have the terminal. Returns as `demonstrate` does, or None if it was cut short."""
        if self._lent:
            return None
        with self.suspend():
            self._lent = playing = asyncio.ensure_future(
                demonstrate(self.room.state.path, self._course)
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
