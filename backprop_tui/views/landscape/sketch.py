"""Lines, arrows and marks over a picture, which keeps its colors behind them."""

import math
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from backprop_tui.autodiff.graph import Array
from backprop_tui.views.canvas import Canvas
from backprop_tui.views.clipping import clipped
from backprop_tui.views.landscape.frame import Frame
from backprop_tui.views.palette import Ink, Palette

Whole: TypeAlias = NDArray[np.intp]
Mark: TypeAlias = tuple[Array, str, int]
"""A place, a glyph and an ink."""

_BRAILLE = 0x2800
_BITS = np.array([[1, 8], [2, 16], [4, 32], [64, 128]], dtype=np.uint8)
_CELL = np.array([[2], [4]])
_ARROWS = "→↗↑↖←↙↓↘"
_STROKES = "─·│·"
_MANY_DOTS = 4_000


def _octant(right: float, up: float) -> int:
    return round(math.atan2(up, right) / (math.pi / 4)) % 8


def arrow_glyph(right: float, up: float) -> str:
    """The nearest of eight arrows."""
    return _ARROWS[_octant(right, up)]


class Sketch:
    """Draws in a frame's area. Places are in dots, as `Frame.dots` gives them; NaN lifts the pen.

    What is drawn later takes a cell for itself. Without braille, a line is a glyph to a cell.
    """

    def __init__(self, canvas: Canvas, frame: Frame, palette: Palette) -> None:
        x, y, width, height = frame.area
        self._chars, self._ink, self._paper = canvas.cells[:, y : y + height, x : x + width]
        # A cell that a block mostly fills has that block's color behind whatever replaces it.
        covered = (self._chars >= ord("▄")) & (self._chars <= ord("█"))
        self._ground = np.where(covered, self._ink, self._paper)
        if palette.depth == "16":  # with so few colors, no ink shows on every band
            self._ground[:] = Ink.PAPER
        # Dots that belong to the picture stay lit among those of a line.
        self._dots = np.where(self._chars >> 8 == _BRAILLE >> 8, self._chars, 0).astype(np.uint8)
        self._size = _CELL * [[width], [height]]
        self._braille = palette.braille

    def inside(self, dots: Array) -> NDArray[np.bool_]:
        seen: NDArray[np.bool_] = ((dots >= 0) & (dots <= self._size)).all(axis=0)
        return seen

    def cell(self, dot: Array) -> tuple[int, int] | None:
        """The row and column of one place, if it is in view."""
        (x, y), (height, width) = dot.tolist(), self._chars.shape
        if not (0 <= x <= 2 * width and 0 <= y <= 4 * height):
            return None
        return min(int(y / 4), height - 1), min(int(x / 2), width - 1)

    def mark(self, dot: Array, glyph: str, ink: int) -> None:
        if cell := self.cell(dot):
            self._set(*cell, ord(glyph), ink)

    def clear_beside(self, dot: Array) -> None:
        """Blank the glyphs of the map to the left and right of a place, so that it stands out."""
        if cell := self.cell(dot):
            self._chars[cell[0], max(0, cell[1] - 1) : cell[1] + 2] = ord(" ")

    def marks(self, dots: Array, glyph: str, ink: int) -> None:
        columns, rows = self._whole(dots[:, self.inside(dots)]) // _CELL
        self._set(rows, columns, ord(glyph), ink)

    def line(self, dots: Array, ink: int, every: int = 1, glyph: str = "·") -> None:
        """Join the places. `every` 3 lights a third of the dots; `glyph` stands in for braille."""
        if dots.shape[1] < 2:
            return
        xs, ys = self._trace(dots)
        if every > 1:
            every *= 1 if self._braille else 2
            xs, ys = xs[::every], ys[::every]
        rows, columns = ys >> 2, xs >> 1
        if self._braille:
            masks = self._dots.copy()
            np.bitwise_or.at(masks, (rows, columns), _BITS[ys & 3, xs & 1])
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
            end = self._clipped(start[:, None], end[:, None])[1][:, 0]
        self.stroke(start, end, ink)
        return [(end, arrow_glyph(run[0], -run[1]), ink)]

    def beyond(self, dot: Array, ink: int, glyphs: str = "▶▲◀▼") -> None:
        """Point from the nearest edge to a place out of view."""
        edge = np.minimum(np.maximum(dot, 0), self._size[:, 0])
        right, down = (dot - edge).tolist()
        if abs(right) + abs(down) > 0:
            side = (0 if right > 0 else 2) if abs(right) > abs(down) else (3 if down > 0 else 1)
            self.mark(edge, glyphs[side], ink)

    def exits(self, dots: Array, ink: int) -> None:
        """Mark the last few places where a line leaves the view."""
        seen = self.inside(dots)
        if seen.all():
            return
        for k in np.flatnonzero(seen[:-1] & ~seen[1:])[-3:]:
            for edge in self._clipped(dots[:, k : k + 1], dots[:, k + 1 : k + 2])[1].T:
                self.beyond(edge + 1e-3 * np.sign(dots[:, k + 1] - edge), ink, "▷△◁▽")

    def _set(self, rows: Whole | int, columns: Whole | int, chars: ArrayLike, ink: int) -> None:
        cells = rows, columns
        self._chars[cells], self._ink[cells], self._paper[cells] = chars, ink, self._ground[cells]

    def _whole(self, dots: Array) -> Whole:
        whole: Whole = np.minimum(dots.astype(np.intp), self._size - 1)
        return whole

    def _clipped(self, starts: Array, ends: Array) -> tuple[Array, Array]:
        return clipped(starts, ends, 0, self._size)

    def _trace(self, dots: Array) -> Whole:
        """Every dot on the way, in order unless there are very many."""
        starts, ends = dots[:, :-1], dots[:, 1:]
        if not self.inside(dots).all():
            starts, ends = self._clipped(starts, ends)
        first, last = self._whole(starts), self._whole(ends)
        counts = np.abs(last - first).max(axis=0)
        if counts.sum() > _MANY_DOTS:  # a zigzag retraces its own strokes
            keys = (first[0] << 48) | (first[1] << 32) | (last[0] << 16) | last[1]
            kept = np.unique(keys, return_index=True)[1]
            first, last, counts = first[:, kept], last[:, kept], counts[kept]
        stroke = np.arange(len(counts)).repeat(counts)
        share = (np.arange(len(stroke)) - (counts.cumsum() - counts)[stroke]) / counts[stroke]
        between = first.take(stroke, axis=1) + (last - first).take(stroke, axis=1) * share + 0.5
        return np.concatenate((between.astype(np.intp), last[:, -1:]), axis=1)
