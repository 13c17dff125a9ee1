"""Plans for a circuit: which horizontal lane each node and wire takes, and in what order."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Iterator
from functools import cached_property
from operator import itemgetter
from random import Random

from msgspec import Struct

from backprop_tui.autodiff.graph import Graph, Node, Shape
from backprop_tui.autodiff.operations import OPERATIONS
from backprop_tui.explain.folding import BOX
from backprop_tui.views.circuit.search import WIDEST, Stop, Task, search

_COMMUTATIVE = frozenset({"add", "multiply", "min", "max", "and", "or", "equal", BOX})
_SMALL, _TRIES = 20, 48
"""Nodes up to which a graph has a chance of fitting the smallest pane, and the tries it gets."""
_TRY_WIDTH = 4
"""Partial plans that each of those tries keeps. More take longer, and fit hardly more graphs."""
_LARGE = 250
"""Nodes from which only one plan is made. Such a graph scrolls, whichever is taken."""


class Plan(Struct, frozen=True, eq=False, dict=True):
    """Every node that has a place of its own, from right to left. Lanes count down from 0."""

    graph: Graph
    stops: tuple[Stop, ...]
    lanes: int
    numbered: frozenset[int]
    """The lanes that need rows for numbers."""
    inlined: dict[int, int]
    """For each constant that is written inside a gate, as in `(×0.5)`, that gate's node."""
    distance: list[int]
    """For each node, the edges on its longest way to the loss."""
    cost: float

    @cached_property
    def arrays(self) -> set[tuple[int, Shape]]:
        """The lane and the shape of each array that needs rows under its name."""
        nodes = ((stop.lane, self.graph.nodes[stop.node]) for stop in self.stops)
        return {(lane, n.shape) for lane, n in nodes if n.shape and not is_plain_constant(n)}

    @cached_property
    def input_lanes(self) -> set[int]:
        """Those that hold arrays which are given, and nothing that is computed."""
        busy = {s.lane for s in self.stops if _needs_rows(self.graph.nodes[s.node])}
        return {lane for lane, _ in self.arrays} - busy


def is_plain_constant(node: Node) -> bool:
    """Whether its label is its value, so that it needs no numbers under it."""
    if node.op == "array" and not node.name:
        return bool(node.setting.call) or node.shape in ((1,), (2,), (3,))
    return node.op == "constant" and not node.name


def _needs_rows(node: Node) -> bool:
    """Whether its numbers must go under it. Those of a given array may go beside it."""
    return bool(node.operands) or node.op == BOX or not (node.shape or is_plain_constant(node))


def takes_many(node: Node) -> bool:
    """Whether its wires join one upright. Those into a box mostly go on, so they join it sooner."""
    return len(node.operands) > (2 if node.op == BOX else 3)


def first_port(graph: Graph, node: Node, port: int) -> int:
    """The port whose wire serves `port`. One wire brings all that a long list takes from a box."""
    operand = node.operands[port]
    shared = len(node.operands) > 3 and graph.nodes[operand].op == BOX
    return node.operands.index(operand) if shared else port


def choose_plan(graph: Graph, loss: Callable[[Plan], float], acceptable: float) -> Plan:
    """The plan with the least sum of cost and `loss`.

    The candidates are tall, with branches side by side, or long, with them in a row. If none has
    an `acceptable` loss and the graph is small, its branches are staggered until one has.
    """
    inlined = _inlined(graph)
    wired = [
        [
            (port, i)
            for port, i in enumerate(node.operands)
            if i not in inlined and port == first_port(graph, node, port)
        ]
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
            graph.nodes[i].op in _COMMUTATIVE, _needs_rows(graph.nodes[i]),
            takes_many(graph.nodes[i]),
        )
        for i in _branch_by_branch(graph.output, wired, size)
        if i not in inlined
    ]  # fmt: skip
    side_by_side = sorted(in_a_row, key=lambda task: (task.distance, bool(task.operands)))

    def attempt(tasks: list[Task], widest: int = WIDEST) -> Iterator[Plan]:
        for cost, lanes, stops in search(tasks, widest):
            numbered = {s.lane for s, task in zip(stops, tasks, strict=True) if task.numbered}
            yield Plan(graph, stops, lanes, frozenset(numbered), inlined, distance, cost)

    if len(in_a_row) >= _LARGE:
        return next(attempt(in_a_row))
    best = min(*attempt(side_by_side), *attempt(in_a_row), key=lambda plan: plan.cost + loss(plan))
    if len(in_a_row) > _SMALL or max(distance) > _SMALL // 2 or loss(best) <= acceptable:
        return best
    random, lengths, least = Random(0), [1.0] * len(wired), math.inf
    losses: dict[tuple[int, ...], float] = {}  # many trials give an order that has been tried
    for _ in range(_TRIES):
        trial = [3 * random.random() ** 2 if random.random() < 0.3 else old for old in lengths]
        tasks = _staggered(in_a_row, trial)
        if (order := tuple(task.node for task in tasks)) not in losses:
            judged = [(loss(plan), plan) for plan in attempt(tasks, _TRY_WIDTH)]
            losses[order], plan = min(judged, key=itemgetter(0))
            if losses[order] <= acceptable:
                return plan
        if losses[order] <= least:
            lengths, least = trial, losses[order]
    return best


def _staggered(tasks: list[Task], lengths: list[float]) -> list[Task]:
    """By distance from the loss, if each operation were as long as `lengths` says."""
    distance = [0.0] * len(lengths)
    for task in tasks:
        distance[task.node] += lengths[task.node] * bool(task.operands)
        for _, operand in task.operands:
            distance[operand] = max(distance[operand], distance[task.node])
    return sorted(tasks, key=lambda task: distance[task.node])


def _inlined(graph: Graph) -> dict[int, int]:
    uses = Counter(operand for node in graph.nodes for operand in node.operands)
    uses[graph.output] += 1
    found = {}
    for i, node in enumerate(graph.nodes):
        if len(node.operands) == 2 and node.op != BOX and len(OPERATIONS[node.op].sign) == 1:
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
