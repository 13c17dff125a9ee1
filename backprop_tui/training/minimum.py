"""Where the nearest minimum lies, over all the rows, and whether a point is as good as there."""

from typing import NamedTuple

import numpy as np

from backprop_tui.autodiff.graph import Array
from backprop_tui.training.budget import COMMAND, is_small_fit
from backprop_tui.training.newton import MOST_FOR_EVERY_DIRECTION, Bowl, bowl_at, newton_step
from backprop_tui.training.problem import Problem, Vector
from backprop_tui.training.remembered import remembered
from backprop_tui.training.stalls import (
    Probe,
    balanced,
    has_corners,
    on_flat_ends,
    ran_far,
    way_down,
)
from backprop_tui.waiting import go_on

CLOSE = 1e-6
"""A parameter has arrived once it lies within this share of its value at the minimum."""
_LOSS_LEFT = 1e-8
_SOME = float(np.finfo(float).tiny)
"""A distance of which nothing is known, but that it is too long."""
_AS_NOTHING = 1e-100
"""Closer than this to a pole, second derivatives may overflow, wherever the run began."""
_MOST_STEPS = 60


class Objective(NamedTuple):
    """What an optimizer minimizes: the loss over all the rows, with any weight decay's pull."""

    problem: Problem
    decay: float = 0.0

    def differentiate(self, w: Array) -> tuple[float, Array]:
        go_on()
        loss, gradient = self.problem.gradient(self.problem.vector(w), None)
        if not self.decay:
            return loss, np.asarray(gradient)
        return loss + self.decay * float(w @ w) / 2, np.asarray(gradient) + self.decay * w

    def hessian_times(self, w: Array, direction: Array) -> Array:
        go_on()
        return self.problem.hessian_times(w, direction) + self.decay * direction

    # A verdict, the Update act and the step itself all ask about one point.
    @remembered
    def bowl(self, w: Array) -> Bowl:
        return bowl_at(w, self.differentiate, self.hessian_times)

    @remembered
    def newton_step(self, w: Array) -> Array:
        return newton_step(w, self.differentiate, self.hessian_times, self.bowl(w))


class Minimum(NamedTuple):
    """Where Newton's method leads from a point."""

    weights: Array
    loss: float
    left: float
    """How much lower the loss is there than at the point."""
    found: bool
    """False if the search was still moving when it ended: there may be no minimum."""


@np.errstate(all="ignore")
def nearest_minimum(
    problem: Problem, weights: Vector, decay: float = 0.0, steps: int = _MOST_STEPS
) -> Minimum:
    """Each of the `steps` costs about two gradients a parameter. A quadratic loss takes two.

    Like any descent, it stays at a saddle or a maximum where the gradient is exactly zero.
    """
    objective, w, found = Objective(problem, decay), np.array(weights, float), False
    first = objective.differentiate(w)[0]
    for _ in range(steps if np.isfinite(first) and len(w) else 0):
        before, w = w, objective.newton_step(w)
        if found := bool((np.abs(w - before) <= CLOSE / 100 * np.abs(w)).all()):
            break
    loss = objective.differentiate(w)[0]
    return Minimum(w, loss, first - loss, found)


@np.errstate(all="ignore")
def shortfall(objective: Objective, weights: Vector, start: Vector) -> Array:
    """How much further each parameter must go, at least, to count as arrived; all 0 once it has."""
    w = np.array(weights, float)
    if _lost_in_rounding(objective, w, start):
        return np.full(len(w), _SOME)
    missing = _from_bottom(objective, w, start)
    hidden = not missing.any() and on_flat_ends(objective.problem, objective.differentiate, w)
    return missing + _SOME if hidden else missing


def _lost_in_rounding(objective: Objective, w: Array, start: Vector) -> bool:
    """Whether the parameters have grown until rounding hides how much of the loss is left."""
    if not ran_far(objective.problem, w, start):
        return False
    bowl, first = objective.bowl(w), objective.differentiate(np.array(start, float))[0]
    return 1e-12 * abs(first) < abs(bowl.loss) < bowl.noise / CLOSE


