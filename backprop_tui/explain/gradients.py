"""A program's gradient by each of the three modes, its Jacobian and its second derivatives."""

import math
from collections.abc import Callable, Iterator, Mapping
from functools import partial, reduce

import numpy as np

from backprop_tui.autodiff.evaluate import evaluate
from backprop_tui.autodiff.graph import Array, Builder, Term, Value
from backprop_tui.autodiff.numeric import central_difference
from backprop_tui.autodiff.operations import where
from backprop_tui.autodiff.sweeps import Sweep, reverse
from backprop_tui.compile import array_function
from backprop_tui.errors import InputError
from backprop_tui.explain.faults import first_fault, one_row
from backprop_tui.explain.note import Note
from backprop_tui.explain.notes import notes
from backprop_tui.text import count
from backprop_tui.training.problem import Problem, Vector
from backprop_tui.waiting import go_on

_MOST_VALUES = 2_000_000
_MOST_WORK = 2_000_000_000
"""In the units of `Problem.work`: a minute or two."""
MOST_SECOND_DERIVATIVES = 2_000


def _passes(problem: Problem, number: int, job: str) -> None:
    if number * problem.whole_work > _MOST_WORK and not problem.scalar:
        passes = count(number, "pass", "passes")
        raise InputError(f"{job} would take {passes}, which is past the limit for this model.")


def _unit(size: int, place: int) -> Array:
    direction = np.zeros(size)
    direction[place] = 1
    return direction


def gradient(problem: Problem, weights: Vector, mode: str = "reverse") -> dict[str, Value]:
    """By the parameters and the fixed inputs alike, over all the rows."""
    point, free = problem.point(weights) | problem.fixed, problem.freed()
    flat = free.packing.pack(point)

    def loss(place: int, x: float) -> float:
        moved = flat.copy()
        moved[place] = x
        return free.loss(free.vector(moved))

    if mode == "reverse":
        slopes = np.array(free.gradient(free.vector(flat), None)[1])
    else:
        _passes(free, len(flat) * (1 + (mode == "numeric")), f"--mode {mode}")
        slopes = np.zeros(len(flat))
        for k, x in enumerate(flat.tolist()):
            if mode == "forward":
                slopes[k] = free.slope_along(free.vector(flat), _unit(len(flat), k))
            else:
                slopes[k] = central_difference(partial(loss, k), x)
            go_on((k + 1) / len(flat))
    found = free.point(slopes + 0.0)
    return {name: found[name] for name in point if name in found}


def hessian(problem: Problem, weights: Vector) -> Array:
    """The second derivatives by the trained numbers, in order."""
    size = len(weights)
    if size > MOST_SECOND_DERIVATIVES:
        raise InputError(
            f"a Hessian of {size:,} numbers is past the limit of {MOST_SECOND_DERIVATIVES:,}. "
            "Hold some of them with --fix."
        )
    _passes(problem, size, "The Hessian")
    rows = [problem.exact_hessian_times(weights, _unit(size, k)) for k in range(size)]
    return np.reshape(rows, (size, size)) + 0.0


def jacobian(problem: Problem, weights: Vector) -> tuple[Array, dict[str, Array]]:
    """For a result that is an array: its value, and each entry's gradient, with its axes first."""
    program, inputs = problem.traced(weights, None)
    builder = Builder(graph := program.graph)
    result = Term(builder, graph.output)
    names = [name for name in (*problem.names, *problem.fixed) if name not in program.counted]
    size, width = math.prod(result.shape), sum(np.size(inputs[name]) for name in names)
    if size * width > 2 * _MOST_VALUES:
        raise InputError(
            f"a Jacobian of {size:,}×{width:,} is past the limit of {2 * _MOST_VALUES:,} numbers. "
            "End with one entry of the result, or a sum."
        )
    _passes(problem, size, "The Jacobian")
    chosen = builder.input(" chosen", result.shape)
    picked = builder.graph(where(chosen.apply("equal", 1), result, 0).sum())
    sweep = reverse(picked, [graph.inputs[name] for name in names])
    slopes = [sweep.derivatives[graph.inputs[name]] for name in names]
    function = array_function(sweep.graph, list(picked.inputs.values()), [graph.output, *slopes])
    given = [inputs[name] for name in graph.inputs]
    rows = [function(*given, _unit(size, k).reshape(result.shape)) for k in range(size)]
    return np.array(rows[0][0]), {
        name: np.reshape([row[k] for row in rows], result.shape + np.shape(inputs[name])) + 0.0
        for k, name in enumerate(names, 1)
    }


