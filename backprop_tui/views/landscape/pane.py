"""The whole picture: where its parts go, and the order in which they are drawn."""

import textwrap
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from backprop_tui.autodiff.graph import Array
from backprop_tui.text import number
from backprop_tui.training.problem import Vector
from backprop_tui.views.canvas import Canvas
from backprop_tui.views.landscape import scene as look
from backprop_tui.views.landscape.arrows import draw_arrows
from backprop_tui.views.landscape.contours import drop_broken_labels
from backprop_tui.views.landscape.curve import curve_window, draw_tangent, heights, hill
from backprop_tui.views.landscape.frame import Frame, draw_axes, fit_frame
from backprop_tui.views.landscape.ground import Ground, ground_of
from backprop_tui.views.landscape.panel import draw_panel, panel_width, slice_words
from backprop_tui.views.landscape.scene import Scene
from backprop_tui.views.landscape.search import draw_search
from backprop_tui.views.landscape.sketch import Mark, Sketch
from backprop_tui.views.palette import Ink, Palette
from backprop_tui.views.prose import draw_sentence

_SLICE = "slice through"
_APART = 3
"""Steps of at least so many dots each get a mark."""


class Layer(NamedTuple):
    """What another view makes of the map. Without `arrows`, the point has none."""

    ground: Callable[[Frame], Ground] | None = None
    under: Callable[[Sketch, Frame], list[Mark]] | None = None
    """It draws beneath the run, and returns marks to go on top of that."""
    panel: Callable[[Frame, list[str], int, int], Canvas] | None = None
    """From the notes on the picture, and a width and a height."""
    arrows: bool = True


def draw_landscape(
    scene: Scene, width: int, height: int, palette: Palette, layer: Layer | None = None
) -> Canvas:
    """A picture of exactly this size."""
    frame, layer = frame_of(scene, width, height), layer or Layer()
    if frame is None:
        loss = number(scene.loss)
        untrained = f"Nothing here is trained, so there is no landscape. The loss is {loss}."
        return draw_sentence(f"loss {loss}" if scene.axes else untrained, width, height)
    flat, fresh = len(scene.axes) == 1, True
    if scene.measured and not layer.ground:
        picture, fresh = scene.measured(scene.window if flat else frame.window)
        if picture is None:
            return draw_sentence("Measuring the loss around the point…", width, height)
    inks = Ink.PARAMETER, Ink.DIM if flat else Ink.PARAMETER
    canvas = draw_axes(frame, width, height, inks).copy()
    ground = (
        layer.ground(frame)
        if layer.ground
        else (hill if flat else ground_of)(scene, frame, palette)
    )
    canvas.paste(ground.picture, frame.area.x, frame.area.y)
    seen = _draw_run(Sketch(canvas, palette, frame.area), scene, frame, palette, layer)
    drop_broken_labels(ground.picture, canvas, frame.area.x, frame.area.y)

    side = panel_width(width)
    notes = [*["measuring…"] * (not fresh), *say_what_is_left_out(canvas, scene)]
    if len(scene.attempts) > 1:
        notes.append(f"{len(scene.attempts)} trials")
    if not seen:
        notes.append(f"{look.POINT} out of view" if side >= 13 else f"{look.POINT} outside")
    size = side, frame.area.height + 1
    if side and layer.panel:
        canvas.paste(layer.panel(frame, notes, *size), width - side, 0)
    elif side:
        canvas.paste(draw_panel(scene, frame, ground, notes, size, palette), width - side, 0)
    return canvas


def say_what_is_left_out(canvas: Canvas, scene: Scene) -> list[str]:
    """The other parameters and rows: in a footer if there is room, and else as notes."""
    notes, side = [], panel_width(canvas.width)
    if _has_footer(scene, canvas.height):
        words = slice_words(scene, canvas.width - len(_SLICE) - 1)
        canvas.put(0, canvas.height - 1, f"{_SLICE} {words}", Ink.DIM)
    elif scene.sliced:
        notes += [_SLICE if side >= len(_SLICE) else "slice at", slice_words(scene, side)]
    if (sample := scene.problem.sample) is not scene.problem:
        share = f"{sample.rows} of {scene.problem.rows:,} rows"
        notes += textwrap.wrap(share, max(side, 1), break_long_words=False)
    return notes


