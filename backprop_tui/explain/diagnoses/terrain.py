"""What kind of place the run has stopped or stalled at."""

from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np

from backprop_tui.autodiff.graph import Array
from backprop_tui.explain.diagnoses import cures
from backprop_tui.explain.diagnoses.diagnosis import Cure, Diagnosis
from backprop_tui.explain.diagnoses.ground import (
    Lower,
    View,
    elsewhere,
    held_back,
    in_view,
    off_the_plateau,
    whole_gradient,
)
from backprop_tui.explain.note import Note
from backprop_tui.text import brief, number
from backprop_tui.training.budget import is_small_fit, seeks_minimum
from backprop_tui.training.curvature import curvature, estimate
from backprop_tui.training.minimum import Objective, nearest_minimum, on_corner
from backprop_tui.training.newton import ripple
from backprop_tui.training.problem import Problem
from backprop_tui.training.remembered import remembered
from backprop_tui.training.run import Run

_MOST_PROBES, _MOST_NODES = 8, 5_000


class _Shape(NamedTuple):
    """How the loss behaves a short way off a point where its slope is nil."""

    ways_down: list[Array]
    rises: bool
    level: bool
    """Whether it does neither in some direction."""


def _flat(run: Run, only: str = "") -> str:
    return f"the gradient's size is {only}{number(run.length(whole_gradient(run)[1]), 2)}"


def resting_place(run: Run, view: View | None) -> Note:
    """The note for a run that has converged."""
    problem, loss = run.problem, number(run.loss)
    arrived = Note("converged", f"Converged: {_flat(run)}, and the loss is {loss}.")
    if not seeks_minimum(problem) and _cut_off(run):
        return Diagnosis(
            "plateau",
            f"Plateau: no gradient reaches any parameter, so the loss stays at {loss}.",
            candidates=lambda: cures.lower_rates(run, again=True),
            goal=0.9 * run.loss,
        )
    if not is_small_fit(problem) or held_back(run):
        return arrived
    ways_down, rises, level = _shape(problem, run.state.weights)
    if ways_down and (rises or not level):
        shape = "it falls one way and not another" if rises else "it falls on every side"
        kind = "saddle" if rises else "maximum"
        text = f"A {kind}, not a minimum: {_flat(run)} at loss {loss}, but {shape}."
        return Diagnosis(kind, text, candidates=lambda: _nudges(run, ways_down))
    if on_corner(run.objective, run.state.weights, run.history.first.weights):
        arrived = Note("converged", f"Converged: the loss is {loss}, at the bottom of a corner.")
    if problem.rows and (names := _undetermined(problem, run.state.weights)):
        valley = f"Other values of {' and '.join(names)} fit just as well."
        arrived = Note("converged", f"{arrived.text} {valley}")
    if rises:
        return _not_the_lowest(run, view) or arrived
    nearby = [run.state.weights + way for way in ways_down]
    if not (lower := elsewhere(run, [*nearby, *off_the_plateau(run), *in_view(run, view)])):
        return arrived
    if run.loss > run.first_loss + 1e-9 * abs(run.first_loss):
        change = f"from {number(run.first_loss)} to {loss}"
        text = f"Overshoot: a step leapt onto a plateau, and the loss rose {change}."
        return Diagnosis(
            "overshoot", text, candidates=lambda: cures.lower_rates(run), goal=run.first_loss
        )
    return _plateau(run, lower, f"the loss is level here, at {loss}, and {_flat(run)}")


def _cut_off(run: Run) -> bool:
    """Whether much of the loss is left on ground that is level all round, as behind dead units."""
    if np.any(whole_gradient(run)[1]) or not run.loss > abs(run.first_loss) / 10:
        return False
    beside = np.add(run.state.weights, 1e-4 * ripple(len(run.state.weights)))
    return not np.any(run.problem.gradient(run.problem.vector(beside), None)[1])


