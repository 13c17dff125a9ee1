"""The app that a workshop hosts, as `link.py` describes."""

import asyncio
import os
import pkgutil
import socket
import sys
import tempfile
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import get_args

from textual.pilot import Pilot

from backprop_tui.data.tables import read_table
from backprop_tui.errors import InputError
from backprop_tui.scenario.library import load
from backprop_tui.views.palette import Depth
from backprop_tui.workshop.seat.app import GuestApp
from backprop_tui.workshop.seat.link import Link, Seat
from backprop_tui.workshop.seat.warm_app import WarmApp
from backprop_tui.workshop.terminal import environment

_FOLDERS = (
    "autodiff",
    "compile",
    "language",
    "data",
    "training",
    "explain",
    "scenario",
    "playground",
    "course",
    "views",
    "tui",
)
_UNUSED = ("backprop_tui.explain.derive.algebra",)
"""It loads SymPy, for what no guest can do."""
_LATE = ("concurrent.futures.thread", "_strptime")


def warm(course: Path | None) -> Callable[[Seat], int | None]:
    """Load all that a seat could need, and leave an app running for each depth of color."""
    for folder in _FOLDERS:
        package = import_module(f"backprop_tui.{folder}")
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            if module.name not in _UNUSED:
                import_module(module.name)
    for name in _LATE:
        import_module(name)
    ours, theirs = socket.socketpair()
    with ours, theirs, tempfile.TemporaryDirectory() as home:
        (table := Path(home, "table.csv")).write_text("рост\n1\n", "cp1251")
        read_table(table)  # an older encoding loads 25 MB, which all seats then share
        vacant = Seat("", "", False, Path(home), course, "256", Link(theirs, 30))
        _tour(GuestApp(vacant))
        waiting = {depth: _warmed(replace(vacant, depth=depth)) for depth in get_args(Depth)}
    return partial(_run, waiting)


def _tour(app: GuestApp) -> None:
    """Visit each kind of model and each kind of dialog."""

    async def tour(pilot: Pilot[object]) -> None:
        for key in "em?l":
            app.press(key)
            await pilot.pause(0)
            await app.pop_screen()
        for name in ("xor", "rnn", "two-units"):
            app.load(load(name))
            for command in ("step 3", "next", "next 4", "backward"):
                app.send(command)
                app.paint()
                app.playground.background.work(0.02)
                await pilot.pause(0)
            app.place()  # so that what saves weights is loaded once, for all seats
        for lesson in app.study.lessons[:1]:
            app.study.open(lesson)
        app.paint()
        app.work_folder.write(app.place())
        app.work_folder.read()
        app.exit()

    app.restyle(depth="256")
    asyncio.run(app.run_async(headless=True, size=(120, 40), auto_pilot=tour))
    if app.return_code:
        raise RuntimeError("The app crashed on its first run.")


def _warmed(vacant: Seat) -> tuple[GuestApp, WarmApp]:
    # Textual settles on its colors as an app is made, and takes them from the environment.
    os.environ.update(variables := environment(vacant.depth))
    app = GuestApp(vacant)
    for name in variables:
        del os.environ[name]
    return app, WarmApp(app)


def _run(waiting: dict[Depth, tuple[GuestApp, WarmApp]], seat: Seat) -> int | None:
    app, warm_app = waiting[seat.depth]
    try:
        return warm_app.run(app.sit(seat, warm_app.carry_on))
    except InputError as error:
        print(error, file=sys.__stdout__, flush=True)
        raise
