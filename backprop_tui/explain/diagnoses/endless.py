"""A loss that falls for ever toward a floor, as it does where a line parts two classes."""

import numpy as np

from backprop_tui.autodiff.graph import Array
from backprop_tui.explain.note import Note
from backprop_tui.text import brief
from backprop_tui.training.bottom import look_ahead
from backprop_tui.training.problem import Problem
from backprop_tui.training.run import Run
from backprop_tui.training.stalls import has_corners

_FEWEST_STEPS = 10
_DOUBLINGS = range(-4, 41)


@np.errstate(all="ignore")
def no_minimum(run: Run) -> Note | None:
    problem = run.problem
    if run.settings.constants.get("weight_decay"):  # its bowl gives every such loss a minimum
        return None
    if run.state.step < _FEWEST_STEPS and run.status != "converged":
        return None
    # Far enough out, the gradient rounds to zero, and only an earlier point shows the fall.
    sloping = [state for state in run.history.landmarks if state.steepness]
    if not sloping:
        return None
    here = np.array(sloping[-1].weights)
    moved = here - run.history.latest(_FEWEST_STEPS)[0].weights
    # Parameters that have settled beside one that grows are no part of the way out.
    growing = np.where(np.abs(moved) > 0.02 * np.abs(moved).max(), moved, 0)
    ways = [way for way in (here, growing, run.state.weights - here) if way.any()]
    if not ways:
        return None
    loss, gradient = problem.exact_gradient(here)
    for way in ways:
        if (floor := _floor(problem, here, loss, gradient, way)) is not None:
            if floor and _leads_to_a_minimum(run):
                return None
            name = problem.packing.label(int(np.abs(way).argmax()))
            text = f"the loss falls for ever toward {brief(floor, 3)} as the size of {name} grows"
            return Note("no-minimum", f"No minimum ahead: {text}, and never gets there.")
    return None


def _leads_to_a_minimum(run: Run) -> bool:
    """One way may fall for ever, while descent turns off it into a lower valley."""
    bottom = look_ahead(run.objective, run.state.weights).bottom
    return bool(bottom and bottom.least > 1e-9 * bottom.greatest)


def _floor(problem: Problem, here: Array, loss: float, gradient: Array, way: Array) -> float | None:
    """What the loss approaches along `way`, if it falls all along it and never gets there."""
    way = way * max(1.0, np.abs(here).max() / np.abs(way).max())
    differentiate = problem.exact_gradient
    losses, slopes = [loss], [float(gradient @ way)]
    if not slopes[0] < 0 or not differentiate(here + 2.0**20 * way)[0] <= loss:
        return None
    for doubling in _DOUBLINGS:
        loss, gradient = differentiate(here + 2.0**doubling * way)
        if not (-np.inf < loss <= losses[-1] + 1e-12 * abs(loss) and gradient @ way <= 0):
            return None
        losses.append(loss)
        if not gradient.any():
            break
        slopes.append(float(gradient @ way))
    drop = losses[0] - loss
    if gradient.any() and losses[-2] - loss > 1e-4 * drop:  # still falling: there is no floor
        return None
    # A hinge reaches its floor, and its slope ends at once. That of a smooth tail only fades.
    faded = max(slope for slope in slopes if slope) > -1e-30
    if has_corners(problem) and not faded and not gradient @ way:
        return None
    return 0.0 if abs(loss) <= 1e-3 * drop else loss
