"""The one rasterizer: which dots a line lights, in a chart or over a map.

Places are rows of x and y. The dot (3, 0) holds all from x = 3 to 4, and from y = 0 to 1.
"""

from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from backprop_tui.autodiff.graph import Array

Whole: TypeAlias = NDArray[np.intp]

_FEW_PLACES, _MANY_DOTS = 24, 4_000


def inside(places: Array, size: Whole) -> NDArray[np.bool_]:
    """`size` is a column: the width and the height, in dots."""
    return np.asarray(((places >= 0) & (places <= size)).all(axis=0))


def dots_at(places: Array, size: Whole) -> Whole:
    """The dots that hold places in view."""
    dots: Whole = np.minimum(places.astype(np.intp), size - 1)
    return dots


def dots_along(places: Array, size: Whole) -> Whole:
    """Every dot in view on the way through `places`, in order unless there are very many.

    NaN lifts the pen.
    """
    if places.shape[1] <= _FEW_PLACES and (few := _dots_along_few(places, size)):
        return np.array(few)
    starts, ends, stops = places[:, :-1], places[:, 1:], places[:, -1:]
    if not (seen := inside(places, size)).all():
        starts, ends = clipped(starts, ends, 0, size)
        # A stroke leaves its last dot to the next, so those that have no next are added.
        leaving = ((ends <= 1e-6) | (ends >= size - 1e-6)).any(axis=0)
        stops = np.hstack((ends[:, leaving], places[:, seen & ~np.append(seen[1:], False)]))
    first, last = dots_at(starts, size), dots_at(ends, size)
    counts = np.abs(last - first).max(axis=0)
    if counts.sum() > _MANY_DOTS:  # a zigzag retraces its own strokes
        keys = (first[0] << 48) | (first[1] << 32) | (last[0] << 16) | last[1]
        kept = np.unique(keys, return_index=True)[1]
        first, last, counts = first[:, kept], last[:, kept], counts[kept]
    stroke = np.arange(len(counts)).repeat(counts)
    share = (np.arange(len(stroke)) - (counts.cumsum() - counts)[stroke]) / counts[stroke]
    between = first.take(stroke, axis=1) + (last - first).take(stroke, axis=1) * share + 0.5
    return np.concatenate((between.astype(np.intp), dots_at(stops, size)), axis=1)


def _dots_along_few(places: Array, size: Whole) -> tuple[list[int], list[int]] | None:
    """The same dots, where NumPy's calls would cost more than the work. None if any is unseen."""
    (width,), (height,) = size.tolist()
    xs: list[int] = []
    ys: list[int] = []
    for x, y in places.T.tolist():
        if not (0 <= x <= width and 0 <= y <= height):
            return None
        x, y = min(int(x), width - 1), min(int(y), height - 1)
        left, top = (xs[-1], ys[-1]) if xs else (x - 1, y)
        count = max(abs(x - left), abs(y - top))
        for k in range(1, count + 1):
            xs.append(int(left + (x - left) * (k / count) + 0.5))
            ys.append(int(top + (y - top) * (k / count) + 0.5))
    return (xs, ys) if xs else None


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
