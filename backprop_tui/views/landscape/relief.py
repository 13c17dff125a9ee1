"""The loss as a solid in three dimensions: its heights, and what a camera sees of them.

The solid stands on the square from -1 to 1, which is the window.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from backprop_tui.autodiff.graph import Array

TALL = 0.95
_FOOT = 0.06
_LIGHT = np.array([-0.55, -0.35, 0.76])
"""Toward the light, as the camera has it: to the right, away and up."""


@dataclass(frozen=True, eq=False)
class Relief:
    """Arrays have a number for each part of the square, with the greatest y first."""

    losses: Array
    heights: Array
    """From 0 to `TALL`. Where the loss is not finite, it is 0."""
    logarithmic: bool


@np.errstate(all="ignore")
def relief_of(losses: Array) -> Relief:
    """Height is the loss. If a few walls would flatten all the rest, it is on a log scale."""
    finite = np.isfinite(losses)
    known = np.sort(losses[finite]).clip(-1e300, 1e300)
    if not len(known) or known[-1] - known[0] <= 1e-13 * abs(known[0]):
        return Relief(losses, np.where(finite, _FOOT, 0), False)
    shares = (losses.clip(known[0], known[-1]) - known[0]) / (known[-1] - known[0])
    median = (known[len(known) // 2] - known[0]) / (known[-1] - known[0])
    if logarithmic := bool(0 < median < 0.18):
        knee = median * 0.3
        shares = np.log1p(shares / knee) / math.log1p(1 / knee)
    return Relief(losses, np.where(finite, _FOOT + (TALL - _FOOT) * shares, 0), logarithmic)


class Camera(NamedTuple):
    """Where it stands, in degrees, and the pixels of its picture."""

    turn: int
    tilt: int
    """90 looks straight down. With a turn of 0, that is the map."""
    width: int
    height: int

    @property
    def _scales(self) -> tuple[float, float]:
        """The pixels to a unit, across and up. They leave room for every turn."""
        tilt = math.radians(self.tilt)
        up = self.height / (2.8 * math.sin(tilt) + TALL * math.cos(tilt))
        across = min(self.width / 2.85, 1.6 * up)
        return across, min(up, 1.1 * across)

    def turned(self, x: Array, y: Array, way: int = 1) -> tuple[Array, Array]:
        """How far to the right a place lies, and how far away. A `way` of -1 turns back."""
        cos, sin = math.cos(math.radians(self.turn)), way * math.sin(math.radians(self.turn))
        return x * cos + y * sin, y * cos - x * sin

    def row(self, away: Array, z: Array) -> Array:
        tilt = math.radians(self.tilt)
        up = away * math.sin(tilt) + (z - TALL / 2) * math.cos(tilt)
        return self.height / 2 - up * self._scales[1]

    def pixels(self, x: Array, y: Array, z: Array) -> Array:
        """Rows of x and y, from the top left corner."""
        right, away = self.turned(x, y)
        return np.array([self.width / 2 + right * self._scales[0], self.row(away, z)])

    def rights(self) -> Array:
        """Of the lines of sight: one for each two columns of pixels."""
        return (np.arange(1, self.width, 2) - self.width / 2) / self._scales[0]


class Sight(NamedTuple):
    """For each row of pixels and line of sight: the part of the square in view, by flat index."""

    parts: NDArray[np.intp]
    top: NDArray[np.bool_]
    """Whether it shows the surface."""
    side: NDArray[np.bool_]
    """Whether it shows a side of the solid."""
    away: Array


def height_at(relief: Relief, x: Array, y: Array) -> tuple[Array, NDArray[np.intp]]:
    """By straight lines between the heights that are known. Also the nearest part."""
    size, flat = len(relief.heights), relief.heights.ravel()
    column, row = (((v + 1) * (size / 2) - 0.5).clip(0, size - 1.001) for v in (x, -y))
    left, upper = column.astype(np.intp), row.astype(np.intp)
    right, down, first = column - left, row - upper, upper * size + left
    near, far = (
        (a := flat.take(first + k)) + (flat.take(first + k + 1) - a) * right for k in (0, size)
    )
    return near + (far - near) * down, first + (right > 0.5) + size * (down > 0.5)


@np.errstate(all="ignore")
def look(relief: Relief, camera: Camera) -> Sight:
    """Each line of sight follows the ground backward, and keeps what rises into view."""
    rights, count = camera.rights(), min(200, camera.height * 2 // 3)
    # The column's line on the ground is `starts + away * ways`. It crosses each pair of sides.
    starts = np.array(camera.turned(rights, 0 * rights, -1))
    ways = np.array(camera.turned(np.zeros(1), np.ones(1), -1)) + 1e-12
    crossings = np.sort([(edge - starts) / ways for edge in (-1, 1)], axis=0)
    front, back = crossings[0].max(axis=0), crossings[1].min(axis=0)
    used = np.flatnonzero(front < back)
    shape = camera.height, len(rights)
    top, side = np.zeros((2, *shape), bool)
    sight = Sight(np.zeros(shape, np.intp), top, side, np.zeros(shape))
    if not len(used):
        return sight
    span = slice(used[0], used[-1] + 1)
    away = np.linspace(front[span], back[span], count)
    heights, parts = height_at(relief, *(starts[:, None, span] + away * ways[:, :, None]))
    skyline = np.minimum.accumulate(camera.row(away, heights), axis=0)
    # A pixel shows the first place that reaches up to it. So count those that do not.
    reached, columns = np.rint(skyline).clip(0, camera.height).astype(np.intp), np.arange(len(used))
    counts = np.bincount(
        (reached * len(used) + columns).ravel(), minlength=(camera.height + 1) * len(used)
    )
    before = count - counts.reshape(-1, len(used))[:-1].cumsum(axis=0)
    first = np.minimum(before, count - 1) * len(used) + columns
    sight.parts[:, span], sight.away[:, span] = parts.take(first), away.take(first)
    sight.top[:, span] = (before > 0) & (before < count)
    above_ground = np.arange(camera.height)[:, None] < camera.row(away[0], 0 * away[0])
    sight.side[:, span] = (before == 0) & above_ground
    return sight


def brightness(relief: Relief, camera: Camera) -> Array:
    """Of each part, from 0 to 1."""
    south, east = np.array(np.gradient(relief.heights, 2 / len(relief.heights)))
    right, away = camera.turned(-east, south)
    facing = (right * _LIGHT[0] + away * _LIGHT[1] + _LIGHT[2]) / np.sqrt(1 + east**2 + south**2)
    return np.asarray(facing.clip(0, 1) ** 1.5)
