"""The loss on a slice through the parameters: one or two of them vary, and the rest stay put."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import TypeAlias

import numpy as np
from msgspec import Struct

from backprop_tui.autodiff.graph import Array
from backprop_tui.training.problem import Problem, Vector

Range: TypeAlias = tuple[float, float]

FARTHEST = 1e150
_NARROWEST = 1e-150
_FINEST = 1e-9
"""The least size of a range, as a share of its distance from zero: floats stay distinct in it."""
_CHUNK = 32_768
WORK = 16_000_000
"""The operations that one picture may take. A slice moves with every step, and gets a quarter."""


def _sound(low: float, high: float) -> Range:
    """The nearest range that is finite and has a size."""
    low, high = (min(max(end, -FARTHEST), FARTHEST) for end in (low, high))
    least = max(_NARROWEST, _FINEST * max(abs(low), abs(high)))
    if high - low >= least:
        return low, high
    middle = (low + high) / 2
    return middle - least / 2, middle + least / 2


def _stretched(span: Range, value: float) -> Range:
    low, high = span
    if not math.isfinite(value) or low <= value <= high:
        return span
    margin = (max(high, value) - min(low, value)) / 10
    return _sound(value - margin, high) if value < low else _sound(low, value + margin)


class Window(Struct, frozen=True):
    """The part of a slice in view. With one axis, only `x` matters."""

    x: Range
    y: Range

    def panned(self, dx: float, dy: float) -> Window:
        """Moved right and up by these shares of its size."""
        x, y = (
            _sound(low + share * (high - low), high + share * (high - low))
            for (low, high), share in ((self.x, dx), (self.y, dy))
        )
        return Window(x, y)

    def zoomed(self, factor: float, about: tuple[float, float]) -> Window:
        """`factor` times as large, so that 0.5 looks closer. `about` keeps its place in view."""
        spans = []
        for (low, high), pivot in zip((self.x, self.y), about, strict=True):
            pivot = pivot if abs(pivot) <= FARTHEST else (low + high) / 2
            spans.append(_sound(pivot + (low - pivot) * factor, pivot + (high - pivot) * factor))
        return Window(*spans)

    def including(self, x: float, y: float) -> Window:
        """Grown, if need be, to hold this place with a margin."""
        return Window(_stretched(self.x, x), _stretched(self.y, y))


def centers(span: Range, count: int) -> Array:
    """The middles of `count` equal parts of a range."""
    return span[0] + (np.arange(count) + 0.5) * ((span[1] - span[0]) / count)


def grid(
    problem: Problem,
    weights: Vector,
    axes: tuple[int, ...],
    window: Window,
    columns: int,
    rows: int,
    enough: float = 1.0,
) -> Array:
    """The loss at the middle of each cell, indexed [row, column], with the greatest y in row 0.

    A big table is sampled. Where even so it would take long, it is interpolated from fewer cells.
    More than the share `enough` of them are computed only if that is very quick.
    """
    problem = problem.sample
    down = rows if len(axes) > 1 else 1
    work = WORK if len(axes) == len(weights) else WORK // 4
    affordable = work / (cost(problem, axes) * max(1, columns * down))
    share = 1.0 if affordable > 8 else min(1.0, affordable, max(enough, affordable / 20))
    share = math.sqrt(share) if down > 1 else share
    xs, ys = centers(window.x, columns), centers(window.y, down)[::-1]
    losses = losses_on(problem, weights, axes, _thinned(xs, share), _thinned(ys, share))
    return np.broadcast_to(filled(losses, down, columns), (rows, columns))


def lowest(
    problem: Problem, weights: Vector, axes: tuple[int, ...], window: Window
) -> tuple[Vector, float] | None:
    """The lowest point of a coarse grid, and its true loss. None if no point of it has one."""
    if not axes:
        return None
    columns, rows = (41, 41) if len(axes) > 1 else (201, 1)
    losses = grid(problem, weights, axes, window, columns, rows)
    finite = np.isfinite(losses)
    if not finite.any():
        return None
    row, column = divmod(int(np.where(finite, losses, np.inf).argmin()), columns)
    values = centers(window.x, columns)[column], centers(window.y, rows)[-1 - row]
    place = moved(problem, weights, axes, values[: len(axes)])
    loss = problem.loss(place)
    return (place, loss) if math.isfinite(loss) else None


@lru_cache(maxsize=8)
def cost(problem: Problem, axes: tuple[int, ...]) -> int:
    """The operations that each further point of a slice takes."""
    if not problem.scalar:
        return 15 * problem.whole_work  # a whole forward pass
    graph = problem.graph
    leaves = [graph.inputs[name] for a in axes if (name := problem.names[a]) in graph.inputs]
    return max(1, len(graph.dependents(leaves))) * max(1, problem.rows)


def _thinned(values: Array, share: float) -> Array:
    count = max(4, int(len(values) * share))
    return values if count >= len(values) else np.linspace(values[0], values[-1], count)


@np.errstate(all="ignore")
def filled(losses: Array, rows: int, columns: int, inset: float = 0.0) -> Array:
    """`losses` at another size, by straight lines between those that it has.

    The outermost new cells lie `inset` cells within the outermost old ones.
    """
    if losses.shape == (rows, columns) and not inset:
        return losses
    down, across = _blend(len(losses), rows, inset), _blend(losses.shape[1], columns, inset).T
    if (finite := np.isfinite(losses)).all():
        # Without its offset, level ground stays exactly level.
        offset = losses.min() if np.ptp(losses) < np.abs(losses).min() else 0.0
        found: Array = down @ ((losses - offset) @ across)
        found += offset
        return found
    found = down @ (np.where(finite, losses, 0) @ across)
    found[down @ (~finite @ across) > 0] = np.nan
    return found


@lru_cache(maxsize=16)
def _blend(known: int, size: int, inset: float) -> Array:
    """For each new cell, the share that each old one has in it."""
    places = (np.arange(size) + inset) * (known - 1) / max(1, size - 1 + 2 * inset)
    return np.asarray(np.maximum(1 - np.abs(places[:, None] - np.arange(known)), 0))


@np.errstate(all="ignore")
def losses_on(
    problem: Problem, weights: Vector, axes: tuple[int, ...], xs: Array, ys: Array
) -> Array:
    """The loss at each [y, x]. Data rows lie along a third axis, which is averaged away."""
    if not problem.scalar:
        places = ((x, y)[: len(axes)] for y in ys for x in xs)
        found = [problem.loss(moved(problem, weights, axes, place)) for place in places]
        return np.reshape(found, (len(ys), len(xs)))
    values: list[float | Array] = list(map(float, weights))
    data = list(problem.columns.values())
    losses = np.empty((len(ys), len(xs)))
    stride = max(1, _CHUNK // max(1, len(xs) * max(1, problem.rows)))
    for first in range(0, len(ys), stride):
        varied = xs[None, :, None], ys[first : first + stride, None, None]
        for axis, along in zip(axes, varied, strict=False):
            values[axis] = along
        each = np.atleast_1d(problem.elementwise(values, data))
        losses[first : first + stride] = each.mean(axis=-1) if data else each[..., 0]
    return losses


def moved(
    problem: Problem, weights: Vector, axes: tuple[int, ...], to: Sequence[float] | Array
) -> Vector:
    place = np.array(weights, dtype=float)
    place[list(axes)] = to
    return problem.vector(place)


def round_range(low: float, high: float) -> Range:
    """A slightly larger range with round ends. A single value gets some room on each side."""
    if high - low <= _FINEST * abs(low):
        low, high = low - (abs(low) / 2 or 1), high + (abs(high) / 2 or 1)
    low, high = _sound(float(low), float(high))
    power = math.floor(math.log10((high - low) / 8))
    step = max(m * 10.0**power for m in (0.5, 1, 2, 5) if m * 10.0**power <= (high - low) / 8)
    ends = math.floor(low / step) * step, math.ceil(high / step) * step
    return _sound(round(ends[0], 1 - power), round(ends[1], 1 - power))
