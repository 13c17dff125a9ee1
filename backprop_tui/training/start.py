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
    product = x * float(f"{sign}1e{power}")
    return product if np.ndim(x) else float(f"{product:.15g}")


def _variations(start: dict[str, Value], free: Sequence[str]) -> Iterator[dict[str, Value]]:
    """The fewest and the smallest changes first."""
    alone = [[name] for name in free] if 1 < len(free) <= _MOST_TRIED_ALONE else []
    for groups in (alone, [list(free)]):
        for power in sorted(range(-18, 13), key=abs):
            for sign in ("", "-"):
                for group in groups:
                    yield start | {name: _times(start[name], sign, power) for name in group}


def promising_start(problem: Problem, start: Vector) -> Iterator[dict[str, Value] | None]:
    """For a curve fit: None after each slice of a search, then any start below where `start` leads.

    Such a loss has plateaus and false valleys. A parameter's answer is often of the size of some
    column, or of its inverse, so those are tried.
    """
    sample, ends = problem.sample, []
    # The lowest at first are often on a plateau, so many get a few steps, and the best more.
    affordable = _SEARCH_WORK // (_FIRST_STEPS * 2 * len(start) * sample.work)
    for w in _drawn(sample)[: min(_TRIED, affordable)]:
        yield None
        ends.append(nearest_minimum(sample, w, steps=_FIRST_STEPS))
    ends = sorted((end for end in ends if np.isfinite(end.loss)), key=lambda end: end.loss)
    followed, ends = [start, *(end.weights for end in ends[:_FOLLOWED])], []
    for w in followed:
        yield None
        ends.append(nearest_minimum(sample, w))
    # All the rows judge, because a sample may lack those on which a fit fails.
    losses = np.nan_to_num([problem.loss(end.weights) for end in ends], nan=np.inf)
    own, best = float(losses[0]), ends[losses.argmin()].weights
    rounding = 1e-15 * ends[0].left + 100 * Objective(sample).bowl(np.array(best)).noise
    enough = own - 1e-3 * abs(own) - rounding
    rounded = (tuple(float(f"{x:.{digits}g}") for x in best) for digits in range(3, 18))
    yield next((problem.point(w) for w in rounded if problem.loss(w) < enough), None)


@np.errstate(all="ignore")
def _drawn(sample: Problem) -> list[Vector]:
    """The lowest first."""
    sizes = [np.abs(column).mean() for column in sample.columns.values()]
    sizes += [column.std() for column in sample.columns.values()]
    sizes = [size**power for size in sizes if 0 < size < np.inf for power in (1, -1)]
    random = np.random.default_rng(0)
    shape = _DRAWN, len(sample.start)
    drawn = random.choice([1, *sizes], shape) * random.choice([0.2, 0.5, 1, 2, 5, -1], shape)
    points = sorted({tuple(point) for point in drawn})
    return sorted(points, key=lambda point: np.nan_to_num(sample.loss(point), nan=np.inf))


def leads_astray(problem: Problem, start: Vector, reached: Vector) -> bool:
    """Whether a curve fit ends higher by way of `reached` than straight from `start`."""
    if not is_curve_fit(problem, start, reached):
        return False
    straight, round_about = (nearest_minimum(problem.sample, w) for w in (start, reached))
    return straight.loss < round_about.loss - 1e-3 * abs(round_about.loss) - 1e-15 * straight.left


def is_curve_fit(problem: Problem, *places: Vector) -> bool:
    """Whether it has rows and few parameters, and curves down some way at one of `places`."""
    if not problem.rows or problem.model.looping or not 0 < len(places[0]) <= _MOST_TRIED_ALONE:
        return False
    return any(_curves_down(problem, np.array(w)) for w in places)


@np.errstate(all="ignore")
def _curves_down(problem: Problem, w: Array) -> bool:
    objective = Objective(problem.sample)
    _, hessian = directions_at(w, objective.differentiate(w)[1], objective.hessian_times)
    sizes = np.sqrt(np.abs(np.diag(hessian))) + 1e-150
    scaled = hessian / sizes / sizes[:, None]
    return bool(np.isfinite(scaled).all() and np.linalg.eigvalsh(scaled)[0] < -1e-9)
