"""A chart's lines and points, plotted by plotext a narrow tile at a time.

A whole plotext chart costs more than a key can spend. A tile is remembered by its dots, so a run
that grows by a step redraws only the tile at its end.
"""

from functools import lru_cache
from threading import Lock
from typing import NamedTuple, TypeAlias

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from backprop_tui.autodiff.graph import Array
from backprop_tui.views.canvas import codes
from backprop_tui.views.raster import Whole, dots_along

Masks: TypeAlias = NDArray[np.uint8]
"""For each cell, a bit for each of its dots."""

_TILE = 8
"""The width of a tile, in dots."""
_QUADRANTS = " ▘▝▀▖▌▞▛▗▚▐▜▄▙▟█"
_BRAILLE = 0x2800
_FIGURE = Lock()
"""plotext has one figure for the whole process."""


class Grid(NamedTuple):
    """The plot area: cells of 2×4 braille dots, or of 2×2 blocks. Dot (0, 0) is bottom left."""

    columns: int
    rows: int
    braille: bool

    @property
    def dots_a_row(self) -> int:
        return 4 if self.braille else 2

    @property
    def width(self) -> int:
        return 2 * self.columns

    @property
    def height(self) -> int:
        return self.dots_a_row * self.rows

    def cells(self, xs: Array, ys: Array) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """The rows, from the top, and the columns of those points that are in view."""
        xs, ys = self.in_view(xs, ys)
        return self.rows - 1 - ys.astype(np.intp) // self.dots_a_row, xs.astype(np.intp) // 2

    def in_view(self, xs: Array, ys: Array) -> tuple[Array, Array]:
        """The nearest dots of those points that are in view."""
        xs, ys = np.rint(xs), np.rint(ys)
        seen = (xs >= 0) & (xs < self.width) & (ys >= 0) & (ys < self.height)
        return xs[seen], ys[seen]

    def characters(self, masks: Masks) -> NDArray[np.uint32]:
        if self.braille:
            return masks.astype(np.uint32) + _BRAILLE
        return codes(_QUADRANTS)[masks]


def warm_up() -> None:
    """Load plotext now, so that the first key does not wait for it."""
    draw_line(np.array([0.0, 1.0]), np.array([0.0, 1.0]), Grid(1, 1, braille=True))


def keep_peaks(columns: Array, ys: Array) -> tuple[Array, Array]:
    """Reduce each stretch of points in one dot column to its first, lowest, highest and last."""
    columns = np.rint(columns)
    starts = np.flatnonzero(np.concatenate(([True], columns[1:] != columns[:-1])))
    if len(starts) >= len(ys):
        return columns, ys
    lasts = np.append(starts[1:], len(ys)) - 1
    kept = ys[starts], np.fmin.reduceat(ys, starts), np.fmax.reduceat(ys, starts), ys[lasts]
    return columns[starts].repeat(4), np.stack(kept, axis=1).ravel()


def draw_line(xs: Array, ys: Array, grid: Grid) -> Masks:
    """Join the points, given in dots. A NaN leaves a gap."""
    size = np.array([[grid.width], [grid.height]])
    return _plotted(dots_along(np.array([xs, ys]) + 0.5, size), grid)


def draw_dots(xs: Array, ys: Array, grid: Grid) -> Masks:
    """One dot for each point, given in dots."""
    return _plotted(np.array(grid.in_view(xs, ys), dtype=np.intp), grid)


def _plotted(dots: Whole, grid: Grid) -> Masks:
    cells, tiles = _TILE // 2, -(-grid.width // _TILE)
    masks = np.zeros((grid.rows, tiles * cells), dtype=np.uint8)
    lit = np.zeros((tiles, grid.height, _TILE), dtype=bool)
    lit[dots[0] // _TILE, dots[1], dots[0] % _TILE] = True
    lit = lit.reshape(tiles, grid.rows, -1)
    used = np.asarray(lit.any(axis=2))
    spans = zip(used.argmax(axis=1).tolist(), used[:, ::-1].argmax(axis=1).tolist(), strict=True)
    places = [
        (k, below, grid.rows - above) for k, (below, above) in enumerate(spans) if used[k, below]
    ]
    wanted = [_tile(lit[k, bottom:top].tobytes(), grid.braille) for k, bottom, top in places]
    # Half of what plotext takes is for the call, so the new tiles go in one, each over the last.
    if new := [tile for tile in wanted if not tile.masks.size]:
        drawn = _scatter(b"".join(tile.lit for tile in new), grid.braille)
        for tile in new:
            rows = len(tile.lit) // (_TILE * grid.dots_a_row)
            drawn, tile.masks = drawn[:-rows], drawn[-rows:]
    for (k, bottom, top), tile in zip(places, wanted, strict=True):
        masks[grid.rows - top : grid.rows - bottom, k * cells : (k + 1) * cells] = tile.masks
    return masks[:, : grid.columns]


class _Tile(Struct):
    lit: bytes
    masks: Masks
    """Empty until it has been plotted."""


@lru_cache(maxsize=2048)
def _tile(lit: bytes, braille: bool) -> _Tile:
    return _Tile(lit, np.zeros(0, np.uint8))


def _scatter(lit: bytes, braille: bool) -> Masks:
    """From a flag for each dot, row by row from the bottom, to the cells from the top."""
    import plotext

    ys, xs = np.frombuffer(lit, dtype=bool).reshape(-1, _TILE).nonzero()
    height = len(lit) // _TILE
    with _FIGURE:
        # Not clear_figure, which asks the real terminal for its size.
        plotext.clear_data()
        plotext.limit_size(False, False)
        plotext.plot_size(_TILE // 2, height // (4 if braille else 2))
        plotext.frame(False)
        plotext.xticks([])
        plotext.yticks([])
        plotext.xlim(0, _TILE - 1)
        plotext.ylim(0, height - 1)
        plotext.scatter(xs.tolist(), ys.tolist(), marker="braille" if braille else "hd")
        rows = str(plotext.uncolorize(plotext.build())).splitlines()
    masks = [
        [max(ord(c) - _BRAILLE, 0) if braille else _QUADRANTS.index(c) for c in row] for row in rows
    ]
    return np.array(masks, dtype=np.uint8)
