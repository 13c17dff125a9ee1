"""A rectangle of cells, which every view draws on."""

from __future__ import annotations

from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from backprop_tui.views.glyphs import WIDE_TAIL, as_text, cell_len, in_cells, is_wide
from backprop_tui.views.palette import Ink

Span: TypeAlias = str | tuple[str, int]
"""Text, alone or with its ink."""

_FIRST_CJK = 0x2E80


class Box(NamedTuple):
    """A rectangle, in cells."""

    x: int
    y: int
    width: int
    height: int

    def contains(self, x: int, y: int) -> bool:
        return 0 <= x - self.x < self.width and 0 <= y - self.y < self.height


class Canvas:
    """Three arrays, indexed [row, column]: a character's code point, its ink and its paper.

    Inks are meanings, and only the palette knows their colors. Drawing clips at the edges, and
    text is made printable, so any text is safe here.
    """

    __slots__ = ("cells", "chars", "height", "ink", "paper", "width")

    def __init__(self, width: int, height: int, paper: int = Ink.PAPER) -> None:
        self.width, self.height = max(0, width), max(0, height)
        self.cells = np.empty((3, self.height, self.width), dtype=np.uint32)
        self.chars, self.ink, self.paper = self.cells
        self.chars[:], self.ink[:], self.paper[:] = ord(" "), Ink.TEXT, paper

    def copy(self) -> Canvas:
        twin = Canvas(self.width, self.height)
        twin.cells[:] = self.cells
        return twin

    def put(self, x: int, y: int, text: str, ink: int = Ink.TEXT, paper: int | None = None) -> int:
        """Write one line of text from (x, y). Returns the column after it."""
        cells = codes(text)
        end = x + len(cells)
        if x < 0 or end > self.width:
            cells, x = cells[max(0, -x) : max(0, self.width - x)], max(0, x)
        if 0 <= y < self.height:
            place = y, slice(x, x + len(cells))
            self.chars[place], self.ink[place] = cells, ink
            if paper is not None:
                self.paper[place] = paper
        return end

    def write(self, x: int, y: int, spans: Iterable[Span], paper: int | None = None) -> int:
        """Write spans one after another. Returns the column after them."""
        for span in spans:
            text, ink = (span, Ink.TEXT) if isinstance(span, str) else span
            x = self.put(x, y, text, ink, paper)
        return x

    def paste(self, other: Canvas, x: int, y: int) -> None:
        """Copy `other` in, with its top left corner at (x, y)."""
        left, top = max(x, 0), max(y, 0)
        right, bottom = min(x + other.width, self.width), min(y + other.height, self.height)
        if left < right and top < bottom:
            shown = other.cells[:, top - y : bottom - y, left - x : right - x]
            self.cells[:, top:bottom, left:right] = shown

    def mend(self) -> None:
        """Blank each half of a wide glyph whose other half was clipped or drawn over."""
        tails = self.chars == WIDE_TAIL
        if tails.any() or self.chars.max(initial=0) >= _FIRST_CJK:
            wide = [code for code in set(self.chars.flat) if is_wide(int(code))]
            heads = np.isin(self.chars, wide)
            whole = heads[:, :-1] & tails[:, 1:]
            heads[:, :-1] &= ~whole
            tails[:, 1:] &= ~whole
            self.chars[heads | tails] = ord(" ")

    def fill(self, glyphs: str, picks: NDArray[np.integer]) -> Canvas:
        """Give each cell the one of `glyphs` that it picks."""
        self.chars[:] = codes(glyphs)[picks]
        return self

    def line(self, y: int) -> str:
        """One row, a character for each cell."""
        return str(self.chars[y].astype("<u4").tobytes(), "utf-32-le")

    def __str__(self) -> str:
        return "\n".join(as_text(self.line(y)).rstrip() for y in range(self.height))


def width_of(spans: Iterable[Span]) -> int:
    return sum(cell_len(span if isinstance(span, str) else span[0]) for span in spans)


def shorten(text: str, width: int) -> str:
    """`text`, cut with an ellipsis if it is wider than `width` cells."""
    if cell_len(text) <= width:
        return text
    return chop(text, width - 1) + "…" if width > 0 else ""


def chop(text: str, width: int) -> str:
    """As much of `text` as fits in `width` cells. A letter keeps its marks."""
    if text.isascii():
        return text[:width]
    cells = in_cells(text)
    return as_text(cells[: width - (cells[width : width + 1] == chr(WIDE_TAIL))])


def name_width(name: str, room: int) -> int:
    """The cells to give a name: `room`, or more if an entry's first letter and index need it."""
    _, bracket, index = name.partition("[")
    return min(cell_len(name), max(room, cell_len(index) + 3 if bracket else 0))


def shorten_name(name: str, width: int) -> str:
    """Like `shorten`, but an entry keeps its index, which is all that tells it from the next."""
    array, bracket, index = name.partition("[")
    room = width - cell_len(bracket + index)
    return shorten(array, room) + bracket + index if room >= 0 else shorten(name, width)


@lru_cache(maxsize=512)
def codes(text: str) -> NDArray[np.uint32]:
    """A code point for each cell. Kept, since most of a frame's texts were in the one before."""
    if not (text.isascii() and text.isprintable()):
        text = in_cells(text)
    return np.frombuffer(text.encode("utf-32-le"), dtype="<u4")
