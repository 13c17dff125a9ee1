"""A picture of a loss that is measured a point at a time: coarse at first, and then ever finer."""

from collections.abc import Callable, Iterator

import numpy as np

from backprop_tui.autodiff.graph import Array
from backprop_tui.training.landscape import Window, filled

# In the units of `Problem.work`, of which about 20,000 take a millisecond.
_SLICE_WORK = 80_000
_PICTURE_WORK = 12_000_000
_FINEST = 64
"""The most intervals across a map. A curve has four times as many."""


def surveys(
    loss_at: Callable[[float, float], float], work: int, window: Window, flat: bool = False
) -> Iterator[tuple[Array | None, bool]]:
    """The finest picture so far and whether it is the last, after each slice of the work.

    A picture runs from edge to edge of `window`, with the greatest y first. A `flat` one has one
    row. `work` is what one point costs.
    """
    known: dict[tuple[float, float], float] = {}
    picture, spent = None, 0
    across = 8 if flat else 4
    while True:
        xs = np.linspace(*window.x, across + 1)
        ys = np.linspace(*window.y, 1 if flat else across + 1)[::-1]
        places = [(x, y) for y in ys.tolist() for x in xs.tolist()]
        for place in places:
            if place not in known:
                known[place] = loss_at(*place)
                if (spent := spent + work) > _SLICE_WORK:
                    spent = 0
                    yield picture, False
        picture = np.reshape([known[place] for place in places], (len(ys), -1))
        finest = across >= (4 * _FINEST if flat else _FINEST)
        if finest or (across > 4 and len(places) * (2 if flat else 4) * work > _PICTURE_WORK):
            yield picture, True
            return
        across *= 2


def stretched(losses: Array, rows: int, columns: int) -> Array:
    """A picture at the middle of each pixel, by straight lines between the places measured."""
    return filled(losses, rows, columns, 0.5)
