"""An app that is started once, with no terminal, and carried on by each process forked from it.

A forked process gets its own copy of every page that holds an object it uses, because using an
object changes its reference count. Starting an app uses a third of all that a seat ever does.
"""

import asyncio
import selectors
import sys
from collections.abc import Coroutine
from contextlib import redirect_stderr, redirect_stdout
from typing import Any, TypeVar

from textual.geometry import Size
from textual.pilot import Pilot

from backprop_tui.tui.driver import SturdyDriver
from backprop_tui.tui.terminal import TerminalApp

T = TypeVar("T")


class _LateDriver(SturdyDriver):
    """Headless, and so without threads, until it is connected."""

    _connected = False

    @property
    def is_headless(self) -> bool:
        return not self._connected

    def connect(self) -> None:
        self._file, self.input_tty, self._connected = sys.__stderr__, True, True
        self.start_application_mode()

    def start_application_mode(self) -> None:
        if self._connected:
            super().start_application_mode()

    def write(self, data: str) -> None:
        if self._connected:
            super().write(data)


class Standby:
    def __init__(self, app: TerminalApp) -> None:
        """Run `app` until it has drawn its first screen, and leave it there."""
        self._app, app.driver_class = app, _LateDriver
        # The usual selectors keep their state in the kernel, where all forks would share it.
        self._loop = asyncio.SelectorEventLoop(selectors.SelectSelector())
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
        # Threads wake the loop through a socket, and another fork must not take those calls.
        self._loop._close_self_pipe()  # type: ignore[attr-defined]
        self._loop._make_self_pipe()  # type: ignore[attr-defined]
        return self._loop.run_until_complete(main)

    async def carry_on(self) -> None:
        """Give the app this process's terminal. Returns when it has exited."""
        app, driver = self._app, self._app._driver
        assert isinstance(driver, _LateDriver)
        # The driver's own report would come after a first frame of the wrong size.
        app._size = Size(*driver._get_terminal_size())
        with app._context():
            app.redraw()
            driver.connect()
        await self._running
