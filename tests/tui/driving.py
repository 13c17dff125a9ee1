"""Drive the app headless, by the events that a terminal would send."""

import asyncio
from contextlib import asynccontextmanager
from functools import wraps

from textual import events
from textual.keys import _character_to_key

from backprop_tui.course.lesson import BUILT_IN
from backprop_tui.course.study import Study
from backprop_tui.playground.state import Playground
from backprop_tui.scenario.library import load
from backprop_tui.tui.app import PlaygroundApp

CHARACTERS = {"space": " ", "enter": "\r", "tab": "\t"}


def synchronous(test):
    @wraps(test)
    def run(*args, **kwargs):
        asyncio.run(test(*args, **kwargs))

    return run


def key_event(key):
    if len(key) > 1:
        return events.Key(key, CHARACTERS.get(key))
    return events.Key("space" if key == " " else _character_to_key(key), key)


class User:
    def __init__(self, app, pilot):
        self.app, self.pilot = app, pilot

    async def send(self, *sent):
        """All at once, as over a slow line: the app must keep them in order."""
        for event in sent:
            self.app.post_message(event)
        for _ in range(3):
            done = asyncio.Event()
            if not self.app.call_later(done.set):
                return
            await asyncio.wait_for(done.wait(), 60)
            await asyncio.sleep(0)

    async def press(self, keys, text="", then=""):
        await self.send(*map(key_event, [*keys.split(), *text, *then.split()]))

    async def until(self, condition):
        async with asyncio.timeout(30):
            while not condition():
                await asyncio.sleep(0.02)

    @property
    def screen(self):
        return str(self.app.frame.canvas)

    @property
    def words(self):
        """The screen's text, with its line breaks taken out."""
        return " ".join(self.screen.split())

    @property
    def dialog(self):
        return self.app.screen if len(self.app.screen_stack) > 1 else None

    @property
    def advice(self):
        return str(self.dialog.note.content)

    @property
    def run(self):
        return self.app.playground.run


@asynccontextmanager
async def opened(source, folder, size=(80, 23), course=BUILT_IN, path=None, **options):
    scenario = load(source) if isinstance(source, str) else source
    app = PlaygroundApp(Study(Playground(scenario, path), folder, course), **options)
    async with app.run_test(size=size) as pilot:
        user = User(app, pilot)
        await user.send()
        yield user
