"""A plot's place on a canvas, and its labeled axes."""

import math
from decimal import Decimal
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from backprop_tui.autodiff.graph import Array
from backprop_tui.training.landscape import Range, Window
from backprop_tui.views.canvas import Box, Canvas, name_width, shorten_name
from backprop_tui.views.chart_axes import LABEL_WIDTH, label
from backprop_tui.views.glyphs import cell_len
from backprop_tui.views.palette import Ink

_MOST_WIDENING = 4
_FAR = 1e9


class Frame(NamedTuple):
    """The cells of a plot, and the ranges that they cover from edge to edge."""

    area: Box
    window: Window
    names: tuple[str, str]
    to_scale: bool = False
    """Whether a unit is as long on one axis as on the other."""

    @np.errstate(all="ignore")
    def dots(self, xs: ArrayLike, ys: ArrayLike) -> Array:
        """Places as rows of x and y in dots, 2 by 4 to a cell, from the area's top left corner."""
        (left, right), (bottom, top) = self.window.x, self.window.y
        across = np.subtract(xs, left) * (2 * self.area.width / (right - left))
        down = np.subtract(top, ys) * (4 * self.area.height / (top - bottom))
        dots = np.array([across, down])
        if np.abs(dots).max(initial=0) <= _FAR:
            return dots
        # Far places are drawn in along their own direction, so that a line to one keeps its slope.
        dots = np.minimum(np.maximum(dots, -1e300), 1e300)
        near: Array = dots / np.maximum(np.abs(dots).max(axis=0) / _FAR, 1)
        return near

    def heading(self, dx: float, dy: float) -> Array:
        """The direction on screen of a move in the plot's units, as one dot right and down."""
        (left, right), (bottom, top), area = self.window.x, self.window.y, self.area
        stretch = (2 * area.height / (top - bottom)) / (area.width / (right - left))
        size = max(abs(dx), abs(dy))
        angle = math.atan2(dy / size * stretch, dx / size)
        return np.array([math.cos(angle), -math.sin(angle)])

    def place_at(self, x: int, y: int) -> tuple[float, float] | None:
        """The values at the middle of a cell of the canvas. None outside the area."""
        area, (left, right), (bottom, top) = self.area, self.window.x, self.window.y
        if not area.contains(x, y):
            return None
        across, down = (x - area.x + 0.5) / area.width, (y - area.y + 0.5) / area.height
        return left + across * (right - left), top - down * (top - bottom)


@lru_cache(maxsize=32)
def fit_frame(
    width: int, height: int, window: Window, names: tuple[str, str], one_scale: bool = True
) -> Frame:
    """The largest plot that fits with its labels. `one_scale` widens a range, within reason."""
    widest = max(LABEL_WIDTH, width // 3)
    gutter = 1 + max(3 if width < 32 else 4, min(name_width(names[1], LABEL_WIDTH), widest))
    while True:
        area = Box(gutter, 0, max(1, width - gutter), max(1, height - 1))
        even = _one_scale(window, area) if one_scale else None
        frame = Frame(area, even or window, names, even is not None)
        needed = 1 + max((len(text) for _, text in _y_ticks(frame)), default=0)
        if needed <= gutter:
            return frame
        gutter = needed


def _one_scale(window: Window, area: Box) -> Window | None:
    wide, tall = window.x[1] - window.x[0], window.y[1] - window.y[0]
    stretch = (tall / (2 * area.height)) / (wide / area.width)
    if not (1 / _MOST_WIDENING <= stretch <= _MOST_WIDENING or 0.5 <= wide / tall <= 2):
        return None
    return Window(_widened(window.x, stretch), _widened(window.y, 1 / stretch))


def _widened(span: Range, factor: float) -> Range:
    margin = max(0, factor - 1) * (span[1] - span[0]) / 2
    return span[0] - margin, span[1] + margin


def _ticks(span: Range, cells: int, apart: float) -> list[tuple[float, str]]:
    """Multiples of the least round step that keeps them so many cells apart.

    Where a label would be too long to be exact, only the middle one is given.
    """
    low, high = map(Decimal, span)
    least = (high - low) * Decimal(apart / max(cells, 2 * apart))
    step = next(s for m in (1, 2, 5, 10) if (s := Decimal(m).scaleb(least.adjusted())) >= least)
    values = [k * step for k in range(math.ceil(low / step), math.floor(high / step) + 1)]
    labels = [label(value) for value in values]
    if len(set(labels)) < len(labels):
        values, labels = [(low + high) / 2], [f"≈{label((low + high) / 2)}"]
    return list(zip(map(float, values), labels, strict=True))


def _y_ticks(frame: Frame) -> list[tuple[float, str]]:
    rows = frame.area.height
    return _ticks(frame.window.y, rows, 1.4 if rows < 10 else 1.9 if rows < 20 else 2.5)


@lru_cache(maxsize=32)
def draw_axes(frame: Frame, width: int, height: int, inks: tuple[int, int]) -> Canvas:
    """A canvas with the ticks, and the names in these inks. It is shared: draw on a copy."""
    canvas, area = Canvas(width, height), frame.area
    free = set(range(area.height))
    for value, text in _y_ticks(frame):
        row = min(area.height - 1, int(frame.dots(frame.window.x[0], value)[1] / 4))
        if row in free:
            canvas.write(area.x - 1 - len(text), row, [(text, Ink.DIM), ("╶", Ink.FAINT)])
            free.remove(row)
    name, row = shorten_name(frame.names[1], area.x - 1), min(free, default=0)
    canvas.put(0, row, " " * (area.x - 1 - cell_len(name)) + name + " ", inks[1])

    room = name_width(frame.names[0], max(2, area.width // 3))
    name = shorten_name(frame.names[0], min(room, max(2, area.width)))
    end = area.x + area.width - cell_len(name)
    canvas.put(end, area.height, name, inks[0])
    taken = 0
    ticks = _ticks(frame.window.x, area.width, 4 if area.width < 36 else 6)
    if (longest := max((len(text) for _, text in ticks), default=0)) > 2:
        ticks = _ticks(frame.window.x, area.width, longest + (2 if area.width < 36 else 4))
    for value, text in ticks:
        column = min(area.width - 1, int(frame.dots(value, frame.window.y[0])[0] / 2))
        left = area.x + column - len(text) // 2
        if taken <= left and left + len(text) < end:
            taken = canvas.put(left, area.height, text, Ink.DIM) + 1
    return canvas
