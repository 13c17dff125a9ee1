"""A formula's gradient by each of the three modes, for its parameters and its fixed inputs."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from backprop_tui.autodiff.codegen import float_function
from backprop_tui.autodiff.evaluate import evaluate
from backprop_tui.autodiff.graph import Builder, Graph
from backprop_tui.autodiff.notes import Note, notes
from backprop_tui.autodiff.numeric import central_difference
from backprop_tui.autodiff.operations import where
from backprop_tui.autodiff.sweeps import forward, reverse
from backprop_tui.training.formula_problem import FormulaProblem
from backprop_tui.training.problem import Vector

_MOST_VALUES = 20_000_000


def _function(
    problem: FormulaProblem, graph: Graph, names: Sequence[str], results: Sequence[int]
) -> Callable[[list[float]], Sequence[float]]:
    """From the values of the inputs `names` to `results`, averaged over any rows."""
    leaves = [graph.inputs[name] for name in names]
    if not problem.columns:
        return float_function(graph, [leaves], results)
    means = problem.averaged(graph, leaves, results)
    return lambda values: means(values, None)


def _reverse(problem: FormulaProblem, point: dict[str, float]) -> Iterable[float]:
    wanted = [problem.graph.inputs[name] for name in point]
    sweep = reverse(problem.graph, wanted)
    results = [sweep.derivatives[node] for node in wanted]
    return _function(problem, sweep.graph, list(point), results)(list(point.values()))


def _forward(problem: FormulaProblem, point: dict[str, float]) -> Iterable[float]:
    """A pass for each input, all from one sweep: a switch picks the input that moves."""
    builder = Builder()
    shift, switch = builder.input(" shift"), builder.input(" switch")
    inputs = {name: builder.input(name) for name in (*point, *problem.columns)}
    for k, name in enumerate(point):
        inputs[name] = where(switch.apply("equal", k), inputs[name] + shift, inputs[name])
    graph = builder.graph(builder.include(problem.graph, inputs)[problem.graph.output])
    sweep = forward(graph, " shift")
    names = [*point, " shift", " switch"]
    one_pass = _function(problem, sweep.graph, names, [sweep.derivatives[graph.output]])
    return (one_pass([*point.values(), 0.0, float(k)])[0] for k in range(len(point)))


def _numeric(problem: FormulaProblem, point: dict[str, float]) -> Iterable[float]:
    loss = _function(problem, problem.graph, list(point), [problem.graph.output])
    values = list(point.values())

    def slope(k: int) -> float:
        return central_difference(lambda x: loss([*values[:k], x, *values[k + 1 :]])[0], values[k])

    return map(slope, range(len(values)))


def gradient(
    problem: FormulaProblem,
    weights: Vector,
    mode: str = "reverse",
    progress: Callable[[float], None] = lambda share: None,
) -> dict[str, float]:
    point, found = problem.point(weights) | problem.fixed, {}
    slopes = {"reverse": _reverse, "forward": _forward, "numeric": _numeric}[mode](problem, point)
    for name, slope in zip(point, slopes, strict=True):
        found[name] = float(slope) + 0.0
        progress(len(found) / len(point))
    return found


def gradient_notes(problem: FormulaProblem, weights: Vector) -> list[Note]:
    """Corners, missing paths and numbers that are not finite, on as many rows as memory allows."""
    graph = problem.graph
    sweep = reverse(graph, [graph.inputs[name] for name in (*problem.names, *problem.fixed)])
    inputs = problem.inputs(weights, row=None)
    if problem.rows * len(sweep.graph.nodes) > _MOST_VALUES:
        losses = problem.elementwise(weights, list(problem.columns.values()))
        faulty_first = np.argsort(np.isfinite(np.broadcast_to(losses, problem.rows)), kind="stable")
        rows = np.sort(faulty_first[: _MOST_VALUES // len(sweep.graph.nodes)])
        inputs |= {name: column[rows] for name, column in problem.columns.items()}
    return notes(graph, sweep, evaluate(sweep.graph, inputs))