def place_at(scene: Scene, width: int, height: int, x: int, y: int) -> tuple[float, ...] | None:
    """The axes' values under a cell of that picture. None outside the plot."""
    frame = frame_of(scene, width, height)
    place = frame.place_at(x, y) if frame else None
    return place[: len(scene.axes)] if place else None


def _has_footer(scene: Scene, height: int) -> bool:
    return scene.sliced and height >= 10


def frame_of(scene: Scene, width: int, height: int) -> Frame | None:
    if not scene.axes or width < 12 or height < 3:
        return None
    side = panel_width(width)
    width -= side + (2 if side >= 18 else 1 if side else 0)
    height -= _has_footer(scene, height)
    if len(scene.axes) == 1:
        waiting = scene.measured and scene.measured(scene.window)[0] is None
        window = scene.window if waiting else curve_window(scene)
        return fit_frame(width, height, window, (scene.names[0], "loss"), False)
    return fit_frame(width, height, scene.window, scene.names)


def _draw_run(sketch: Sketch, scene: Scene, frame: Frame, palette: Palette, layer: Layer) -> bool:
    """Draw all that moves, the most important last. Returns whether the point is in view."""
    flat = len(scene.axes) == 1

    def dots(places: Sequence[Vector]) -> Array:
        values = scene.along(places)
        return frame.dots(values[0], heights(scene, values[0]) if flat else values[1])

    values = [scene.weights[axis] for axis in scene.axes]
    here = frame.dots(values[0], scene.loss if flat else values[1])
    if not (palette.colored or flat):
        sketch.clear_beside(here)
        if len(scene.path):
            sketch.clear_along(np.column_stack((dots(scene.path), here)))
    labels, heads = layer.under(sketch, frame) if layer.under else [], []
    if scene.attempts:
        labels += draw_search(sketch, scene, frame, here, dots([a.weights for a in scene.attempts]))
    elif layer.arrows:
        heads = (draw_tangent if flat else draw_arrows)(sketch, scene, frame, here)
    ends = []
    for trail in scene.others:
        if len(trail.places):
            way = dots(trail.places)
            sketch.line(way, trail.ink)
            ends.append((way[:, -1], trail))
    if len(scene.ghost):
        way = np.column_stack((here, dots(scene.ghost)))
        if not np.abs(way - here[:, None]).max() < 2:  # else the marks at its ends hide it all
            sketch.line(way, look.GHOST_INK, every=3)
            sketch.marks(steps_of(way), look.GHOST_STEP, look.GHOST_INK)
        sketch.mark(way[:, -1], look.GHOST, look.GHOST_INK)
    way = np.column_stack((dots(scene.path), here))
    sketch.path(way, look.PATH_INK)
    target = None if scene.step is None else dots([scene.step])[:, 0]
    if target is not None:
        sketch.stroke(here, target, look.STEP_INK)
    for head, glyph, ink in heads:
        sketch.mark(head, glyph, ink)
    sketch.marks(steps_of(way), "•", look.PATH_INK)
    sketch.exits(way, look.PATH_INK)
    for place, text, ink in labels:
        sketch.label(place, text, ink)
    if target is not None:
        sketch.mark(target, look.STEP, look.STEP_INK)
    for end, trail in ends:
        if trail.glyph:
            sketch.mark(end, trail.glyph[0], trail.ink)
        sketch.beyond(end, trail.ink, "▷△◁▽")
    sketch.mark(here, look.POINT, look.POINT_INK)
    sketch.beyond(here, look.POINT_INK)
    return sketch.cell(here) is not None or bool(np.isnan(here).any())


def steps_of(way: Array) -> Array:
    """The start, and each place that is far enough from the next to have a mark of its own."""
    apart = np.abs(way[:, 1:] - way[:, :-1]).max(axis=0) >= _APART
    apart[:1] = True
    return way[:, :-1][:, apart]
