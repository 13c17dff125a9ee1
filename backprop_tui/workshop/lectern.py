"""The lecturer's view: a live board of the room, and a key for each thing to do with it."""

import asyncio
import io
import logging
import os
import sys
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import ClassVar, NamedTuple

from rich.console import Console
from textual import work
from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType

from backprop_tui.errors import InputError
from backprop_tui.storage import write_atomically
from backprop_tui.text import count
from backprop_tui.views.canvas import Span
from backprop_tui.views.palette import Ink, Palette
from backprop_tui.workshop.boards import Board, by_urgency, draw
from backprop_tui.workshop.dialogs import STYLE, Ask, Confirm, Pick, Tell
from backprop_tui.workshop.hosting import Invitation
from backprop_tui.workshop.messages import Destination, GoToExperiment
from backprop_tui.workshop.output import Output
from backprop_tui.workshop.results import spreads
from backprop_tui.workshop.room import Room
from backprop_tui.workshop.serve import Choice, OwnPlayground
from backprop_tui.workshop.sheet import Sheet
from backprop_tui.workshop.terminal import color_depth

log = logging.getLogger(__package__)

_MOST_CRASHES = 5


class _Key(NamedTuple):
    key: str
    action: str
    label: str


_ROOM_KEYS = (
    _Key("g", "send", "send everyone"),
    _Key("p", "playground", "my playground"),
    _Key("m", "message", "message"),
    _Key("d", "door", "door"),
    _Key("e", "results", "results"),
    _Key("q", "stop", "stop"),
)
_VIEW_KEYS = (_Key("tab", "switch", "answers"), _Key("v", "projector", "projector"))
_LEARNER_KEYS = (
    _Key("/", "find", "find"),
    _Key("c", "code", "code"),
    _Key("r", "release", "release name"),
    _Key("x", "remove", "remove seat"),
)
_MOVES = {"up,k": -1, "down,j": 1, "pageup,left": -10, "pagedown,right": 10}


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


