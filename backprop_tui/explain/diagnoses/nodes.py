"""What the nodes of a program show at this point: units that block the gradient, and faults."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from functools import cached_property, lru_cache, partial
from itertools import chain

import numpy as np

from backprop_tui.autodiff.evaluate import evaluate
from backprop_tui.autodiff.graph import Array, Graph, Value
from backprop_tui.autodiff.operations import OPERATIONS
from backprop_tui.autodiff.sweeps import Edge, Sweep, reverse
from backprop_tui.compile import Function, array_function, float_function
from backprop_tui.explain.diagnoses import cures
from backprop_tui.explain.diagnoses.diagnosis import Diagnosis
from backprop_tui.explain.diagnoses.ground import elsewhere, off_the_plateau
from backprop_tui.explain.gradients import faults
from backprop_tui.explain.note import Note
from backprop_tui.explain.notes import notes, without_path
from backprop_tui.explain.spelling import labels
from backprop_tui.text import brief, count, number
from backprop_tui.training.budget import seeks_minimum
from backprop_tui.training.problem import Problem, Vector
from backprop_tui.training.remembered import remembered
from backprop_tui.training.run import Run

_MOST_VALUES = 2_000_000
_SUSPECTING = 500
"""So many rows can raise a suspicion, which all the rows must then confirm."""
_LARGE = 5
"""A column of this mean size can saturate a unit by itself."""
_SATURATED = 0.02
"""A unit that passes on less than this share of its upstream is saturated."""


def inspect(run: Run, problem: Problem) -> list[Note]:
    """The notes at the present point or, after a step into inf or nan, at that one."""
    layered = not seeks_minimum(problem) and problem.model.tally[2] > 0
    if layered and not (run.failure and not run.failure.step):  # its layers have their own notes
        return []
    if not problem.scalar and _values(problem) > _MOST_VALUES:
        return []
    if failure := run.failure:
        if math.isfinite(failure.loss + failure.steepness):
            return []
        found = list(_fault(problem, failure.weights))
        if failure.step or not seeks_minimum(problem):
            return found
        starts = partial(cures.finite_starts, run)
        return [Diagnosis(note.kind, note.text, candidates=starts) for note in found]
    found = [
        confirmed
        for note in _at(problem, run.state.weights)
        if (confirmed := _with_cures(run, note))
    ]
    if run.history.measures:  # a row that no batch has drawn yet may spoil the whole loss
        _, metrics, weights = run.history.measures[-1]
        if len(weights) and not math.isfinite(metrics["train_loss"]):
            found += _fault(problem, weights)
    return found


def _values(problem: Problem) -> float:
    """What an array program's pass over all the rows holds. A node counts as many numbers."""
    calls, entries, _ = problem.model.tally
    return 1000 * calls + len(problem.start) + entries * (problem.rows or 1) / (problem.batch or 1)


def _whole(problem: Problem, weights: Vector) -> tuple[_Watch, dict[str, Value]]:
    """An array program on all its rows at once."""
    watch = _watch(problem.model.program(problem.rows).graph, problem.names, True)
    return watch, problem.point(weights) | problem.fixed | problem.columns


def _with_cures(run: Run, note: Note) -> Note | None:
    if note.kind == "dead-relu":
        return Diagnosis(note.kind, note.text, candidates=lambda: cures.other_starts(run))
    if note.kind != "saturation":
        return note
    raw = _raw_columns(run.problem, run.history.first.weights)
    # A later log, as in cross-entropy, may undo the flat end, and then it holds nothing up.
    lower = elsewhere(run, off_the_plateau(run))
    if not lower and not (raw and run.status != "converged"):
        return None
    return Diagnosis(
        note.kind,
        f"{note.text} {raw}".strip(),
        candidates=lambda: chain(
            cures.smaller_starts(run), cures.other_optimizers(run), cures.best_fit(run)
        ),
        goal=lower.loss + lower.drop / 2 if lower else run.loss - abs(run.loss) / 2,
    )


