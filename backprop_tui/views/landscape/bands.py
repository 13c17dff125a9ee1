"""Where one band of a map ends and the next begins."""

import math
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from backprop_tui.autodiff.graph import Array
from backprop_tui.views.palette import BANDS

Bands: TypeAlias = NDArray[np.uint8]

NO_BAND = BANDS
"""Where the loss is not finite."""
_PARTS = 128
_POWER = 1.7
"""The share of the map below a level is this power of its rank. 2 spaces a bowl's rings evenly."""
_MOST_SORTED = 2_500
_AROUND = np.sin(np.arange(16)[:, None] * math.pi / 8 + np.reshape([0, math.pi / 2], (2, 1, 1)))


@np.errstate(all="ignore")
def levels_of(losses: Array, reach: tuple[int, int] = (0, 0)) -> Array:
    """The BANDS − 1 levels between the bands, in round numbers that never fall.

    They go by area, which suits any sign, scale or pole, and the low bands get the least of it.
    A plateau counts for little, or its faint slopes would take all the bands.
    The lowest band spreads `reach` rows and columns to each side of a valley's floor. A band
    thinner than a picture can show would break into beads, which read as separate minima.
    """
    stride = int(math.sqrt(losses.size / _MOST_SORTED)) | 1
    some = losses[stride // 2 :: stride, stride // 2 :: stride]
    values = np.sort(some[np.isfinite(some)]).clip(-1e300, 1e300)
    if not len(values):
        return np.zeros(BANDS - 1)
    if values[-1] - values[0] <= 1e-13 * abs(values[0]):  # level, but for rounding
        return np.full(BANDS - 1, values[-1])
    marks = np.interp(np.linspace(0, len(values) - 1, _PARTS + 1), np.arange(len(values)), values)
    # A rise counts against the height above the floor, which the pixels beside a pole do not set.
    # On the floor itself it counts against the loss's own size, unless that is a large offset.
    offset = np.minimum(16 * np.abs(marks), 0.05 * (marks[3 * _PARTS // 4] - marks[0]))
    heights = np.maximum(np.abs(marks - marks[4]), offset)
    rises = np.diff(marks) / np.maximum(heights[1:], 1e-300)
    below = np.append(0, np.minimum(1.5 * _PARTS * rises, 1).cumsum())
    least = 1 / BANDS
    if any(reach):
        floor = _beside_floor(losses, float(np.interp(below[-1] / 200, below, marks)), reach)
        least = min(max(least, (np.interp(floor, marks, below) / below[-1]) ** (1 / _POWER)), 0.35)
    levels = np.interp(np.linspace(least, 1, BANDS)[:-1] ** _POWER * below[-1], below, marks)
    gaps = np.diff(levels, prepend=values[0], append=values[-1])
    units = 10.0 ** np.floor(np.log10(np.minimum(gaps[:-1], gaps[1:]) / 2))
    rounded = np.rint(levels / units) * units
    return np.sort(np.where(np.isfinite(rounded), rounded, levels))


def _beside_floor(losses: Array, floor: float, reach: tuple[int, int]) -> float:
    """How high the loss gets `reach` away from the places below `floor`, in a thin valley.

    A pit rises all round and counts for little, or it would be merged with the next.
    """
    low = np.flatnonzero(losses <= floor)
    rows, columns = np.divmod(low[:: len(low) // 200 + 1], losses.shape[1])
    down, across = np.rint(_AROUND * np.reshape(reach, (2, 1, 1))).astype(np.intp)
    rows = np.minimum(np.maximum(rows + down, 0), len(losses) - 1)
    columns = np.minimum(np.maximum(columns + across, 0), losses.shape[1] - 1)
    around = losses[rows, columns]
    rims = np.fmax(
        *around.reshape(2, len(around) // 2, rows.shape[1])
    )  # of each line through the place
    walls = np.fmax.reduce(rims) - 2 * np.maximum(np.fmin.reduce(rims) - floor, 0)
    walls = np.sort(walls[np.isfinite(walls)])
    return float(walls[len(walls) * 9 // 10]) if len(walls) else floor


def banded(losses: Array, levels: Array) -> Bands:
    """The band of each loss, or `NO_BAND`. One that lies on a level belongs to the band below."""
    bands = np.zeros(losses.shape, np.uint8)
    for level in levels.tolist():  # several times as quick as a search
        bands += (losses > level).view(np.uint8)
    if not (finite := np.isfinite(losses)).all():
        bands[~finite] = NO_BAND
    return bands


def well_spread(bands: Bands) -> bool:
    """Whether a picture still has detail on its floor, and uses most of the bands."""
    counts = np.bincount(bands[::3, ::3].ravel(), minlength=BANDS)[:BANDS]
    total = counts.sum()
    crowded = counts[0] > 0.2 * total or counts[-1] > 0.5 * total
    return not crowded and bool(counts[:4].any() and np.count_nonzero(counts) >= 0.7 * BANDS)
