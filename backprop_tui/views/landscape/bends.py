"""The curvature at the point: its axes on the map, and what it means in words."""

import math
import textwrap

import numpy as np

from backprop_tui.text import brief, squeeze
from backprop_tui.training.curvature import Bends
from backprop_tui.training.landscape import centers
from backprop_tui.views.canvas import Canvas
from backprop_tui.views.landscape.frame import Frame
from backprop_tui.views.landscape.pane import Layer
from backprop_tui.views.landscape.panel import scale_notes
from backprop_tui.views.landscape.scene import Scene
from backprop_tui.views.landscape.sketch import Mark, Sketch
from backprop_tui.views.listing import Row, draw_rows
from backprop_tui.views.palette import BOLD, Ink, series

_INKS = Ink.PARAMETER + BOLD, series(1) + BOLD
_BARELY = 0.01
_SHAPES = {
    (0,): ["It is straight here."],
    (1,): ["It curves up.", "The parabola has the same slope and curvature."],
    (-1,): ["It curves down.", "The parabola has the same slope and curvature."],
    (0, 0): ["No curve either way, like a plane."],
    (0, 1): ["Like a gutter: curved across, straight along."],
    (-1, 1): ["Like a saddle: it curves up one way and down the other."],
    (-1, 0): ["Like a ridge: it curves down one way, and is straight the other."],
    (-1, -1): ["Like a dome: it curves down every way."],
}


def in_words(bends: Bends) -> list[str]:
    """Sentences, of which the first can stand alone."""
    signs = tuple(int(sign) for sign in np.sign(bends.values))
    if signs == (-1, 1):  # just off a valley of minima, the floor curves down a little
        down, up = np.abs(bends.values)
        if down < _BARELY * up:
            return ["Nearly a gutter: curved up across, barely down along."]
        if up < _BARELY * down:
            return ["Nearly a ridge: curved down across, barely up along."]
    if signs != (1, 1):
        return _SHAPES[signs]
    times = bends.values[1] / bends.values[0]
    if times < 1.5:
        return ["Like a round bowl: one rate suits every way."]
    pace = "The sharp way limits the rate, and the gentle way sets the pace."
    if times < 10:
        return [f"An oval bowl, {brief(times, 2)} times as sharp one way.", pace]
    rounded = f"{float(f'{times:.2g}'):,.0f}" if times < 1e7 else brief(times, 2)
    return [f"A valley, {rounded} times as sharp across.", pace]


def _named(bends: Bends) -> list[tuple[str, int]]:
    """A word for each axis, with its place in `bends`. The greatest comes first."""
    if len(bends.values) == 1:
        return [("curve", 0)]
    least, greatest = bends.values
    if least < 0 < greatest:
        return [("up", 1), ("down", 0)]
    sharp = int(abs(greatest) >= abs(least))
    return [("sharp", sharp), ("gentle", 1 - sharp)]


def with_bends(scene: Scene, bends: Bends | None, missing: str) -> Layer:
    """`missing` is said where there are no `bends`."""

    def panel(frame: Frame, notes: list[str], width: int, height: int) -> Canvas:
        rows, sentences = list[Row](), [missing]
        if bends:
            for (word, k), ink in zip(_named(bends), _INKS, strict=False):
                word = "curvature" if word == "curve" and width >= 18 else word
                rows.append(Row(word, squeeze(bends.values[k], max(5, width - 7)), ink))
            if len(bends.values) > 1 and (times := bends.condition):
                value = "∞" if times == math.inf else squeeze(times, max(5, width - 10))
                word = "condition" if len(value) + 10 <= width else "cond."
                rows.append(Row(word, value))
            sentences = in_words(bends)
        notes = [*notes, *scale_notes(scene, frame, width)]
        first, *more = (textwrap.wrap(text, width) for text in sentences)
        extras = [(lines, Ink.TEXT) for lines in more]
        spare = height - len(rows) - len(first) - len(notes)
        rows += [Row()] * (spare > 0)
        rows += [Row(line, ink=Ink.TEXT) for line in first]
        for lines, ink in [*extras, (notes, Ink.DIM)]:
            room = height - len(rows) - len(notes) * (lines is not notes)
            if len(lines) <= room:
                rows += [Row(line, ink=ink) for line in [""] * (len(lines) < room) + lines]
        return draw_rows(rows, width, height)

    def under(sketch: Sketch, frame: Frame) -> list[Mark]:
        if not bends or scene.gradient is None:
            return []
        return (_draw_axes if len(scene.axes) > 1 else _draw_parabola)(sketch, scene, frame, bends)

    return Layer(under=under, panel=panel, arrows=False)


@np.errstate(all="ignore")
def _draw_parabola(sketch: Sketch, scene: Scene, frame: Frame, bends: Bends) -> list[Mark]:
    xs, axis = centers(frame.window.x, 2 * frame.area.width), scene.axes[0]
    off, slope = xs - scene.weights[axis], np.asarray(scene.gradient)[axis]
    sketch.line(frame.dots(xs, scene.loss + slope * off + bends.values[0] * off**2 / 2), _INKS[0])
    return []


@np.errstate(all="ignore")
def _draw_axes(sketch: Sketch, scene: Scene, frame: Frame, bends: Bends) -> list[Mark]:
    """Each is as long as the bowl is wide that way, but long enough to be seen."""
    here = frame.dots(*(scene.weights[axis] for axis in scene.axes))
    sizes, marks = np.abs(bends.values), list[Mark]()
    longest = 0.7 * min(frame.area.width, 2 * frame.area.height) + 4
    for (_, k), ink in reversed(list(zip(_named(bends), _INKS, strict=True))):
        share = math.sqrt(sizes.min() / sizes[k]) if sizes[k] else 1.0
        way = frame.heading(*bends.directions[k])
        run = way * max(7, longest * share)
        sketch.stroke(here - run, here + run, ink)
        text = brief(bends.values[k], 3)
        beyond = run + way * (len(text) * abs(way[0]) + 2)
        spots = [spot for spot in (here + beyond, here - beyond) if sketch.cell(spot)]
        marks += [(spot, text, ink) for spot in spots[:1] or [here + run * 0.7]]
    return marks
