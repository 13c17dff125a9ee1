"""What surrounds a chart's data: its axes, their ticks and names, and the legend."""

from functools import lru_cache

import numpy as np

from backprop_tui.autodiff.graph import Array
from backprop_tui.views.canvas import Box, Canvas, shorten
from backprop_tui.views.chart_axes import LABEL_WIDTH, Axis
from backprop_tui.views.chart_lines import Grid
from backprop_tui.views.glyphs import cell_len
from backprop_tui.views.palette import Ink


def columns_of(xs: Array, axis: Axis, grid: Grid) -> list[int]:
    """The columns of those `xs` that are in view, each once."""
    _, columns = grid.cells(axis.place(xs, grid.width), np.zeros(len(xs)))
    return list(np.bincount(columns).nonzero()[0].tolist())


@lru_cache(maxsize=32)
def draw_frame(
    width: int, height: int, area: Box, grid: Grid, x: Axis, y: Axis, x_label: str, y_label: str
) -> Canvas:
    """The axes, their ticks and their names."""
    canvas = Canvas(width, height)
    base = area.y + area.height
    for row in range(area.y, base):
        canvas.put(area.x - 1, row, "│", Ink.FAINT)
    canvas.put(area.x - 1, base, "└" + "─" * area.width, Ink.FAINT)

    free = set(range(area.y, base))
    for value, text in reversed(y.ticks(min(9, max(2, area.height // 2)))):
        rows, _ = grid.cells(np.zeros(1), y.place(np.array([value]), grid.height))
        for row in free.intersection((rows + area.y).tolist()):
            canvas.put(area.x - 1, row, "┤", Ink.FAINT)
            canvas.put(0, row, text.rjust(LABEL_WIDTH), Ink.DIM)
            free.remove(row)
    if area.y:
        canvas.put(max(0, LABEL_WIDTH - cell_len(y_label)), 0, shorten(y_label, width), Ink.DIM)
    elif free and cell_len(y_label) <= LABEL_WIDTH:
        middle = min(free, key=lambda row: abs(2 * row + 1 - base))
        canvas.put(LABEL_WIDTH - cell_len(y_label), middle, y_label, Ink.DIM)
    _draw_x_ticks(canvas, area, grid, x, x_label)
    return canvas


def _draw_x_ticks(canvas: Canvas, area: Box, grid: Grid, axis: Axis, name: str) -> None:
    """A low chart has its labels in the axis itself; a taller one, on a row below it."""
    base, row = area.y + area.height, canvas.height - 1
    taken: list[tuple[int, int]] = []
    for value, text in reversed(axis.ticks(min(11, max(2, (area.width + 14) // 11)))):
        for column in columns_of(np.array([value]), axis, grid):
            left = area.x + max(0, min(column - len(text) // 2, area.width - len(text)))
            if left + len(text) < (taken[-1][0] if taken else canvas.width + 1):
                canvas.put(area.x + column, base, "┬", Ink.FAINT)
                taken.append((left, canvas.put(left, row, text, Ink.DIM)))
    size = cell_len(name)
    if 0 < size < LABEL_WIDTH:
        canvas.put(LABEL_WIDTH - size - (row == base), row, name, Ink.DIM)
    elif name and row > base:
        text = f" {shorten(name, area.width - 4)} "
        canvas.put(canvas.width - 1 - cell_len(text), base, text, Ink.DIM)
    elif name and len(taken) > 1:
        start, end = taken[-1][1], taken[0][0]
        if size + 4 > taken[-2][0] - start:  # the name matters more than the ticks between
            canvas.put(start, base, "─" * (end - start), Ink.FAINT)
        else:
            end = taken[-2][0]
        if end - start >= 7:
            text = f" {shorten(name, end - start - 4)} "
            canvas.put((start + end - cell_len(text)) // 2, base, text, Ink.DIM)


def draw_legend(canvas: Canvas, entries: list[tuple[str, str, str, int]], y_label: str) -> None:
    """Each (glyph, label, short label, ink), at the top right.

    When room runs short the y label goes, then the short labels serve, and then they are cut.
    """
    labels = [label for _, label, _, _ in entries]
    if sum(map(cell_len, labels)) + 2 * len(labels) - 1 > canvas.width:
        labels = [short for _, _, short, _ in entries]
    sizes = [cell_len(label) for label in labels]
    start = max(LABEL_WIDTH, cell_len(y_label)) + 2 if y_label else 0
    space, gap = " ", 2
    if start + sum(sizes) + 4 * len(sizes) - gap > canvas.width:
        space, gap = "", 1
        if start + sum(sizes) + 2 * len(sizes) - gap > canvas.width:
            canvas.put(0, 0, " " * canvas.width)
            start = 0
    room = canvas.width - start + gap - len(sizes) * (1 + len(space) + gap)
    limit = min(max(sizes), canvas.width)
    while limit > 0 and sum(min(size, limit) for size in sizes) > room:
        limit -= 1
    x = max(0, start + room - sum(min(size, limit) for size in sizes))
    cut = [shorten(label, limit) for label in labels]
    if len(set(cut)) < len(set(labels)):  # they differ toward their ends
        cut = [shorten(label[::-1], limit)[::-1] for label in labels]
    for (glyph, _, _, ink), label in zip(entries, cut, strict=True):
        x = canvas.put(x, 0, glyph + space, ink)
        x = canvas.put(x, 0, label, Ink.TEXT) + gap