def gradient_notes(
    problem: Problem, weights: Vector, found: Mapping[str, Value] | None = None
) -> list[Note]:
    """Numbers that are not finite, corners and missing paths. `found` is what `gradient` gave."""
    program, inputs = problem.traced(weights, None)
    graph = program.graph
    names = [name for name in (*problem.names, *problem.fixed) if name not in program.counted]
    sweep = reverse(graph, [graph.inputs[name] for name in names])
    if not problem.scalar:
        told = notes(graph, sweep, evaluate(sweep.graph, inputs))
    elif problem.rows <= rows_at_once(sweep):
        told = notes(graph, sweep, evaluate(sweep.graph, problem.inputs(weights, row=None)))
    else:
        told = _notes_by_stretches(problem, sweep, weights)
    return told if found is None else _true_of(found, told, partial(problem.loss, weights))


def _true_of(found: Mapping[str, float], told: list[Note], loss: Callable[[], float]) -> list[Note]:
    """Notes come from the backward sweep. Another mode may fail where that does not, and back."""
    spoiled = [name for name, slope in found.items() if not np.isfinite(slope).all()]
    at_fault = bool(told) and told[0].kind == "not-finite"
    if spoiled and not at_fault:
        text = (
            f"The gradient of {spoiled[0]} is {np.sum(found[spoiled[0]])}, though no node is at "
            "fault in the backward sweep: a nudge left the formula's domain, or a sum or "
            "product overflowed."
        )
        return [Note("not-finite", text), *told]
    if at_fault and not spoiled and math.isfinite(loss()):
        return [Note("not-finite", f"Backpropagation fails here. {told[0].text}"), *told[1:]]
    return told


def _notes_by_stretches(problem: Problem, sweep: Sweep, weights: Vector) -> list[Note]:
    """Each kind of note, from the first stretch of a large table that has it."""
    told = faults(problem, sweep, weights)
    for first, values in _evaluated(problem, sweep, weights):
        known = {"not-finite", *(note.kind for note in told)}
        for note in notes(problem.graph, sweep, values):
            if note.kind not in known:
                where = "" if note.kind == "no-path" else f"From row {first + 1:,} on: "
                told.append(Note(note.kind, where + note.text))
    return told


def faults(problem: Problem, sweep: Sweep, weights: Vector) -> list[Note]:
    """The first node at fault, in the first row that has one, however far down the table."""
    graph = problem.graph
    slopes = [sweep.derivatives[i] for i in graph.inputs.values() if i in sweep.derivatives]
    for first, values in _evaluated(problem, sweep, weights):
        finite = [np.isfinite(values[i]) for i in (graph.output, *slopes)]
        failing = ~reduce(np.logical_and, finite)
        if failing.any():
            where = f"Row {first + np.argmax(failing) + 1:,}: " if problem.rows else ""
            fault = first_fault(graph, sweep, one_row(values, failing))
            return [Note("not-finite", f"{where}{fault}")]
    return []


def rows_at_once(sweep: Sweep) -> int:
    return max(1, _MOST_VALUES // len(sweep.graph.nodes))


def _evaluated(
    problem: Problem, sweep: Sweep, weights: Vector
) -> Iterator[tuple[int, list[Value]]]:
    """Every value of the sweep, for a stretch of rows at a time, with the first of those rows."""
    stride = rows_at_once(sweep)
    for first in range(0, problem.rows or 1, stride):
        columns = {name: x[first : first + stride] for name, x in problem.columns.items()}
        yield first, evaluate(sweep.graph, problem.inputs(weights) | columns)
