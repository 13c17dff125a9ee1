"""What a gradient does not say for itself: corners, inputs with no path, and inf or nan."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from backprop_tui.autodiff.evaluate import compute
from backprop_tui.autodiff.faults import first_fault
from backprop_tui.autodiff.graph import Builder, Graph, Term, Value
from backprop_tui.autodiff.operations import OPERATIONS
from backprop_tui.autodiff.spelling import definition, described, labels
from backprop_tui.autodiff.sweeps import Sweep
from backprop_tui.text import brief, count

_MOST_OF_A_KIND = 5


@dataclass(frozen=True)
class Note:
    """A remark for the user. `kind` is for programs, and `text` for people."""

    kind: str
    text: str


def notes(graph: Graph, sweep: Sweep, values: Sequence[Value]) -> list[Note]:
    """The notes at one point, where `values` are those of `sweep.graph`, a reverse sweep.

    They speak of the inputs that were differentiated. The graph is scalar, but an input's value
    may be an array with one number for each row of a table.
    """
    wanted = {name: i for name, i in graph.inputs.items() if i in sweep.derivatives}
    fault = first_fault(graph, sweep, values)
    return [
        *([Note("not-finite", fault)] if fault else []),
        *(Note("corner", text) for text in _corners(graph, values, set(wanted.values()))),
        *(Note("no-path", text) for text in _without_path(graph, wanted)),
    ]


def _without_path(graph: Graph, wanted: dict[str, int]) -> Iterator[str]:
    reaching = graph.sources([graph.output])
    lost = [name for name, i in wanted.items() if i not in reaching]
    read = {j for node in graph.nodes for j in node.operands}
    for name in lost[:_MOST_OF_A_KIND]:
        if wanted[name] in read:
            reason = "what is computed from it is never used"
        elif graph.named[name] != wanted[name]:
            reason = "it is overwritten before it is read"
        else:
            reason = "the formula never reads it"
        yield f"{name} has no path to the loss: {reason}. Its gradient is 0 everywhere."
    if more := lost[_MOST_OF_A_KIND:]:
        yield f"There is no path to the loss from {count(len(more), 'more input')} either."


def _corners(graph: Graph, values: Sequence[Value], wanted: set[int]) -> Iterator[str]:
    if not any(node.operands and OPERATIONS[node.op].corner for node in graph.nodes):
        return
    taken = _taken(graph, values)
    corners, moves = _moving_corners(graph, values, wanted, taken)
    live = _live(graph, values, taken, moves)
    felt = [(i, rows) for i, at in corners.items() if np.any(rows := at & live[i])]
    for i, rows in felt[:_MOST_OF_A_KIND]:
        yield _corner_text(graph, values, i, rows)
    if more := felt[_MOST_OF_A_KIND:]:
        yield f"The point is also on {count(len(more), 'more corner')}."


def _taken(graph: Graph, values: Sequence[Value]) -> dict[tuple[int, int], Value]:
    """For each (node, port) that is a branch, whether it is taken, by the table's own rule."""
    builder = Builder(graph)
    conditions = {}
    for i, node in enumerate(graph.nodes):
        for port, rule in enumerate(OPERATIONS[node.op].taken if node.operands else ()):
            if rule:
                conditions[i, port] = rule(*(Term(builder, j) for j in (i, *node.operands))).index
    known = list(values[: len(graph.nodes)])
    for node in builder.nodes[len(graph.nodes) :]:
        operands = [known[j] for j in node.operands]
        known.append(compute(node, operands) if operands else node.setting)
    return {branch: known[i] for branch, i in conditions.items()}


def _moving_corners(
    graph: Graph, values: Sequence[Value], wanted: set[int], taken: dict[tuple[int, int], Value]
) -> tuple[dict[int, Value], list[Value]]:
    """The nodes that sit on a corner, and for every node whether a nudge of an input moves it.

    Both are needed: abs(relu(x)) at x = −1 has no corner, since nothing moves the 0 that abs gets.
    """
    corners: dict[int, Value] = {}
    moves: list[Value] = []
    for i, node in enumerate(graph.nodes):
        moved: Value = np.bool_(i in wanted)
        pushed: Value = np.False_
        for port, j in enumerate(node.operands):
            pushed = pushed | moves[j]
            moved = moved | (moves[j] & taken.get((i, port), True))
        row = OPERATIONS.get(node.op)
        if row and row.corner:
            distinct = len(set(node.operands)) == len(node.operands)  # max(x, x) is just x
            corners[i] = pushed & distinct & row.corner(*(values[j] for j in node.operands))
            moved = corners[i] if row.truth else moved | corners[i]
        moves.append(moved)
    return corners, moves


def _live(
    graph: Graph, values: Sequence[Value], taken: dict[tuple[int, int], Value], moves: list[Value]
) -> list[Value]:
    """For each node, whether a small change in it would reach the loss."""
    live: list[Value] = [np.bool_(i == graph.output) for i in range(len(graph.nodes))]
    for i in range(graph.output, -1, -1):
        node = graph.nodes[i]
        for port, j in enumerate(node.operands):
            passes = taken.get((i, port), True)
            if node.op in {"and", "or"}:
                other = node.operands[1 - port]
                passes = moves[other] | (values[other] == (node.op == "and"))
            elif OPERATIONS[node.op].truth:
                passes = node.op == "not"
            live[j] = live[j] | (live[i] & passes)
    return live


def _corner_text(graph: Graph, values: Sequence[Value], i: int, rows: Value) -> str:
    node, names = graph.nodes[i], labels(graph)
    row = OPERATIONS[node.op]

    def first(j: int) -> float:
        return float(np.broadcast_to(values[j], np.shape(rows)).flat[np.argmax(rows)])

    where = f"in {np.sum(rows):,} of {count(np.size(rows), 'row')}" if np.ndim(rows) else "here"
    if row.truth:
        return (
            f"{definition(graph.nodes, i, names.__getitem__)} is exactly on its boundary {where}, "
            f"where there may be no derivative. It counts as {'true' if first(i) else 'false'}, "
            f"and {row.convention}."
        )
    subject = " and ".join(names[j] for j in node.operands)
    state = f"{subject} {'are both' if len(node.operands) > 1 else 'is'}"
    return (
        f"{described(graph, i)} has no derivative {where}: {state} "
        f"{brief(first(node.operands[0]))}, on its corner. By convention {row.convention}."
    )