class Lectern(App[bool]):
    """Exits with True, unless it has crashed."""

    CSS = STYLE
    ENABLE_COMMAND_PALETTE = False
    BINDINGS: ClassVar[list[BindingType]] = [
        *(
            Binding(key.key, key.action, priority=key.key == "tab")
            for key in _ROOM_KEYS + _VIEW_KEYS + _LEARNER_KEYS
        ),
        *(Binding(keys, f"move({by})") for keys, by in _MOVES.items()),
        Binding("ctrl+c,ctrl+q", "stop", priority=True),
    ]

    def __init__(
        self,
        room: Room,
        invitation: Invitation,
        choices: Sequence[Choice] = (),
        own_playground: OwnPlayground | None = None,
        output: Output | None = None,
    ) -> None:
        self._palette = Palette(color_depth(os.environ.get("TERM", ""), os.environb))
        super().__init__()
        self._room, self._invitation = room, invitation
        self._choices, self._own_playground = choices, own_playground
        self.sheet = Sheet(self._palette)
        self.notices = _Notices()
        self._answers = self._projector = self._picked = False
        self._output = output
        self._lent: asyncio.Future[str | None] | None = None
        self._names: list[str] = []
        self._selected = ""
        """A name and not a row, because rows move as learners get stuck."""
        self._question = 0

    def get_theme_variable_defaults(self) -> dict[str, str]:
        colors = self._palette if self._palette.colored else Palette()
        return {f"ink-{ink.name.lower()}": colors.color(ink).get_truecolor().hex for ink in Ink}

    def compose(self) -> ComposeResult:
        yield self.sheet

    def on_mount(self) -> None:
        self.set_interval(0.5, self.redraw)
        if self._room.warning:
            self.push_screen(Tell("Warning", self._room.warning))

    async def action_quit(self) -> None:
        """Textual's own key would end the class without asking."""

    def on_resize(self) -> None:
        self.call_later(self.redraw)

    def on_key(self) -> None:
        self.notices.latest = ""

    def redraw(self) -> None:
        # Painting on a stalled terminal, as when the lecturer's laptop sleeps, would stop the room.
        if self._lent or (self._output and self._output.busy):
            return
        room = self._room
        roster = by_urgency(room.roster())
        self._names = [standing.name for standing in roster]
        # Until the lecturer picks someone, stay at the top, where those who need help appear.
        if self._selected not in self._names or not self._picked:
            self._selected = self._names[0] if roster else ""
        questions = spreads(room.register.learners.values()) if self._answers else []
        if self._answers:
            self._question = max(0, min(self._question, len(questions) - 1))
        board = Board(
            self._invitation,
            roster,
            questions,
            room.limits.seats,
            room.register.door_open,
            [self._labels(_VIEW_KEYS + _LEARNER_KEYS), self._labels(_ROOM_KEYS)],
            answers=self._answers,
            projector=self._projector,
            learner=self._names.index(self._selected) if roster else 0,
            question=self._question,
            notice=self.notices.latest,
        )
        self.sheet.show(draw(board, *self.size))

    def _labels(self, keys: Sequence[_Key]) -> list[tuple[str, str]]:
        back = "invitation" if self._projector else "roster"
        labels = {"switch": back if self._answers else "answers"}
        if self._projector:
            labels["projector"] = "leave projector mode"
        return [
            (key.key, labels.get(key.action, key.label)) for key in keys if self._offers(key.action)
        ]

    def _offers(self, action: str) -> bool:
        if any(action == key.action for key in _LEARNER_KEYS):
            return bool(self._selected) and not (self._projector or self._answers)
        return {"send": bool(self._choices), "playground": bool(self._own_playground)}.get(
            action, True
        )

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return len(self.screen_stack) == 1 and self._offers(action)

    def _say(self, text: str, ink: Ink = Ink.TEXT) -> None:
        self.notices.latest = text if ink == Ink.TEXT else (text, ink)
        self.redraw()

    def action_switch(self) -> None:
        self._answers = not self._answers
        self.redraw()

    def action_projector(self) -> None:
        self._projector, self._answers = not self._projector, False
        self.redraw()

    def action_move(self, by: int) -> None:
        if self._answers:
            self._question += by
        elif self._names:
            self._picked = True
            row = self._names.index(self._selected) + by
            self._selected = self._names[max(0, min(row, len(self._names) - 1))]
        self.redraw()

    def action_door(self) -> None:
        self._room.set_door(is_open := not self._room.register.door_open)
        self._say("The door is open." if is_open else "Closed: only those with a seat can join.")

    def action_code(self) -> None:
        if learner := self._room.learner(self._selected):
            released = "This name is released. The room's passcode claims it again."
            text = f"Seat code: {learner.code}" if learner.code else released
            self.push_screen(Tell(learner.name, text))

    @work
    async def action_find(self) -> None:
        if typed := await self.push_screen_wait(Ask("Find a learner", "finds")):
            found = [name for name in self._names if typed.casefold() in name.casefold()]
            self._picked = True
            self._selected = min(found, key=len, default=self._selected)
            self._say("" if found else f"No name has {typed} in it.")

    @work
    async def action_results(self) -> None:
        await self._room.save()
        text = "Every learner's progress and answers are kept up to date in"
        self.push_screen(Tell("Results", f"{text}\n\n{self._room.state.results}"))

    @work
    async def action_message(self) -> None:
        if text := await self.push_screen_wait(Ask("A message to everyone", "sends")):
            self._say(f"Told {count(self._room.announce(text), 'learner')}.")

    @work
    async def action_send(self) -> None:
        if choice := await self.push_screen_wait(Pick("Send everyone to", self._choices)):
            self._send(choice.destination, choice.destination.name)

    def _send(self, destination: Destination, name: str) -> None:
        try:
            sent = count(self._room.send_everyone(destination), "learner")
            self._say(f"Sent {sent} to {name}. Others go there when they join.")
        except InputError as error:
            self._say(str(error), Ink.BAD)

    @work
    async def action_playground(self) -> None:
        if self._own_playground is None or self._lent:
            return
        # A frame painted while suspended would fill a queue that nobody empties, and stop the room.
        with self.batch_update(), self.suspend():
            self._lent = playing = asyncio.ensure_future(self._own_playground())
            await asyncio.wait([playing])
        self._lent = None
        if playing.cancelled():
            return
        self.refresh(layout=True)
        if problem := playing.exception():
            self._say(f"Your playground failed: {problem}", Ink.BAD)
        elif toml := playing.result():
            question = Confirm("Send everyone to your experiment?", "Their own work is kept.")
            if await self.push_screen_wait(question):
                self._send(GoToExperiment(toml), "your experiment")

    @work
    async def action_release(self) -> None:
        text = (
            "Its code and key stop working. Whoever next joins under this name with the room's"
            " passcode gets its work, and a new code."
        )
        await self._after_asking("Release", "Released", text, self._room.release)

    @work
    async def action_remove(self) -> None:
        text = (
            "They are disconnected, and leave the roster and the results. Their work is set aside"
            " in the state folder. Close the door to keep them from joining afresh."
        )
        await self._after_asking("Remove", "Removed", text, self._room.remove)

    async def _after_asking(
        self, verb: str, done: str, text: str, act: Callable[[str], Awaitable[None]]
    ) -> None:
        name = self._selected
        if await self.push_screen_wait(Confirm(f"{verb} {name}?", text)):
            try:
                await act(name)
                self._say(f"{done} {name}.")
            except InputError as error:
                self._say(str(error), Ink.BAD)

    @work
    async def action_stop(self) -> None:
        text = "Every seat is saved. Serve again, and learners come back to where they were."
        if await self.push_screen_wait(Confirm("Stop the workshop?", text)):
            self.exit(True)

    async def leave(self) -> None:
        """Exit, once the terminal has been taken back from the lecturer's playground."""
        if self._lent:
            self._lent.cancel()
        while self._lent:
            await asyncio.sleep(0.02)
        self.exit(True)


async def run_lectern(
    room: Room,
    invitation: Invitation,
    choices: Sequence[Choice],
    own_playground: OwnPlayground | None,
    stop: asyncio.Event,
) -> bool:
    """Returns when the workshop is to stop, or with False if the view keeps crashing.

    A crash of the view, for which one stray byte is enough, must not end the class.
    """
    output, before = Output(), sys.__stderr__
    vars(sys)["__stderr__"] = output.as_text()
    log.setLevel(logging.INFO)
    try:
        for _ in range(_MOST_CRASHES):
            lectern = Lectern(room, invitation, choices, own_playground, output)
            await _run_once(lectern, room.state.path / "view.log", stop)
            if stop.is_set() or lectern.return_value:
                return True
        return False
    finally:
        vars(sys)["__stderr__"] = before


async def _run_once(lectern: Lectern, crash_log: Path, stop: asyncio.Event) -> None:
    async def leave_on_stop() -> None:
        await stop.wait()
        await lectern.leave()

    # The crash screen prints local variables, codes among them, and may be on a projector.
    crash = io.StringIO()
    lectern.error_console = Console(file=crash)
    log.addHandler(lectern.notices)
    watch = asyncio.create_task(leave_on_stop())
    try:
        await lectern.run_async()
    finally:
        watch.cancel()
        log.removeHandler(lectern.notices)
    if crash.getvalue():
        with suppress(OSError):
            write_atomically(crash_log, crash.getvalue().encode(errors="replace"))
