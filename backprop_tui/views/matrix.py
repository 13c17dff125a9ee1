"""One array under its name: numbers where they fit, and else a picture with a window of numbers.

Of more than two axes, the last two are drawn, at the cursor's place along the others. A vector
is a row.
"""

import math
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from backprop_tui.autodiff.graph import Array, Shape
from backprop_tui.text import shape_text, squeeze
from backprop_tui.views.canvas import Box, Canvas, codes, shorten
from backprop_tui.views.glyphs import cell_len
from backprop_tui.views.palette import BOLD, Ink, Palette, signed
from backprop_tui.views.shading import draw_pixels, largest, pixel_rows, pooled, spread

_CELL = 6
"""Cells for a number. One more goes before it, for the mark that lights it."""
_BESIDE, _ABOVE = 30, 7
"""The least width for a picture beside its window, and the least height for one above it."""


class Matrix(Struct, frozen=True, eq=False, dict=True):
    title: str
    values: Array
    gradient: bool = False
    """Whether its numbers are colored by sign."""
    lit: NDArray[np.bool_] | None = None
    """The entries that take part, in any shape that broadcasts: so also rows, or columns."""
    cursor: Shape | None = None
    """The chosen entry. The window follows it, or else the first that is lit."""
    anchor: Shape | None = None
    """An entry for the window to follow in place of the first that is lit."""
    upright: bool = False
    """Whether a vector is a column."""
    pictured: bool = True
    """Whether a window of numbers has a picture of the whole to go with it."""
    veiled: bool = False
    """Whether its numbers are a question that is still open."""

    @cached_property
    def focus(self) -> Shape:
        if (followed := self.anchor if self.cursor is None else self.cursor) is not None:
            return followed
        shape = np.shape(self.values)
        first = 0 if self.lit is None else np.broadcast_to(self.lit, shape).argmax()
        return tuple(map(int, np.unravel_index(first, shape)))

    @cached_property
    def plane(self) -> Array:
        plane = np.atleast_2d(np.asarray(self.values, float)[self.focus[:-2]])
        return self._turned(np.zeros(plane.shape) if self.veiled else plane)

    @cached_property
    def scale(self) -> float:
        return largest(self.plane)

    def _turned(self, plane: NDArray[Any]) -> NDArray[Any]:
        return plane.T if self.upright else plane

    @cached_property
    def lights(self) -> NDArray[np.bool_]:
        """Which entries of the plane are lit."""
        lit = np.broadcast_to(False if self.lit is None else self.lit, np.shape(self.values))
        return self._turned(np.atleast_2d(lit[self.focus[:-2]]))

    @property
    def place(self) -> Shape:
        """The row and the column of the focus in the plane."""
        return (*self.focus, 0) if self.upright else (0, 0, *self.focus)[-2:]


class _Parts(NamedTuple):
    """Where the picture and the numbers are. Either may be missing."""

    picture: Box | None
    numbers: Box | None
    window: Box
    """The entries that the numbers show."""
    cell: int = _CELL


def entry_text(value: float, scale: float, cell: int = _CELL) -> str:
    """An entry of an array whose largest is `scale`. Where it can, the points line up."""
    if value == 0:
        return "0".rjust(cell)
    if 10.0 ** (4 - cell) <= scale < 10.0 ** (cell - 2):
        decimals = max(0, cell - 2 - len(f"{scale:.{cell - 3}f}".partition(".")[0]))
        if len(text := f"{value:.{decimals}f}") <= cell:
            return text.rjust(cell)
    return squeeze(value, cell).rjust(cell)


