"""Evidence that a run could do better: a point where the loss over all the rows is lower."""

from functools import lru_cache
from typing import NamedTuple, TypeAlias

import numpy as np

from backprop_tui.autodiff.graph import Array
from backprop_tui.training.budget import is_small_fit
from backprop_tui.training.framing import fit_window
from backprop_tui.training.landscape import Window, lowest
from backprop_tui.training.minimum import Objective
from backprop_tui.training.newton import damping
from backprop_tui.training.optimizers import updater
from backprop_tui.training.problem import Problem, Vector
from backprop_tui.training.remembered import remembered
from backprop_tui.training.run import Run

View: TypeAlias = tuple[tuple[int, ...], Window]
"""The parameters on the landscape's axes, and the ranges that it shows."""

_MOST_FOR_NEWTON = 32
_NEWTON_STEPS = 4


class Lower(NamedTuple):
    """A lower point, seen from the present one."""

    place: Array
    loss: float
    drop: float


def held_back(run: Run) -> bool:
    """Whether weight decay or a typed rule resists the gradient, so that the loss need not fall."""
    if run.settings.optimizer.typed and _pulled(run):
        return True
    decay = run.settings.constants.get("weight_decay")
    if not decay:
        return False
    steepness = run.length(whole_gradient(run)[1])
    return steepness < 1.5 * decay * run.length(run.state.weights)


@np.errstate(all="ignore")
def _pulled(run: Run) -> bool:
    """Whether a typed rule's step depends much on the place itself, as at a bound."""
    state = run.state
    origin = run.problem.rounded(np.zeros(len(state.weights)))
    free = updater(run.settings, origin)(
        origin, state.gradient, run.memory, run.rate, state.step - run.leg.born + 1, state.steepness
    )[0]
    move = np.subtract(run.propose()[0], state.weights)
    rounding = 4 * np.spacing(np.abs(state.weights))
    return not (np.abs(move - free) <= np.abs(free) / 2 + rounding).all()


def whole_gradient(run: Run) -> tuple[float, Vector]:
    """The present loss and gradient, over all the rows."""
    state = run.state
    if not run.problem.stochastic:
        return state.loss, state.gradient
    return _on_all_rows(run.problem, state.weights)


@remembered
def _on_all_rows(problem: Problem, weights: Array) -> tuple[float, Vector]:
    return problem.gradient(problem.vector(weights), None)


@np.errstate(all="ignore")
def downhill(run: Run, worthwhile: float) -> Lower | None:
    """A point in this valley that is lower by more than `worthwhile`."""
    objective, here = run.objective, np.array(run.state.weights, float)
    loss, gradient = objective.differentiate(here)
    place, least = here, loss
    small = is_small_fit(run.problem) and len(here) <= _MOST_FOR_NEWTON
    for _ in range(_NEWTON_STEPS if small else 0):
        bowl = objective.bowl(place)
        place = place + damping(place, bowl, objective.differentiate) * bowl.step
        before, least = least, objective.differentiate(place)[0]
        if loss - least > worthwhile or not before - least > worthwhile / 20:
            break
    if not loss - least > worthwhile:  # second derivatives miss a corner, such as that of abs
        place, least = _along_slope(objective, here, loss, gradient, worthwhile)
    return Lower(place, least, loss - least) if loss - least > worthwhile else None


def _along_slope(
    objective: Objective, here: Array, loss: float, gradient: Array, first_drop: float
) -> tuple[Array, float]:
    stride, place = -first_drop * gradient / (gradient @ gradient), here
    for _ in range(12):
        there = objective.differentiate(here + stride)[0]
        if not -np.inf < there < loss:
            break
        place, loss, stride = here + stride, there, 3 * stride
    return place, loss


@np.errstate(all="ignore")
def elsewhere(run: Run, places: list[Array]) -> Lower | None:
    """The lowest of `places` that lies well below the tangent here.

    A convex loss has no such point, so it is never said to have a plateau or a second valley.
    """
    problem, here = run.problem, np.array(run.state.weights, float)
    loss, gradient = whole_gradient(run)
    found = []
    for place in places:
        there = problem.loss(problem.vector(place))
        promised = abs(float(np.dot(gradient, place - here)))
        scale = min(max(1.0, abs(loss)), max(run.first_loss, loss) - there)
        if -np.inf < there < loss - 5 * promised - 1e-3 * scale - 1e-9 * abs(loss):
            found.append(Lower(place, there, loss - there))
    return min(found, key=lambda lower: lower.loss, default=None)


@np.errstate(all="ignore")
def off_the_plateau(run: Run) -> list[Array]:
    """Where level ground most often ends: back at the start, nearer zero, or down the slope."""
    here = np.array(run.state.weights, float)
    slope = np.sign(whole_gradient(run)[1]) * np.maximum(1, np.abs(here))
    return [
        np.array(run.history.first.weights, float),
        here / 2,
        here / 10,
        here / 1000,
        here - slope,
    ]


def in_view(run: Run, view: View | None) -> list[Array]:
    """The lowest place that the landscape shows, if there is one."""
    problem, weights = run.problem, run.state.weights
    if not is_small_fit(problem):
        return []
    # Rounding lets a run that is only settling reuse one search of the view.
    rounded = tuple(float(f"{round(float(w), 2):.3g}") for w in weights)
    found = _search(problem, tuple(run.history.first.weights), rounded, view)
    return [np.array([found.get(i, w) for i, w in enumerate(weights)])] if found else []


@lru_cache(maxsize=2)
def _search(
    problem: Problem, start: Vector, weights: Vector, view: View | None
) -> dict[int, float] | None:
    """A value for the parameter on each axis."""
    place = problem.vector(weights)
    if view:
        axes, window = view
    else:
        axes = (0, 1)[: len(weights)]
        around = [problem.vector(np.add(place, reach)) for reach in (-2, 2)]
        window = fit_window(problem, place, axes, [start, *around])
    found = lowest(problem, place, axes, window)
    return {i: float(found[0][i]) for i in axes} if found else None
