"""A tiny app for the workshop to host, with keys that misbehave on request."""

import asyncio
import json
import os
from contextlib import suppress

from textual.app import App
from textual.widgets import Static

from backprop_tui.errors import InputError
from backprop_tui.workshop.messages import Answer, Pace, Quit, Report, Situation


class StandIn(App):
    ENABLE_COMMAND_PALETTE = False

    def __init__(self, seat=None, step=0):
        super().__init__()
        self.seat, self.step = seat, step
        self.playing, self.heard, self.last, self.keys = False, "", "", 0

    def compose(self):
        yield Static(markup=False)

    def on_mount(self):
        if self.seat:
            self.run_worker(self.listen())

    async def listen(self):
        async for command in self.seat.link.commands():
            if isinstance(command, Quit):
                self.exit()
            elif isinstance(command, Situation):
                self.heard = repr(command.notices) if command.notices else self.heard
            elif not isinstance(command, Pace):
                self.heard = repr(command)
            self.show()

    def on_resize(self):
        self.call_later(self.show)

    def show(self):
        if not (seat := self.seat):
            return
        seat.link.report(Report(scenario="bowl", step=self.step, loss=0.5, playing=self.playing))
        self.query_one(Static).update(
            f"name={seat.name} code={seat.code} pid={os.getpid()} first={seat.first_visit};\n"
            f"step={self.step}; size={self.size.width}x{self.size.height};\n"
            f"depth={seat.depth}; colors={self.console.color_system};\n"
            f"frames={seat.link.frames:g}; last={self.last}; keys={self.keys};\n"
            f"heard={self.heard}"
        )

    def on_key(self, event):
        self.last, self.keys = ascii(event.character), self.keys + 1
        match event.key:
            case "s":
                self.step += 1
            case "space":
                self.playing = not self.playing
            case "a":
                self.seat.link.send(Answer("slopes", "sign", "=1+1", False))
            case "q":
                self.exit()
            case "c":
                raise RuntimeError("a secret of the host")
            case "m":
                self.hoard = bytearray(4 << 30)
            case "h":
                while True:
                    pass
            case "w":
                self.run_worker(self.work_honestly())
            case "f":
                self.set_interval(0.001, self.flood)
            case "i":
                self.inspect()
        self.show()

    async def work_honestly(self):
        while sum(os.times()[:2]) < 1.8:
            sum(range(100_000))
            await asyncio.sleep(0)
        self.heard = "worked"
        self.show()

    def flood(self):
        self._driver.write("\x1b[0m" * 10_000)

    def inspect(self):
        descriptors = []
        for name in os.listdir("/proc/self/fd"):  # noqa: PTH208
            with suppress(OSError):
                descriptors.append(os.readlink(f"/proc/self/fd/{name}"))  # noqa: PTH115
        facts = {
            "environment": dict(os.environ),
            "descriptors": descriptors,
            "niceness": os.nice(0),
            "controls_terminal": os.tcgetpgrp(0) == os.getpid() == os.getsid(0),
        }
        (self.seat.folder / "facts.json").write_text(json.dumps(facts))
        self.heard = "inspected"


def warm(course):
    if course and (course / "broken").exists():
        raise InputError("lesson 3 has no title")

    async def leave(pilot):
        pilot.app.exit()

    StandIn().run(headless=True, auto_pilot=leave)
    return run


def run(seat):
    saved = seat.folder / "step"
    app = StandIn(seat, int(saved.read_text()) if saved.exists() else 0)
    try:
        app.run()
    finally:
        saved.write_text(str(app.step))
    return app.return_code
