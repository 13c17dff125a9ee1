"""How newton and line-search find their next step: the trials, and the bowl that newton fits."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from backprop_tui.autodiff.graph import Array
from backprop_tui.training import line_search
from backprop_tui.training.minimum import Objective
from backprop_tui.training.newton import damping
from backprop_tui.training.run import Run


class Attempt(NamedTuple):
    """One trial step."""

    length: float
    """For line-search, a rate. For newton, a share of the way to the bottom of its bowl."""
    weights: Array
    loss: float
    """Over all the rows, with any weight decay's pull."""
    needed: float
    """The loss that it had to reach."""
    taken: bool


class FittedBowl(NamedTuple):
    """Newton's bowl, seen along some axes. Any other parameter is at its best for each place."""

    bottom: Array
    """A number for each axis."""
    lowest: float
    depth: float
    """How far the bottom lies below the present point."""
    spread: Array
    """The inverse of its second derivatives, along those axes."""
    flipped: bool
    """Whether the loss curves down some way. The bowl then curves up there, as sharply."""

    def height(self, places: Array) -> Array:
        """Its loss at `places`, whose last axis has a number for each of its axes."""
        off = np.asarray(places) - self.bottom
        return np.asarray(self.lowest + ((off @ np.linalg.pinv(self.spread)) * off).sum(-1) / 2)

    def ring(self, share: float = 1.0, points: int = 97) -> Array:
        """A closed contour on two axes, as rows of (x, y), at `share` of the full one's size.

        With two parameters, the full one passes through the present point.
        """
        sizes, turn = np.linalg.eigh(self.spread)
        angles = np.linspace(0, 2 * np.pi, points)
        circle = np.column_stack([np.cos(angles), np.sin(angles)])
        radii = share * np.sqrt(2 * self.depth * np.maximum(sizes, 0))
        return np.asarray(self.bottom + (circle * radii) @ turn.T)


def attempts(run: Run) -> tuple[Attempt, ...]:
    """The trials of the next step, in order.

    There are none for an optimizer that does not search, and where newton's bowl misleads.
    """
    if not run.settings.optimizer.searches or run.failure:
        return ()
    find = _newton if run.settings.optimizer.second_order else _line_search
    return find(run.objective, np.asarray(run.state.weights, float).tobytes())


@lru_cache(maxsize=2)
@np.errstate(all="ignore")
def _line_search(objective: Objective, weights: bytes) -> tuple[Attempt, ...]:
    w = np.frombuffer(weights)
    gradient, tried = objective.differentiate(w)[1], line_search.trials(w, objective.differentiate)
    best = line_search.chosen(tried)
    return tuple(Attempt(t.rate, w - t.rate * gradient, t.loss, t.needed, t is best) for t in tried)


@lru_cache(maxsize=2)
@np.errstate(all="ignore")
def _newton(objective: Objective, weights: bytes) -> tuple[Attempt, ...]:
    w = np.frombuffer(weights)
    bowl, found, share = objective.bowl(w), [], 1.0
    taken, slope = damping(w, bowl, objective.differentiate), float(bowl.gradient @ bowl.step)
    while share >= taken > 0 and bowl.step.any():
        there = w + share * bowl.step
        loss, needed = objective.differentiate(there)[0], bowl.loss + share * slope / 4
        found.append(Attempt(share, there, loss, needed, share == taken))
        share /= 2
    return tuple(found)


@np.errstate(all="ignore")
def fitted_bowl(run: Run, axes: tuple[int, ...]) -> FittedBowl | None:
    """None unless the optimizer is newton, and its next step follows the bowl."""
    if not run.settings.optimizer.second_order or not attempts(run):
        return None
    objective, w = run.objective, np.array(run.state.weights, float)
    bowl = objective.bowl(w)
    bends = np.array([way @ objective.hessian_times(w, way) for way in bowl.directions.T])
    curved = np.abs(bends) > 1e-22 * np.abs(bends).max()
    ways = bowl.directions[list(axes)][:, curved]
    spread, depth = (ways / np.abs(bends[curved])) @ ways.T, -float(bowl.gradient @ bowl.step) / 2
    if not np.isfinite(spread).all():
        return None
    flipped = bool(bends.min() < -1e-9 * np.abs(bends).max())
    return FittedBowl((w + bowl.step)[list(axes)], bowl.loss - depth, depth, spread, flipped)
