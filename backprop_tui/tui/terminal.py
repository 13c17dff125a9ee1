"""The app's dealings with its terminal: what is sent to it, dialogs, and how it is left."""

import asyncio
import signal
import sys
import time
from collections import deque
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from msgspec.structs import replace
from rich.console import RenderableType
from textual import events
from textual._ansi_sequences import SYNC_END, SYNC_START
from textual.app import App, ComposeResult
from textual.driver import Driver
from textual.geometry import Region
from textual.message import Message
from textual.screen import Screen
from textual.widget import AwaitMount

from backprop_tui.errors import InputError
from backprop_tui.tui.board import Board, boxes, difference
from backprop_tui.tui.busy import Busy
from backprop_tui.tui.host import Host
from backprop_tui.tui.look import terminal_palette, theme_for
from backprop_tui.tui.overlay import Overlay
from backprop_tui.views.canvas import Canvas
from backprop_tui.views.palette import BOLD, Ink, Palette
from backprop_tui.waiting import Stopped, waited_for

_STOP_KEYS = ("escape", "ctrl+c", "q")


class TerminalApp(App[None], inherit_bindings=False):
    """A canvas, with dialogs over it. A subclass has `paint`, `take` and `attempt`."""

    # Textual's own palette can write files, and its screenshot would miss what the board sends.
    ENABLE_COMMAND_PALETTE = False
    CSS = "Screen { overflow: hidden; }"

    def __init__(self, host: Host, theme: str | None, braille: bool) -> None:
        super().__init__(ansi_color=True)
        self.host = host
        self.palette: Palette = terminal_palette(self.console.color_system, theme, braille)
        self.board, self.overlay = Board(self.palette), Overlay()
        self.busy = Busy(self._show_busy, self._clear_busy)
        self.key_heard_at = 0.0
        self._opening: AwaitMount | None = None
        self._paint_is_due = False
        self._late_escapes: deque[Message] = deque(maxlen=20)

    def paint(self) -> None:
        """Draw a canvas, and `show` it."""
        raise NotImplementedError

    def take(self, event: events.Event) -> None:
        """Act on a key, the mouse or a paste, when no dialog is open."""
        raise NotImplementedError

    def attempt(self, work: Callable[[], object]) -> None:
        """Do `work`. If it is refused, say why."""
        raise NotImplementedError

    # Coming and going.

    def get_driver_class(self) -> type[Driver]:
        if sys.platform == "win32":
            return super().get_driver_class()
        from backprop_tui.tui.driver import SturdyDriver

        return SturdyDriver

    def compose(self) -> ComposeResult:
        yield self.board

    def on_mount(self) -> None:
        self.set_interval(0.5, self._leave_if_hung_up)
        self.app_resume_signal.subscribe(self, lambda _: self.redraw())
        if self.host.alone:
            self.busy.start()
        with suppress(NotImplementedError, RuntimeError, AttributeError):  # Windows, or a thread
            for ending in (signal.SIGHUP, signal.SIGTERM) if not self.is_headless else ():
                asyncio.get_running_loop().add_signal_handler(ending, self._end)
                if self.host.alone:  # the loop still hears of it, once the work has stopped
                    signal.signal(ending, self.busy.abandon)

    def on_unmount(self) -> None:
        self.busy.close()

    def _end(self) -> None:
        self._leave_if_hung_up()
        self.leave()

    def _leave_if_hung_up(self) -> None:
        if getattr(self._driver, "hung_up", bool)():
            self.leave()

    def leave(self) -> None:
        """The app has been told to end, or has lost its terminal."""
        self.exit()

    # What comes from the terminal.

    def _post_message(self, message: Message) -> Coroutine[Any, Any, bool]:
        """Each of Textual's drivers calls this on its own thread, and has the loop await it."""
        self.overhear(message)
        return super()._post_message(message)

    def overhear(self, message: Message) -> None:
        """Hear a key as it arrives, even while long work holds up the loop."""
        if isinstance(message, events.Key | events.Paste):
            self.key_heard_at = time.monotonic()
        if isinstance(message, events.Key) and message.key in _STOP_KEYS:
            stopped = self.busy.stop()
            if stopped and message.key == "escape":
                self._late_escapes.append(message)

    def going(self, share: float | None) -> bool:
        """The app as the waiter for long work."""
        return self.busy.going(share)

    @contextmanager
    def stoppable(self) -> Iterator[None]:
        """Escape stops the work within, which is then refused."""
        try:
            with waited_for(self.going):
                yield
        except Stopped as stop:
            raise InputError(stop.kept or "stopped. Nothing has changed.") from None

    async def on_event(self, event: events.Event) -> None:
        """Keys are handled here, one after another, so that none overtakes a dialog."""
        fresh = isinstance(event, events.InputEvent | events.Paste) and not event.is_forwarded
        if isinstance(event, events.Compose) and self.host.alone:
            self.paint()  # the first frame need not wait for Textual's screen
            await asyncio.sleep(0.002)  # a thread writes it, which a busy loop would starve
        if not fresh:
            await super().on_event(event)
        elif event in self._late_escapes and self.busy.heeded:
            pass  # it has stopped some work, and would now close the dialog that says so
        elif isinstance(event, events.Key) and event.key == "ctrl+z" and self._may_suspend():
            self.action_suspend_process()
        elif len(self.screen_stack) > 1:
            await self._caught_up()
            await super().on_event(event)
        else:
            self.take(event)
        while self._opening:
            opening, self._opening = self._opening, None
            await opening

    def _may_suspend(self) -> bool:
        """In the editor, the key undoes."""
        return self.host.alone and not (self.focused and hasattr(self.focused, "undo"))

    async def _caught_up(self) -> None:
        """Wait until the widget in focus has dealt with all that it was sent."""
        done = asyncio.Event()
        if self.focused and self.focused.call_later(done.set):
            with suppress(TimeoutError):
                await asyncio.wait_for(done.wait(), 1)

    def on_resize(self, event: events.Resize) -> None:
        if event.size != (self.board.canvas.width, self.board.canvas.height):
            self.redraw()

    # Dialogs.

    def open(self, dialog: Screen[Any]) -> None:
        # Only dialogs need Textual's theme, so the first paint does not wait for it.
        theme = theme_for(self.palette)
        if self.theme != theme.name:
            self.register_theme(theme)
            self.theme = theme.name
        self._opening = self.push_screen(dialog, lambda _: self.repaint())

    def restyle(self, **changes: Any) -> None:
        self.palette = replace(self.palette, **changes)

    # What goes to the terminal.

    def repaint(self) -> None:
        """Paint once the keys that are already waiting have been handled."""
        if not self._paint_is_due:
            self._paint_is_due = self.call_later(self._paint_if_due)

    def _paint_if_due(self) -> None:
        if self._paint_is_due:
            self._paint_is_due = False
            self.paint()

    def redraw(self, region: Region | None = None) -> None:
        """Send these cells again, or all: something else has written on the terminal."""
        self.board.forget(region)
        self.overlay.forget()
        if len(self.screen_stack) > 1:
            self.screen.refresh()
        self.repaint()

    def show(self, canvas: Canvas) -> None:
        self._paint_is_due = False
        self._write(self.board.show(canvas, self.palette))

    def _write(self, text: str) -> None:
        """Send one frame. The cursor is left at the text being typed, for input methods."""
        if not (text and self._driver and self.is_running):
            return
        if self.screen_stack and (caret := getattr(self.focused, "cursor_screen_offset", None)):
            x, y = self.size.clamp_offset(caret)
            text += f"\x1b[{y + 1};{x + 1}H"
        self._driver.write(f"{SYNC_START}{text}{SYNC_END}" if self._sync_available else text)

    def _show_busy(self, words: str) -> None:
        width, height = self.board.canvas.width, self.board.canvas.height
        before, after = Canvas(width, height), Canvas(width, height)
        before.paper[-1:] = Ink.PANEL  # so that the blanks are sent too
        after.put(0, height - 1, words.ljust(width), Ink.ACTIVE + BOLD)
        self._write(difference(before, after, self.palette))

    def _clear_busy(self) -> None:
        self.redraw(Region(0, self.board.canvas.height - 1, self.board.canvas.width, 1))

    def _display(self, screen: Screen[Any], renderable: RenderableType | None) -> None:
        """Textual would send the whole screen for each dialog. It gets to send only the boxes."""
        if renderable is None or self.is_headless:
            return
        dialogs = boxes(self)
        rows = screen._compositor.render_strips() if dialogs else []
        changes = self.overlay.changes(screen, rows, dialogs, self.console)
        self._write(changes + self.board.catch_up())

    @property
    def _background_screens(self) -> list[Screen[Any]]:
        """Dialogs alone, or Textual would render the board behind each, to be thrown away."""
        return [screen for screen in super()._background_screens if screen.is_modal]
