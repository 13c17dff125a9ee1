"""Places where a search stops that need be no minimum: a corner, or the flat end of a unit."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from backprop_tui.autodiff.graph import Array
from backprop_tui.autodiff.operations import OPERATIONS
from backprop_tui.training.newton import ROUNDING, Differentiate, ripple
from backprop_tui.training.problem import Problem, Vector

_FAR = 1e8
_MOST_AXES = 200
_MOST_SIDES = 300


class Probe(NamedTuple):
    """A point, how far to look from it, and what counts as a lower loss."""

    differentiate: Differentiate
    w: Array
    reach: Array
    """For each parameter, a distance that hardly matters."""
    allowed: float
    """A loss that is lower by no more than this is as good as the same."""


@lru_cache(maxsize=2)
def has_corners(problem: Problem) -> bool:
    return any(OPERATIONS[node.op].corner for node, _ in problem.model.nodes if node.operands)


def ran_far(problem: Problem, w: Vector, start: Vector) -> bool:
    """Whether a loss with corners has drawn some parameter out of all proportion to the start."""
    size = np.abs(start).max(initial=1)
    return bool(np.abs(w).max(initial=0) > _FAR * size and has_corners(problem))


def way_down(probe: Probe, came: Array) -> Array | None:
    """A move that lowers the loss: of one parameter alone, or on along the way that they `came`."""
    differentiate, w, reach, allowed = probe
    loss, gradient = differentiate(w)
    steepest = np.argsort(-np.abs(gradient * reach), kind="stable")[:_MOST_AXES]
    ways = [np.where(np.arange(len(w)) == k, -np.sign(gradient) * reach, 0) for k in steepest]
    ways = [way for way in (*ways, 1e-6 * came) if way.any()]
    moves = (length * way for length in (1000, 10) for way in ways)
    return next((move for move in moves if _falls(probe, move, loss - allowed)), None)


def _falls(probe: Probe, move: Array, below: float) -> bool:
    """The slope must agree, since a loss can seem lower by rounding alone."""
    loss, gradient = probe.differentiate(probe.w + move)
    return bool(loss < below and gradient @ move < 0)


def balanced(probe: Probe) -> bool:
    """Whether some mean of the gradients around a corner is nil, so that no way leads down.

    The shortest such mean is the steepest way down that suits every side seen so far. A look
    along it finds another side, or else the loss does fall there.
    """
    differentiate, w, reach, allowed = probe
    sides, shares = (differentiate(w)[1] * reach)[None], np.ones(1)
    for _ in range(min(_MOST_SIDES, 20 + 10 * len(w))):
        mean = shares @ sides
        if np.linalg.norm(mean) <= allowed + 1e-7 * np.abs(sides).max():
            return True
        looks = (w - length * reach * mean / np.abs(mean).max() for length in (1, 3))
        found = (differentiate(place)[1] * reach for place in looks)
        side = next((side for side in found if side @ mean < 0.9 * mean @ mean), None)
        if side is None or not np.isfinite(side).all():
            return False
        sides, shares = _shortest_mean(np.vstack([sides, side]), np.append(shares, 0))
    return False


def _shortest_mean(sides: Array, shares: Array) -> tuple[Array, Array]:
    """Wolfe's method: from `shares` toward the best ones, dropping each side that reaches 0."""
    while len(sides) > 1:
        others = np.linalg.lstsq((sides[1:] - sides[0]).T, -sides[0], rcond=None)[0]
        best = np.append(1 - others.sum(), others)
        if (best >= 0).all():
            return sides, best
        room = np.where(best < 0, shares / (shares - best), np.inf)
        shares, kept = shares + room.min() * (best - shares), np.arange(len(room)) != room.argmin()
        sides, shares = sides[kept], shares[kept]
    return sides, np.ones(1)


def on_flat_ends(problem: Problem, differentiate: Differentiate, w: Array) -> bool:
    """Whether a tanh or its kin hides some parameter, which smaller weights would bring back."""
    if not any(OPERATIONS[node.op].saturates for node, _ in problem.model.nodes if node.operands):
        return False
    way = ripple(len(w))

    def unfelt(place: Array) -> NDArray[np.bool_]:
        loss, gradient = differentiate(place)
        return np.asarray(np.abs(gradient) * np.maximum(1, np.abs(w)) < ROUNDING * abs(loss))

    hidden = unfelt(w) & unfelt(w * (1 + 1e-3 * way) + 1e-9 * way)
    smaller = (np.where(hidden, size * way, w) for size in (1e-2, 1e-6, 1e-12))
    return bool(hidden.any() and any((hidden & ~unfelt(place)).any() for place in smaller))
