"""One learner's stay, as the server sees it: a seat's process and the link to it."""

import asyncio
import socket
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from msgspec import DecodeError, msgpack

from backprop_tui.views.palette import Depth
from backprop_tui.workshop.messages import (
    LONGEST,
    Command,
    Goodbye,
    News,
    Pace,
    Report,
    Situation,
    Welcome,
    pack,
    received,
)
from backprop_tui.workshop.server.launcher import Launcher

_DECODER = msgpack.Decoder(News | Goodbye)


class SeatProcess:
    def __init__(self, terminal: int, depth: Depth, on_dismissal: Callable[[], None]) -> None:
        self.depth = depth
        self.over = asyncio.Event()
        self.dismissal: str | None = None
        """What the guest is told, once the seat has been asked to end."""
        self.then: tuple[str, str] | None = None
        """The name and code of the seat to which the guest moves, once this one has ended."""
        self.crashed = False
        self.report = Report()
        self.reported_at = self.hand_since = time.monotonic()
        self._terminal = terminal
        self._on_dismissal = on_dismissal
        self._dismissed = asyncio.Event()
        self._frames = 0.0
        self._situation: Situation | None = None
        self._writer: asyncio.StreamWriter | None = None

    async def start(self, launcher: Launcher, welcome: Welcome) -> None:
        """Raises OSError."""
        ours, theirs = socket.socketpair()
        with theirs:
            self._reader, self._writer = await asyncio.open_unix_connection(sock=ours)
            self._writer.write(pack(welcome))
            self._situation = welcome.situation
            try:
                pid = await launcher.launch(self._terminal, theirs.fileno())
            except BaseException:
                self._writer.close()
                raise
        self._kill = partial(launcher.kill, pid)
        self._watch = asyncio.create_task(self._enforce_dismissal(welcome.limits.grace))

    async def listen(self, hear: Callable[[News], None]) -> None:
        """Pass on what the seat says, until its process is gone."""
        assert self._writer is not None
        self.crashed = True
        try:
            async for news in received(self._reader, _DECODER):
                if isinstance(news, Goodbye):
                    self.crashed = False
                else:
                    hear(news)
        except DecodeError:
            self._kill()
            raise
        finally:
            self._watch.cancel()
            self._writer.transport.abort()

    def send(self, command: Command) -> bool:
        """Returns whether the seat was there to be told."""
        writer = self._writer
        if writer is None or writer.is_closing() or self.dismissal is not None:
            return False
        if writer.transport.get_write_buffer_size() > LONGEST:
            return False
        writer.write(pack(command))
        return True

    @property
    def is_behind(self) -> bool:
        """Whether it has yet to take what it was sent."""
        return bool(self._writer and self._writer.transport.get_write_buffer_size())

    def inform(self, situation: Situation) -> None:
        if situation != self._situation and self.send(situation):
            self._situation = situation

    def pace(self, frames: float) -> None:
        if frames != self._frames:
            self._frames = frames
            self.send(Pace(frames))

    def dismiss(self, reason: str) -> None:
        """Ask the seat to save and quit. It is killed if it does not."""
        if self.dismissal is None:
            self.dismissal = reason
            self._dismissed.set()
            self._on_dismissal()

    async def _enforce_dismissal(self, grace: float) -> None:
        assert self._writer is not None
        await self._dismissed.wait()
        # The link turns the end of its input into Quit, and can still speak.
        with suppress(OSError):
            self._writer.write_eof()
        await asyncio.sleep(grace)
        self._kill()
        # Do not wait for ever on a seat whose fork server has died: a hang-up will end it.
        await asyncio.sleep(grace)
        self._writer.transport.abort()
