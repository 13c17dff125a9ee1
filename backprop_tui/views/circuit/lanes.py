"""Plans for a circuit: which horizontal lane each node and wire takes, and in what order."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from backprop_tui.autodiff.graph import Graph, Node
from backprop_tui.autodiff.operations import OPERATIONS
from backprop_tui.views.circuit.search import Stop, Task, search

_COMMUTATIVE = frozenset({"add", "multiply", "min", "max", "and", "or", "equal"})
_LARGE = 1000
"""Nodes from which only one plan is made. Such a graph scrolls, whichever is taken."""


@dataclass(frozen=True, eq=False)
class Plan:
    """Every node that has a place of its own, from right to left. Lanes count down from 0."""

    graph: Graph
    stops: tuple[Stop, ...]
    lanes: int
    numbered: frozenset[int]
    """The lanes that need rows for numbers."""
    inlined: dict[int, int]
    """For each constant that is written inside a gate, as in `(×0.5)`, that gate's node."""
    cost: float


def is_plain_constant(node: Node) -> bool:
    """Whether its label is its value, so that it needs no numbers under it."""
    return node.op == "constant" and not node.name


def plans(graph: Graph) -> Iterator[Plan]:
    """Candidates: tall ones, with branches side by side, and long ones, with them in a row."""
    inlined = _inlined(graph)
    wired = [
        [(port, i) for port, i in enumerate(node.operands) if i not in inlined]
        for node in graph.nodes
    ]
    size: list[int] = []
    for operands in wired:
        size.append(min(len(wired), 1 + sum(size[i] for _, i in operands)))
    distance = [0] * len(wired)
    for i in reversed(range(len(wired))):
        for _, operand in wired[i]:
            distance[operand] = max(distance[operand], distance[i] + 1)
    in_a_row = [
        Task(
            i, wired[i], [size[j] for _, j in wired[i]], distance[i],
            graph.nodes[i].op in _COMMUTATIVE, not is_plain_constant(graph.nodes[i]),
        )
        for i in _branch_by_branch(graph.output, wired, size)
        if i not in inlined
    ]  # fmt: skip
    side_by_side = sorted(in_a_row, key=lambda task: (task.distance, bool(task.operands)))
    for tasks in (side_by_side, in_a_row) if len(wired) < _LARGE else (in_a_row,):
        for cost, lanes, stops in search(tasks):
            numbered = {s.lane for s, task in zip(stops, tasks, strict=True) if task.numbered}
            yield Plan(graph, stops, lanes, frozenset(numbered), inlined, cost)


def _inlined(graph: Graph) -> dict[int, int]:
    uses = Counter(operand for node in graph.nodes for operand in node.operands)
    uses[graph.output] += 1
    found = {}
    for i, node in enumerate(graph.nodes):
        if len(node.operands) == 2 and len(OPERATIONS[node.op].sign) == 1:
            for j in reversed(node.operands):
                if is_plain_constant(graph.nodes[j]) and uses[j] == 1:
                    found[j] = i
                    break
    return found


def _branch_by_branch(
    output: int, wired: list[list[tuple[int, int]]], size: list[int]
) -> list[int]:
    """Each node before its operands, and small branches first, so that few wires wait.

    What nothing uses comes straight after the loss.
    """
    waiting = Counter(i for operands in wired for _, i in operands)
    unused = sorted((i for i in range(len(wired)) if not waiting[i]), key=lambda i: i == output)
    ready, order = [unused.pop()], []
    while ready:
        order.append(node := ready.pop())
        for _, i in sorted(wired[node], key=lambda operand: -size[operand[1]]):
            waiting[i] -= 1
            if not waiting[i]:
                ready.append(i)
        ready += unused
        unused = []
    return order
