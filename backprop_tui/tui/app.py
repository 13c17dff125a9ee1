"""The app: it turns keys into commands, and paints what the views draw."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from textual import events
from textual.worker import Worker

from backprop_tui.course.study import Study
from backprop_tui.errors import InputError
from backprop_tui.playground.commands import perform
from backprop_tui.playground.locks import check_unlocked
from backprop_tui.playground.state import Playground
from backprop_tui.scenario.format import Scenario
from backprop_tui.tui.action import Action
from backprop_tui.tui.actions import available, footer
from backprop_tui.tui.course import EVERYWHERE, begins_answer, course_actions, without_letters
from backprop_tui.tui.host import Host
from backprop_tui.tui.mouse import mouse_commands
from backprop_tui.tui.player import animate
from backprop_tui.tui.startup import tidy_up
from backprop_tui.tui.terminal import TerminalApp
from backprop_tui.tui.typed import key_name, typed_text
from backprop_tui.tui.watch import Watch, reload_program, reopened
from backprop_tui.views.canvas import Box, Canvas, Span
from backprop_tui.views.catalog import check_shown
from backprop_tui.views.chart import warm_up
from backprop_tui.views.palette import BOLD, Ink
from backprop_tui.views.screen import Frame, Trim, draw_notice, draw_screen
from backprop_tui.waiting import Stopped, waited_for

_UNDRAWN = "Drawing the panes was stopped. Your next command draws them again."


class PlaygroundApp(TerminalApp, inherit_bindings=False):
    def __init__(
        self,
        study: Study,
        host: Host | None = None,
        theme: str | None = None,
        braille: bool = True,
    ) -> None:
        super().__init__(host or Host(), theme, braille)
        self.study: Study = study
        self.frame = Frame(Canvas(0, 0))
        self.drafts: dict[str, str] = {}
        """Edits that were left unfinished, by the formula that they began from."""
        self.watch_files()
        self._notice: list[Span] = []
        self._player: Worker[None] | None = None
        self._undrawn: Playground | None = None
        """One whose drawing was stopped, and which has had no command since."""

    @property
    def playground(self) -> Playground:
        return self.study.playground

    def on_mount(self) -> None:
        self.paint()
        self.set_timer(0.2, self._settle_in)
        if self.host.files:
            self.set_interval(0.25, self._reload_if_changed)

    def _settle_in(self) -> None:
        """What the first frame did not wait for."""
        if self.host.alone:
            tidy_up()
        warm_up()

    def watch_files(self) -> None:
        """From now on: a file that the app itself has written is no reason to reload."""
        self._files = Watch(self.study.own)

    def _reload_if_changed(self) -> None:
        own, tutor = self.study.own, self.study.tutor
        if tutor and tutor.poll():
            self.repaint()
        if self.playground is own and (path := self._files.changed()):
            self._notice = []
            if path == own.program_file:
                self.attempt(lambda: reload_program(own, path, self.drafts))
            else:
                self.attempt(lambda: self.take_up(reopened(own, path)))

    def take(self, event: events.Event) -> None:
        typed = typed_text(event)
        key = key_name(event) if isinstance(event, events.Key) else None
        if typed and begins_answer(self, typed, key):
            self._notice = []
            self.repaint()
        elif isinstance(event, events.Key):
            self.press(key)
        elif isinstance(event, events.MouseEvent):
            for command in mouse_commands(event, self.playground, self.frame, self.palette):
                self._notice = []
                self.attempt(lambda: self.send(command))  # noqa: B023 (called at once)
        else:
            self.tell("To paste a formula, press e first.")

    def _observe(self, drawn: bool = False) -> None:
        tutor = self.study.tutor
        was_open = tutor and not tutor.solved
        self.study.observe(drawn)
        if was_open and tutor and tutor.solved:
            self._notice = []  # it may say that the task is not done

    def press(self, key: str | None) -> None:
        if self._paint_is_due:  # or a quick key would leave a page before its answer is saved
            self._observe()
        if action := next((a for a in self.actions() if key in a.keys.split()), None):
            self._notice = []
            self.attempt(lambda: self.do(action))

    def actions(self) -> list[Action]:
        """Those that apply now, one for each key."""
        by_key: dict[str, Action] = {}
        for action in (*course_actions(self), *available(self, EVERYWHERE)):
            by_key.setdefault(action.keys.partition(" ")[0] or action.about, action)
        return without_letters(self, list(by_key.values()))

    def do(self, action: Action) -> None:
        if isinstance(action.do, str):
            self.send(action.do)
        else:
            action.do(self)

    def attempt(self, work: Callable[[], object]) -> None:
        try:
            with self.stoppable():
                work()
        except InputError as error:
            self._notice = [("✗ ", Ink.BAD + BOLD), str(error)]
        self.repaint()

    def tell(self, text: str) -> None:
        """Show `text` in place of the narration until the next key."""
        self._notice = [(text, Ink.STRONG)]
        self.repaint()

    def send(self, command: str) -> None:
        self._notice, self._undrawn = [], None
        with self.stoppable():
            try:
                self.perform(command)
            except Stopped as stop:
                if not stop.kept:
                    raise
                self.playground.message = stop.kept
        self.repaint()

    def perform(self, command: str) -> None:
        perform(self.playground, command)

    def load(self, scenario: Scenario, path: Path | None = None) -> None:
        self.take_up(Playground(scenario, path))

    def take_up(self, playground: Playground) -> None:
        check_shown(playground)
        self.study.take_up(playground)
        self.watch_files()
        self.repaint()

    def ask(self, title: str, command: str, value: str, advice: str, prefix: str = "") -> None:
        """Ask for the rest of a command's line."""
        from backprop_tui.tui.dialogs import Prompt

        check_unlocked(self.playground, command)
        self.open(Prompt(title, lambda text: self.send(f"{command} {prefix}{text}"), value, advice))

    def trim(self) -> Trim:
        study = self.study
        keys = footer(self, self.actions())
        if not (study.tutor or study.predictor):
            return Trim(keys, None, self._notice or None)
        from backprop_tui.views.course import draw_page, question_words

        editor = max((getattr(each, "rows_wanted", 0) for each in self.screen_stack), default=0)
        page = draw_page(study, study.tutor, *self.size, editor) if study.tutor else None
        words = self._notice or (question_words(study.predictor) if study.predictor else None)
        return Trim(keys, page, words)

    def _covered(self) -> Box | None:
        """Where a dialog lies that the panes make room for."""
        dialogs = (each for each in self.screen_stack if getattr(each, "MAKES_ROOM", False))
        return next(
            (Box(*box.region) for each in dialogs for box in each.children if box.region), None
        )

    def paint(self) -> None:
        if self._undrawn is not self.playground:
            try:
                with waited_for(self.going):
                    return self._paint()
            except Stopped:
                self._undrawn = self.playground
                self.playground.drop_work()
        self.frame = draw_notice(*self.size, footer(self, self.actions()), _UNDRAWN)
        return self.show(self.frame.canvas)

    def _paint(self) -> None:
        self._observe()
        if trouble := self.study.trouble():
            self._notice = [("✗ ", Ink.BAD + BOLD), trouble]
        playground = self.playground
        trim = replace(self.trim(), covered=self._covered())
        self.frame = draw_screen(playground, *self.size, self.palette, trim)
        if self.study.tutor and self.study.tutor.awaits_view and not playground.background.busy:
            self._observe(drawn=True)
            self._paint()
            return
        self.show(self.frame.canvas)
        if not self.board.is_attached:
            return
        working = playground.playing or playground.background.busy
        if working and not (self._player and not self._player.is_finished):
            self._player = self.run_worker(self.play())

    async def play(self) -> None:
        await animate(self, lambda: self.host.frames, threaded=True)
        if self.study.tutor and self.study.tutor.awaits_view:  # a job may end with no frame
            self.repaint()