@remembered
@np.errstate(all="ignore")
def _raw_columns(problem: Problem, start: Array) -> str:
    """Names the columns whose size saturates the start, if on scaled ones it is not saturated."""

    def saturated(rows: Problem) -> bool:
        return any(note.kind == "saturation" for note in _at(rows, start))

    sample = problem.sample
    if not sample.columns or not saturated(sample):
        return ""
    graph = sample.model.usual.graph
    units = (i for i, n in enumerate(graph.nodes) if n.operands and OPERATIONS[n.op].saturates)
    read = graph.sources(units)
    scaled = {
        name: (x - x.mean(0)) / np.where(x.std(0) > 0, x.std(0), 1)
        for name, x in sample.columns.items()
        if graph.inputs.get(name) in read and np.abs(x).mean() > _LARGE
    }
    if not scaled or saturated(sample.changed(columns=sample.columns | scaled)):
        return ""
    first, *others = scaled
    which = f"column {first} is"
    if others:
        last = others[0] if len(others) == 1 else count(len(others), "other")
        which = f"columns {first} and {last} are"
    column = problem.columns[first]
    if column.ndim > 1 or not column.std():
        return f"The raw {which} too large for it."
    middle = f"{'-' if column.mean() > 0 else '+'} {brief(abs(column.mean()), 4)}"
    return f"The raw {which} too large for it: write ({first} {middle})/{brief(column.std(), 2)}."


def _rectifies(graph: Graph, i: int) -> bool:
    """Whether node `i` is relu(x), or max(0, x), which is the same."""
    node = graph.nodes[i]
    operands = [graph.nodes[j] for j in node.operands]
    zero = any(operand.op == "constant" and np.all(operand.setting == 0) for operand in operands)
    return node.op == "relu" or (node.op == "max" and len(operands) == 2 and zero)


