"""Cutting straight strokes to a box."""

import numpy as np
from numpy.typing import ArrayLike

from backprop_tui.autodiff.graph import Array


@np.errstate(all="ignore")
def clipped(starts: Array, ends: Array, low: ArrayLike, high: ArrayLike) -> tuple[Array, Array]:
    """The parts of strokes that lie between the corners `low` and `high`. Rows are x and y."""
    runs = ends - starts
    divisors = np.where(runs == 0, 1e-12, runs)  # a stroke along an edge would give 0/0
    crossings = np.subtract(low, starts) / divisors, np.subtract(high, starts) / divisors
    enter = np.maximum(np.minimum(*crossings).max(axis=0), 0)
    leave = np.minimum(np.maximum(*crossings).min(axis=0), 1)
    seen = enter <= leave
    first, last = (
        np.minimum(np.maximum((starts + share * runs)[:, seen], low), high)
        for share in (enter, leave)
    )
    return first, last
