"""One HTML file that steps through the walk and the run: the app's own screens, recorded.

The page holds no engine. Each screen lists the screen that each key leads to.
"""

import base64
import gzip
import html
import json
from collections.abc import Sequence
from importlib.resources import files
from itertools import groupby
from string import Template
from typing import NamedTuple

import numpy as np

from backprop_tui.errors import InputError
from backprop_tui.explain.steps import ACTS
from backprop_tui.figures.replay import detached, stops
from backprop_tui.figures.shapes import shape_of
from backprop_tui.playground.commands import perform
from backprop_tui.playground.state import Playground
from backprop_tui.playground.stepping import face
from backprop_tui.playground.walking import present_walk
from backprop_tui.text import printable
from backprop_tui.views.canvas import Canvas
from backprop_tui.views.glyphs import as_text
from backprop_tui.views.palette import BOLD, Ink, Palette
from backprop_tui.views.screen import Trim, draw_screen
from backprop_tui.waiting import go_on

WIDTH, HEIGHT = 120, 36
MOST_STOPS, MOST_STOPS_OF_ARRAYS = 101, 31
MOST_SCREENS, MOST_SCREENS_OF_ARRAYS = 900, 250
"""Of the walk. It is recorded at as many of the steps as these allow."""
LONGEST_WALK = 2000
_KEYS = (
    ("s", "step"), ("u", "back"), ("space", "play"), ("n/p", "walk"), ("f/b", "view"),
    ("1-5", "acts"), ("r", "reset"), ("[/]", "speed"), ("t", "theme"),
)  # fmt: skip
_PATIENCE = 40  # frames, for a picture that is measured between them


class Place(NamedTuple):
    """What one screen shows. `stop` counts the steps that are recorded."""

    stop: int
    direction: str
    position: int | None = None


class _Reel:
    """The screens so far. A row that several share is stored once."""

    def __init__(self) -> None:
        self.screens: dict[Place, list[int]] = {}
        self.rows: list[list[object]] = []
        self.inks: set[int] = {Ink.PAPER, Ink.TEXT, Ink.DIM, Ink.PANEL, Ink.ACTIVE}
        self.glyphs: set[str] = set()
        self._known: dict[bytes, int] = {}

    def add(self, place: Place, canvas: Canvas) -> None:
        self.screens[place] = [self._row(canvas.cells[:, y]) for y in range(canvas.height)]

    def _row(self, cells: np.ndarray) -> int:
        """As stretches of (ink, paper, a string for each cell)."""
        if (key := cells.tobytes()) not in self._known:
            self._known[key], row = len(self.rows), list[object]()
            for (ink, paper), run in groupby(cells.T.tolist(), lambda cell: cell[1:]):
                glyphs = [as_text(chr(cell[0])) for cell in run]
                plain = all(len(glyph) == 1 for glyph in glyphs)
                row.append([ink, paper, "".join(glyphs) if plain else glyphs])
                self.inks |= {ink % BOLD, paper % BOLD}
                self.glyphs.update(glyphs)
            self.rows.append(row)
        return self._known[key]


def _screen(playground: Playground) -> Canvas:
    """Once the work that the app does between keys is done."""
    trim = Trim(_KEYS, focused=False)
    for _ in range(_PATIENCE):
        canvas = draw_screen(playground, WIDTH, HEIGHT, Palette(), trim).canvas
        if not playground.background.busy:
            break
        playground.background.work(0.5)
    return canvas


def _record_walk(reel: _Reel, playground: Playground, stop: int) -> list[Place]:
    places = []
    for position in range(len(present_walk(playground))):
        face(playground, position)
        places.append(Place(stop, playground.direction, position))
        reel.add(places[-1], _screen(playground))
    return places


