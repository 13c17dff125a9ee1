"""How a network's views show signed amounts, classes, and numbers in little room."""

import math
from collections.abc import Sequence

import numpy as np

from backprop_tui.autodiff.graph import Array
from backprop_tui.text import number
from backprop_tui.views.canvas import Canvas, Span, shorten, width_of
from backprop_tui.views.landscape.picture import UNDEFINED, Inks, half_blocks
from backprop_tui.views.palette import SHADES, Ink, Palette, series, shade

MOST_CLASSES = 7
"""That a picture can tell apart."""
DEAD = "✗"
_GLYPHS = "○●▲■◇△□"
_INKS = (Ink.NEGATIVE, Ink.POSITIVE, series(4), series(1), series(2), series(3), series(6))


def class_mark(label: int, classes: int) -> tuple[str, int]:
    """Of two classes, the second is the one that a positive score favors. Ten become digits."""
    if classes <= MOST_CLASSES:
        return _GLYPHS[label], _INKS[label]
    return np.base_repr(label % 36, 36).lower(), _INKS[label % MOST_CLASSES]


@np.errstate(all="ignore")
def shaded(values: Array, scale: float) -> Inks:
    """The deepest shades are for ±`scale` and beyond."""
    middle = SHADES // 2
    levels = np.rint(np.clip(values / (scale or 1.0), -1, 1) * middle)
    inks = shade(middle) + np.nan_to_num(levels).astype(np.intp)
    return np.where(np.isfinite(values), inks, UNDEFINED)


def draw_shades(inks: Inks, palette: Palette) -> Canvas:
    """A picture of `shaded` inks. Where the faintest would be blank, dots show its extent."""
    canvas = half_blocks(inks, palette)
    if palette.depth in ("16", "none"):
        faint = np.abs(inks - shade(SHADES // 2)) <= 1
        faint = faint[0::2] & faint[1::2]
        canvas.chars[faint], canvas.ink[faint] = ord("·"), Ink.FAINT
    return canvas


def reach(values: Array) -> float:
    """The largest finite size."""
    return float(np.abs(values[np.isfinite(values)]).max(initial=0.0))


def fitted(value: float, width: int) -> str:
    """`value` with as many digits as fit, up to three, flush right."""
    for digits in (3, 2, 1):
        if len(text := number(value, digits)) <= width:
            return text.rjust(width)
    mantissa, _, exponent = f"{value:.0e}".partition("e")
    text = f"{mantissa}e{int(exponent)}" if math.isfinite(value) else str(value)
    return (text if len(text) <= width else "≈0" if abs(value) < 1 else "huge").rjust(width)


def draw_list(rows: Sequence[tuple[Sequence[Span], str]], width: int, height: int) -> Canvas:
    """A column beside a picture. Each row has words at the left, and a value at the right."""
    canvas = Canvas(width, height)
    for y, (spans, value) in enumerate(rows):
        *start, last = spans or [""]
        text, ink = (last, Ink.DIM) if isinstance(last, str) else last
        room = width - width_of(start) - len(value) - bool(value)
        canvas.write(0, y, [*start, (shorten(text, room), ink)])
        canvas.put(width - len(value), y, value, Ink.STRONG)
    return canvas
