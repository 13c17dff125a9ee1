"""Reverse mode and forward mode. A sweep computes nothing: it adds nodes to the graph.

Evaluating the longer graph gives the derivatives, and sweeping it again gives second ones.

A branch that is not taken must contribute exactly zero, even where its numbers are nan. Making
zero times anything zero would be wrong: cos(√x) would get slope 0 at 0, where it is −½. So each
scalar node has a *live* condition: that some path through it has all its branches taken.
Nodes with a shape go without, since one matrix product mixes all of their paths.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from backprop_tui.autodiff.graph import Builder, Graph, Part, Term
from backprop_tui.autodiff.operations import OPERATIONS, unbroadcast, where


class Edge(NamedTuple):
    """One use of the chain rule. Every field but `port` is a node of the extended graph."""

    node: int
    port: int
    operand: int
    """The operand of `node` at `port`. Reverse mode carries to it, and forward mode from it."""
    upstream: int
    local: int | None
    """None for array operations, whose local derivative is a linear map, and no number."""
    contribution: int
    total: int
    """The sum of this contribution and the earlier ones to the same node."""
    live: int | None
    """Whether the edge lies on a path that is taken; None if it always does."""


@dataclass(frozen=True, eq=False)
class Sweep:
    """A graph extended by its derivatives."""

    graph: Graph
    derivatives: Mapping[int, int]
    """For each node that was reached or asked for, the node that holds its derivative."""
    edges: tuple[Edge, ...]


class _Ledger:
    """The derivatives so far. Both modes fill it by the same rule, in opposite directions."""

    def __init__(self, graph: Graph) -> None:
        self.builder = Builder(graph)
        self.totals: dict[int, Term] = {}
        self.live: dict[int, Term | None] = {}
        self.edges: list[Edge] = []

    def terms(self, node: int) -> list[Term]:
        """The arguments of a rule: the node's result, then its operands."""
        return [Term(self.builder, i) for i in (node, *self.builder.nodes[node].operands)]

    def chain(self, terms: list[Term], port: int, source: int) -> tuple[Term, Term, Term | None]:
        """upstream × local, carried from `source`. Returns (local, contribution, live)."""
        row = OPERATIONS[terms[0].node.op]
        rule = row.local[port]
        assert rule is not None
        local = self.builder.term(rule(*terms))
        contribution = self.totals[source] * local
        if terms[0].shape:
            return local, contribution, None
        live = self.live.get(source)
        if row.taken and (condition := row.taken[port]):
            live = live.apply("and", condition(*terms)) if live else condition(*terms)
        elif local.node.op == "constant" and math.isfinite(local.node.setting):
            return local, contribution, live  # what is not live is zero already, and stays so
        return local, where(live, contribution, 0) if live else contribution, live

    def add(self, target: int, contribution: Term, live: Term | None = None) -> None:
        """Contributions add up: a second use of a value never replaces the first."""
        if target in self.totals:
            earlier = self.live.get(target)
            live = earlier.apply("or", live) if earlier and live else None
            contribution = self.totals[target] + contribution
        self.totals[target], self.live[target] = contribution, live

    def record(
        self, node: int, port: int, source: int, target: int,
        local: Term | None, contribution: Term, live: Term | None,
    ) -> None:  # fmt: skip
        self.add(target, contribution, live)
        self.edges.append(
            Edge(
                node, port, self.builder.nodes[node].operands[port], self.totals[source].index,
                local.index if local else None, contribution.index, self.totals[target].index,
                live.index if live else None,
            )
        )  # fmt: skip

    def filled(self, value: float, node: int) -> Term:
        return self.builder.constant(value).broadcast(self.builder.nodes[node].shape)

    def finish(self, output: int, wanted: Iterable[int]) -> Sweep:
        for node in wanted:
            if node not in self.totals:
                self.totals[node] = self.filled(0, node)
        derivatives = {node: total.index for node, total in self.totals.items()}
        return Sweep(Graph(tuple(self.builder.nodes), output), derivatives, tuple(self.edges))


def reverse(graph: Graph, wanted: Iterable[int] | None = None) -> Sweep:
    """Backpropagation: the derivative of the output by the `wanted` nodes (all inputs, if None).

    Edges that none of those nodes reaches are skipped. Otherwise a constant exponent would
    bring in the log of a negative base.
    """
    return _reverse(graph, tuple(graph.inputs.values() if wanted is None else wanted))


@lru_cache(maxsize=4)
def _reverse(graph: Graph, wanted: tuple[int, ...]) -> Sweep:
    """Remembered, since the walk, the notes, training and the curvature ask for the same ones."""
    varies = graph.dependents(wanted)
    ledger = _Ledger(graph)
    ledger.add(graph.output, ledger.filled(1, graph.output))
    # The parts of one array send their gradients back together. One by one, each would fill an
    # array of the whole size, and a sequence would cost the square of its length.
    pieces: dict[int, list[tuple[Part, Term]]] = defaultdict(list)
    for i in range(graph.output, -1, -1):
        node = graph.nodes[i]
        if i in pieces:
            ledger.add(i, ledger.builder.assemble(node.shape, pieces[i]))
        if i not in ledger.totals or not node.operands:
            continue
        row, terms = OPERATIONS[node.op], ledger.terms(i)
        for port, operand in enumerate(node.operands):
            if operand not in varies or not row.flows(port):
                continue
            if node.op == "part":
                pieces[operand].append((node.setting, ledger.totals[i]))
            elif row.transpose:
                contribution = row.transpose(ledger.totals[i], port, *terms)
                ledger.record(i, port, i, operand, None, contribution, None)
            else:
                local, contribution, live = ledger.chain(terms, port, i)
                contribution = unbroadcast(contribution, terms[port + 1])
                ledger.record(i, port, i, operand, local, contribution, live)
    return ledger.finish(graph.output, wanted)


def tangent(name: str) -> str:
    """The input by which a forward sweep is told how fast the input `name` changes."""
    return f"d {name}"


def forward(graph: Graph, name: str, seed: float | None = 1) -> Sweep:
    """Forward mode: the derivative of every node by the one input `name`.

    With `seed=None` the input's own rate of change is a new input, `tangent(name)`: for an
    array, the direction in which it moves.
    """
    start = graph.inputs[name]
    ledger = _Ledger(graph)
    builder, shape = ledger.builder, graph.nodes[start].shape
    rate = builder.input(tangent(name), shape) if seed is None else ledger.filled(seed, start)
    ledger.add(start, rate)
    for i, node in enumerate(graph.nodes):
        ports = [
            port
            for port, operand in enumerate(node.operands)
            if operand in ledger.totals and OPERATIONS[node.op].flows(port)
        ]
        if not ports:
            continue
        if node.op == "assemble":
            moving = [(node.setting[1][p], ledger.totals[node.operands[p]]) for p in ports]
            ledger.add(i, builder.assemble(node.shape, moving))
            continue
        terms = ledger.terms(i)
        for port in ports:
            operand = node.operands[port]
            if OPERATIONS[node.op].transpose:
                operands = [*terms[1 : port + 1], ledger.totals[operand], *terms[port + 2 :]]
                contribution = builder.add(node.op, operands, node.shape, node.setting)
                ledger.record(i, port, operand, i, None, contribution, None)
            else:
                local, contribution, live = ledger.chain(terms, port, operand)
                ledger.record(i, port, operand, i, local, contribution.broadcast(node.shape), live)
    return ledger.finish(graph.output, [graph.output])
