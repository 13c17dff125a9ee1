"""Generated pictures of any size: digits in strokes, and solid shapes, each somewhere else."""

from itertools import pairwise

import numpy as np
from numpy.random import Generator

from backprop_tui.autodiff.graph import Array
from backprop_tui.data.dataset import Positions
from backprop_tui.data.spec import Picture

_STROKES = (
    "10 30 42 46 38 18 06 02 10",
    "12 30 38",
    "02 10 30 42 33 08 48",
    "00 30 42 24 46 38 08",
    "38 30 05 45",
    "40 00 04 34 46 38 08",
    "30 12 06 18 38 46 34 05",
    "00 40 18",
    "24 02 10 30 42 06 18 38 46 24",
    "43 14 02 10 30 42 36 18",
)
"""For each digit, the corners of one stroke on a grid that is 4 wide and 8 tall: x, then y."""
_SIDES = {
    "box": ((1.15, 0), (-1.15, 0), (0, 1.15), (0, -1.15)),
    "diamond": ((0.85, 0.85), (0.85, -0.85), (-0.85, 0.85), (-0.85, -0.85)),
    "up": ((0, 1), (1.8, -0.9), (-1.8, -0.9)),
    "down": ((0, -1), (1.8, 0.9), (-1.8, 0.9)),
}
"""A solid holds each point whose product with all of these is under 1. y runs downward."""

DIGITS = tuple("0123456789")
SOLIDS = tuple(_SIDES)


def _offsets(random: Generator, picture: Picture, reach: Array) -> tuple[Array, Array]:
    """x and y of each pixel, from a place for each picture that keeps `reach` from its edges."""
    y, x = np.indices(picture).reshape(2, 1, -1) + 0.5
    across, down = random.uniform(reach, np.array(picture[::-1]) - reach).T
    return x - across[:, None], y - down[:, None]


def solids(random: Generator, labels: Positions, picture: Picture) -> Array:
    radius = min(picture) * random.uniform(0.2, 0.3, (len(labels), 1))
    x, y = _offsets(random, picture, 1.15 * radius.repeat(2, 1))
    depth = np.full(x.shape, np.inf)
    for label, sides in enumerate(_SIDES.values()):
        own = labels == label
        for a, b in sides:
            inside = (radius[own] - a * x[own] - b * y[own]) / np.hypot(a, b)
            depth[own] = np.minimum(depth[own], inside)
    return np.asarray(np.clip(depth + 0.5, 0, 1))


def digits(random: Generator, labels: Positions, picture: Picture) -> Array:
    side = min(picture)
    half = side * random.uniform((0.17, 0.3), (0.23, 0.38), (len(labels), 2))
    slant = random.uniform(-0.15, 0.15, (len(labels), 1))
    x, y = _offsets(random, picture, half + side / 14)
    distance = np.full(x.shape, np.inf)
    for label, stroke in enumerate(_STROKES):
        own = labels == label
        grid = [(int(corner[0]) / 2 - 1, int(corner[1]) / 4 - 1) for corner in stroke.split()]
        across, down = x[own] + slant[own] * y[own], y[own]
        for start, end in pairwise(half[own] * corner for corner in grid):
            (u, v), (du, dv) = start.T[..., None], (end - start).T[..., None]
            along = np.clip(((across - u) * du + (down - v) * dv) / (du**2 + dv**2), 0, 1)
            gap = np.hypot(across - u - along * du, down - v - along * dv)
            distance[own] = np.minimum(distance[own], gap)
    return np.asarray(np.clip(0.5 + side / 18 - distance, 0, 1))
