"""A pty, and the bytes between it and an SSH channel, bounded in both directions."""

import asyncio
import os
import termios
import tty
from collections.abc import Callable

from asyncssh import SSHServerChannel

from backprop_tui.workshop.limits import Limits
from backprop_tui.workshop.terminal import InputFilter, clamp_size

_BURST_SECONDS = 1.0
_RESIZE_SECONDS = 0.05


class Bridge:
    def __init__(
        self, channel: SSHServerChannel[bytes], limits: Limits, on_stall: Callable[[], None]
    ) -> None:
        self._channel, self._limits, self._on_stall = channel, limits, on_stall
        self._loop = asyncio.get_running_loop()
        self._filter = InputFilter()
        self._typed = bytearray()
        self._paid_at = 0.0
        """When the input so far would have ended, had it come at the permitted rate."""
        self._typing: asyncio.TimerHandle | None = None
        self._resizing: asyncio.TimerHandle | None = None
        self._stalled: asyncio.TimerHandle | None = None
        self._leaving = False
        self._master, self.terminal = os.openpty()
        os.set_blocking(self._master, False)
        # Raw from the start, so that keys typed early are neither echoed nor signals.
        output_modes = termios.tcgetattr(self.terminal)[tty.OFLAG]
        tty.setraw(self.terminal)
        modes = termios.tcgetattr(self.terminal)
        modes[tty.OFLAG] = output_modes
        termios.tcsetattr(self.terminal, termios.TCSANOW, modes)
        self._apply_size()
        channel.set_write_buffer_limits(limits.output_buffer)
        self._loop.add_reader(self._master, self._show)

    def type(self, data: bytes) -> None:
        earliest = self._loop.time() - _BURST_SECONDS
        self._paid_at = max(self._paid_at, earliest) + len(data) / self._limits.input_rate
        self._typed += self._filter.feed(data)
        if self._typing is None and not self._deliver():
            # SSH's own window now holds the client back.
            self._channel.pause_reading()

    def _deliver(self) -> bool:
        """Returns whether more input is welcome. If not, it will try again by itself."""
        try:
            del self._typed[: os.write(self._master, self._typed)]
        except BlockingIOError:
            pass
        except OSError:
            self._typed.clear()
        wait = self._paid_at - self._loop.time()
        if self._typed or wait > 0:
            self._typing = self._loop.call_later(0.02 if self._typed else wait, self._retry)
        return self._typing is None

    def _retry(self) -> None:
        self._typing = None
        if self._deliver():
            self._channel.resume_reading()

    def resize(self) -> None:
        """Dragging a window's corner sends many sizes, and each costs a whole repaint."""
        if self._resizing is None:
            self._resizing = self._loop.call_later(_RESIZE_SECONDS, self._apply_size)

    def _apply_size(self) -> None:
        self._resizing = None
        columns, rows = clamp_size(*self._channel.get_terminal_size()[:2], self._limits)
        termios.tcsetwinsize(self._master, (rows, columns))

    def _show(self) -> bool:
        """Returns whether there was anything to show."""
        try:
            data = os.read(self._master, 1 << 16)
        except BlockingIOError:
            return False
        except OSError:
            data = b""
        if not data:
            self._loop.remove_reader(self._master)
        elif self._stalled is None and not self._channel.is_closing():
            self._channel.write(data)
        return bool(data)

    def pause(self) -> None:
        """The client is behind: let the seat wait for it, instead of piling up its frames."""
        self._stalled = self._loop.call_later(self._limits.stall, self._on_stall)
        if not self._leaving:
            self._loop.remove_reader(self._master)

    def resume(self) -> None:
        if self._stalled:
            self._stalled.cancel()
            self._stalled = None
        self._loop.add_reader(self._master, self._show)

    def let_go(self) -> None:
        """Drop what the client cannot take: a seat that waits to paint cannot save."""
        self._leaving = True
        self._loop.add_reader(self._master, self._show)

    def close(self) -> None:
        while self._show():
            pass
        for timer in (self._typing, self._resizing, self._stalled):
            if timer:
                timer.cancel()
        self._loop.remove_reader(self._master)
        os.close(self._master)
        os.close(self.terminal)
