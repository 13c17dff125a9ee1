"""Pictures in half blocks: two square pixels to a cell."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from backprop_tui.views.canvas import Canvas
from backprop_tui.views.palette import BANDS, BOLD, SHADES, Ink, Palette, band, shade

Inks: TypeAlias = NDArray[np.intp]

UNDEFINED = int(Ink.FAINT)
"""The ink of a pixel that has no value. It is drawn hatched."""
HATCH = "╱"

_RAMP = "  ..--::==++**##"
_SIGNS = "=--. .++#"
_GLYPHS = np.full(BOLD, ord(" "), dtype=np.uint32)
_GLYPHS[band(0) : band(BANDS)] = list(map(ord, _RAMP))
_GLYPHS[shade(0) : shade(SHADES)] = list(map(ord, _SIGNS))


def half_blocks(inks: Inks, palette: Palette) -> Canvas:
    """A canvas half as tall as `inks`. Without color, bands and shades become glyphs.

    Each cell's paper is its lower pixel, so whatever is written over it keeps a fitting ground.
    """
    upper, lower = inks[0::2], inks[1::2]
    canvas = Canvas(inks.shape[1], len(lower))
    if palette.colored:
        split = upper != lower
        canvas.chars[split], canvas.ink[split], canvas.paper[:] = ord("▀"), upper[split], lower
    else:
        canvas.chars[:] = _GLYPHS[np.maximum(upper, lower)]
    missing = (upper == UNDEFINED) | (lower == UNDEFINED)
    if missing.any():
        canvas.cells[:, missing] = np.array([[ord(HATCH)], [Ink.FAINT], [Ink.PAPER]])
    return canvas
