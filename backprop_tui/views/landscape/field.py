"""A field of arrows over the map: the way that plain descent would take from each place."""

from typing import NamedTuple

import numpy as np

from backprop_tui.autodiff.graph import Array
from backprop_tui.training.landscape import Window, centers
from backprop_tui.views.canvas import Canvas
from backprop_tui.views.landscape.frame import Frame
from backprop_tui.views.landscape.ground import Ground, losses_over
from backprop_tui.views.landscape.pane import Layer
from backprop_tui.views.landscape.scene import Scene
from backprop_tui.views.landscape.sketch import ARROWS, Mark, Sketch
from backprop_tui.views.palette import BOLD, Ink, Palette

_FINE = 5
"""The samples across each arrow's part of the map. Its slope is from the three in the middle."""


class Field(NamedTuple):
    """Rows of x and y."""

    places: Array
    downhill: Array
    """The slopes with their signs flipped, by central differences."""


@np.errstate(all="ignore")
def field_of(scene: Scene, window: Window, columns: int, rows: int) -> Field | None:
    losses = losses_over(scene, window, _FINE * columns, _FINE * rows)
    if losses is None:
        return None
    parts, middle = losses.reshape(rows, _FINE, columns, _FINE), _FINE // 2
    across = (parts[:, middle, :, middle - 1] - parts[:, middle, :, middle + 1]) * columns
    up = (parts[:, middle + 1, :, middle] - parts[:, middle - 1, :, middle]) * rows
    rounding = 1e-13 * np.abs(parts[:, middle, :, middle])
    across[np.abs(across) < rounding * columns] = up[np.abs(up) < rounding * rows] = 0
    runs = 2 / _FINE * np.diff([window.x, window.y])
    places = np.meshgrid(centers(window.x, columns), centers(window.y, rows)[::-1])
    return Field(np.reshape(places, (2, -1)), np.reshape([across, up], (2, -1)) / runs)


def with_field(scene: Scene, palette: Palette) -> Layer:
    """Without color the arrows stand alone, as the map's glyphs would drown them."""

    def blank(frame: Frame) -> Ground:
        return Ground(Canvas(frame.area.width, frame.area.height))

    @np.errstate(all="ignore")
    def draw(sketch: Sketch, frame: Frame) -> list[Mark]:
        area, tall = frame.area, 2 if frame.area.height < 26 else 3
        wide = 3 if area.height < 12 else 2 * tall
        field = field_of(scene, frame.window, max(1, area.width // wide), -(-area.height // tall))
        if field is None:
            return []
        places = frame.dots(*field.places)
        sizes = np.diff([frame.window.x, frame.window.y])[:, 0]
        right, up = field.downhill * ([area.width, 2 * area.height] / sizes)[:, None]
        known, angles = np.isfinite(right + up), np.arctan2(up, right)
        sloping = known & field.downhill.any(axis=0)
        if tall > 2:  # there is room for tails, which show more than eight directions
            tails = places - 6 * np.array([np.cos(angles), -np.sin(angles)])
            strokes = np.stack([tails, places, np.full(places.shape, np.nan)], axis=2)
            sketch.line(strokes[:, sloping].reshape(2, -1), Ink.PARAMETER)
        octants = np.rint(angles / (np.pi / 4)) % 8
        for octant, glyph in enumerate(ARROWS):
            sketch.marks(places[:, sloping & (octants == octant)], glyph, Ink.PARAMETER)
        sketch.marks(places[:, known & ~sloping], "·", Ink.PARAMETER)
        sketch.on_high_ground(Ink.PARAMETER, (Ink.PAPER if palette.dark else Ink.MARK) + BOLD)
        return []

    return Layer(None if palette.colored else blank, draw)
