"""Follow me: the lecturer's screen is drawn once, and passed on to the seats in turn."""

import asyncio
import socket
from collections.abc import Callable, Mapping

from msgspec import msgpack

from backprop_tui.workshop.messages import (
    Audience,
    Broadcast,
    FromLecturer,
    GoToExperiment,
    Picture,
    TakeOver,
    pack,
    received,
)
from backprop_tui.workshop.server.seat_process import SeatProcess

_DECODER = msgpack.Decoder(FromLecturer)
_BATCH = 8
_SMALLEST = (80, 23)
"""One tiny window must not shrink everyone's picture."""


class Relay:
    def __init__(
        self, seats: Mapping[str, SeatProcess], rate: float, on_change: Callable[[], None]
    ) -> None:
        """It sends `rate` pictures a second in all, so a larger room sees fewer of them."""
        self.broadcast = 0
        """The number of the present one, or 0."""
        self._seats, self._rate, self._on_change = seats, rate, on_change
        self._broadcasts = 0
        self._picture: Picture | None = None
        self._experiment: GoToExperiment | None = None
        self._behind: dict[SeatProcess, None] = {}
        self._taking_over: list[SeatProcess] = []
        self._turn: asyncio.TimerHandle | None = None
        self._lecturer: asyncio.StreamWriter | None = None
        self._audience = Audience()

    async def carry(self, line: socket.socket) -> None:
        """Returns when the lecturer's playground has closed its end of `line`."""
        reader, self._lecturer = await asyncio.open_unix_connection(sock=line)
        self._audience = Audience()
        self.count_audience()
        try:
            async for message in received(reader, _DECODER):
                self._hear(message)
        finally:
            self._lecturer.close()
            self._lecturer = None
            self._hear(Broadcast(False))

    def _hear(self, message: FromLecturer) -> None:
        if isinstance(message, Picture):
            self._picture = message
            self.catch_up(*self._seats.values())
        elif isinstance(message, GoToExperiment):
            self._experiment = message
            self._hand_over()
        elif message.on:
            self.broadcast = self._broadcasts = self._broadcasts + 1
            self._picture = self._experiment = None
            self._on_change()
        else:
            self.broadcast = 0
            self._hand_over()
            self._on_change()

    def catch_up(self, *seats: SeatProcess) -> None:
        """Those that are already waiting keep their place, and get the newest picture."""
        self._behind |= {seat: None for seat in seats if seat.report.following}
        if self._turn is None:
            self._send_some()

    def _send_some(self) -> None:
        self._turn = None
        if not (self._picture and self._behind):
            return
        batch = list(self._behind)[:_BATCH]
        for seat in batch:
            del self._behind[seat]
            if seat.is_behind:
                self._behind[seat] = None
            else:
                seat.send(self._picture)
        self._turn = asyncio.get_running_loop().call_later(len(batch) / self._rate, self._send_some)

    def take_over(self, seat: SeatProcess) -> None:
        """All who ask before the playground has answered get the same answer."""
        self._taking_over.append(seat)
        if not (self.broadcast and self._lecturer):
            self._hand_over()
        elif len(self._taking_over) == 1:
            self._lecturer.write(pack(TakeOver()))

    def _hand_over(self) -> None:
        seats, self._taking_over = self._taking_over, []
        for seat in seats:
            if self._experiment:
                seat.send(self._experiment)

    def count_audience(self) -> None:
        if not self._lecturer or self._lecturer.is_closing():
            return
        reports = [seat.report for seat in self._seats.values() if all(seat.report.size)]
        width, height = (
            max(least, min((report.size[axis] for report in reports), default=0))
            for axis, least in enumerate(_SMALLEST)
        )
        followers, hands = sum(r.following for r in reports), sum(r.hand for r in reports)
        audience = Audience(followers, hands, (width, height) if reports else None)
        if audience != self._audience:
            self._audience = audience
            self._lecturer.write(pack(audience))
