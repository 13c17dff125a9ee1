"""The loss on the plane that holds most of the run's own path. It is surveyed between keys."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from backprop_tui.autodiff.graph import Array
from backprop_tui.playground.state import Playground
from backprop_tui.text import brief, count
from backprop_tui.training.landscape import Window
from backprop_tui.training.projection import Plane, path_of, plane_through
from backprop_tui.training.run import Run
from backprop_tui.views.canvas import Canvas, Span
from backprop_tui.views.landscape.frame import draw_axes, fit_frame
from backprop_tui.views.landscape.ground import measured_ground
from backprop_tui.views.landscape.panel import draw_levels
from backprop_tui.views.landscape.scene import PATH_INK, POINT, POINT_INK
from backprop_tui.views.landscape.sketch import Sketch
from backprop_tui.views.listing import Row, draw_rows
from backprop_tui.views.palette import Ink, Palette
from backprop_tui.views.program.measuring import latest_picture, surveyed
from backprop_tui.views.prose import draw_sentence

_SIDE = 14


class _Map(NamedTuple):
    plane: Plane
    window: Window
    losses: Array
    """At evenly spaced places from edge to edge of the window, with the greatest y first."""


@np.errstate(all="ignore")
def window_around(plane: Plane, run: Run) -> Window:
    places = np.nan_to_num(plane.places(path_of(run))).clip(-1e100, 1e100)
    low, high = places.min(1), places.max(1)
    size = float((high - low).max()) or 2.0
    halves = np.maximum(0.7 * (high - low), [0.7 * size, 0.35 * size])
    x, y = ((float(m - h), float(m + h)) for m, h in zip((low + high) / 2, halves, strict=True))
    return Window(x, y)


def _maps(run: Run) -> Iterator[tuple[_Map | None, bool]]:
    plane = plane_through(run)
    yield None, False
    window = window_around(plane, run)
    yield None, False
    found = surveyed(run.problem, lambda x, y: run.problem.vector(plane.weights(x, y)), window)
    for losses, last in found:
        yield None if losses is None else _Map(plane, window, losses), last


def fit_words(plane: Plane, whole: str = "") -> tuple[str, str]:
    """Between its snapshots, nothing is known of the path."""
    if plane.snapshots <= 3:
        return "slice through", count(plane.snapshots, "snapshot")
    return (
        f"holds {math.floor(100 * plane.share + 1e-9)}% of{whole}",
        f"{plane.snapshots} snapshots",
    )


def draw_plane(playground: Playground, width: int, height: int, palette: Palette) -> Canvas:
    run = playground.run
    found, fresh = latest_picture(
        playground, "plane", run, playground.cache_key, lambda: _maps(run)
    )
    if found is None:
        return draw_sentence("Measuring the loss around the path…", width, height)
    side = _SIDE if width >= 36 else 0
    frame = fit_frame(width - side - 1, height, found.window, ("1st", "2nd"), False)
    area = frame.area
    ground = measured_ground(found.losses, frame, palette)
    canvas = draw_axes(frame, width, height, (Ink.PARAMETER, Ink.PARAMETER)).copy()
    canvas.paste(ground.picture, area.x, area.y)
    with np.errstate(all="ignore"):
        key = found.plane, playground.cache_key
        way = frame.dots(
            *playground.cached("shadow", key, lambda: found.plane.places(path_of(run)))
        )
    sketch = Sketch(canvas, palette, area)
    sketch.path(way, PATH_INK)
    sketch.mark(way[:, 0], "○", POINT_INK)
    sketch.mark(way[:, -1], POINT, POINT_INK)
    sketch.beyond(way[:, -1], POINT_INK)
    size = len(found.plane.origin)
    weights = f"{size:,} weights" if size < 100_000 else f"{brief(size / 1e6, 2)}M weights"
    rows = [Row(words) for words in (weights, *fit_words(found.plane))]
    rows += [Row(), Row("" if fresh or playground.playing else "measuring…")]
    canvas.paste(draw_rows(rows, side, height), width - side, 0)
    if side:
        ends: list[Span] = [
            ("○", POINT_INK),
            (" start  ", Ink.DIM),
            (POINT, POINT_INK),
            (" now", Ink.DIM),
        ]
        canvas.write(width - side, 3, ends)
    if side and height >= 6 and ground.levels:
        canvas.paste(draw_levels(ground.levels, side, palette), width - side, height - 2)
    return canvas
