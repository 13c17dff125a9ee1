"""One SSH session: it gets the app, or a sentence that says why not."""

import asyncio
import logging
from collections.abc import Callable
from typing import cast

from asyncssh import SSHServerChannel, SSHServerSession

from backprop_tui.workshop import LOGGER
from backprop_tui.workshop.server.bridge import Bridge
from backprop_tui.workshop.server.register import Learner
from backprop_tui.workshop.server.room import Admission, Refusal, Room
from backprop_tui.workshop.server.seat_process import SeatProcess
from backprop_tui.workshop.terminal import RESET, color_depth

log = logging.getLogger(LOGGER)

_ONLY_THE_APP = "This server runs no commands and moves no files. Join with plain ssh NAME@HOST."
_NO_TERMINAL = "The playground needs a terminal. Run ssh from one, without -T, or add -tt."
_CRASHED = "Sorry: your seat stopped unexpectedly. Join again to carry on from its last save."


class Session(SSHServerSession[bytes]):
    def __init__(
        self,
        room: Room,
        admission: Admission,
        on_seat: Callable[[bool], None],
        hang_up: Callable[[], None],
    ) -> None:
        """`on_seat` hears when the guest sits down (True) and gets up (False)."""
        self._room, self._admission = room, admission
        self._on_seat, self._hang_up = on_seat, hang_up
        self._bridge: Bridge | None = None
        self._seat: SeatProcess | None = None
        self._learner: Learner | None = None

    def connection_made(self, chan: object) -> None:
        self._channel = cast(SSHServerChannel[bytes], chan)

    def shell_requested(self) -> bool:
        return True

    def exec_requested(self, command: str) -> bool:
        # Accepted only so that the refusal can be put in words. Nothing reads the command.
        return True

    def subsystem_requested(self, subsystem: str) -> bool:
        return False

    def session_started(self) -> None:
        channel = self._channel
        term = channel.get_terminal_type()
        if channel.get_command() is not None:
            self._end(_ONLY_THE_APP, 1)
        elif term is None:
            self._end(_NO_TERMINAL, 1)
        else:
            self._sit_down()

    def _sit_down(self) -> None:
        channel = self._channel
        try:
            self._bridge = bridge = Bridge(channel, self._room.limits, self._hang_up)
        except OSError as error:
            log.error("No terminal could be opened for %s: %s", self._admission.name, error)
            self._end("The host has no terminal left for you. Please tell the lecturer.", 1)
            return
        depth = color_depth(channel.get_terminal_type() or "", channel.get_environment_bytes())
        self._seat = SeatProcess(bridge.terminal, depth, bridge.let_go)
        self._on_seat(True)
        self._task = asyncio.create_task(self._attend(self._seat, bridge))

    async def _attend(self, seat: SeatProcess, bridge: Bridge) -> None:
        refusal = None
        try:
            await self._room.host(self._admission, seat, self._greet)
        except Refusal as error:
            refusal = str(error)
            log.info("%s was turned away: %s", self._admission.name, refusal)
        finally:
            self._seat = self._bridge = None
            bridge.close()
            self._on_seat(False)
        if refusal:
            self._end(refusal, 1)
            return
        if seat.then and not self._channel.is_closing():
            self._admission = Admission(*seat.then)
            self._sit_down()
            self._channel.resume_reading()
            return
        words = seat.dismissal or (_CRASHED if seat.crashed else "Your work is saved.")
        if (learner := self._learner) and learner.code:
            words += f"\nTo come back, join as {learner.name}, with the seat code {learner.code}."
        self._end(RESET + words if seat.crashed else words, int(seat.crashed))

    def _greet(self, learner: Learner) -> None:
        # The app covers this, but it is there again when the app has gone.
        self._learner = learner
        self._say(f"Welcome, {learner.name}. Your seat code is {learner.code}.")

    def _say(self, words: str) -> None:
        if self._channel.is_closing():
            return
        if self._channel.get_terminal_type() is None:
            self._channel.write_stderr(f"{words}\n".encode())
        else:
            self._channel.write(f"{words}\n".replace("\n", "\r\n").encode())

    def _end(self, words: str, status: int) -> None:
        self._say(words)
        self._channel.exit(status)

    def data_received(self, data: bytes, datatype: int | None) -> None:
        if self._bridge:
            self._bridge.type(data)

    def eof_received(self) -> bool:
        # No key can follow, so nobody could ever quit.
        if self._seat:
            self._seat.then = None
            self._seat.dismiss("Your input has ended.")
        return True

    def terminal_size_changed(self, width: int, height: int, pixwidth: int, pixheight: int) -> None:
        if self._bridge:
            self._bridge.resize()

    def pause_writing(self) -> None:
        if self._bridge:
            self._bridge.pause()

    def resume_writing(self) -> None:
        if self._bridge:
            self._bridge.resume()

    def connection_lost(self, exc: Exception | None) -> None:
        if self._seat:
            self._seat.dismiss("The connection was lost.")
