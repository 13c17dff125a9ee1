"""An app that is started once, with no terminal, and carried on by each process forked from it.

A forked process gets its own copy of every page that holds an object it uses, because using an
object changes its reference count. Starting an app uses a third of all that a seat ever does.
"""

import asyncio
import os
import select
import selectors
import socket
import sys
from codecs import getincrementaldecoder
from collections.abc import Callable, Coroutine
from contextlib import redirect_stderr, redirect_stdout, suppress
from contextvars import Context
from typing import Any, TypeVar, TypeVarTuple

from textual._xterm_parser import XTermParser
from textual.constants import ESCAPE_DELAY
from textual.geometry import Size
from textual.message import Message
from textual.pilot import Pilot

from backprop_tui.tui.driver import SturdyDriver
from backprop_tui.tui.terminal import TerminalApp

T = TypeVar("T")
Ts = TypeVarTuple("Ts")

_ESCAPE_SECONDS = ESCAPE_DELAY + 0.01


class _ForkableLoop(asyncio.SelectorEventLoop):
    """It keeps nothing in the kernel that forks would share. Each wakes by its own socket."""

    def __init__(self) -> None:
        super().__init__(selector := selectors.SelectSelector())
        for descriptor in list(selector.get_map()):
            self.remove_reader(descriptor)
        self._waker: socket.socket | None = None

    def listen_for_threads(self) -> None:
        woken, self._waker = socket.socketpair()
        self._waker.setblocking(False)
        self.add_reader(woken, woken.recv, 4096)

    def call_soon_threadsafe(
        self, callback: Callable[[*Ts], object], *args: *Ts, context: Context | None = None
    ) -> asyncio.Handle:
        handle = super().call_soon_threadsafe(callback, *args, context=context)
        if self._waker:
            with suppress(BlockingIOError):
                self._waker.send(b".")
        return handle


class SeatDriver(SturdyDriver):
    """Headless, and so without threads, until it is connected.

    It then reads keys on the app's own loop. Textual's thread wakes ten times a second, which in a
    full room takes a tenth of the host, and must wait for the interpreter while a seat plays.
    """

    _connected = _escaping = False

    @property
    def is_headless(self) -> bool:
        return not self._connected

    def connect(self) -> None:
        self._file, self.input_tty, self._connected = sys.__stderr__, True, True
        self._parser, self._decoder = XTermParser(), getincrementaldecoder("utf-8")("replace")
        super().start_application_mode()
        self._loop.add_reader(self.fileno, self._read)

    def start_application_mode(self) -> None:
        """`connect` does this, once."""

    def run_input_thread(self) -> None:
        """It has nothing to do."""

    def read_waiting(self) -> None:
        """For long work, which keeps the loop from reading."""
        if self._connected:
            self._parse("")  # an escape that was read the last time has now waited long enough
            self._read()

    def _read(self) -> None:
        if not select.select([self.fileno], [], [], 0)[0]:
            return
        try:
            data = os.read(self.fileno, 4096)
        except OSError:
            data = b""
        if not data or self.exit_event.is_set():
            self._loop.remove_reader(self.fileno)
            return
        self._parse(self._decoder.decode(data))
        if b"\x1b" in data or self._escaping:  # only time tells the escape key from a sequence
            self._escaping = True
            self._loop.call_later(_ESCAPE_SECONDS, self._parse, "")

    def _parse(self, text: str) -> None:
        self._escaping &= bool(text)
        try:
            messages = list(self._parser.feed(text) if text else self._parser.tick())
        except Exception:  # a sequence that trips the parser
            self._parser, messages = XTermParser(), []
        for message in messages:
            self.process_message(message)

    def send_message(self, message: Message) -> None:
        assert isinstance(self._app, TerminalApp)
        self._app.overhear(message)
        self._app.post_message(message)

    def write(self, data: str) -> None:
        if self._connected:
            super().write(data)


class WarmApp:
    def __init__(self, app: TerminalApp) -> None:
        """Run `app` until it has drawn its first screen, and leave it there."""
        self._app, app.driver_class = app, SeatDriver
        self._loop = _ForkableLoop()
        ready = self._loop.create_future()

        async def settle(pilot: Pilot[object]) -> None:
            await pilot.pause(0)
            ready.set_result(None)

        # Textual keeps all that is printed for as long as an app runs.
        with redirect_stdout(sys.stderr), redirect_stderr(sys.stderr):
            self._running = self._loop.create_task(app.run_async(size=(80, 24), auto_pilot=settle))
            self._loop.run_until_complete(
                asyncio.wait([ready, self._running], return_when=asyncio.FIRST_COMPLETED)
            )
        if self._running.done():
            raise RuntimeError("The app crashed as it started.")

    def run(self, main: Coroutine[Any, Any, T]) -> T:
        """`asyncio.run`, for a forked process, on the app's own loop."""
        self._loop.listen_for_threads()
        return self._loop.run_until_complete(main)

    async def carry_on(self) -> None:
        """Give the app this process's terminal. Returns when it has exited."""
        app, driver = self._app, self._app._driver
        assert isinstance(driver, SeatDriver)
        # The driver's own report would come after a first frame of the wrong size.
        app._size = Size(*driver._get_terminal_size())
        with app._context():
            app.redraw()
            driver.connect()
        await self._running
