"""The lecturer's view: a live board of the room, and a key for each thing to do with it."""

import asyncio
import io
import logging
import sys
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import ClassVar, NamedTuple

from rich.console import Console
from textual import events, work
from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.widget import AwaitMount

from backprop_tui.errors import InputError
from backprop_tui.storage import write_atomically
from backprop_tui.text import count
from backprop_tui.tui import dialogs
from backprop_tui.tui.board import Board
from backprop_tui.tui.dialogs import Picker, Prompt, Reader, in_order
from backprop_tui.tui.look import terminal_palette, theme_for
from backprop_tui.views.canvas import Span
from backprop_tui.views.palette import Ink, Palette
from backprop_tui.workshop.boards import Overview, by_urgency, draw
from backprop_tui.workshop.demonstration import demonstrate
from backprop_tui.workshop.hosting import Invitation
from backprop_tui.workshop.messages import Destination, GoToExperiment
from backprop_tui.workshop.output import Output
from backprop_tui.workshop.results import spreads
from backprop_tui.workshop.room import Room
from backprop_tui.workshop.serve import Choice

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
_VIEW_KEYS = (
    _Key("tab", "switch", "answers"),
    _Key("v", "projector", "projector"),
    _Key("t", "shade", "theme"),
)
_LEARNER_KEYS = (
    _Key("/", "find", "find"),
    _Key("c", "code", "code"),
    _Key("r", "release", "release"),
    _Key("x", "remove", "remove"),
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


class _Confirm(Reader):
    """Only y agrees, so that a stray enter removes nobody."""

    BINDINGS: ClassVar[list[BindingType]] = in_order([("y", "agree"), ("n", "close")])
    KEYS = "y yes · n no"

    def __init__(self, title: str, text: str, palette: Palette, then: Callable[[], object]) -> None:
        super().__init__(title, [text], palette)
        self._then = then

    def action_agree(self) -> None:
        if self.is_active:
            self.action_close()
            self._then()


class Lectern(App[bool]):
    """Exits with True, unless it has crashed."""

    CSS = "Screen { overflow: hidden; }"
    ENABLE_COMMAND_PALETTE = False
    BINDINGS: ClassVar[list[BindingType]] = [
        *in_order((key.key, key.action) for key in _ROOM_KEYS + _VIEW_KEYS + _LEARNER_KEYS),
        *in_order((keys, f"move({by})") for keys, by in _MOVES.items()),
        Binding("ctrl+c,ctrl+q", "stop", priority=True),
    ]

    def __init__(
        self,
        room: Room,
        invitation: Invitation,
        choices: Sequence[Choice] = (),
        course: Path | None = None,
        output: Output | None = None,
    ) -> None:
        super().__init__(ansi_color=True)
        self._palette = terminal_palette(self.console.color_system, None, braille=False)
        self._room, self._invitation = room, invitation
        self._choices, self._course = choices, course
        self.board = Board(self._palette)
        self.notices = _Notices()
        self._answers = self._projector = self._picked = False
        self._output = output
        self._lent: asyncio.Future[GoToExperiment | None] | None = None
        self._opening: AwaitMount | None = None
        self._names: list[str] = []
        self._selected = ""
        """A name and not a row, because rows move as learners get stuck."""
        self._question = 0

    def compose(self) -> ComposeResult:
        yield self.board

    def on_mount(self) -> None:
        self.set_interval(0.5, self.redraw)
        self._dress()
        if self._room.warning:
            self._tell("Warning", self._room.warning)

    def _dress(self) -> None:
        self.register_theme(theme := theme_for(self._palette))
        self.theme = theme.name

    def _open(self, dialog: dialogs.Dialog) -> None:
        self._opening = self.push_screen(dialog, lambda _: self.on_resize())

    def _tell(self, title: str, text: str) -> None:
        self._open(Reader(title, [text], self._palette))

    def _confirm(self, title: str, text: str, then: Callable[[], object]) -> None:
        self._open(_Confirm(title, text, self._palette, then))

    def attempt(self, work: Callable[[], object]) -> None:
        try:
            work()
        except InputError as error:
            self._say(str(error), Ink.BAD)

    async def action_quit(self) -> None:
        """Textual's own key would end the class without asking."""

    def on_resize(self) -> None:
        self.call_later(self.redraw)

    async def on_event(self, event: events.Event) -> None:
        """One key after another, or a quick enter would send the room to the wrong place."""
        if isinstance(event, events.Key) and not event.is_forwarded:
            self.notices.latest = ""
            done = asyncio.Event()
            if self.focused and self.focused.call_later(done.set):
                with suppress(TimeoutError):
                    await asyncio.wait_for(done.wait(), 1)
        await super().on_event(event)
        if opening := self._opening:
            self._opening = None
            await opening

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
        overview = Overview(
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
        changes = self.board.is_attached and self.board.show(
            draw(overview, *self.size), self._palette
        )
        if changes and self._driver:
            self._driver.write(changes)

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
        return True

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
            self._tell(learner.name, text)

    def action_shade(self) -> None:
        self._palette = replace(self._palette, dark=not self._palette.dark)
        self._dress()
        self.redraw()

    def action_find(self) -> None:
        def pick(name: str) -> None:
            self._selected, self._picked = name, True

        choices = [dialogs.Choice(name, "", partial(pick, name)) for name in sorted(self._names)]
        self._open(Picker("Find a learner", choices))

    @work
    async def action_results(self) -> None:
        await self._room.save()
        text = "Every learner's progress and answers are kept up to date in"
        self._tell("Results", f"{text}\n\n{self._room.state.results}")

    def action_message(self) -> None:
        def send(text: str) -> None:
            if text:
                self._say(f"Told {count(self._room.announce(text), 'learner')}.")

        self._open(Prompt("A message to everyone", send, advice="It stays until each closes it."))

    def action_send(self) -> None:
        choices = [
            dialogs.Choice(
                f"{each.kind:9}{each.destination.name}",
                each.title,
                partial(self._send, each.destination, each.destination.name),
            )
            for each in self._choices
        ]
        self._open(Picker("Send everyone to", choices))

    def _send(self, destination: Destination, name: str) -> None:
        sent = count(self._room.send_everyone(destination), "learner")
        self._say(f"Sent {sent} to {name}. Others go there when they join.")

    @work
    async def action_playground(self) -> None:
        if self._lent:
            return
        # A frame painted while suspended would fill a queue that nobody empties, and stop the room.
        with self.batch_update(), self.suspend():
            self._lent = playing = asyncio.ensure_future(
                demonstrate(self._room.state.path, self._course)
            )
            await asyncio.wait([playing])
        self._lent = None
        if playing.cancelled():
            return
        self.refresh(layout=True)
        if problem := playing.exception():
            self._say(f"Your playground failed: {problem}", Ink.BAD)
        elif experiment := playing.result():
            send = partial(self._send, experiment, "your experiment")
            text = f"{experiment.work.title}, at step {experiment.work.step:,}. Their work is kept."
            self._confirm("Send everyone to your experiment?", text, partial(self.attempt, send))

    def action_release(self) -> None:
        text = (
            "Its code and key stop working. Whoever next joins under this name with the room's"
            " passcode gets its work, and a new code."
        )
        release = partial(self._carry_out, self._room.release, self._selected, "Released")
        self._confirm(f"Release {self._selected}?", text, release)

    def action_remove(self) -> None:
        text = (
            "They are disconnected, and leave the roster and the results. Their work is set aside"
            " in the state folder. Close the door to keep them from joining afresh."
        )
        remove = partial(self._carry_out, self._room.remove, self._selected, "Removed")
        self._confirm(f"Remove {self._selected}?", text, remove)

    @work
    async def _carry_out(self, act: Callable[[str], Awaitable[None]], name: str, done: str) -> None:
        try:
            await act(name)
            self._say(f"{done} {name}.")
        except InputError as error:
            self._say(str(error), Ink.BAD)

    def action_stop(self) -> None:
        text = "Every seat is saved. Serve again, and learners come back to where they were."
        self._confirm("Stop the workshop?", text, lambda: self.exit(True))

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
    course: Path | None,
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
            lectern = Lectern(room, invitation, choices, course, output)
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
