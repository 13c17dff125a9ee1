"""Seeded random keys, mouse events, pastes, resizes and stops, on every screen.

python -m tests.tui.stress EVENTS [FIRST_SEED]
"""

import asyncio
import contextlib
import gc
import random
import string
import sys
import tempfile
import time
import warnings
from pathlib import Path

from textual import events
from textual.geometry import Size

from backprop_tui.scenario.library import built_in
from backprop_tui.views.palette import Palette
from tests.tui.driving import key_event, opened

NAMED = ["enter", "space", "tab", "escape", "backspace", "up", "down", "left", "right"]
# No slash and no tilde, so that whatever is saved lands in the scratch folder; no q, which quits.
TYPED = [c for c in string.ascii_letters + string.digits + "+-=[]<>.,:?*^()" if c != "q"]
COMMON = [*"nnpsssuvvvzhNe", *NAMED, *NAMED, "enter", "enter", "pagedown", "ctrl+j", "ctrl+u"]
PASTED = [
    "0", "-1", "1e308", "nan", "1e-320", "7", "x^2 + y^2", "sqrt(x)*log(y)", "3", "", "w=1e200",
    "x=0,y=0", "[@click=app.quit]x[b]", "\x1b[2J\x07", "体重*x + θ²", "adam:1e9 0", "x" * 300,
    "exp(exp(exp(x)))", "a if a < b else b", "the dog", "w1 w2", "set seed=3", "step 7", "yes",
]  # fmt: skip
SIZES = [(80, 23), (80, 24), (120, 40), (200, 50), (100, 30)]
SESSION = 500


def random_event(chance, size):
    kind = chance.random()
    if kind < 0.85:
        return key_event(chance.choice(COMMON if kind < 0.5 else TYPED))
    if kind < 0.89:
        return events.Paste(chance.choice(PASTED))
    if kind < 0.985:
        make = chance.choice(
            [events.MouseDown, events.MouseUp, events.MouseMove, events.MouseScrollUp]
        )
        x, y = chance.randrange(size.width), chance.randrange(size.height)
        return make(None, x, y, 0, 0, 1, False, False, False, x, y)
    odd = chance.randint(1, 130), chance.randint(1, 45)
    size = Size(*(odd if chance.random() < 0.5 else chance.choice(SIZES)))
    return events.Resize(size, size)


async def session(seed, count, folder):
    """Returns the events sent, fewer if one of them quit; and the slowest, with its seconds."""
    chance, names, slowest = random.Random(seed), list(built_in()), (0, "")
    source = names[seed // 2 % len(names)]
    async with opened(source, folder, chance.choice(SIZES)) as user:
        app = user.app
        app.study.progress.change(lambda record: setattr(record, "seed", seed + 1))
        depth = chance.choice(["true", "256", "16", "none"])
        app.palette = Palette(depth, chance.random() < 0.5, chance.random() < 0.7)
        if seed % 2:
            lesson = app.study.lessons[seed // 2 % len(app.study.lessons)]
            app.study.open(lesson, chance.randrange(len(lesson.pages)))
        if seed % 3 == 0:  # as if escape came, now and then, in the middle of long work
            stops = random.Random(seed)
            app.going = lambda share: stops.random() > 0.003
        for sent in range(1, count + 1):  # noqa: B007
            event, began = random_event(chance, app.size), time.perf_counter()
            if user.dialog and chance.random() < 0.15:
                event = key_event(chance.choice(["escape", "enter"]))
            await user.send(event)
            what = f"seed {seed}: {getattr(event, 'key', event)} in {app.playground.scenario.title}"
            slowest = max(slowest, (time.perf_counter() - began, what))
            if not app.is_running or app._exit:
                assert not app.return_code, what
                break
            assert app.frame.canvas.cells.shape[1:] == (app.size.height, app.size.width), what
    return sent, *slowest


def main(count, first=0):
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        seed, total = first, 0
        warnings.simplefilter("error", RuntimeWarning)
        gc.set_threshold(50_000)  # or a quarter of the time goes to looking for garbage
        while total < count:
            sent, seconds, what = asyncio.run(session(seed, SESSION, Path(folder) / str(seed)))
            seed, total = seed + 1, total + sent
            print(f"{total:,} events; slowest {seconds:.2f} s, {what}", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
