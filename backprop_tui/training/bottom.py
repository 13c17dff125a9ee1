"""The search for the minimum ahead of a point, and for how sharply the loss bends there."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from backprop_tui.autodiff.graph import Array
from backprop_tui.training.curvature import Curvature, curvature
from backprop_tui.training.minimum import Objective
from backprop_tui.training.newton import damping, ripple
from backprop_tui.training.problem import Vector
from backprop_tui.training.rows import array_length

_PLAIN_STEPS, _NEWTON_STEPS, _DRIFTING_STEPS = 8, 40, 5
_MOST_FOR_NEWTON = 32
_FURTHEST = 1e3
_MOST_KNOWN = 2000


class Ahead(NamedTuple):
    bottom: Curvature | None = None
    """The curvature at the minimum, if that is smooth. No run settles past it."""
    stuck: bool = False
    """Whether the search ended at an edge, a corner or a top, or on a slope that never eases."""
    place: tuple[float, ...] = ()

    def nears(self, start: Vector, end: Vector) -> bool:
        """Whether a move leads mostly toward the minimum."""
        gain = math.dist(start, self.place) - math.dist(end, self.place)
        return gain >= 0.7 * math.dist(start, end)


def look_ahead(objective: Objective, weights: Vector, rate: float = 0.0) -> Ahead:
    """With a `rate`, plain steps go first. All along a run, they end at much the same place."""
    if not 0 < len(weights) <= _MOST_FOR_NEWTON:
        return Ahead()
    return _search(objective, _rounded(_slid(objective, weights, rate) if rate else weights))


@np.errstate(all="ignore")
def _slid(objective: Objective, weights: Vector, rate: float) -> Array:
    loss, gradient = objective.differentiate(w := np.array(weights, float))
    for _ in range(_PLAIN_STEPS):
        there, slopes = objective.differentiate(place := w - rate * gradient)
        if -math.inf < there <= loss - rate * (gradient @ gradient) / 4:
            w, loss, gradient = place, there, slopes
        else:
            rate /= 2
    return w


def _rounded(weights: Vector) -> tuple[float, ...]:
    """It lets a run that moves little reuse one search."""
    return tuple(float(f"{w:.2g}") for w in weights)


@lru_cache(maxsize=2)
def _known(objective: Objective) -> dict[tuple[float, ...], Ahead]:
    """Places from which a search came to a lone minimum. One that meets them need go no further."""
    return {}


@lru_cache(maxsize=16)
@np.errstate(all="ignore")
def _search(objective: Objective, weights: tuple[float, ...]) -> Ahead:
    w, known, passed = np.array(weights), _known(objective), []
    length, drifting, slopes = math.inf, 0, []
    for _ in range(_NEWTON_STEPS):
        passed.append(_rounded(w))
        if found := known.get(passed[-1]):
            break
        bowl = objective.bowl(w)
        slopes.append(np.abs(bowl.gradient).max())
        if bowl.bottomed and (np.abs(bowl.step) <= 1e-6 * np.abs(w) + bowl.blur + 1e-14).all():
            found = _judged(objective, w + bowl.step, weights)
            break
        # Where the loss is nearly straight, the bowl's bottom lies very far past the true one.
        for _ in range(3):
            if share := damping(w, bowl, objective.differentiate):
                break
            bowl = bowl._replace(step=bowl.step / 2**16)
        else:
            break
        w, before, length = w + share * bowl.step, length, np.abs(bowl.step).max()
        drifting = drifting + 1 if share == 1 and 0.98 * before < length < 1.02 * before else 0
        if drifting == _DRIFTING_STEPS:  # steps of one length, as down a tail that has no end
            return Ahead()
    if found and found.bottom and found.bottom.least > 1e-6 * found.bottom.greatest:
        if len(known) > _MOST_KNOWN:
            known.clear()
        known.update(dict.fromkeys(passed, found))
    return found or Ahead(stuck=not slopes[-1] < 1e-4 * slopes[0])


def _judged(objective: Objective, w: Array, start: tuple[float, ...]) -> Ahead:
    bend = bend_at(objective, objective.problem.vector(w))
    if not bend or bend.least < -1e-6 * bend.greatest - 1e-200:
        return Ahead(stuck=True)
    # On a slope with no end, the search runs on until rounding makes the ground look level.
    far = np.abs(w).max() > _FURTHEST * max([1.0, *map(abs, start)])
    level = bend.greatest <= 1e-200 or (far and bend.least <= 1e-9 * bend.greatest)
    if level:
        return Ahead()
    if _on_corner(objective, w, bend):
        return Ahead(stuck=True)
    return Ahead(bend, place=tuple(w.tolist()))


def _on_corner(objective: Objective, w: Array, bend: Curvature) -> bool:
    """From round numbers a search can land right on one, where the slope is taken to be 0."""
    nudge = ripple(len(w)) * (1e-6 * np.abs(w) + 1e-12)
    ahead, behind = (objective.differentiate(w + side)[1] for side in (nudge, -nudge))
    return array_length(ahead - behind) > 1e3 * bend.greatest * array_length(nudge)


def bend_at(objective: Objective, weights: Vector) -> Curvature | None:
    """Weight decay is the slope of a bowl of its own, decay·w²/2."""
    bend, decay = curvature(objective.problem, weights), objective.decay
    return bend and Curvature(bend.least + decay, bend.greatest + decay, bend.exact)


def alike(bend: Curvature | None, bottom: Curvature | None) -> bool:
    if not bend or not bottom:
        return False
    pairs = zip(bend[:2], bottom[:2], strict=True)
    return all(abs(a - b) <= 0.1 * (abs(b) + bottom.greatest / 100) for a, b in pairs)
