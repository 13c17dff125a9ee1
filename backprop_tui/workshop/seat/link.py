"""What an app sees of the workshop.

The server is given the dotted name of a module with one function:

`warm(course: Path | None)` runs once, in the fork server, and returns `run`. It should do all that
is the same for every seat, so that they share that memory. It must leave no thread.

`run(seat: Seat) -> int | None` runs the app, in a process of its own whose terminal is the guest's.
It reads `seat.link.commands()` for as long as it runs, and saves on every way out, because the
terminal can vanish before `Quit` arrives. An exception, or a result other than None or 0 (such as
Textual's `app.return_code`), is a crash. Whatever it prints goes to a log that no guest sees.
"""

import asyncio
import socket
import time
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from msgspec import msgpack
from msgspec.structs import replace

from backprop_tui.views.palette import Depth
from backprop_tui.workshop.messages import (
    Command,
    Goodbye,
    News,
    Pace,
    Quit,
    Report,
    Situation,
    pack,
    unpack,
)

_BEAT = 1.0
_DECODER = msgpack.Decoder(Command)


class Link:
    """A seat's line to the server. Use it from the seat's event loop."""

    def __init__(
        self, line: socket.socket, frames: float, on_beat: Callable[[], None] = lambda: None
    ) -> None:
        self.frames = frames
        """The latest `Pace`."""
        self._line = line
        self._on_beat = on_beat
        self._latest: Report | None = None
        self._sent: Report | None = None

    def report(self, report: Report) -> None:
        """Cheap enough for every frame: numbers that merely tick are sent once a second."""
        self._latest = report
        if self._sent is None or _outline(report) != _outline(self._sent):
            self._flush()

    def beat(self) -> None:
        """Shows that the seat is no runaway, during long work that has an end."""
        self._on_beat()

    async def commands(self) -> AsyncIterator[Command]:
        """Each command as it arrives. The last is always `Quit`, even if the server dies.

        Waiting here also shows that the seat is not a runaway.
        """
        loop = asyncio.get_running_loop()
        readable, buffer = asyncio.Event(), bytearray()
        next_beat = 0.0
        while True:
            if time.monotonic() >= next_beat:
                next_beat = time.monotonic() + _BEAT
                self._on_beat()
                self._flush()
            timer = loop.call_later(next_beat - time.monotonic(), readable.set)
            loop.add_reader(self._line, readable.set)
            try:
                await readable.wait()
            finally:
                loop.remove_reader(self._line)
                timer.cancel()
                readable.clear()
            try:
                data = self._line.recv(1 << 16, socket.MSG_DONTWAIT)
            except BlockingIOError:
                continue
            except OSError:
                data = b""
            buffer += data
            for command in unpack(buffer, _DECODER) if data else [Quit()]:
                if isinstance(command, Pace):
                    self.frames = command.frames
                yield command
                if isinstance(command, Quit):
                    return

    def say_goodbye(self) -> None:
        """The workshop calls this once `run` has returned."""
        self._flush()
        self.send(Goodbye())

    def _flush(self) -> None:
        if self._latest is not None and self._latest != self._sent:
            self.send(self._latest)
            self._sent = self._latest

    def send(self, news: News | Goodbye) -> None:
        # If the server is gone, `commands` says Quit, and the app must live on to save.
        with suppress(OSError):
            self._line.sendall(pack(news))


def _outline(report: Report) -> Report:
    return replace(report, step=0, loss=None, seconds_without_progress=0)


@dataclass(frozen=True)
class Seat:
    name: str
    code: str
    """The password with which this learner comes back. Show it on a first visit, and in help."""
    first_visit: bool
    """The code is new: the name was claimed just now."""
    folder: Path
    """Private to this learner, and the same on every visit."""
    course: Path | None
    depth: Depth
    link: Link
    situation: Situation = field(default_factory=Situation)
    """As it was when the learner joined."""

    @property
    def state(self) -> Path:
        return self.folder.parent.parent
