"""One picture in half blocks: pixels in grays, and signed amounts in blue and orange."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from backprop_tui.autodiff.graph import Array, Shape
from backprop_tui.views.canvas import Canvas
from backprop_tui.views.landscape.picture import HATCH, Inks
from backprop_tui.views.network.inks import reach
from backprop_tui.views.palette import SHADES, Ink, Palette, shade
from backprop_tui.views.shading import pooled, spread

_GRAYS = np.array([Ink.PANEL, Ink.FAINT, Ink.DIM, Ink.TEXT, Ink.STRONG])
_GRAY_STEPS = (0.2, 0.42, 0.64, 0.86)
_MIDDLE = SHADES // 2
_SIGNED = np.array([
    Ink.NEGATIVE, *map(shade, range(_MIDDLE)), Ink.PANEL,
    *map(shade, range(_MIDDLE + 1, SHADES)), Ink.POSITIVE,
])  # fmt: skip
_DEEPEST = _MIDDLE + 1
_SIGNS = np.array([ord(c) for c in "==--···++##"], np.uint32)
_HALVES = np.array([ord(c) for c in "·▀▄█"], np.uint32)


@np.errstate(all="ignore")
def draw_gray(picture: Array, size: Shape, palette: Palette) -> Canvas:
    """0 is blank and 1 is full. Shrunk, a pixel is the mean of those that it stands for."""
    for axis, pixels in enumerate(size):
        starts = spread(length := picture.shape[axis], pixels)
        counts = np.maximum(1, np.diff(starts, append=length))
        picture = np.add.reduceat(picture, starts, axis) / np.expand_dims(counts, 1 - axis)
    levels = np.digitize(picture, _GRAY_STEPS)
    if palette.colored:
        return _hatched(_halves(_GRAYS[levels], levels == 0, palette), picture)
    upper, lower = _pairs(levels > 1, False)
    canvas = Canvas(size[1], len(upper))
    canvas.chars[:] = _HALVES[upper + 2 * lower]
    return _hatched(canvas, picture)


@np.errstate(all="ignore")
def draw_signed(values: Array, scale: float, size: Shape, palette: Palette) -> Canvas:
    """The deepest inks are for ±`scale` and beyond. Shrunk, a pixel shows the largest of its."""
    values = pooled(values, *size)
    shares = np.nan_to_num(np.clip(values / (scale or 1.0), -1, 1))
    levels = np.rint(shares * _DEEPEST).astype(np.intp)
    if palette.colored:
        return _hatched(_halves(_SIGNED[levels + _DEEPEST], abs(levels) <= 1, palette), values)
    upper, lower = _pairs(levels, 0)
    canvas = Canvas(size[1], len(upper))
    canvas.chars[:] = _SIGNS[np.where(abs(upper) >= abs(lower), upper, lower) + _DEEPEST]
    return _hatched(canvas, values)


def draw_map(maps: Array, unit: int, size: Shape, palette: Palette) -> Canvas:
    """A weak map is brightened, but only so far: one of mere noise must still look faint."""
    values, scale = maps[unit], 0.8 * max(reach(maps[unit]), reach(maps) / 3)
    if palette.depth == "256":  # there even the first shade is vivid, and noise would stand out
        values = np.where(np.abs(values) < scale / _DEEPEST, 0, values)
    return draw_signed(values, scale, size, palette)


def draw_unknown(size: Shape) -> Canvas:
    """Where a picture will be, once it has been computed."""
    canvas = Canvas(size[1], (size[0] + 1) // 2)
    canvas.chars[:], canvas.ink[:] = ord("·"), Ink.FAINT
    return canvas


def _pairs(pixels: NDArray[Any], filler: int) -> tuple[NDArray[Any], NDArray[Any]]:
    """The upper and the lower pixel of each cell."""
    if len(pixels) % 2:
        pixels = np.vstack([pixels, np.full_like(pixels[:1], filler)])
    return pixels[0::2], pixels[1::2]


def _halves(inks: Inks, faint: NDArray[np.bool_], palette: Palette) -> Canvas:
    upper, lower = _pairs(inks, Ink.PAPER)
    canvas, split = Canvas(inks.shape[1], len(upper)), upper != lower
    canvas.chars[split], canvas.ink[split], canvas.paper[:] = ord("▀"), upper[split], lower
    if palette.depth == "16":  # which has no faint ground, so dots show the picture's extent
        blank = np.logical_and(*_pairs(faint, True))
        canvas.cells[:, blank] = np.array([[ord("·")], [Ink.FAINT], [Ink.PAPER]])
    return canvas


def _hatched(canvas: Canvas, values: Array) -> Canvas:
    if not (finite := np.isfinite(values)).all():
        missing = ~np.logical_and(*_pairs(finite, True))
        canvas.cells[:, missing] = np.array([[ord(HATCH)], [Ink.FAINT], [Ink.PAPER]])
    return canvas
