"""An array as a picture: blue where it is positive, orange where negative, deeper where larger.

`draw_pixels` is for single entries, where 0 must look unlike any other number. `draw_signed` is
for patterns, in which what is small fades away.
"""

import numpy as np

from backprop_tui.autodiff.graph import Array, Shape
from backprop_tui.views.canvas import Canvas
from backprop_tui.views.palette import SHADES, Ink, Palette, shade
from backprop_tui.views.picture import UNDEFINED, Inks, half_blocks, halves, marked

_LEVELS = SHADES // 2
DEEPEST = _LEVELS + 1
"""The levels of `draw_signed` on each side of 0."""
_SIGNED = np.array([
    Ink.NEGATIVE, *map(shade, range(_LEVELS)), Ink.PANEL,
    *map(shade, range(DEEPEST, SHADES)), Ink.POSITIVE,
])  # fmt: skip
_GRAYS = np.array([Ink.PANEL, Ink.FAINT, Ink.DIM, Ink.TEXT, Ink.STRONG])
_GRAY_STEPS = (0.2, 0.42, 0.64, 0.86)


def largest(values: Array) -> float:
    """The size of the largest entry. It is not finite if some entry is not."""
    return float(np.maximum(values.max(initial=0), -values.min(initial=0))) + 0.0


def reach(values: Array) -> float:
    """The size of the largest finite entry."""
    size = largest(values)
    return size if np.isfinite(size) else largest(values[np.isfinite(values)])


def pixel_rows(palette: Palette) -> int:
    """Pixels to a cell. With few colors, a whole glyph is needed to show an amount."""
    return 2 if palette.shaded else 1


@np.errstate(all="ignore")
def draw_pixels(pixels: Array, scale: float, palette: Palette) -> Canvas:
    """`pixel_rows` rows to a line. Only 0 is a dot, and what is not finite is a `!`."""
    finite, scale = np.isfinite(pixels), scale if np.isfinite(scale) else reach(pixels)
    sizes = np.clip(np.ceil(np.abs(pixels) / (scale or 1.0) * _LEVELS), 1, _LEVELS)
    levels = np.where(finite, np.sign(pixels) * sizes, 0).astype(np.intp)
    if palette.shaded:
        canvas = half_blocks(shade(_LEVELS) + levels, palette)
        finite, empty = (np.logical_and(*halves(flags, True)) for flags in (finite, levels == 0))
        canvas.chars[empty], canvas.ink[empty] = ord("·"), Ink.FAINT
    else:
        canvas = Canvas(*levels.shape[::-1])
        canvas.fill("█▓▒░·░▒▓█" if palette.colored else "==--·++##", levels + _LEVELS)
        canvas.ink[:] = np.array([Ink.FAINT, Ink.POSITIVE, Ink.NEGATIVE])[np.sign(levels)]
    canvas.chars[~finite], canvas.ink[~finite] = ord("!"), Ink.BAD
    return canvas


@np.errstate(all="ignore")
def _levels(values: Array, scale: float, most: int) -> Inks:
    """From −`most` to `most`, which are for ±`scale` and beyond. What is not finite gets 0."""
    shares = np.where(np.isfinite(values), values / (scale or 1.0), 0)
    return np.asarray(np.rint(np.fmin(np.fmax(shares, -1), 1) * most), np.intp)


def shaded(values: Array, scale: float) -> Inks:
    """Papers that text can be read on. The deepest are for ±`scale` and beyond."""
    inks = shade(_LEVELS) + _levels(values, scale, _LEVELS)
    return np.where(np.isfinite(values), inks, UNDEFINED)


def draw_signed(
    values: Array, scale: float, size: Shape, palette: Palette, calm: bool = False
) -> Canvas:
    """The deepest inks are for ±`scale` and beyond. Shrunk, a pixel shows the largest of its.

    A `calm` picture has only the papers of `shaded`, or its noise would be a glitter.
    """
    values = pooled(values, *size)
    levels = _levels(values, scale, _LEVELS if calm else DEEPEST)
    canvas = half_blocks(shade(_LEVELS) + levels if calm else _SIGNED[levels + DEEPEST], palette)
    if not palette.colored:
        upper, lower = halves(levels, 0)
        canvas.fill("==--···++##", np.where(abs(upper) >= abs(lower), upper, lower) + DEEPEST)
    return _finished(canvas, values, abs(levels) <= 1, palette)


@np.errstate(all="ignore")
def draw_gray(picture: Array, size: Shape, palette: Palette) -> Canvas:
    """0 is blank and 1 is full. Shrunk, a pixel is the mean of those that it stands for."""
    for axis, pixels in enumerate(size):
        starts = spread(length := picture.shape[axis], pixels)
        counts = np.maximum(1, np.diff(starts, append=length))
        picture = np.add.reduceat(picture, starts, axis) / np.expand_dims(counts, 1 - axis)
    levels = np.digitize(picture, _GRAY_STEPS)
    canvas = half_blocks(_GRAYS[levels], palette)
    if not palette.colored:
        upper, lower = halves(levels > 1, False)
        canvas.fill("·▀▄█", upper + 2 * lower)
    return _finished(canvas, picture, levels == 0, palette)


def _finished(canvas: Canvas, values: Array, faint: np.ndarray, palette: Palette) -> Canvas:
    if palette.depth == "16":  # which has no faint ground, so dots show the picture's extent
        marked(canvas, np.logical_and(*halves(faint, True)), "·")
    return marked(canvas, ~np.logical_and(*halves(np.isfinite(values), True)))


def spread(length: int, pixels: int) -> np.ndarray:
    """The first entry of each of `pixels` equal stretches of an axis."""
    return np.arange(pixels) * length // pixels


def sampled(plane: Array, rows: int, columns: int) -> Array:
    """`plane` at another size, from evenly spaced entries. A pixel is 0 only if all of its are."""
    picked = plane.take(spread(len(plane), rows), 0).take(spread(plane.shape[1], columns), 1)
    return picked if picked.all() else np.where(picked == 0, pooled(plane, rows, columns), picked)


def pooled(plane: Array, rows: int, columns: int) -> Array:
    """`plane` at another size. A pixel shows the largest of its entries, so that none hides."""
    for axis, pixels in ((1, columns), (0, rows)):  # along memory first, which is far quicker
        if pixels != plane.shape[axis]:
            starts = spread(plane.shape[axis], pixels)
            high, low = (pick.reduceat(plane, starts, axis) for pick in (np.maximum, np.minimum))
            plane = np.where(high >= -low, high, low)
    return plane
