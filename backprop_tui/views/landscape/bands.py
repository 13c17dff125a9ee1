"""Where one band of a map ends and the next begins."""

import numpy as np

from backprop_tui.autodiff.graph import Array
from backprop_tui.views.landscape.picture import UNDEFINED, Inks
from backprop_tui.views.palette import BANDS, band

_PARTS = 128
_SHARES = (np.arange(1, BANDS) / BANDS) ** 1.7
"""The share of the map below each level. Squares would space the rings of a bowl evenly."""


@np.errstate(all="ignore")
def levels_of(losses: Array) -> Array:
    """The BANDS − 1 levels between the bands, in round numbers that never fall.

    They go by area, which suits any sign, scale or pole, and the low bands get the least of it.
    A plateau counts for little, or its faint slopes would take all the bands.
    """
    values = np.sort(losses[np.isfinite(losses)]).clip(-1e300, 1e300)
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
    levels = np.interp(_SHARES * below[-1], below, marks)
    gaps = np.diff(levels, prepend=values[0], append=values[-1])
    units = 10.0 ** np.floor(np.log10(np.minimum(gaps[:-1], gaps[1:]) / 2))
    rounded = np.rint(levels / units) * units
    return np.sort(np.where(np.isfinite(rounded), rounded, levels))


def banded(losses: Array, levels: Array) -> Inks:
    """The ink of each loss. One that lies on a level belongs to the band below."""
    return np.where(np.isfinite(losses), band(0) + levels.searchsorted(losses), UNDEFINED)


def well_spread(inks: Inks) -> bool:
    """Whether a picture still has detail on its floor, and uses most of the bands."""
    counts = np.bincount(inks.ravel(), minlength=band(BANDS))[band(0) :]
    total = counts.sum()
    crowded = counts[0] > 0.08 * total or counts[-1] > 0.5 * total
    return not crowded and bool(counts[:4].any() and np.count_nonzero(counts) >= 0.7 * BANDS)
