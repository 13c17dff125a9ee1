"""Where parameters start that were given no value."""

from collections.abc import Iterator, Sequence

import numpy as np

from backprop_tui.autodiff.evaluate import evaluate
from backprop_tui.autodiff.graph import Array, Value
from backprop_tui.autodiff.operations import OPERATIONS
from backprop_tui.training.minimum import Objective, nearest_minimum
from backprop_tui.training.newton import directions_at
from backprop_tui.training.problem import Problem, Vector

_MILD = 5.0
"""Beyond an input of this size, sigmoid and its kin have lost most of their slope."""
_FLATTEN_TOO = ("exp", "softplus", "cross_entropy")
_MOST_TRIED_ALONE, _MOST_FOR_TRIALS = 8, 500_000
_DRAWN, _TRIED, _FOLLOWED = 400, 60, 4
_FIRST_STEPS, _SEARCH_WORK = 6, 30_000_000


def default_value(place: int) -> float:
    """They differ, so that no two move as one."""
    return (5 + place % 5) / 10


def stirred_start(problem: Problem) -> Array:
    """Weights that show what a model can depend on, which zeros or saturated units would hide."""
    return problem.start + np.random.default_rng(0).normal(0, 0.1, len(problem.start))


@np.errstate(all="ignore")
def sound_start(problem: Problem, free: Sequence[str]) -> dict[str, Value]:
    """The problem's start, unless the loss is not finite there, or a unit is saturated.

    Then some of the `free` parameters change by a power of ten, or their sign.
    """
    sample, start, pack = problem.sample, problem.point(problem.start), problem.packing.pack
    if not problem.scalar and (problem.model.looping or problem.whole_work > _MOST_FOR_TRIALS):
        return start
    program, inputs = sample.traced(sample.start, None)
    graph, inputs = program.graph, inputs | (sample.columns if problem.scalar else {})
    moved = graph.dependents(graph.inputs[name] for name in free)
    watched = [
        node.operands[0]
        for node in graph.nodes
        if node.operands
        and node.operands[0] in moved
        and (OPERATIONS[node.op].saturates or node.op in _FLATTEN_TOO)
        and "softmax" not in node.group  # its exp is of scores less the largest
    ]

    def mild(point: dict[str, Value]) -> bool:
        if not watched:
            return True
        values = evaluate(graph, inputs | point)
        return all(np.mean(np.square(values[node])) <= _MILD**2 for node in watched)

    def finite(point: dict[str, Value]) -> bool:
        weights = problem.vector(pack(point))
        results = (rows.gradient(weights, None) for rows in dict.fromkeys((sample, problem)))
        return all(np.isfinite(loss) and np.isfinite(gradient).all() for loss, gradient in results)

    if mild(start) and finite(start):
        return start
    points = [start, *_variations(start, free)]
    sound = next((point for point in points if mild(point) and finite(point)), None)
    return sound or next(filter(finite, points), start)


def _times(x: Value, sign: str, power: int) -> Value:
    """A single number stays as round as it was."""
    return x * float(f"{sign}1e{power}") if np.ndim(x) else float(f"{sign}{x}e{power}")


def _variations(start: dict[str, Value], free: Sequence[str]) -> Iterator[dict[str, Value]]:
    """The fewest and the smallest changes first."""
    alone = [[name] for name in free] if 1 < len(free) <= _MOST_TRIED_ALONE else []
    for groups in (alone, [list(free)]):
        for power in sorted(range(-18, 13), key=abs):
            for sign in ("", "-"):
                for group in groups:
                    yield start | {name: _times(start[name], sign, power) for name in group}


@np.errstate(all="ignore")
def promising_start(problem: Problem) -> dict[str, Value] | None:
    """For a curve fit, a start below where the problem's own leads; None if none is found.

    Such a loss has plateaus and false valleys. A parameter's answer is often of the size of some
    column, or of its inverse, so those are tried.
    """
    sample, start = problem.sample, np.array(problem.start)
    if not is_curve_fit(problem, start):
        return None
    sizes = [np.abs(column).mean() for column in sample.columns.values()]
    sizes += [column.std() for column in sample.columns.values()]
    sizes = [size**power for size in sizes if 0 < size < np.inf for power in (1, -1)]
    random = np.random.default_rng(0)
    shape = _DRAWN, len(start)
    drawn = random.choice([1, *sizes], shape) * random.choice([0.2, 0.5, 1, 2, 5, -1], shape)
    points = sorted({tuple(point) for point in drawn})
    points.sort(key=lambda point: np.nan_to_num(sample.loss(point), nan=np.inf))
    # The lowest at first are often on a plateau, so many get a few steps, and the best more.
    affordable = _SEARCH_WORK // (_FIRST_STEPS * 2 * len(start) * sample.work)
    ends = [
        nearest_minimum(sample, w, steps=_FIRST_STEPS) for w in points[: min(_TRIED, affordable)]
    ]
    ends = sorted((end for end in ends if np.isfinite(end.loss)), key=lambda end: end.loss)
    own = nearest_minimum(sample, start)
    ends = [own, *(nearest_minimum(sample, end.weights) for end in ends[:_FOLLOWED])]
    # All the rows judge, because a sample may lack those on which a fit fails.
    losses = np.nan_to_num([problem.loss(end.weights) for end in ends], nan=np.inf)
    best, enough = ends[losses.argmin()], losses[0] - 1e-3 * abs(losses[0]) - 1e-15 * own.left
    rounded = tuple(float(f"{x:.3g}") for x in best.weights)
    lower = (point for point in (rounded, best.weights) if problem.loss(point) < enough)
    return next(map(problem.point, lower), None)


def leads_astray(problem: Problem, start: Vector, reached: Vector) -> bool:
    """Whether a curve fit ends higher by way of `reached` than straight from `start`."""
    if not any(is_curve_fit(problem, np.array(w)) for w in (start, reached)):
        return False
    straight, round_about = (nearest_minimum(problem.sample, w) for w in (start, reached))
    return straight.loss < round_about.loss - 1e-3 * abs(round_about.loss) - 1e-15 * straight.left


@np.errstate(all="ignore")
def is_curve_fit(problem: Problem, w: Array) -> bool:
    """Whether it has rows and few parameters, and curves down in some direction at `w`."""
    if not problem.rows or problem.model.looping or not 0 < len(w) <= _MOST_TRIED_ALONE:
        return False
    objective = Objective(problem.sample)
    _, hessian = directions_at(w, objective.differentiate(w)[1], objective.hessian_times)
    sizes = np.sqrt(np.abs(np.diag(hessian))) + 1e-150
    scaled = hessian / sizes / sizes[:, None]
    return bool(np.isfinite(scaled).all() and np.linalg.eigvalsh(scaled)[0] < -1e-9)
