"""What the nodes of a formula show at this point: units that block the gradient, and faults."""

import math
from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np

from backprop_tui.autodiff.evaluate import evaluate
from backprop_tui.autodiff.graph import Graph, Value
from backprop_tui.autodiff.notes import Note, notes
from backprop_tui.autodiff.operations import OPERATIONS
from backprop_tui.autodiff.spelling import labels
from backprop_tui.autodiff.sweeps import Edge, Sweep, reverse
from backprop_tui.text import count, number
from backprop_tui.training.formula_problem import FormulaProblem
from backprop_tui.training.run import Run

_MOST_VALUES = 2_000_000
_SATURATED = 0.02
"""A unit that passes on less than this share of its upstream is saturated."""


def inspect(run: Run, problem: FormulaProblem) -> list[Note]:
    """The notes at the present point or, after a step into inf or nan, at that one."""
    if failure := run.failure:
        if math.isfinite(failure.loss + failure.steepness):
            return []
        return list(_fault(problem, tuple(failure.weights)))
    found = list(_at(problem, tuple(run.state.weights)))
    if run.history.measures:  # a row that no batch has drawn yet may spoil the whole loss
        _, metrics, weights = run.history.measures[-1]
        if not math.isfinite(metrics["train_loss"]):
            found += _fault(problem, tuple(weights))
    return found


@lru_cache(maxsize=2)
def _prepared(graph: Graph, names: tuple[str, ...]) -> tuple[Sweep, list[Edge], bool]:
    """The sweep to the parameters, its edges through units, and whether there is more to say."""
    parameters = [graph.inputs[name] for name in names]
    sweep = reverse(graph, parameters)
    units = [
        edge
        for edge in sweep.edges
        if (op := graph.nodes[edge.node].op) == "relu" or OPERATIONS[op].saturates
    ]
    cornered = any(node.operands and OPERATIONS[node.op].corner for node in graph.nodes)
    return sweep, units, cornered or not graph.sources([graph.output]).issuperset(parameters)


@lru_cache(maxsize=2)
@np.errstate(all="ignore")
def _at(problem: FormulaProblem, weights: tuple[float, ...]) -> tuple[Note, ...]:
    graph = problem.graph
    sweep, units, remarkable = _prepared(graph, problem.names)
    if not units and not remarkable:
        return ()
    rows = min(problem.sample.rows, max(1, _MOST_VALUES // len(sweep.graph.nodes)))
    columns = {name: column[:rows] for name, column in problem.sample.columns.items()}
    values = evaluate(sweep.graph, problem.inputs(weights) | columns)
    scope = "" if not rows else " on every row" if rows == problem.rows else " on every sampled row"
    found = notes(graph, sweep, values) if remarkable else []
    blocked = _blocked(graph, units, values, scope)
    return (*blocked, *(note for note in found if note.kind != "not-finite"))


def _mean(value: Value) -> float:
    return float(value.mean() if isinstance(value, np.ndarray) else value)


def _blocked(
    graph: Graph, units: list[Edge], values: Sequence[Value], scope: str
) -> Iterator[Note]:
    """A flat unit is a fault only while the loss wants it to move. A satisfied hinge is none."""
    loss = abs(_mean(values[graph.output]))
    dead, saturated = [], []
    for edge in reversed(units):
        upstream = values[edge.upstream]
        if graph.nodes[edge.node].op == "relu":
            if not _mean(values[edge.node]) and _mean(upstream) < 0:
                dead.append(edge)
            continue
        arriving, passed = _mean(abs(upstream)), _mean(abs(values[edge.contribution]))
        if passed < _SATURATED * arriving and arriving > 0.01 and loss > 0.05 * arriving:
            saturated.append((edge, passed / arriving))

    def subject(edge: Edge, amount: int) -> str:
        return labels(graph)[edge.node] + (
            f" (and {count(amount - 1, 'other')})" if amount > 1 else ""
        )

    if dead:
        highest = number(float(np.max(values[dead[0].operand])))
        yield Note(
            "dead-relu",
            f"Dead ReLU: {subject(dead[0], len(dead))} gets {highest}{' or less' if scope else ''}"
            f"{scope}, so no gradient passes. Start where it is active, or use leaky_relu.",
        )
    if saturated:
        edge, share = saturated[0]
        size = number(_mean(abs(values[edge.operand])))
        yield Note(
            "saturation",
            f"Saturation: {subject(edge, len(saturated))} gets an input of size {size}, where its "
            f"slope is only {number(share, 2)}. Start from smaller weights, or try Adam.",
        )


@lru_cache(maxsize=2)
def _fault(problem: FormulaProblem, weights: tuple[float, ...]) -> tuple[Note, ...]:
    """The first node at fault, in the first row that has one, however far down the table."""
    sweep = _prepared(problem.graph, problem.names)[0]
    leaves = [problem.graph.inputs[name] for name in problem.names]
    results = [sweep.graph.output, *(sweep.derivatives[leaf] for leaf in leaves)]
    stride = max(1, _MOST_VALUES // len(sweep.graph.nodes))
    row = 0
    for first in range(0, problem.rows, stride):
        columns = {name: column[first : first + stride] for name, column in problem.columns.items()}
        values = evaluate(sweep.graph, problem.inputs(weights) | columns)
        sound = np.all(np.broadcast_arrays(*(np.isfinite(values[i]) for i in results)), axis=0)
        if not sound.all():
            row = first + int(np.argmin(sound))
            break
    found = notes(problem.graph, sweep, evaluate(sweep.graph, problem.inputs(weights, row)))
    where = f"Row {row + 1:,}: " if problem.rows else ""
    return tuple(Note(note.kind, where + note.text) for note in found if note.kind == "not-finite")
