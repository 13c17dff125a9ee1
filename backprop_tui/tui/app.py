"""The app: it turns keys into commands, and paints what the views draw."""

from __future__ import annotations

import asyncio
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from textual import events
from textual.app import App, ComposeResult
from textual.driver import Driver
from textual.screen import Screen
from textual.widget import AwaitMount
from textual.worker import Worker

from backprop_tui.course.study import Study
from backprop_tui.errors import InputError
from backprop_tui.playground.commands import LOCKS, check_unlocked, perform
from backprop_tui.playground.state import Playground
from backprop_tui.scenario.format import Scenario
from backprop_tui.tui.action import Action
from backprop_tui.tui.actions import available
from backprop_tui.tui.board import Board
from backprop_tui.tui.course import EVERYWHERE, course_actions
from backprop_tui.tui.host import Host
from backprop_tui.tui.look import terminal_palette, theme_for
from backprop_tui.tui.mouse import mouse_commands
from backprop_tui.tui.player import animate
from backprop_tui.tui.watch import Watch
from backprop_tui.views.canvas import Canvas, Span
from backprop_tui.views.chart import warm_up
from backprop_tui.views.course import draw_page, question_words
from backprop_tui.views.palette import BOLD, Ink, Palette
from backprop_tui.views.screen import Frame, Trim, draw_screen
from backprop_tui.views.view import check_shown

_TAB = ("tab", "pane")