@remembered
@np.errstate(all="ignore")
def _shape(problem: Problem, here: Array) -> _Shape:
    """It reads slopes, not losses, in which a large constant would hide a small change."""
    objective = Objective(problem)
    bowl, reach = objective.bowl(here), np.maximum(1, np.abs(here))
    axes = bowl.directions.T
    bends = np.array([axis @ objective.hessian_times(here, axis) for axis in axes])
    if len(axes) == len(here) and bends.min() > 1e-9 * bends.max():
        return _Shape([], rises=True, level=False)
    # Second derivatives may say too little: x³, x⁴ and |x| all have none at 0.
    size = min(len(here), _MOST_PROBES)
    slanted = np.random.default_rng(0).uniform(-1, 1, (size, len(here)))
    ways = 0.01 * np.vstack([np.eye(size, len(here)), slanted]) * reach
    if bends.min(initial=0) < -1e-6 * np.abs(bends).max(initial=0):
        steepest = axes[bends.argmin()]
        ways = np.vstack([0.01 * steepest / np.abs(steepest / reach).max(), ways]) / 100
    ways = np.vstack([ways, -ways])
    outward = np.array([objective.differentiate(here + way)[1] @ way for way in ways])
    # On a flat tail the slope changes too, but it keeps its sign, and is no larger than here.
    doubt = 10 * np.abs(ways @ bowl.gradient) + 1e-7 * np.nanmax(np.abs([0, *outward]))
    down, up = outward < -doubt, outward > doubt
    # A straight way out of a curved valley climbs first, and then falls back to the same floor.
    # From just above that floor it falls at once, but no lower than the floor.
    floor = np.fmin(bowl.loss, objective.differentiate(here + bowl.step)[0])
    for k in np.flatnonzero(down):
        along = [objective.differentiate(here + ways[k] / part) for part in (1, 2, 8)]
        down[k] = along[0][0] <= floor + 100 * bowl.noise and all(
            slope @ ways[k] <= doubt[k] and loss <= bowl.loss + 100 * bowl.noise
            for loss, slope in along
        )
    return _Shape(list(ways[down]), bool(up.any()), not (down | up).all())


@remembered
@np.errstate(all="ignore")
def _undetermined(problem: Problem, here: Array) -> list[str]:
    """The parameters that differ at another minimum, found along the flattest direction."""
    objective = Objective(problem)
    axes = objective.bowl(here).directions.T
    bends = np.abs([axis @ objective.hessian_times(here, axis) for axis in axes])
    if len(here) > _MOST_PROBES or not bends.min() < 1e-5 * bends.max():
        return []
    size, way = np.maximum(np.abs(here), np.abs(here - problem.start)), axes[bends.argmin()]
    size = np.where(size > 1e-12 * size.max(), size, 1)  # an answer of 0 has no size of its own
    beside = here + 0.1 * way / np.abs(way / size).max()
    one, other = (nearest_minimum(problem, w, steps=8) for w in (here, beside))
    bowl, moved = objective.bowl(one.weights), np.abs(other.weights - one.weights)
    level = one.found and other.found and abs(one.loss - other.loss) <= 100 * bowl.noise
    if not (level and (moved > 0.05 * size).any()):
        return []
    differing = np.flatnonzero(moved > 1e-9 * size)
    return [problem.packing.label(k) for k in differing.tolist()]


def _nudges(run: Run, ways_down: list[Array]) -> Iterator[Cure]:
    here = np.array(run.state.weights)
    for way in ways_down[:2]:
        unit = way / np.abs(way / np.maximum(1, np.abs(here))).max()
        for share in (0.1, 0.001):
            yield cures.move(run, here + share * unit, "Nudge the point.")


