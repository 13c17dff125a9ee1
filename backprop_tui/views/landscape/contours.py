"""Contour lines over a map, each with its level."""

import re
from collections.abc import Sequence

import numpy as np

from backprop_tui.text import brief
from backprop_tui.views.canvas import Canvas
from backprop_tui.views.landscape.bands import NO_BAND, Bands
from backprop_tui.views.landscape.blocks import by_cell
from backprop_tui.views.landscape.sketch import Sketch
from backprop_tui.views.palette import BANDS, Ink, Palette
from backprop_tui.views.raster import Whole

ROOMY = 1_200
"""A map of so many cells has contour lines, and one of twice as many has more."""
_FEW, _MANY = range(6, BANDS, 4), range(4, BANDS, 2)
"""Lines have the paper's color, so that none is taken for a path. The lowest bands hide that."""


def draw_contours(picture: Canvas, bands: Bands, levels: Sequence[float], palette: Palette) -> None:
    down, across = len(bands) // picture.height // 4, bands.shape[1] // picture.width // 2
    dots = np.pad(bands[down // 2 :: down, across // 2 :: across], 1, mode="edge")
    sides = dots[:-2, 1:-1], dots[2:, 1:-1], dots[1:-1, :-2], dots[1:-1, 2:]
    here, highest = dots[1:-1, 1:-1], np.maximum.reduce(sides)
    highest[highest == NO_BAND] = 0
    ranks = _MANY if picture.chars.size >= 2 * ROOMY else _FEW
    ranks = ranks if palette.colored else range(0, BANDS, 2)
    lines = [np.array(np.nonzero((here <= rank) & (highest > rank))[::-1]) for rank in ranks]
    if palette.colored:  # on a steep wall, a line would hide the bands and tell no more
        cells = by_cell(here, picture.width, 4)
        gentle = cells.max(axis=2) - cells.min(axis=2) < 4
        lines = [line[:, gentle[line[1] >> 2, line[0] >> 1]] for line in lines]
    sketch = Sketch(picture, palette, clears=False)
    sketch.light(np.concatenate(lines, axis=1), Ink.PAPER)
    for rank, line in zip(ranks, lines, strict=True):
        if float(text := brief(levels[rank], 3)) == float(f"{levels[rank]:.9g}"):
            _label(
                picture, sketch, line, text, Ink.TEXT if rank < 9 or not palette.dark else Ink.PAPER
            )


def _label(picture: Canvas, sketch: Sketch, line: Whole, text: str, ink: int) -> None:
    """Write `text` on the line, where that runs most nearly level and no other label is near."""
    size = len(text)
    crossed = np.zeros((picture.height, picture.width + 1), np.intp)
    crossed[line[1] >> 2, (line[0] >> 1) + 1] = 1
    taken = (picture.chars < 128) & (picture.chars != ord(" "))
    crossed[:, 1:] -= 100 * taken
    sums = crossed.cumsum(axis=1)
    covered = (sums[:, size + 2 :] - sums[:, : -size - 2])[1:-1]
    if covered.size and covered.max() >= min(3, size):
        row, column = divmod(int(covered.argmax()), covered.shape[1])
        sketch.write(row + 1, column + 1, text, ink)


def drop_broken_labels(picture: Canvas, canvas: Canvas, x: int, y: int) -> None:
    """`canvas` has the picture at (x, y), and lines over it. Part of a number would be another."""
    if picture.chars.size < ROOMY:
        return
    shown = canvas.chars[y : y + picture.height, x : x + picture.width]
    written = (picture.chars > ord(" ")) & (picture.chars < 128)
    for row in np.flatnonzero((written & (shown != picture.chars)).any(axis=1)).tolist():
        for label in re.finditer(r"-?\d[\d.e-]*", picture.line(row)):
            cells = row, slice(*label.span())
            if not (kept := shown[cells] == picture.chars[cells]).all():
                shown[cells][kept] = ord(" ")
