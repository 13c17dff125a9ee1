"""Lines, arrows and marks over a picture, which keeps its colors behind them."""

import math
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from backprop_tui.autodiff.graph import Array
from backprop_tui.views.canvas import Box, Canvas
from backprop_tui.views.palette import BANDS, Ink, Palette, band
from backprop_tui.views.raster import Whole, clipped, dots_along, dots_at, inside

Mark: TypeAlias = tuple[Array, str, int]
"""A place, a glyph and an ink."""

_BRAILLE = 0x2800
_BITS = (1, 8), (2, 16), (4, 32), (64, 128)
_FEW = 64
"""Up to so many dots, a loop is quicker than NumPy."""
_CELL = np.array([[2], [4]])
_RIGHT, _DOWN = np.array([[[1], [0]], [[0], [1]]])
ARROWS = "→↗↑↖←↙↓↘"
_STROKES = "─·│·"


def _octant(right: float, up: float) -> int:
    return round(math.atan2(up, right) / (math.pi / 4)) % 8


def arrow_glyph(right: float, up: float) -> str:
    """The nearest of eight arrows."""
    return ARROWS[_octant(right, up)]


class Sketch:
    """Draws in an area. Places are in dots, as `Frame.dots` gives them; NaN lifts the pen.

    What is drawn later takes a cell for itself. Without braille, a line is a glyph to a cell.
    Of 16 colors no ink shows on the strong ones, so a sketch that `clears` leaves bare paper there.
    """

    def __init__(
        self, canvas: Canvas, palette: Palette, area: Box | None = None, clears: bool = True
    ) -> None:
        x, y, width, height = area or (0, 0, canvas.width, canvas.height)
        self._chars, self._ink, self._paper = canvas.cells[:, y : y + height, x : x + width]
        # A cell that a block mostly fills has that block's color behind whatever replaces it.
        covered = (self._chars >= ord("▄")) & (self._chars <= ord("▋"))
        self._ground = np.where(covered, self._ink, self._paper)
        if clears and palette.depth == "16":
            plain = (self._ground >= band(0)) & (self._ground < band(8 if palette.dark else 11))
            self._ground[~plain] = Ink.PAPER
        # Dots that belong to the picture stay lit among those of a line, unless they are faint.
        kept = (self._chars >> 8 == _BRAILLE >> 8) & (self._ink > Ink.FAINT)
        self._dots = (self._chars * kept).astype(np.uint8)
        self._size = _CELL * [[width], [height]]
        self._braille = palette.braille

    def cell(self, dot: Array) -> tuple[int, int] | None:
        """The row and column of one place, if it is in view."""
        (x, y), (height, width) = dot.tolist(), self._chars.shape
        if not (0 <= x <= 2 * width and 0 <= y <= 4 * height):
            return None
        return min(int(y / 4), height - 1), min(int(x / 2), width - 1)

    def mark(self, dot: Array, glyph: str, ink: int) -> None:
        if cell := self.cell(dot):
            self._set(*cell, ord(glyph), ink)

    def label(self, dot: Array, text: str, ink: int) -> None:
        """Text of one cell a character, around a place."""
        if cell := self.cell(dot):
            self.write(cell[0], cell[1] - len(text) // 2, text, ink)

    def write(self, row: int, column: int, text: str, ink: int) -> None:
        """The same from a cell on, moved left if it would not fit."""
        width = self._chars.shape[1]
        columns = np.arange(min(len(text), width)) + max(0, min(column, width - len(text)))
        self._set(row, columns, list(map(ord, text[:width])), ink)

    def clear_beside(self, dot: Array) -> None:
        """Blank the glyphs of the map to the left and right of a place, so that it stands out."""
        if cell := self.cell(dot):
            self._chars[cell[0], max(0, cell[1] - 1) : cell[1] + 2] = ord(" ")

    def clear_along(self, dots: Array) -> None:
        """The same, beside a whole line."""
        columns, rows = dots_along(dots, self._size) // _CELL
        for shift in (-1, 0, 1):
            self._chars[rows, (columns + shift).clip(0, self._chars.shape[1] - 1)] = ord(" ")

    def on_high_ground(self, ink: int, other: int) -> None:
        """What was drawn in `ink` takes the `other` on the upper bands."""
        high = (self._paper >= band(BANDS // 2 + 1)) & (self._paper < band(BANDS))
        self._ink[high & (self._ink == ink)] = other

    def marks(self, dots: Array, glyph: str, ink: int) -> None:
        if dots.shape[1] <= _FEW // 4:
            for dot in dots.T:
                self.mark(dot, glyph, ink)
        else:
            columns, rows = dots_at(dots[:, inside(dots, self._size)], self._size) // _CELL
            self._set(rows, columns, ord(glyph), ink)

    def line(self, dots: Array, ink: int, every: int = 1, glyph: str = "·") -> None:
        """Join the places. `every` 3 lights a third of the dots; `glyph` stands in for braille."""
        if dots.shape[1] > 1:
            every *= 1 if self._braille or every == 1 else 2
            self.light(dots_along(dots, self._size)[:, ::every], ink, glyph)

    def path(self, dots: Array, ink: int) -> None:
        """A line of double width. Where it turns back it is thin, or a zigzag would be a blot."""
        if dots.shape[1] < 2 or not self._braille:
            return self.line(dots, ink, glyph="•")
        lit = dots_along(dots, self._size)
        moves = dots[:, 1:] - dots[:, :-1]
        back = (moves[:, 1:] * moves[:, :-1]).sum(axis=0) < -1  # less is too small to see
        wide = lit
        if back.any():
            smooth = dots.copy()
            smooth[:, 1:-1][:, back] = np.nan
            wide = dots_along(smooth, self._size)
        wide = np.maximum(np.concatenate((wide - _RIGHT, wide - _DOWN), axis=1), 0)
        return self.light(np.concatenate((lit, wide), axis=1), ink)

    def light(self, dots: Whole, ink: int, glyph: str = "·") -> None:
        """Light these whole dots."""
        if self._braille and dots.shape[1] <= _FEW:
            few: dict[tuple[int, int], int] = {}
            for x, y in dots.T.tolist():
                few[y >> 2, x >> 1] = few.get((y >> 2, x >> 1), _BRAILLE) | _BITS[y & 3][x & 1]
            for cell, mask in few.items():
                self._set(*cell, mask | self._dots.item(cell), ink)
            return
        xs, ys = dots
        rows, columns = ys >> 2, xs >> 1
        if self._braille:
            masks = self._dots.copy()
            np.bitwise_or.at(masks, (rows, columns), np.array(_BITS, np.uint8)[ys & 3, xs & 1])
            self._set(rows, columns, masks[rows, columns] + np.uint32(_BRAILLE), ink)
        else:
            self._set(rows, columns, ord(glyph), ink)

    def stroke(self, start: Array, end: Array, ink: int) -> None:
        """One straight line."""
        right, down = (end - start).tolist()
        if math.isfinite(right + down):
            self.line(np.array([start, end]).T, ink, glyph=_STROKES[_octant(right, -down) % 4])

    def arrow(self, start: Array, run: Array, ink: int) -> list[Mark]:
        """Draw a shaft, cut short at the edge. Returns its head, if any, to be marked on top.

        The head stays out of the cell that the arrow starts in.
        """
        length = math.hypot(*run)
        if not 1 <= length < math.inf or not (home := self.cell(start)):
            return []
        end = start + run
        while self.cell(end) == home:
            end = end + run / length
        if not self.cell(end):
            end = clipped(start[:, None], end[:, None], 0, self._size)[1][:, 0]
        self.stroke(start, end, ink)
        return [(end, arrow_glyph(run[0], -run[1]), ink)]

    def beyond(self, dot: Array, ink: int, glyphs: str = "▶▲◀▼") -> None:
        """Point from the nearest edge to a place out of view."""
        if self.cell(dot):
            return
        edge = np.minimum(np.maximum(dot, 0), self._size[:, 0])
        right, down = (dot - edge).tolist()
        if abs(right) + abs(down) > 0:
            side = (0 if right > 0 else 2) if abs(right) > abs(down) else (3 if down > 0 else 1)
            self.mark(edge, glyphs[side], ink)

    def exits(self, dots: Array, ink: int) -> None:
        """Mark the last few places where a line leaves the view."""
        seen = inside(dots, self._size)
        if seen.all():
            return
        for k in np.flatnonzero(seen[:-1] & ~seen[1:])[-3:]:
            for edge in clipped(dots[:, k : k + 1], dots[:, k + 1 : k + 2], 0, self._size)[1].T:
                self.beyond(edge + 1e-3 * np.sign(dots[:, k + 1] - edge), ink, "▷△◁▽")

    def _set(self, rows: Whole | int, columns: Whole | int, chars: ArrayLike, ink: int) -> None:
        cells = rows, columns
        self._chars[cells], self._ink[cells], self._paper[cells] = chars, ink, self._ground[cells]
