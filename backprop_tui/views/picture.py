"""Pictures in half blocks: two square pixels to a cell."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from backprop_tui.views.canvas import Canvas, codes
from backprop_tui.views.palette import BANDS, BOLD, SHADES, Ink, Palette, band, shade

Inks: TypeAlias = NDArray[np.intp]

UNDEFINED = BOLD - 1
"""In place of the ink of a pixel that has no value. It is drawn hatched."""
HATCH = "╱"

_GLYPHS = np.full(BOLD, ord(" "), dtype=np.uint32)
_GLYPHS[band(0) : band(BANDS)] = codes("  ..--::==++**##")
_GLYPHS[shade(0) : shade(SHADES)] = codes("=--. .++#")


def halves(pixels: NDArray[Any], filler: int) -> tuple[NDArray[Any], NDArray[Any]]:
    """The upper and the lower pixel of each cell. An odd last row has `filler` under it."""
    if len(pixels) % 2:
        pixels = np.vstack([pixels, np.full_like(pixels[:1], filler)])
    return pixels[0::2], pixels[1::2]


def half_blocks(inks: Inks, palette: Palette) -> Canvas:
    """A canvas half as tall as `inks`. Without color, bands and shades become glyphs.

    Each cell's paper is its lower pixel, so whatever is written over it keeps a fitting ground.
    """
    upper, lower = halves(inks, Ink.PAPER)
    canvas = Canvas(inks.shape[1], len(lower))
    if palette.colored:
        split = upper != lower
        canvas.chars[split], canvas.ink[split], canvas.paper[:] = ord("▀"), upper[split], lower
    else:
        canvas.chars[:] = _GLYPHS[np.maximum(upper, lower)]
    return marked(canvas, (upper == UNDEFINED) | (lower == UNDEFINED))


def marked(canvas: Canvas, cells: NDArray[np.bool_], glyph: str = HATCH) -> Canvas:
    """With a faint `glyph` on bare paper in these cells."""
    if cells.any():
        canvas.cells[:, cells] = np.array([[ord(glyph)], [Ink.FAINT], [Ink.PAPER]])
    return canvas
