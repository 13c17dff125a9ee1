"""Which corners and undefined conditions the loss feels, on the branches that are taken."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from backprop_tui.autodiff.evaluate import fill_in
from backprop_tui.autodiff.graph import Builder, Graph, Node, Term, Value
from backprop_tui.autodiff.operations import OPERATIONS, is_truth


class Place(NamedTuple):
    """A node, and for each of its entries, or each row of a table, whether it is meant."""

    node: int
    rows: Value


def doubts(
    graph: Graph, values: Sequence[Value], wanted: set[int]
) -> tuple[list[Place], list[Place]]:
    """The corners that a nudge of the inputs `wanted` would cross, and the comparisons of nan."""
    if not any(node.operands and OPERATIONS[node.op].corner for node in graph.nodes):
        return [], []
    taken = _taken(graph, values)
    corners, moves = _moving_corners(graph, values, wanted, taken)
    live = _live(graph, values, taken, moves)
    undefined = {
        i: np.isnan(values[node.operands[0]]) | np.isnan(values[node.operands[1]])
        for i in corners
        if is_truth(node := graph.nodes[i])
    }

    def felt(found: dict[int, Value]) -> list[Place]:
        return [Place(i, rows) for i, at in found.items() if np.any(rows := at & live[i])]

    return felt(corners), felt(undefined)


def _mixes(node: Node) -> bool:
    return bool(OPERATIONS[node.op].pull) or node.op == "argmax"


def _taken(graph: Graph, values: Sequence[Value]) -> dict[tuple[int, int], Value]:
    """For each (node, port) that is a branch, whether it is taken, by the table's own rule."""
    builder = Builder(graph)
    conditions = {}
    for i, node in enumerate(graph.nodes):
        if node.operands and (row := OPERATIONS[node.op]).taken:
            terms = [Term(builder, j) for j in (i, *node.operands)]
            for port in range(len(node.operands)):
                if condition := row.at(row.taken, port, *terms):
                    conditions[i, port] = condition.index
    size = len(graph.nodes)
    known = [*values[:size], *[None] * (len(builder.nodes) - size)]
    fill_in(known, enumerate(builder.nodes[size:], size), {})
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
            moving = np.any(moves[j]) if _mixes(node) else moves[j]
            pushed = pushed | moving
            moved = moved | (moving & taken.get((i, port), node.op != "stop_gradient"))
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
            felt = live[i] & passes
            narrower = node.shape != graph.nodes[j].shape
            live[j] = live[j] | (np.any(felt) if _mixes(node) or narrower else felt)
    return live
