"""The loss as a map: its bands, and where there is room its contour lines."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from backprop_tui.autodiff.graph import Array
from backprop_tui.training.landscape import Window
from backprop_tui.training.survey import stretched
from backprop_tui.views.canvas import Box, Canvas
from backprop_tui.views.landscape.bands import NO_BAND, Bands, banded, levels_of, well_spread
from backprop_tui.views.landscape.blocks import FINE, by_cell, draw_blocks, split
from backprop_tui.views.landscape.contours import ROOMY, draw_contours
from backprop_tui.views.landscape.frame import Frame
from backprop_tui.views.landscape.scene import Scene, Slice
from backprop_tui.views.palette import BANDS, Palette, band
from backprop_tui.views.picture import HATCH, UNDEFINED, half_blocks

_MOST_FINE = 3_000
"""A map of more cells than this has half as many samples each way."""
_DEPTHS = np.append(np.log(np.arange(BANDS) + 0.5), 0).astype(np.float32)
_EDGES = (_DEPTHS[: BANDS - 1] + _DEPTHS[1:BANDS]) / 2
"""Bands are averaged on this scale, so that a thin valley holds its color."""


class Ground(NamedTuple):
    """The part of a plot that stays while the point moves. It is shared: never draw on it."""

    picture: Canvas
    levels: tuple[float, ...] = ()
    """The levels between its bands. A curve has none, nor a map of lines alone or of no loss."""
    undefined: bool = False


def ground_of(scene: Scene, frame: Frame, palette: Palette) -> Ground:
    """A slice keeps the levels that it had at the start of the run, for as long as they suit it."""
    if scene.measured and (found := scene.measured(frame.window)[0]) is not None:
        return measured_ground(found, frame, palette)
    return _painted(scene.slice(), scene.slice(at_start=True), frame, palette)


def losses_over(
    scene: Scene, window: Window, columns: int, rows: int, enough: float = 1.0
) -> Array | None:
    """The loss at the middle of each pixel, with the greatest y first. None until measured."""
    if scene.measured:
        found = scene.measured(window)[0]
        return None if found is None else stretched(found, rows, columns)
    return _losses(scene.slice(), window, columns, rows, enough)


_losses = lru_cache(maxsize=2)(Slice.losses)


def levels_over(scene: Scene, frame: Frame, losses: Array) -> Array:
    """The levels with which the map begins, as long as they suit other `losses` of its slice."""
    if not scene.measured:
        levels = _levels(first := scene.slice(at_start=True), frame)
        if first == scene.slice() or well_spread(banded(losses, levels)):
            return levels
    return levels_of(losses)


def measured_ground(found: Array, frame: Frame, palette: Palette) -> Ground:
    """From a picture of the loss that runs from edge to edge of the window."""
    return _stretched(np.asarray(found, float).tobytes(), len(found), frame, palette)


@lru_cache(maxsize=2)
def _stretched(found: bytes, rows: int, frame: Frame, palette: Palette) -> Ground:
    known, area = np.frombuffer(found).reshape(rows, -1), frame.area
    losses = stretched(known, FINE * area.height, FINE // 2 * area.width)
    levels = _levels_in(losses, area)
    return _drawn(banded(losses, levels), levels, frame, palette)


@lru_cache(maxsize=1)
def _survey(cut: Slice, frame: Frame) -> Array:
    """A slice moves at every step, and so gets fewer samples."""
    area = frame.area
    most = _MOST_FINE if len(cut.problem.start) == len(cut.axes) else _MOST_FINE // 10
    fine = FINE if area.width * area.height <= most else FINE // 2
    return cut.losses(frame.window, fine * area.width, fine * area.height, enough=2 / fine**2)


def _levels_in(losses: Array, area: Box) -> Array:
    return levels_of(losses, (len(losses) // area.height // 4, losses.shape[1] // area.width // 2))


@lru_cache(maxsize=8)
def _levels(cut: Slice, frame: Frame) -> Array:
    return _levels_in(_survey(cut, frame), frame.area)


@lru_cache(maxsize=8)
def _painted(cut: Slice, first: Slice, frame: Frame, palette: Palette) -> Ground:
    levels, losses = _levels(first, frame), _survey(cut, frame)
    bands = banded(losses, levels)
    if cut != first and not well_spread(bands):
        levels = _levels(cut, frame)
        bands = banded(losses, levels)
    return _drawn(bands, levels, frame, palette)


def _drawn(bands: Bands, levels: Array, frame: Frame, palette: Palette) -> Ground:
    width, undefined = frame.area.width, bool(bands.max() == NO_BAND)
    if palette.colored:
        picture = _smooth(bands, frame.area, undefined)
    else:
        cells = by_cell(bands, width, len(bands) // frame.area.height)
        inks = band(0) + _EDGES.searchsorted(_DEPTHS.take(cells).mean(axis=2))
        inks = np.where(cells.max(axis=2) == NO_BAND, UNDEFINED, inks)
        picture = half_blocks(inks.repeat(2, axis=0), palette)
    if bands.min() == NO_BAND:
        return Ground(picture, (), undefined)
    if palette.braille and width * frame.area.height >= ROOMY:
        if not palette.colored:  # lines alone leave the path in view, and need no legend
            picture.chars[picture.chars != ord(HATCH)] = ord(" ")
        draw_contours(picture, bands, levels.tolist(), palette)
        return Ground(picture, tuple(levels.tolist()) if palette.colored else (), undefined)
    return Ground(picture, tuple(levels.tolist()), undefined)


def _smooth(bands: Bands, area: Box, undefined: bool) -> Canvas:
    depths, cell = _DEPTHS.take(bands)[None], (area.width, len(bands) // area.height)
    if not undefined:
        chars, *means = split(depths, *cell)
        inks = [band(0) + _EDGES.searchsorted(mean[0]) for mean in means]
    else:
        chars, *means = split(np.array([depths[0], bands != NO_BAND], np.float32), *cell)
        inks = [
            np.where(known > 0.5, band(0) + _EDGES.searchsorted(depth / known.clip(0.5)), UNDEFINED)
            for depth, known in means
        ]
    return draw_blocks(chars, *inks)