def _window(matrix: Matrix, x: int, y: int, width: int, height: int) -> tuple[Box, Box]:
    """The cells and the entries of as many numbers as fit, inside their positions."""
    (rows, columns), (row, column) = matrix.plane.shape, matrix.place
    margin = len(str(rows - 1)) * (rows > 1)
    across = max(1, min(columns, (width - margin) // (_CELL + 1)))
    down = max(1, min(rows, height - 1))
    left = max(0, min(column - across // 2, columns - across))
    top = max(0, min(row - down // 2, rows - down))
    return Box(x + margin, y + 1, across * (_CELL + 1), down), Box(left, top, across, down)


def _picture(matrix: Matrix, width: int, height: int, palette: Palette) -> Box:
    """Whole cells for each entry where there is room. A row and a column go to the ticks."""
    rows, columns = matrix.plane.shape
    width, height = max(1, width - 1), max(1, height - 1)
    if rows <= height and 2 * columns <= width:
        return Box(1, 1, 2 * columns, rows)
    across = columns * max(1, min(width, 8) // columns)
    return Box(1, 1, min(across, width), min(-(-rows // pixel_rows(palette)), height))


def _parts(matrix: Matrix, width: int, height: int, palette: Palette) -> _Parts:
    rows, columns = matrix.plane.shape
    whole = Box(0, 0, columns, rows)
    for cell in (_CELL, _CELL - 1):
        if rows < height and columns * (cell + 1) <= width:
            return _Parts(None, Box(0, 1, columns * (cell + 1), rows), whole, cell)
    if not matrix.pictured:
        return _Parts(None, *_window(matrix, 0, 1, width, height - 1))
    if width >= _BESIDE and (rows > 1 or height < 5):
        picture = _picture(matrix, min(width // 2, width - 19), height - 1, palette)
        x = picture.width + 3
        return _Parts(picture, *_window(matrix, x, 1, width - x, height - 1))
    if matrix.cursor is None and matrix.lit is None and rows > 1:
        return _Parts(_picture(matrix, width, height - 1, palette), None, Box(0, 0, 0, 0))
    if height >= (_ABOVE if rows > 1 else 5):
        picture = _picture(matrix, width, max(2, (height - 1) // 2), palette)
        y = picture.height + 2
        return _Parts(picture, *_window(matrix, 0, y, width, height - y))
    return _Parts(None, *_window(matrix, 0, 1, width, height - 1))


def _heading(matrix: Matrix, parts: _Parts, width: int) -> tuple[str, str, int]:
    """The name, the notes that fit after it, and the width of the whole."""
    picture, numbers, scale = parts.picture, parts.numbers, matrix.scale
    leading = "".join(f"{i}, " for i in matrix.focus[:-2])
    leading = leading if np.size(matrix.values) > matrix.plane.size else ""
    notes = [shape_text(np.shape(matrix.values)), f"at [{leading}:, :]" if leading else ""]
    if picture and np.isfinite(scale) and not matrix.veiled:
        notes.append(f"±{squeeze(scale, 5)}")
    name, note = shorten(matrix.title, width - 1), ""
    for more in filter(None, notes):
        note += f" {more}" if 2 + cell_len(name + note + more) <= width else ""
    right = max(1 + cell_len(name + note), *(b.x + b.width for b in (picture, numbers) if b))
    return name, note, min(width, right)


def matrix_width(matrix: Matrix, width: int, height: int, palette: Palette) -> int:
    """That of `draw_matrix`, without the cost of drawing."""
    return max(0, _heading(matrix, _parts(matrix, width, height, palette), width)[2])


def draw_matrix(matrix: Matrix, width: int, height: int, palette: Palette) -> Canvas:
    """A canvas that is no larger than it needs to be, nor than `width` by `height`."""
    parts, scale = _parts(matrix, width, height, palette), matrix.scale
    picture, numbers = parts.picture, parts.numbers
    name, note, right = _heading(matrix, parts, width)
    bottom = max(picture.y + picture.height + 1 if picture else 0, sum((numbers or ())[1::2]))
    canvas = Canvas(right, min(height, bottom))
    canvas.write(1, 0, [(name, Ink.STRONG), (note, Ink.DIM)])
    if picture:
        _draw_picture(canvas, matrix, picture, parts.window, scale, palette)
    if numbers and numbers.x + numbers.width <= width:  # a number cut short is another number
        _draw_numbers(canvas, matrix, numbers, parts, palette.shaded)
    return canvas


def _draw_numbers(canvas: Canvas, matrix: Matrix, box: Box, parts: _Parts, shaded: bool) -> None:
    window, cell, scale = parts.window, parts.cell, matrix.scale
    placed = box.y > 1  # only a window needs its positions beside it
    cursor = None if matrix.cursor is None else matrix.place
    for i in range(window.y, window.y + window.height):
        y = box.y + i - window.y
        if placed and len(matrix.plane) > 1:
            canvas.put(box.x - len(str(i)), y, str(i), Ink.FAINT)
        for j in range(window.x, window.x + window.width):
            x, value = box.x + (j - window.x) * (cell + 1), float(matrix.plane[i, j])
            if placed and i == window.y and not matrix.upright:
                canvas.put(x + 1, y - 1, str(j).rjust(cell), Ink.FAINT)
            ink: int = signed(value) if matrix.gradient else Ink.TEXT
            text = entry_text(value, scale, cell)
            if matrix.veiled:
                text = ("?" if (i, j) == matrix.place else "·").rjust(cell)
            if (i, j) == cursor:
                canvas.put(x, y, "▸", Ink.ACTIVE)
                canvas.put(x + 1, y, text, Ink.PAPER + BOLD, Ink.ACTIVE)
            elif matrix.lights[i, j]:
                # Where a shade joins them, one mark serves a run, and the numbers stay apart.
                joined = shaded and j > window.x and matrix.lights[i, j - 1]
                mark = " " if joined else "▸"
                canvas.write(x, y, [(mark, Ink.ACTIVE), (text, ink + BOLD)], Ink.PANEL)
            else:
                canvas.put(x + 1, y, text, ink if math.isfinite(value) else Ink.BAD)


def _draw_picture(
    canvas: Canvas, matrix: Matrix, box: Box, window: Box, scale: float, palette: Palette
) -> None:
    """Ticks at its left and under it mark the window, and more heavily what is lit or chosen."""
    pixels = pooled(matrix.plane, box.height * pixel_rows(palette), box.width)
    canvas.paste(draw_pixels(pixels, scale, palette), box.x, box.y)
    for axis, cells, first, size, marks in (
        (0, box.height, window.y, window.height, " │┃"),
        (1, box.width, window.x, window.width, " ─━"),
    ):
        weights = np.zeros(matrix.plane.shape[axis], np.intp)
        weights[first : first + size] = 1
        weights[matrix.lights.any(axis=1 - axis)] = 2
        if matrix.cursor is not None:
            weights[matrix.place[axis]] = 2
        weights = np.maximum.reduceat(weights, spread(len(weights), cells))
        ticks = Canvas(cells, 1) if axis else Canvas(1, cells)
        ticks.chars.flat[:] = codes(marks)[weights]
        ticks.ink.flat[:] = np.where(weights == 2, Ink.ACTIVE, Ink.DIM)
        canvas.paste(ticks, *((box.x, box.y + box.height) if axis else (box.x - 1, box.y)))


def entry_at(
    matrix: Matrix, width: int, height: int, palette: Palette, x: int, y: int
) -> Shape | None:
    """The entry that `draw_matrix` puts at (x, y)."""
    picture, numbers, window, cell = _parts(matrix, width, height, palette)
    rows, columns = matrix.plane.shape
    if numbers and numbers.contains(x, y):
        place = window.y + y - numbers.y, window.x + (x - numbers.x) // (cell + 1)
    elif picture and picture.contains(x, y):
        place = (y - picture.y) * rows // picture.height, (x - picture.x) * columns // picture.width
    else:
        return None
    if matrix.upright:
        return place[:1]
    return (*matrix.focus[:-2], *place[max(0, 2 - len(matrix.focus)) :])