def _from_bottom(objective: Objective, w: Array, start: Vector) -> Array:
    """The cheaper tests come first."""
    loss, gradient = objective.differentiate(w)
    if not gradient.any():
        return np.zeros(len(w))
    loose = CLOSE * np.maximum(np.abs(w), np.abs(w - start))
    downhill = -gradient / np.abs(gradient).max()
    for reach in (1000, 30, 2):
        stride = reach * np.linalg.norm(loose) * downhill
        if _still_falls(objective, w, stride, loss, gradient):
            return np.asarray(np.abs(stride) / 2 + _SOME)
    if _on_a_stair(objective, w, np.linalg.norm(loose) * downhill, loss, gradient):
        return np.full(len(w), _SOME)
    bowl = objective.bowl(w)
    gap = np.abs(bowl.step)
    if len(w) > MOST_FOR_EVERY_DIRECTION and gap.any():
        unexplained = gradient + objective.hessian_times(w, bowl.step)
        if not np.linalg.norm(unexplained) <= 1e-4 * np.linalg.norm(gradient):
            return gap + _SOME  # the directions that were not looked along may hide a long way
    if bowl.bottomed and _at_bottom(objective, w, bowl):
        return np.zeros(len(w))
    far = bowl.bottomed and (gap > loose + bowl.blur).any()
    if far and _still_falls(objective, w, bowl.step / 2, loss, gradient):
        return np.asarray(np.maximum(gap - loose - bowl.blur, 0))
    first = objective.differentiate(np.array(start, float))[0]
    if len(w) <= 50 or is_small_fit(objective.problem, COMMAND // 10):
        if has_corners(objective.problem) and abs(loss) > 2 * _LOSS_LEFT * abs(first):
            ahead = objective.newton_step(w)  # a whole search among corners can take minutes
            gain = loss - objective.differentiate(ahead)[0]
            if gain > 2 * _LOSS_LEFT * abs(loss) + 100 * bowl.noise:
                return np.asarray(np.maximum(np.abs(ahead - w) - loose, 0) + _SOME)
        end = nearest_minimum(objective.problem, w, objective.decay)
        bowl = objective.bowl(end.weights)
    elif bowl.bottomed:  # a search would cost as much as thousands of a network's steps
        lowest = objective.differentiate(w + bowl.step)[0]
        end = Minimum(w + bowl.step, lowest, loss - lowest, found=True)
    else:
        return gap + _SOME
    # The slope can overflow before the loss does, as in the log of a sum that has all but vanished.
    edge = not np.isfinite(np.hstack(objective.differentiate(w + np.sign(downhill) * loose))).all()
    missing = _short_of(end, bowl, w, loose, first) + (_SOME if edge else 0)
    if not bowl.bottomed and at_edge(objective, w, start) is not None:
        return missing + _SOME  # second derivatives overflow there, and that stops a search
    if missing.any() or _at_bottom(objective, end.weights, bowl):
        return missing
    # A search that stops proves nothing: it may only have stalled.
    probe = _probe(objective, end.weights, start)
    stalled = way_down(probe, end.weights - start) is not None
    stalled = stalled or (has_corners(objective.problem) and not balanced(probe))
    return missing + _SOME if stalled else missing


@np.errstate(all="ignore")
def at_edge(objective: Objective, weights: Vector, start: Vector) -> int | None:
    """The steepest parameter, if the least change in it leaves where the loss is finite."""
    differentiate, w, reach, _ = _probe(objective, np.array(weights, float), start)
    k = int(np.abs(differentiate(w)[1]).argmax())
    move = np.where(np.arange(len(w)) == k, np.maximum(reach, _AS_NOTHING), 0)
    return None if np.isfinite(differentiate(w + move)[0] + differentiate(w - move)[0]) else k


@np.errstate(all="ignore")
def on_corner(objective: Objective, weights: Vector, start: Vector) -> bool:
    """At a minimum: whether the slope turns at once, where second derivatives foresee no turn."""
    differentiate, w, reach, _ = _probe(objective, np.array(weights, float), start)
    bowl = objective.bowl(w)
    reach = 100 * (reach + 1000 * bowl.blur)
    if bowl.bottomed and (np.abs(bowl.step) <= reach).all():
        return False
    move = -np.sign(bowl.gradient) * reach
    return bool(differentiate(w + move)[1] @ move >= 0)


def _probe(objective: Objective, w: Array, start: Vector) -> Probe:
    bowl, first = objective.bowl(w), objective.differentiate(np.array(start, float))[0]
    allowed = _LOSS_LEFT * abs(bowl.loss) + 100 * bowl.noise
    if abs(bowl.loss) <= _LOSS_LEFT * abs(first):
        allowed += _LOSS_LEFT**2 * abs(first)
    reach = CLOSE * np.maximum(np.abs(w), np.abs(w - start))
    return Probe(objective.differentiate, w, np.where(reach > 0, reach, CLOSE), allowed)


@np.errstate(all="ignore")
def overlooked(objective: Objective, weights: Vector, start: Vector) -> Array | None:
    """A simple move that lowers the loss from where a search has stalled."""
    w = np.array(weights, float)
    return way_down(_probe(objective, w, start), w - start)


def _on_a_stair(
    objective: Objective, w: Array, stride: Array, loss: float, gradient: Array
) -> bool:
    """Whether only rounding keeps the loss level here, where its slope says that it falls."""
    if not -gradient @ stride > 1e-12 * abs(loss):
        return False
    for reach in (1, 30, 1e3, 3e4, 1e6):
        there, slopes = objective.differentiate(w + reach * stride)
        if there != loss:
            return reach > 1 and not there > loss
        if not slopes @ stride < 0:
            break
    return False


def _at_bottom(objective: Objective, w: Array, bowl: Bowl) -> bool:
    """Whether the bowl's bottom is close, and the slope does turn just past it."""
    gap, left = np.abs(bowl.step), -bowl.gradient @ bowl.step / 2
    # Far from zero, a millionth of a parameter can be a long way, so the loss must agree.
    if not left <= _LOSS_LEFT * abs(bowl.loss) + 100 * bowl.noise:
        return False
    if (gap <= CLOSE**2 * np.abs(w)).all():
        return True
    near = (gap <= CLOSE * np.abs(w)).all()
    return bool(near and objective.differentiate(w + 3 * bowl.step)[1] @ bowl.step >= 0)


def _short_of(end: Minimum, there: Bowl, w: Array, loose: Array, first_loss: float) -> Array:
    """An answer of 0 has no size of its own, so there the start's scale stands in."""
    gap, size, floor = np.abs(end.weights - w), np.abs(end.weights), 1000 * there.blur
    nothing = 1e-9 if end.found else 1e-2  # on a flat bottom, such as x⁶, the search creeps
    tolerance = np.where(size <= nothing * gap + floor, loose + floor, CLOSE * size)
    allowed = _LOSS_LEFT * abs(end.loss) + 100 * there.noise
    if abs(end.loss) <= nothing**2 * end.left + 100 * there.noise:
        allowed += _LOSS_LEFT * abs(first_loss)
    return np.asarray(np.maximum(gap - tolerance, 0) + (0 if end.left <= allowed else _SOME))


def _still_falls(
    objective: Objective, w: Array, stride: Array, loss: float, gradient: Array
) -> bool:
    """Whether the loss is lower after `stride`, and slopes much as it did."""
    there, slopes = objective.differentiate(w + stride)
    steady = 1 / 4 < slopes @ stride / (gradient @ stride) < 4
    return bool(steady and there < loss - 1e-14 * abs(loss))


@np.errstate(all="ignore")
def falls_forever(problem: Problem, weights: Vector, direction: Array) -> bool:
    """Whether the loss never turns up along `direction`, as far as floats reach."""
    objective, w, length = Objective(problem), np.array(weights, float), 1.0
    loss = objective.differentiate(w)[0]
    while np.isfinite(place := w + length * direction).all() and direction.any():
        before, (loss, gradient) = loss, objective.differentiate(place)
        if loss > before or gradient @ direction > 0:
            return False
        if not np.isfinite(loss):
            break
        length *= max(2, length**0.25)
    return bool(direction.any())
