"""The widget that shows a canvas, and sends the terminal only the cells that have changed."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from operator import itemgetter
from typing import Any

import numpy as np
from rich.cells import set_cell_size
from rich.segment import Segment
from textual.app import App
from textual.geometry import Region
from textual.strip import Strip
from textual.widget import Widget

from backprop_tui.views.canvas import Canvas
from backprop_tui.views.glyphs import FIRST_MARKED, WIDE_TAIL, as_text, is_wide
from backprop_tui.views.palette import Palette

_TAIL = chr(WIDE_TAIL)
_UNKNOWN = 0xFFFF_FFFF  # no ink, so it differs from whatever is drawn


def _runs(canvas: Canvas, wanted: np.ndarray) -> Iterator[tuple[int, int, str, int, int]]:
    """(x, y, text, ink, paper) for each stretch of `wanted` cells that look alike."""
    places = np.flatnonzero(wanted)
    chars, ink, paper = (layer.ravel()[places] for layer in canvas.cells)
    starts = np.ones(len(places), dtype=bool)
    starts[1:] = (np.diff(places) > 1) | (ink[1:] != ink[:-1]) | (paper[1:] != paper[:-1])
    first = np.flatnonzero(starts | (places % canvas.width == 0))
    text, ends = str(chars.astype("<u4").tobytes(), "utf-32-le"), [*first[1:].tolist(), len(places)]
    columns = (
        first.tolist(),
        ends,
        places[first].tolist(),
        ink[first].tolist(),
        paper[first].tolist(),
    )
    for start, end, place, color, ground in zip(*columns, strict=False):
        y, x = divmod(place, canvas.width)
        yield x, y, text[start:end], color, ground


@lru_cache(maxsize=4096)
def _codes(palette: Palette, ink: int, paper: int) -> tuple[str, str, str]:
    """The terminal's codes for a look: its weight, its color and its background."""
    style = palette.style(ink, paper)
    weight = ("1" if style.bold else "22") + (
        "" if palette.colored else ";7" if style.reverse else ";27"
    )
    color = ";".join(style.color.get_ansi_codes()) if style.color else ""
    ground = ";".join(style.bgcolor.get_ansi_codes(foreground=False)) if style.bgcolor else ""
    return weight, color, ground


def _spelled(cells: str, x: int) -> str:
    """Some terminals give a vowel sign no cell, so its two are cleared, and the cursor is set."""
    return "".join(
        f"  \x1b[{at}G{as_text(c)}\x1b[{at + 2}G"
        if ord(c) >= FIRST_MARKED and is_wide(ord(c))
        else as_text(c)
        for at, c in enumerate(cells, x + 1)
    )


def difference(
    before: Canvas, after: Canvas, palette: Palette, covered: Iterable[Region] = ()
) -> str:
    """What a terminal that shows `before` must be sent to show `after`, outside `covered`."""
    changed = (before.chars != after.chars) | (before.paper != after.paper)
    changed |= (before.ink != after.ink) & (after.chars != ord(" "))  # a blank shows no ink
    # The two cells of a wide glyph go together.
    tails = (after.chars[:, 1:] == WIDE_TAIL) | (before.chars[:, 1:] == WIDE_TAIL)
    changed[:, :-1] |= changed[:, 1:] & tails
    changed[:, 1:] |= changed[:, :-1] & tails
    for x, y, width, height in covered:
        changed[y : y + height, x : x + width] = False
    if not changed.any():
        return ""
    sent, cursor, look = [], (-1, -1), ("", "", "")
    marked = after.chars.max() >= FIRST_MARKED
    asked = None
    # One look after another: moving the cursor takes half the bytes that a color does.
    for x, y, text, ink, paper in sorted(_runs(after, changed), key=itemgetter(4, 3)):
        if y != cursor[1] or x < cursor[0]:
            sent.append(f"\x1b[{y + 1};{x + 1}H")
        elif x > cursor[0]:
            sent.append(f"\x1b[{x - cursor[0]}C".replace("[1C", "[C"))
        blank = not text.strip(" ")
        if asked != (ink, paper, blank):
            asked, codes = (ink, paper, blank), _codes(palette, ink, paper)
            if palette.colored and blank:
                codes = (*look[:2], codes[2])
        if codes != look:
            new = ";".join([code for code, old in zip(codes, look, strict=True) if code != old])
            sent.append(f"\x1b[{new}m")
        sent.append(_spelled(text, x) if marked else text.replace(_TAIL, ""))
        cursor, look = (x + len(text), y), codes
    return "".join(sent) + "\x1b[0m"


def boxes(app: App[Any]) -> list[Region]:
    """The cells that dialogs cover."""
    regions = (box.region for dialog in app.screen_stack[1:] for box in dialog.children)
    return [inside for box in regions if (inside := box.intersection(app.size.region))]


class Board(Widget):
    """Textual's own repaint starts each row at the widget's left edge, and spells out every cell's
    whole style, which costs several times the bytes. So the board keeps track of the terminal."""

    ALLOW_SELECT = False

    def __init__(self, palette: Palette) -> None:
        super().__init__()
        self.canvas, self.palette = Canvas(0, 0), palette
        self._sent = Canvas(0, 0)

    def show(self, canvas: Canvas, palette: Palette) -> str:
        """Take `canvas`. Returns what to send."""
        if palette != self.palette or canvas.cells.shape != self._sent.cells.shape:
            self._sent = canvas.copy()
            self.forget()
        self.canvas, self.palette = canvas, palette
        return self.catch_up()

    def forget(self, region: Region | None = None) -> None:
        """These cells, or all, no longer show what was sent."""
        x, y, width, height = region or (0, 0, self._sent.width, self._sent.height)
        self._sent.paper[y : y + height, x : x + width] = _UNKNOWN

    def catch_up(self) -> str:
        """What to send, for the terminal to show the canvas around the dialogs."""
        covered = boxes(self.app)
        changes = difference(self._sent, self.canvas, self.palette, covered)
        self._sent.cells[:] = self.canvas.cells
        for box in covered:
            self.forget(box)
        return changes

    def render_lines(self, crop: Region) -> list[Strip]:
        """Textual asks for these whenever a dialog opens or closes, and none of them is sent."""
        return [Strip.blank(crop.width)] * crop.height

    def segments(self) -> Iterator[Segment]:
        """The canvas, for Rich."""
        whole = np.ones(self.canvas.chars.shape, dtype=bool)
        for x, _, text, ink, paper in _runs(self.canvas, whole):
            words = set_cell_size(as_text(text), len(text))  # Rich's widths may not be ours
            yield Segment(words, self.palette.style(ink, paper))
            if x + len(text) == self.canvas.width:
                yield Segment.line()