@np.errstate(all="ignore")
def stall(run: Run, view: View | None, swing: float) -> Note | None:
    """The note for a run that has all but stopped. Of late, its loss has moved by `swing`."""
    problem, (loss, gradient) = run.problem, whole_gradient(run)
    steepness = run.length(gradient)
    slight = steepness < 0.02 * max(min(1.0, abs(loss)), run.state.steepest)
    stuck = swing <= 0.005 * abs(loss)
    # A huge formula takes a second to compile its curvature, which slow progress does not earn.
    worth = slight or (stuck and len(problem.model.nodes) <= _MOST_NODES)
    if not worth or not (bend := estimate(problem, run.state.weights)):
        return None
    # Steepness over curvature is the distance to the point where the gradient vanishes.
    if steepness < 0.01 * bend.least:
        return _not_the_lowest(run, view) if slight else None
    saddle = slight and steepness < -0.1 * bend.least and bend.greatest > -1e-2 * bend.least
    if (saddle or steepness < -1e-4 * bend.greatest) and (note := _near_top(run)):
        return note
    if not stuck or bend.least > 1e-3 * bend.greatest > 0:  # a bowl, however shallow
        return None
    places = off_the_plateau(run) + (in_view(run, view) if bend.least <= 0 else [])
    if not (lower := elsewhere(run, places)):
        return None
    distance = float(np.linalg.norm(lower.place - run.state.weights))
    foreseen = max(steepness * distance, -bend.least * distance * distance / 2)
    if foreseen > lower.drop / 5 or swing > lower.drop / 200:  # a hillside, and no plateau
        return None
    return _plateau(run, lower, f"the loss is still {number(loss)}, but {_flat(run, 'only ')}")


def _near_top(run: Run) -> Note | None:
    """A saddle or a maximum. The slope changes its sign there, and on a flat tail it does not."""
    objective, here = Objective(run.problem), np.array(run.state.weights)
    bowl, bend = objective.bowl(here), curvature(run.problem, run.state.weights)
    if not bend or not bend.least < -1e-9 * abs(bend.greatest):
        return None
    axis = min(bowl.directions.T, key=lambda axis: axis @ objective.hessian_times(here, axis))
    slope, downward = bowl.gradient @ axis, axis @ objective.hessian_times(here, axis)
    rounding = np.sign(slope) * 1e-12 * np.abs(here).max() / np.abs(axis).max()
    beyond = objective.differentiate(here + (rounding - 3 * slope / downward) * axis)[1] @ axis
    if not downward < 0 or (slope and not beyond * slope < 0):
        return None
    # Along a line of symmetry that slope is all but nil, and the line may end in a minimum.
    there = curvature(run.problem, run.problem.vector(here + bowl.step))
    aside = abs(slope) <= 0.01 * np.linalg.norm(bowl.gradient) * np.linalg.norm(axis)
    if aside and there and there.least > 0:
        return None
    kind, bends = "maximum", "down on every side"
    if bend.greatest > 0:
        kind, bends = "saddle", f"both up ({brief(bend.greatest, 2)})"
        bends += f" and down ({brief(bend.least, 2)})"
    ways = [axis, -axis] if slope <= 0 else [-axis, axis]
    return Diagnosis(
        kind,
        f"Near a {kind}: {_flat(run, 'only ')}, and the loss curves {bends}.",
        candidates=lambda: chain(
            cures.best_fit(run), _nudges(run, ways), cures.other_optimizers(run)
        ),
        steps=30,
    )


def _plateau(run: Run, lower: Lower, finding: str) -> Note:
    def candidates() -> Iterator[Cure | None]:
        yield from cures.best_fit(run)
        if run.state.steepness:
            yield from cures.other_optimizers(run)
            yield from cures.higher_rates(run)
        yield cures.start_at(run, lower.place, "Start where the loss is lower.")

    goal = lower.loss + lower.drop / 2
    return Diagnosis("plateau", f"Plateau: {finding}.", candidates=candidates, goal=goal)


def _not_the_lowest(run: Run, view: View | None) -> Note | None:
    problem, here = run.problem, np.array(run.state.weights)
    if not (lower := elsewhere(run, in_view(run, view))):
        return None
    if run.status != "converged":  # then the slope must turn uphill just past the nearby bottom
        objective = Objective(problem)
        bowl = objective.bowl(here)
        turned = objective.differentiate(here + 3 * bowl.step)[1] @ bowl.step > 0
        if not turned or -bowl.gradient @ bowl.step > lower.drop / 100:
            return None
    large = lower.drop > 0.01 * abs(run.loss)
    other = number(lower.loss) if large else f"{number(lower.drop)} less"
    where = cures.spot(run, lower.place)
    return Diagnosis(
        "local-minimum",
        f"A local minimum: the loss is {number(run.loss)} here, but {other} at {where}.",
        candidates=lambda: [cures.move(run, lower.place, "Start there.")],
        goal=lower.loss + lower.drop / 2,
    )
