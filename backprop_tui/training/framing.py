"""Choosing the part of a landscape to show: the point, and the valley that it is heading for."""

import math
from collections.abc import Sequence

import numpy as np

from backprop_tui.autodiff.graph import Array
from backprop_tui.training.landscape import (
    FARTHEST,
    WORK,
    Window,
    cost,
    losses_on,
    moved,
    round_range,
)
from backprop_tui.training.problem import SAMPLE_ROWS, Problem, Vector

_MOST_FOR_SEARCH = 50_000
"""Beyond this work for a gradient, the view is simply put around the point."""


@np.errstate(all="ignore")
def fit_window(
    problem: Problem, weights: Vector, axes: tuple[int, ...], extra: Sequence[Vector] = ()
) -> Window:
    """A view in round numbers of the point, the minimum near it, and the places in `extra`."""
    if not axes:
        return Window((-1.0, 1.0), (-1.0, 1.0))
    places = np.array([[place[axis] for axis in axes] for place in (weights, *extra)], dtype=float)
    places = places[np.isfinite(places).all(axis=1)].clip(-FARTHEST, FARTHEST)
    if not len(places):
        places = np.zeros((1, len(axes)))
    here = places[0]
    bottom = None
    if problem.scalar or problem.work_on(min(problem.rows, SAMPLE_ROWS)) <= _MOST_FOR_SEARCH:
        problem = problem.sample
        bottom = _nearby_minimum(problem, weights, axes, here)
    if bottom is not None:
        places = np.vstack([places, bottom + 0.7 * (bottom - here)])  # and the far side's slope
    low, high = places.min(axis=0), places.max(axis=0)
    sizes = 1.3 * (high - low)
    if bottom is None or not (sizes > 0.02 * np.abs(here)).any():
        sizes = np.maximum(sizes, np.maximum(4, 3 * np.abs(here)))
    else:
        size = max(sizes.max(), min(4, 2.5 * sizes.max()))
        sizes = np.maximum(sizes, 2 * _reaches(problem, weights, axes, bottom, size / 2))
        if sizes.min() > size / 8:  # near enough for one scale to serve both
            sizes = np.maximum(sizes, size * (0.8 if size > 4 else 1))
    middles = (low + high) / 2
    spans = [
        round_range(m - size / 2, m + size / 2) for m, size in zip(middles, sizes, strict=True)
    ]
    return Window(spans[0], spans[1] if len(spans) > 1 else (-1.0, 1.0))


def _reaches(
    problem: Problem, weights: Vector, axes: tuple[int, ...], bottom: Array, most: float
) -> Array:
    """How far from `bottom`, along each axis, the loss is back at the point's; at most `most`."""
    level = problem.loss(weights)
    distances = most * 0.5 ** np.arange(min(30, 2 + WORK // (40 * cost(problem, axes))))
    base = moved(problem, weights, axes, bottom)
    reaches = []
    for axis, middle in zip(axes, bottom, strict=True):
        sides = np.concatenate([middle - distances, middle + distances])
        losses = losses_on(problem, base, (axis,), sides, np.zeros(1)).reshape(2, -1)
        within = np.flatnonzero(~(losses > level).all(axis=0))
        reaches.append(distances[max(0, within[0] - 1)] if len(within) else distances[-1])
    return np.array(reaches)


def _nearby_minimum(
    problem: Problem, weights: Vector, axes: tuple[int, ...], start: Array
) -> Array | None:
    """Where the slice bottoms out or levels off, downhill of `start`. None if it only falls."""
    trail = _descend(problem, weights, axes, start)
    if len(trail) < 2:
        return None
    bottom, least = trail[-1]
    drop = trail[0][1] - least
    beyond = problem.loss(moved(problem, weights, axes, bottom + 0.3 * (bottom - start)))
    if not beyond <= least + 1e-12 * drop:
        return bottom
    level = next(place for place, loss in trail if loss <= least + 0.05 * drop)
    return level if np.abs(level - start).max() <= 20 * max(1, np.abs(start).max()) else None


def _descend(
    problem: Problem, weights: Vector, axes: tuple[int, ...], start: Array
) -> list[tuple[Array, float]]:
    """The places and losses of a short search by BFGS, which bad scaling does not slow.

    Its stride begins small and at most triples, so that it keeps to the nearest valley.
    """

    def measure(place: Array) -> tuple[float, Array]:
        loss, gradient = problem.gradient(moved(problem, weights, axes, place), None)
        return loss, np.array([gradient[axis] for axis in axes])

    place, (loss, slope) = start, measure(start)
    trail = [(place, loss)]
    identity = np.eye(len(axes))
    inverse: Array | None = None
    stride = 0.05 * max(1.0, math.hypot(*start))
    size = len(problem.graph.nodes) if problem.scalar else problem.whole_work // 8
    for _ in range(min(100, max(12, 60_000 // size))):
        move = -slope if inverse is None else -inverse @ slope
        length = math.hypot(*move)
        if not (0 < length < math.inf and math.isfinite(loss)):
            break
        if inverse is None or length > stride:
            move, length = move * (stride / length), stride
        new_loss, new_slope = measure(place + move)
        if not (-math.inf < new_loss < loss and np.isfinite(new_slope).all()):
            stride = length / 4
            if stride <= 1e-12 * math.hypot(*place):
                break
            continue
        turn = new_slope - slope
        if (bend := move @ turn) > 0:
            inverse = identity * (bend / (turn @ turn)) if inverse is None else inverse
            shear = identity - np.outer(move, turn) / bend
            inverse = shear @ inverse @ shear.T + np.outer(move, move) / bend
        else:
            inverse = None
        place, loss, slope, stride = place + move, new_loss, new_slope, max(stride, 3 * length)
        trail.append((place, loss))
    return trail