def _walked(playground: Playground, count: int) -> set[int]:
    """The stops at which the walk is recorded: the first few, and the last."""
    length, scalar = len(present_walk(playground)), playground.problem.scalar
    if length > LONGEST_WALK:
        raise InputError(
            f"this walk has {length:,} steps, past the limit of {LONGEST_WALK:,} for a page."
        )
    walks = max(1, (MOST_SCREENS if scalar else MOST_SCREENS_OF_ARRAYS) // length)
    return {*range(max(1, min(count, walks - 1))), *[count - 1] * (walks > 1)}


def _leads(
    place: Place, steps: Sequence[int], walks: dict[int, list[Place]], acts: dict[int, list[int]]
) -> dict[str, Place]:
    """Where each key leads, as in the app. A key that is missing leads to no recorded screen."""
    stop, direction, position = place
    last = len(steps) - 1
    found = {"f": Place(stop, "forward"), "b": Place(stop, "backward"), "r": Place(0, direction)}
    found |= {"s": Place(stop + 1, direction)} if stop < last else {}
    found |= {"u": Place(stop - 1, direction)} if stop else {}
    if not (walk := walks.get(stop)):
        return found
    found |= {str(k): walk[start] for k, start in enumerate(acts[stop], 1)}

    def beside(other: int, end: int) -> Place:
        adjoining = other in walks and abs(steps[other] - steps[stop]) == 1
        return walks[other][end] if adjoining else Place(other, direction)

    if position is None:
        found["n"] = found["1" if direction == "forward" else "2"]
    elif position + 1 < len(walk):
        found["n"] = walk[position + 1]
    elif stop < last:
        found["n"] = beside(stop + 1, 0)
    if position:
        found["p"] = walk[position - 1]
    else:
        found["p"] = beside(stop - 1, -1) if stop else Place(stop, direction)
    return found


def record(playground: Playground, views: Sequence[str]) -> dict[str, object]:
    """All that the page shows, as plain data."""
    twin, reel, scalar = detached(playground), _Reel(), playground.problem.scalar
    steps = stops(playground, MOST_STOPS if scalar else MOST_STOPS_OF_ARRAYS)
    twin.position, twin.detail = None, "brief"  # a cure would need a key that the page lacks
    for name in views:
        perform(twin, f"show {name}")
    walked, walks, acts = _walked(twin, len(steps)), {}, {}
    for stop, step in enumerate(steps):
        go_on(stop / len(steps))
        twin.experiment.seek(step)
        if stop == len(steps) - 1 and playground.run.failure:
            twin.run.step()  # the step into inf or nan is no part of a run's past
        twin.message = "" if stop else twin.scenario.about
        for twin.direction in ("forward", "backward"):
            twin.position = None
            reel.add(Place(stop, twin.direction), _screen(twin))
        if stop in walked:
            walks[stop] = _record_walk(reel, twin, stop)
            acts[stop] = [present_walk(twin).start_of(act) for act in ACTS]
    numbers = {place: k for k, place in enumerate(reel.screens)}
    screens = [
        {
            "rows": rows,
            "walking": place.position is not None,
            "last": place.stop == len(steps) - 1,
            "keys": {key: numbers[to] for key, to in _leads(place, steps, walks, acts).items()},
        }
        for place, rows in reel.screens.items()
    ]
    colors = {
        name: {int(ink): Palette(dark=dark).color(ink).get_truecolor().hex for ink in reel.inks}
        for name, dark in (("dark", True), ("light", False))
    }
    return {
        "size": [WIDTH, HEIGHT],
        "screens": screens,
        "rows": reel.rows,
        "colors": colors,
        "inks": {ink.name.lower(): int(ink) for ink in Ink} | {"bold": BOLD},
        "shapes": {glyph: shape for glyph in sorted(reel.glyphs) if (shape := shape_of(glyph))},
        "contents": _contents(steps, sorted(walked)),
    }


def _contents(steps: Sequence[int], walked: Sequence[int]) -> str:
    first, last = steps[0], steps[-1]
    some = "" if len(steps) > last - first else f"{len(steps)} of the "
    text = (
        f"It holds {some}steps {first:,} to {last:,}" if last > first else f"It holds step {last:,}"
    )
    if len(walked) == len(steps):
        return f"{text}, with the walk."
    early = [stop for stop in walked if stop < len(steps) - 1]
    text += f", with the walk {'up to' if early[1:] else 'at'} step {steps[early[-1]]:,}"
    return f"{text} and at the last." if len(early) < len(walked) else f"{text}."


def page(playground: Playground, views: Sequence[str], dark: bool) -> str:
    """The user's text is in it twice: escaped, as the title; and within the packed data."""
    data = json.dumps(record(playground, views), separators=(",", ":")).encode()
    template = Template(files(__package__).joinpath("page.html").read_text("utf-8"))
    return template.substitute(
        title=html.escape(printable(playground.scenario.title or "backprop-tui")),
        theme="dark" if dark else "light",
        data=base64.b64encode(gzip.compress(data, 6, mtime=0)).decode(),
    )
