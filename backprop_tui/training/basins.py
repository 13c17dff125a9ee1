"""Basins: which of a slice's starts end at the same place, for one optimizer and rate."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from backprop_tui.training.landscape import Window, centers
from backprop_tui.training.optimizers import Settings
from backprop_tui.training.problem import Problem, Vector
from backprop_tui.training.swarm import Ends, descend, in_step

Labels: TypeAlias = NDArray[np.intp]

DIVERGED, MOVING, ELSEWHERE = -1, -2, -3
"""The labels of starts that have no `End`. Elsewhere is any place where few stop."""
_MOST_ENDS = 200
_BINS = 50
"""Ends are one if they lie within about this part of the window of each other."""
_FINEST = 256
_WORK = 40_000_000
"""No finer picture is begun after so much."""


class End(NamedTuple):
    """Where many starts end."""

    place: tuple[float, float]
    share: float
    """Of all the starts."""
    spread: bool
    """Whether they stop all over some level ground, of which `place` is the middle one."""
    loss: float | None = None
    """Known only where the two axes are all the parameters."""


@dataclass(frozen=True, eq=False)
class Basins:
    labels: Labels
    """For a start in the middle of each cell, with the greatest y first, its place in `ends`."""
    ends: tuple[End, ...]
    """From left to right."""


def basins(
    problem: Problem, settings: Settings, weights: Vector, axes: tuple[int, ...], window: Window
) -> Iterator[tuple[Basins | None, bool]]:
    """The finest picture so far and whether it is the last, after each slice of the work.

    The starts differ from `weights` on two axes, and all their parameters descend. A finer picture
    tries new starts only along the borders of the one before.
    """
    sizes = np.array([[high - low] for low, high in (window.x, window.y)])
    still = np.full((len(weights), 1), 1e-6 * sizes.min())
    still[list(axes)] = 1e-6 * sizes
    across = 8 if not in_step(problem, settings) else 64 if problem.work < 400 else 16
    ends, fresh = np.zeros((2, 2, across, across)), np.ones((across, across), bool)
    tried, found, spent = fresh.copy(), None, 0
    while True:
        rows, columns = fresh.nonzero()
        starts = np.repeat(np.array(weights, float)[:, None], len(rows), axis=1)
        starts[list(axes)] = (
            centers(window.x, across)[columns],
            centers(window.y, across)[-1 - rows],
        )
        descents = descend(problem, settings, starts, still)
        try:
            while True:
                spent += next(descents)
                yield found, False
        except StopIteration as done:
            ends[..., fresh] = np.array(done.value)[:, list(axes)]
        yield found, False
        found = _grouped(Ends(*ends.reshape(2, 2, -1)), tried, window)
        if len(weights) == 2:
            found = _with_losses(found, problem, axes, window)
        fresh = _on_borders(found.labels).repeat(2, 0).repeat(2, 1)
        last = across >= _FINEST or spent > _WORK or not fresh.any()
        yield found, last
        if last:
            return
        ends, across = ends.repeat(2, 2).repeat(2, 3), 2 * across
        tried = fresh | np.kron(tried, [[True, False], [False, False]]).astype(bool)


def _with_losses(found: Basins, problem: Problem, axes: tuple[int, ...], window: Window) -> Basins:
    """Starts stop just short of a minimum, so beside the corners' losses a tiny one is 0."""

    def loss(place: tuple[float, float]) -> float:
        return problem.loss(problem.vector(np.array(place)[np.argsort(axes)]))

    tiny = 1e-9 * np.median(np.nan_to_num([abs(loss((x, y))) for x in window.x for y in window.y]))
    losses = (loss(end.place) for end in found.ends)
    pairs = zip(found.ends, losses, strict=True)
    return Basins(
        found.labels, tuple(e._replace(loss=0.0 if abs(x) < tiny else x) for e, x in pairs)
    )


def _on_borders(labels: Labels) -> NDArray[np.bool_]:
    padded, size = np.pad(labels, 1, mode="edge"), len(labels)
    beside = [padded[y : y + size, x : x + size] != labels for y in range(3) for x in range(3)]
    return np.asarray(np.logical_or.reduce(beside))


@np.errstate(all="ignore")
def _grouped(ends: Ends, tried: NDArray[np.bool_], window: Window) -> Basins:
    """A group is a connected set of bins in which starts have stopped, or many hover.

    Cells that were not `tried` hold a copy of a neighbor's end, and are no evidence of a group.
    """
    low = np.array([[window.x[0]], [window.y[0]]])
    unit = (np.array([[window.x[1]], [window.y[1]]]) - low) / _BINS
    stopped, lost = ~ends.strides.any(axis=0), np.isnan(ends.weights).any(axis=0)
    labels = np.where(lost, DIVERGED, np.where(stopped, ELSEWHERE, MOVING))
    calm = np.flatnonzero(~lost & (ends.strides < unit).all(axis=0))
    places, stopped = ends.weights[:, calm], np.asarray(stopped)[calm]
    xs, ys = np.floor((places - low) / unit).clip(-1e6, 1e6).astype(np.int64)
    bins, member, counts = np.unique((xs << 32) + ys, return_inverse=True, return_counts=True)
    many = max(3, len(labels) // 200)
    used = (np.bincount(member, stopped, len(bins)) > 0) | (counts >= many)
    groups = _connected(bins, used)[member]
    sizes = np.bincount(groups + 1, minlength=1)[1:]
    found = []
    order = np.argsort(groups, kind="stable")
    firsts = groups[order].searchsorted(np.arange(len(sizes)))
    for group in np.argsort(-sizes)[:_MOST_ENDS]:
        own = order[firsts[group] : firsts[group] + sizes[group]]
        if len(own) < max(1, len(labels) // 1000):
            break
        if tried.flat[calm[own]].sum() < 3:
            continue
        x, y = places[:, own[np.argpartition(places[0, own], len(own) // 2)[len(own) // 2]]]
        near = (np.abs(places[:, own] - [[x], [y]]) < unit / 2).all(axis=0).mean() > 0.95
        near |= not stopped[own].any() and (np.ptp(places[:, own], axis=1) < 3 * unit[:, 0]).all()
        if near or stopped[own].mean() > 0.5:
            found.append((End((float(x), float(y)), len(own) / len(labels), not near), own))
    found.sort(key=lambda pair: (round(pair[0].place[0] / unit[0, 0]), pair[0].place[1]))
    for label, (_, own) in enumerate(found):
        labels[calm[own]] = label
    return Basins(labels.reshape(tried.shape), tuple(end for end, _ in found))


def _connected(bins: NDArray[np.int64], used: NDArray[np.bool_]) -> Labels:
    """The group of each of the `used` bins, and -1 for the others."""
    left = dict(zip(bins[used].tolist(), np.flatnonzero(used).tolist(), strict=True))
    around = [(x << 32) + y for x in (-1, 0, 1) for y in (-1, 0, 1)]
    groups, count = np.full(len(bins), -1), 0
    while left:
        key, place = left.popitem()
        front, groups[place] = [key], count
        while front:
            key = front.pop()
            for near in left.keys() & [key + step for step in around]:
                groups[left.pop(near)] = count
                front.append(near)
        count += 1
    return groups
