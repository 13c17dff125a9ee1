"""A sweep as it shows in a folded graph, where the edges out of a closed box are bundled."""

from bisect import bisect_left
from collections import defaultdict
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from backprop_tui.autodiff.graph import Value
from backprop_tui.autodiff.sweeps import Edge
from backprop_tui.explain.folding import BOX, Folded
from backprop_tui.explain.passes import Pass, Route, plain
from backprop_tui.explain.slopes import Piece
from backprop_tui.explain.spelling import is_plumbing
from backprop_tui.explain.steps import Carry


class Wire(NamedTuple):
    """One step of a derivative: an edge, or all that a closed box sends to one node."""

    node: int
    """The operation or the box that it passes through, in the folded graph."""
    port: int | None
    """Which operand of that it runs along; None for a parameter that lies inside the box."""
    source: int
    target: int
    """Where the derivative comes from and where it goes, in the whole graph."""
    edges: tuple[Edge, ...]
    boxed: bool


class Wiring(NamedTuple):
    wires: list[Wire]
    arriving: dict[int, list[int]]
    """For each node of the whole graph, the wires that end at it."""
    through: dict[int, list[int]]
    """For each node of the folded graph, the wires that pass through it."""


@lru_cache(maxsize=16)
def wiring(route: Route, folded: Folded) -> Wiring:
    held, backward = folded.shown_as, route.by is None
    bundles: dict[tuple[int, int, int], list[Edge]] = defaultdict(list)
    for edge in route.edges:
        at, target = held[edge.node], route.ends(edge)[1]
        if is_plumbing(route.graph, target):  # a mask, from which nothing flows on
            continue
        if folded.graph.nodes[at].op != BOX:
            bundles[at, target, edge.port].append(edge)
        elif (
            held[target] != at or route.graph.nodes[target].op == "input"
            if backward
            else target in folded.results[at]
        ):
            bundles[at, target, -1].append(edge)
    found = Wiring([], {}, {})
    for at, target, port in sorted(bundles, key=lambda key: -key[0] if backward else key[0]):
        edges = tuple(bundles[at, target, port])
        if port >= 0:
            wire = Wire(at, port, route.ends(edges[0])[0], target, edges, boxed=False)
        else:
            source = sources(route, folded, at)[-1]
            far, operands = held[target if backward else source], folded.graph.nodes[at].operands
            along = operands.index(far) if far in operands else None
            wire = Wire(at, along, source, target, edges, boxed=True)
        found.arriving.setdefault(target, []).append(len(found.wires))
        found.through.setdefault(at, []).append(len(found.wires))
        found.wires.append(wire)
    return found


def sources(route: Route, folded: Folded, box: int) -> list[int]:
    """Where a derivative enters a box: at its results, or in forward mode at its inputs."""
    ends = folded.results[box] if route.by is None else taken_in(route, folded, box)
    return [i for i in ends if i in route.sweep.derivatives]


def taken_in(route: Route, folded: Folded, box: int) -> list[int]:
    """What a box reads from outside it, and the inputs that it holds."""
    nodes = route.graph.nodes
    read = dict.fromkeys(j for i in folded.members[box] for j in nodes[i].operands)
    return [j for j in read if folded.shown_as[j] != box or nodes[j].op == "input"]


class Flow:
    """The wires of a pass, with their numbers. `done` counts the wires that have been walked."""

    def __init__(self, numbers: Pass, folded: Folded) -> None:
        self.numbers, self.folded, self.route = numbers, folded, numbers.route
        self._totals: dict[int, list[Value]] = defaultdict(list)
        self._latest: tuple[int, Carry] | None = None
        self._slopes: dict[int, Value | None] = {}

    @cached_property
    def wiring(self) -> Wiring:
        return wiring(self.route, self.folded)

    @property
    def wires(self) -> list[Wire]:
        return self.wiring.wires

    def arriving(self, node: int) -> list[int]:
        return self.wiring.arriving.get(node, [])

    def place(self, k: int) -> int:
        """How many wires arrive at its target before wire `k` does."""
        return bisect_left(self.arriving(self.wires[k].target), k)

    def carry(self, k: int) -> Carry:
        if not self._latest or self._latest[0] != k:
            self._latest = k, self._carry(k)
        return self._latest[1]

    def _carry(self, k: int) -> Carry:
        numbers, wire = self.numbers, self.wires[k]
        return Carry(
            numbers.labels[wire.source],
            numbers.labels[wire.target],
            numbers.derivative(wire.source),
            self.local(k),
            numbers.contribution(wire.edges),
            self._total(wire.target, self.place(k) + 1),
        )

    def local(self, k: int) -> Value | None:
        """The local slope of a wire. Where entries mix, no one number or array is that."""
        wire = self.wires[k]
        if not wire.boxed:
            slope = wire.edges[0].local
            return None if slope is None else self.numbers.value(slope)
        if k not in self._slopes:
            nodes = self.numbers.graph.nodes
            single = sources(self.route, self.folded, wire.node) == [wire.source]
            scalar = not (nodes[wire.source].shape or nodes[wire.target].shape)
            self._slopes[k] = self.piece(wire).row(()) if single and scalar else None
        return self._slopes[k]

    def piece(self, wire: Wire) -> Piece:
        """The box that a wire passes through, from its end at an input to its end at a result."""
        operand, result = (
            (wire.source, wire.target) if self.route.by else (wire.target, wire.source)
        )
        return Piece(self.numbers, self.folded.members[wire.node], operand, result)

    def _total(self, node: int, arrived: int) -> Value:
        totals = self._totals[node]
        for k in self.arriving(node)[len(totals) : arrived]:
            part = self.numbers.contribution(self.wires[k].edges)
            with np.errstate(all="ignore"):
                totals.append(totals[-1] + part if totals else part)
        return totals[arrived - 1]

    def earlier(self, k: int) -> Value | None:
        """What the target of a wire holds already, from other uses."""
        return self._total(self.wires[k].target, self.place(k)) if self.place(k) else None

    def so_far(self, node: int, done: int) -> tuple[Value, bool] | None:
        """At a node of the whole graph: the derivative, and whether more is to be added.

        It is None if the node is not reached yet, or never is.
        """
        numbers, arriving = self.numbers, self.arriving(node)
        if node == self.route.seed or done >= len(self.wires):
            return (numbers.derivative(node), False) if numbers.reached(node) else None
        through = self.wiring.through.get(at := self.folded.shown_as[node], [done])
        hidden = self.folded.graph.nodes[at].op == BOX and numbers.graph.nodes[node].op != "input"
        if hidden and through[0] < done and numbers.reached(node):
            return numbers.derivative(node), False
        arrived = bisect_left(arriving, done)
        return (plain(self._total(node, arrived)), arrived < len(arriving)) if arrived else None