class _Watch:
    """The few nodes of a graph that are worth a look at every step."""

    def __init__(self, graph: Graph, names: tuple[str, ...], rows: bool) -> None:
        parameters = [graph.inputs[name] for name in names]
        self.graph, self.parameters, self.rows = graph, parameters, rows
        units = {
            i
            for i, node in enumerate(graph.nodes)
            if node.operands and (OPERATIONS[node.op].saturates or _rectifies(graph, i))
        }
        self.units = [edge for edge in self.sweep.edges if edge.node in units] if units else []
        trained = set(parameters)
        # Unlike a hinge, a unit with a weight on its output starves that weight when it is off.
        self.weighted = {
            j
            for node in graph.nodes
            if node.op in ("multiply", "matmul") and not trained.isdisjoint(node.operands)
            for j in node.operands
        }
        self.corners = [
            (corner, node.operands)
            for node in graph.nodes
            if node.operands and (corner := OPERATIONS[node.op].corner)
            if not OPERATIONS[node.op].pull
        ]
        self.watched = sorted(
            {graph.output, *(j for _, operands in self.corners for j in operands)}.union(
                *((e.node, e.operand, e.upstream, e.contribution) for e in self.units)
            )
        )
        self.pathless: list[Note] = []
        if not graph.sources([graph.output]).issuperset(parameters):
            wanted = {name: graph.inputs[name] for name in names}
            self.pathless = [Note("no-path", text) for text in without_path(graph, wanted)]

    @cached_property
    def sweep(self) -> Sweep:
        return reverse(self.graph, self.parameters)

    @cached_property
    def function(self) -> Function:
        """From the graph's inputs to the watched values: far quicker than evaluating them all."""
        write = array_function if self.rows else float_function
        return write(self.sweep.graph, [list(self.graph.inputs.values())], self.watched)

    def values(self, inputs: Mapping[str, Value], rows: int) -> dict[int, Value]:
        """The watched values, from as many rows at a time as memory allows."""
        given = [inputs[name] for name in self.graph.inputs]
        stride = max(1, _MOST_VALUES // len(self.sweep.graph.nodes))
        if rows <= stride:
            return dict(zip(self.watched, self.function(given), strict=True))
        parts = [
            self.function([x[k : k + stride] if isinstance(x, np.ndarray) else x for x in given])
            for k in range(0, rows, stride)
        ]
        return {
            node: np.concatenate(pieces) if np.ndim(pieces[0]) else pieces[0]
            for node, pieces in zip(self.watched, zip(*parts, strict=True), strict=True)
        }

    def notes(self, inputs: Mapping[str, Value], *kinds: str) -> list[Note]:
        found = notes(self.graph, self.sweep, evaluate(self.sweep.graph, inputs))
        return [note for note in found if note.kind in kinds]


# Keyed by the graph, which outlasts a move of the point, where the problem does not.
_watch = lru_cache(maxsize=2)(_Watch)


@remembered
@np.errstate(all="ignore")
def _at(problem: Problem, place: Array) -> tuple[Note, ...]:
    weights = problem.vector(place)
    if not problem.scalar:
        watch, inputs = _whole(problem, weights)
        quiet = not watch.units and not watch.corners
        return (*(() if quiet else _seen(watch, inputs, 0, problem.rows)), *watch.pathless)
    watch = _watch(problem.graph, problem.names, bool(problem.rows))
    if not watch.units and not watch.corners:
        return tuple(watch.pathless)
    sample = {name: column[:_SUSPECTING] for name, column in problem.sample.columns.items()}
    found = _seen(watch, problem.inputs(weights) | sample, min(problem.rows, _SUSPECTING))
    if found and problem.rows > _SUSPECTING:
        found = _seen(watch, problem.inputs(weights, None), problem.rows)
    return (*found, *watch.pathless)


def _seen(watch: _Watch, inputs: Mapping[str, Value], rows: int, within: int = 0) -> list[Note]:
    """`rows` pass through a scalar graph, and an array program has `within` in its shapes."""
    values = watch.values(inputs, rows)
    found = list(_blocked(watch, values, rows or within))
    if rows * len(watch.sweep.graph.nodes) > 10 * _MOST_VALUES:  # too many to keep them all
        return found
    for corner, operands in watch.corners:
        a, b = values[operands[0]], values[operands[-1]]
        if _mean(corner(*[values[j] for j in operands]) | (a != a) | (b != b)):  # or a nan
            return [*found, *watch.notes(inputs, "undefined", "corner")]
    return found


def _mean(value: Value) -> float:
    return float(value.mean() if isinstance(value, np.ndarray) else value)


def _blocked(watch: _Watch, values: Mapping[int, Value], rows: int) -> Iterator[Note]:
    """A flat unit is a fault only while the loss wants it to move. A satisfied hinge is none."""
    graph = watch.graph
    loss = abs(_mean(values[graph.output]))
    dead, saturated = [], []
    for edge in reversed(watch.units):
        # In an array, each row's upstream is already its share of the whole loss.
        share = rows if rows and graph.nodes[edge.node].shape[:1] == (rows,) else 1
        upstream = values[edge.upstream] * share
        if _rectifies(graph, edge.node):
            units = np.ndim(upstream) > 1 or (np.ndim(upstream) and not rows)
            pulls = np.asarray(
                upstream.mean(0) if units and rows else upstream if units else _mean(upstream)
            )
            wanted = (pulls < 0).any() or ((pulls > 0.01).any() and edge.node in watch.weighted)
            if wanted and not _mean(values[edge.node]):
                dead.append(edge)
            continue
        arriving, passed = _mean(abs(upstream)), _mean(abs(values[edge.contribution])) * share
        if passed < _SATURATED * arriving and arriving > 0.01 and loss > 0.05 * arriving:
            saturated.append((edge, passed / arriving))

    def subject(edge: Edge, amount: int) -> str:
        return labels(graph)[edge.node] + (
            f" (and {count(amount - 1, 'other')})" if amount > 1 else ""
        )

    if dead:
        scope = (
            " on every row" if rows else " in every entry" * bool(graph.nodes[dead[0].node].shape)
        )
        highest = number(float(np.max(values[dead[0].operand])))
        yield Note(
            "dead-relu",
            f"Dead ReLU: {subject(dead[0], len(dead))} gets {highest}{' or less' if scope else ''}"
            f"{scope}, so no gradient passes.",
        )
    if saturated:
        edge, slope = saturated[0]
        size = number(_mean(abs(values[edge.operand])))
        yield Note(
            "saturation",
            f"Saturation: {subject(edge, len(saturated))} gets an input of size {size}, where its "
            f"slope is only {number(slope, 2)}.",
        )


@remembered
def _fault(problem: Problem, place: Array) -> tuple[Note, ...]:
    weights = problem.vector(place)
    if not problem.scalar:
        watch, inputs = _whole(problem, weights)
        return tuple(watch.notes(inputs, "not-finite"))
    watch = _watch(problem.graph, problem.names, bool(problem.rows))
    return tuple(faults(problem, watch.sweep, weights))
