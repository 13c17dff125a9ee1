"""The workshop benchmark's baseline: the same seat, but in a fresh Python process."""

import asyncio
import os
import socket
import sys
from collections.abc import Callable
from pathlib import Path

from backprop_tui.workshop.seat.link import Link, Seat


def warm(course: Path | None) -> Callable[[Seat], None]:
    """There is nothing to share."""
    return run


def run(seat: Seat) -> None:
    line = os.dup(seat.link._line.fileno())
    os.set_inheritable(line, True)
    os.execv(sys.executable, [sys.executable, "-m", __name__, str(line), seat.name, seat.code])


if __name__ == "__main__":
    from backprop_tui.workshop.seat.app import GuestApp

    vars(sys)["__stderr__"] = sys.stdout  # where Textual paints
    descriptor, name, code = sys.argv[1:]
    link = Link(socket.socket(fileno=int(descriptor)), 30)
    app = GuestApp(seat := Seat(name, code, True, Path.cwd(), None, "256", link))
    asyncio.run(app.sit(seat, app.run_async))
    link.say_goodbye()