class PlaygroundApp(App[None], inherit_bindings=False):
    # Textual's own palette can write files, and its screenshot would miss what the board sends.
    ENABLE_COMMAND_PALETTE = False
    CSS = "Screen { overflow: hidden; }"

    def __init__(
        self,
        study: Study,
        host: Host | None = None,
        theme: str | None = None,
        braille: bool = True,
    ) -> None:
        super().__init__(ansi_color=True)
        self.study: Study = study
        self.host = host or Host()
        self.palette: Palette = terminal_palette(self.console.color_system, theme, braille)
        self.board, self.frame = Board(self.palette), Frame(Canvas(0, 0))
        self.drafts: dict[str, str] = {}
        """Edits that were left unfinished, by the formula that they began from."""
        self._notice: list[Span] = []
        self._watch = Watch(study.own)
        self._opening: AwaitMount | None = None
        self._player: Worker[None] | None = None
        self._paint_is_due = False

    @property
    def playground(self) -> Playground:
        return self.study.playground

    def get_driver_class(self) -> type[Driver]:
        if sys.platform == "win32":
            return super().get_driver_class()
        from backprop_tui.tui.driver import SturdyDriver

        return SturdyDriver

    def compose(self) -> ComposeResult:
        yield self.board

    def on_mount(self) -> None:
        self.paint()
        self.set_interval(0.5, self._look_around)
        self.set_timer(0.2, warm_up)
        with suppress(NotImplementedError, RuntimeError, AttributeError):  # Windows, or a thread
            for ending in (signal.SIGHUP, signal.SIGTERM) if not self.is_headless else ():
                asyncio.get_running_loop().add_signal_handler(ending, self._end)

    def _end(self) -> None:
        self._hung_up()
        self.exit()

    def _hung_up(self) -> bool:
        return bool(getattr(self._driver, "hung_up", bool)())

    def _look_around(self) -> None:
        if self._hung_up():
            self.exit()
        elif self.host.files and (path := self.playground.path) and self._watch.changed():
            self.attempt(lambda: self._reload(path))

    def _reload(self, path: Path) -> None:
        from backprop_tui.scenario.files import read

        self.load(read(path), path)
        self.playground.message = f"{path} changed, and was opened again. Your run is kept under m."

    def noticed(self) -> None:
        """A file that the app itself has written is no reason to reload."""
        self._watch.changed()

    async def on_event(self, event: events.Event) -> None:
        """Keys are handled here, one after another, so that none overtakes a dialog."""
        fresh = isinstance(event, events.InputEvent | events.Paste) and not event.is_forwarded
        if not fresh:
            await super().on_event(event)
        elif len(self.screen_stack) > 1:
            await self._caught_up()
            await super().on_event(event)
        elif isinstance(event, events.Key):
            self.press(
                event.character if event.is_printable and event.key != "space" else event.key
            )
        elif isinstance(event, events.MouseEvent):
            for command in mouse_commands(event, self.playground, self.frame, self.palette):
                self._notice = []
                self.attempt(lambda: self.send(command))  # noqa: B023 (called at once)
        while self._opening:
            opening, self._opening = self._opening, None
            await opening

    async def _caught_up(self) -> None:
        """Wait until the widget in focus has dealt with all that it was sent."""
        done = asyncio.Event()
        if self.focused and self.focused.call_later(done.set):
            with suppress(TimeoutError):
                await asyncio.wait_for(done.wait(), 1)

    def press(self, key: str | None) -> None:
        if action := next((a for a in self.actions() if key in a.keys.split()), None):
            self._notice = []
            self.attempt(lambda: self.do(action))

    def actions(self) -> list[Action]:
        """Those that apply now, one for each key."""
        by_key: dict[str, Action] = {}
        for action in (*course_actions(self), *available(self, EVERYWHERE)):
            by_key.setdefault(action.keys.partition(" ")[0] or action.about, action)
        return list(by_key.values())

    def do(self, action: Action) -> None:
        if isinstance(action.do, str):
            self.send(action.do)
        else:
            action.do(self)

    def attempt(self, work: Callable[[], object]) -> None:
        """Do `work`. If it is refused, the narration says why."""
        try:
            work()
        except InputError as error:
            self._notice = [("✗ ", Ink.BAD + BOLD), str(error)]
        self.repaint()

    def tell(self, text: str) -> None:
        """Show `text` in place of the narration until the next key."""
        self._notice = [(text, Ink.STRONG)]
        self.repaint()

    def send(self, command: str) -> None:
        perform(self.playground, command)
        self.repaint()

    def load(self, scenario: Scenario, path: Path | None = None) -> None:
        playground = Playground(scenario, path)
        check_shown(playground)
        self.take_up(playground)

    def take_up(self, playground: Playground) -> None:
        self.study.take_up(playground)
        self._watch = Watch(self.playground)
        self.repaint()

    def open(self, dialog: Screen[Any]) -> None:
        self._dress_widgets()
        self._opening = self.push_screen(dialog, lambda _: self.repaint())

    def ask(self, title: str, command: str, value: str, advice: str, prefix: str = "") -> None:
        """Ask for the rest of a command's line."""
        from backprop_tui.tui.dialogs import Prompt

        check_unlocked(self.playground, command)
        self.open(Prompt(title, lambda text: self.send(f"{command} {prefix}{text}"), value, advice))

    def restyle(self, **changes: Any) -> None:
        self.palette = replace(self.palette, **changes)

    def _dress_widgets(self) -> None:
        """Only dialogs need Textual's theme, so the first paint does not wait for it."""
        theme = theme_for(self.palette)
        if self.theme != theme.name:
            self.register_theme(theme)
            self.theme = theme.name

    def on_resize(self) -> None:
        self.repaint()

    def repaint(self) -> None:
        """Paint once the keys that are already waiting have been handled."""
        if not self._paint_is_due:
            self._paint_is_due = self.call_later(self.paint)

    def trim(self) -> Trim:
        study, locked = (
            self.study,
            {name for lock in self.playground.locked for name in LOCKS[lock]},
        )
        keys = [
            (action.shown or action.keys.partition(" ")[0], action.label)
            for action in self.actions()
            if action.label and str(action.do).partition(" ")[0] not in locked
        ]
        if len(self.frame.panes) < 3 and (_TAB in keys):  # some panes are out of view
            keys.remove(_TAB)
            keys.insert(min(4, len(keys) - 2), _TAB)
        page = draw_page(study, study.tutor, *self.size) if study.tutor else None
        words = self._notice or (question_words(study.predictor) if study.predictor else None)
        return Trim(keys, page, words)

    def paint(self) -> None:
        self._paint_is_due = False
        self.study.observe()
        if trouble := self.study.trouble():
            self._notice = [("✗ ", Ink.BAD + BOLD), trouble]
        playground = self.playground
        self.frame = draw_screen(playground, *self.size, self.palette, self.trim())
        if not self.board.is_attached:
            return
        if (changes := self.board.show(self.frame.canvas, self.palette)) and self._driver:
            self._driver.write(changes)
        working = playground.playing or playground.background.busy
        if working and not (self._player and not self._player.is_finished):
            player = animate(lambda: self.playground, self.paint, lambda: self.host.frames)
            self._player = self.run_worker(player)
