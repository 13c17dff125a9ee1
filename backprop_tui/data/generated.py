"""Seeded data sets: points in the plane, curves and small pictures. Inputs are of size about 1."""

from collections.abc import Callable, Mapping
from functools import lru_cache, partial
from types import MappingProxyType
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from backprop_tui.autodiff.graph import Array
from backprop_tui.data import drawings
from backprop_tui.data.dataset import Dataset, Positions, Rows, encode_labels, split
from backprop_tui.data.encoding import with_features
from backprop_tui.data.spec import Feature, Kind, Picture, feature_names
from backprop_tui.errors import InputError
from backprop_tui.text import dimensions

SIDE = 8
_DRAWN_SIDE, _LEAST_SIDE, MOST_PIXELS = 12, 8, 16_000_000
_SHAPES = {
    "box": "##### #...# #...# #...# #####",
    "plus": "..#.. ..#.. ##### ..#.. ..#..",
    "diamond": "..#.. .#.#. #...# .#.#. ..#..",
    "cross": "#...# .#.#. ..#.. .#.#. #...#",
}


def _around(angle: Array, radius: Array | float) -> Array:
    return np.column_stack([radius * np.cos(angle), radius * np.sin(angle)])


def _xor(random: Generator, labels: Positions) -> Array:
    # The quadrants take turns: with unequal numbers in them, a straight line would do too well.
    first = 1 - 2 * (np.arange(len(labels)) // 2 % 2)
    signs = np.column_stack([first, first * (1 - 2 * labels)])
    return signs * random.uniform(0.25, 1.75, (len(labels), 2))


def _circle(random: Generator, labels: Positions) -> Array:
    reach, angle = random.random((2, len(labels)))
    return _around(2 * np.pi * angle, np.where(labels, 0.85 * np.sqrt(reach), 1.35 + 0.45 * reach))


def _moons(random: Generator, labels: Positions) -> Array:
    arc = _around(random.uniform(0, np.pi, len(labels)), 1.2) - (0.6, 0.3)
    return arc * (1 - 2 * labels)[:, None]


def _blobs(random: Generator, labels: Positions) -> Array:
    return _around(2 * np.pi * (labels / 3 + 0.25), 1.15) + random.normal(0, 0.3, (len(labels), 2))


def _spiral(random: Generator, labels: Positions) -> Array:
    along = np.sqrt(random.uniform(0.02, 1, len(labels)))
    return _around(np.pi * (3 * along + labels), 1.9 * along)


def _pictures(random: Generator, shapes: Positions, wear: float = 0.0) -> Array:
    """Each shape at a place of its own, with the share `wear` of its ink rubbed off."""
    stamps = np.array([[c == "#" for c in rows.replace(" ", "")] for rows in _SHAPES.values()])
    cells = np.add.outer(SIDE * np.arange(5), np.arange(5)).ravel()
    corners = random.integers(0, SIDE - 4, (len(shapes), 2)) @ (SIDE, 1)
    ink = stamps[shapes] & (random.random((len(shapes), 25)) >= wear)
    pictures = np.zeros((len(shapes), SIDE * SIDE))
    np.put_along_axis(pictures, corners[:, None] + cells, ink, axis=1)
    return pictures


def _worn(random: Generator, labels: Positions) -> Array:
    return _pictures(random, labels + 2 * random.integers(0, 2, len(labels)), wear=0.1)


class Classes(NamedTuple):
    names: tuple[str, ...]
    draw: Callable[[Generator, Positions], Array]
    """A point of each of the given classes, before noise."""


CLASSES: Mapping[str, Classes] = MappingProxyType({
    "xor": Classes(("same", "differ"), _xor),
    "circle": Classes(("ring", "center"), _circle),
    "moons": Classes(("upper", "lower"), _moons),
    "blobs": Classes(("a", "b", "c"), _blobs),
    "spiral": Classes(("a", "b"), _spiral),
    "shapes": Classes(tuple(_SHAPES), _pictures),
    "worn": Classes(("closed", "open"), _worn),
})  # fmt: skip
_DRAWN = MappingProxyType({
    "digits": (drawings.DIGITS, drawings.digits),
    "solids": (drawings.SOLIDS, drawings.solids),
})  # fmt: skip
CURVES: Mapping[str, Callable[[Array], Array]] = MappingProxyType({
    "wave": lambda x: np.sin(2.5 * x) + 0.3 * x,
    "steps": lambda x: 0.7 * np.floor(x) + 0.35,
})  # fmt: skip


def picture_of(kind: str) -> Picture | None:
    """The size that a set's pictures have, unless another is asked for."""
    side = _DRAWN_SIDE if kind in _DRAWN else SIDE if kind in ("shapes", "worn") else 0
    return (side, side) if side else None


def _classes(kind: Kind, size: int, picture: Picture | None) -> Classes | None:
    if not (picture and kind in _DRAWN):
        if picture and picture != picture_of(kind):
            has = "8×8 pictures" if picture_of(kind) else "no pictures"
            raise InputError(f"data.picture: {kind} has {has}. digits and solids come in any size.")
        return CLASSES.get(kind)
    if min(picture) < _LEAST_SIDE:
        raise InputError(f"data.picture: {kind} need at least {_LEAST_SIDE} pixels each way.")
    if size * picture[0] * picture[1] > MOST_PIXELS:
        raise InputError(
            f"data.size: {size:,} pictures of {dimensions(picture)} are past the limit of "
            f"{MOST_PIXELS:,} generated pixels. Use fewer, or smaller ones."
        )
    names, draw = _DRAWN[kind]
    return Classes(names, partial(draw, picture=picture))


@lru_cache(maxsize=4)
def generate(
    kind: Kind,
    size: int,
    noise: float,
    held_out: float,
    features: tuple[Feature, ...],
    seed: int,
    picture: Picture | None = None,
) -> Dataset:
    """Noise moves the points of a class, and the height of a curve."""
    random = np.random.default_rng([seed, 0])
    picture = picture or picture_of(kind)
    drawn = _classes(kind, size, picture)
    classes = drawn.names if drawn else ()
    labels = np.arange(size) % max(1, len(classes))
    if drawn:
        points = drawn.draw(random, labels)
        points += random.normal(0, noise, points.shape)
        y = encode_labels(labels, len(classes))
    else:
        points = random.uniform(-2, 2, (size, 1))
        y = CURVES[kind](points) + random.normal(0, noise, (size, 1))
    width = points.shape[1]
    names = ["x"] if width == 1 else [f"x{i + 1}" for i in range(width)]
    axes = tuple(names) if width <= 2 else ()
    inputs = (*names, *feature_names(names, features))
    rows = Rows(with_features(points, features), y, points[:, : len(axes)])
    train, test = split(labels, held_out, seed)
    return Dataset(
        rows.take(train), rows.take(test), inputs, "class" if classes else "y", classes, axes,
        partial(with_features, features=features), picture,
    )  # fmt: skip
