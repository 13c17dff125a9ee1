"""The column beside a picture: read-outs, notes, and what its marks mean."""

from collections.abc import Iterable
from typing import NamedTuple

from backprop_tui.views.canvas import Canvas, shorten_name
from backprop_tui.views.palette import Ink


class Row(NamedTuple):
    """Words at the left, and a value at the right. With neither, it is a gap."""

    words: str = ""
    value: str = ""
    ink: int = Ink.DIM
    value_ink: int = Ink.STRONG
    mark: tuple[str, int] | tuple[str, int, int] | None = None
    """Before the words: a glyph, its ink and perhaps its paper."""


def draw_rows(rows: Iterable[Row], width: int, height: int) -> Canvas:
    canvas = Canvas(width, height)
    for y, (words, value, ink, value_ink, mark) in enumerate(rows):
        x = canvas.put(0, y, *mark) + 1 if mark else 0
        canvas.put(x, y, shorten_name(words, width - x - len(value) - bool(value)), ink)
        canvas.put(width - len(value), y, value, value_ink)
    return canvas
