"""The app that a workshop hosts, as `seat.py` describes."""

import asyncio
import pkgutil
import socket
import sys
import tempfile
from importlib import import_module
from pathlib import Path

from textual.pilot import Pilot

from backprop_tui.errors import InputError
from backprop_tui.scenario.library import load
from backprop_tui.workshop.guest_app import GuestApp
from backprop_tui.workshop.seat import Link, Seat

_FOLDERS = ("autodiff", "training", "networks", "scenario", "playground", "course", "views", "tui")
_LATE = ("concurrent.futures.thread", "charset_normalizer", "textual.drivers.linux_driver")


def warm(course: Path | None) -> None:
    """Load all that a seat could need, and visit each lab and each kind of dialog."""
    for folder in _FOLDERS:
        package = import_module(f"backprop_tui.{folder}")
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            import_module(module.name)
    for name in _LATE:
        import_module(name)
    ours, theirs = socket.socketpair()
    with ours, theirs, tempfile.TemporaryDirectory() as home:
        app = GuestApp(Seat("", "", True, Path(home), course, "256", Link(theirs, 30)))

        app.restyle(depth="256")

        async def tour(pilot: Pilot[object]) -> None:
            for key in "em?l":
                app.press(key)
                await pilot.pause(0)
                await app.pop_screen()
            for name in ("xor", "rnn", "two-units"):
                app.load(load(name))
                for command in ("step 3", "next", "backward"):
                    app.send(command)
                    app.paint()
                    app.playground.background.work(0.02)
                    await pilot.pause(0)
            app.study.open(app.study.lessons[0])
            app.paint()
            app.locker.write(app.place())
            app.locker.read()
            app.exit()

        asyncio.run(app.run_async(headless=True, size=(120, 40), auto_pilot=tour))
    if app.return_code:
        raise RuntimeError("The app crashed on its first run.")


def run(seat: Seat) -> int | None:
    try:
        return asyncio.run(GuestApp(seat).run_and_save())
    except InputError as error:
        print(error, file=sys.__stdout__, flush=True)
        raise
