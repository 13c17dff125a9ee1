"""Reverse mode and forward mode. A sweep computes nothing: it adds nodes to the graph.

Evaluating the longer graph gives the derivatives, and sweeping it again gives second ones.

A branch that is not taken must contribute exactly zero, even where its numbers are nan. Making
zero times anything zero would be wrong: cos(√x) would get slope 0 at 0, where it is −½. So each
node has a *live* condition: that some path through it has all its branches taken. In an array
each entry has its own, as far back as the operations work entry by entry.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Container, Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

from backprop_tui.autodiff.graph import Builder, Graph, Key, Term
from backprop_tui.autodiff.operations import OPERATIONS
from backprop_tui.autodiff.rules import Operation, alike, unbroadcast, where
from backprop_tui.waiting import go_on


class Edge(NamedTuple):
    """One use of the chain rule. Every field but `port` is a node of the extended graph."""

    node: int
    port: int
    operand: int
    """The operand of `node` at `port`. Reverse mode carries to it, and forward mode from it."""
    upstream: int
    local: int | None
    """None where entries mix: there the local derivative is a linear map, and no number."""
    rule: int | None
    """`local` in its usual form, which is the one to show."""
    contribution: int
    total: int | None
    """The sum of this contribution and the earlier ones to the same node, but for those to a part
    of it. Those have None, and are as small as their part: they are put together in the end."""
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

    def __init__(self, graph: Graph, careful: bool = True) -> None:
        self.builder, self.careful = Builder(graph), careful
        self.totals: dict[int, Term] = {}
        self.live: dict[int, Term | None] = {}
        self.edges: list[Edge] = []
        # One by one, each part would fill an array of the whole size, and a sequence would cost
        # the square of its length.
        self.pieces: dict[int, list[tuple[Key, Term]]] = defaultdict(list)

    def cross(self, node: int, moving: Container[int], backward: bool) -> None:
        """The edges between `node` and those of its operands that are `moving`."""
        go_on()
        made = self.builder.nodes[node]
        terms: list[Term] = []
        for port, operand in enumerate(made.operands):
            if operand in moving and OPERATIONS[made.op].flows(port):
                # Made once, since a stack may have a thousand operands.
                terms = terms or [Term(self.builder, i) for i in (node, *made.operands)]
                self.carry(terms, port, *((node, operand) if backward else (operand, node)))

    def carry(self, terms: list[Term], port: int, source: int, target: int) -> None:
        """One edge: carry the derivative at `source` to `target`, and add it to what is there."""
        op, operands, _, setting, _, _ = self.builder.nodes[node := terms[0].index]
        row, upstream, live = OPERATIONS[op], self.totals[source], self.live.get(source)
        if op == ("part" if source == node else "assemble"):
            self.pieces[target].append((setting if op == "part" else setting[1][port], upstream))
            at = upstream.index
            self.edges.append(Edge(node, port, operands[port], at, None, None, at, None, None))
            return
        local = rule = None if row.pull else row.at(row.local, port, *terms)
        if local is None:
            contribution = _mixed(row, upstream, port, terms, backward=source == node)
            live = live if live and not live.shape else None
        else:
            if self.careful and row.precise and not port:
                local = self.builder.term(row.precise(*terms))
            contribution = upstream * local
        # What is not live is zero already, and stays so under a finite constant.
        stays = local and local.node.op == "constant" and math.isfinite(local.node.setting)
        if self.careful and (taken := row.at(row.taken, port, *terms)):
            live = live.apply("and", taken) if live else taken
        if live and not stays:
            contribution = where(live, contribution, 0)
        reached = Term(self.builder, target)
        if source == node:
            contribution = unbroadcast(contribution, reached)
            if live and live.shape and contribution.shape != terms[0].shape:
                uses = live.apply("mask").broadcast(terms[0].shape)
                live = unbroadcast(uses, reached).apply("greater", 0)
        else:
            contribution = contribution.broadcast(reached.shape)
        self.add(target, contribution, live)
        made = upstream, local, rule, contribution, self.totals[target], live
        numbers: list[Any] = [term.index if term else None for term in made]
        self.edges.append(Edge(node, port, operands[port], *numbers))

    def add(self, target: int, contribution: Term, live: Term | None = None) -> None:
        """Contributions add up: a second use of a value never replaces the first."""
        if target in self.totals:
            earlier = self.live.get(target)
            live = earlier.apply("or", live) if earlier and live else None
            contribution = self.totals[target] + contribution
        self.totals[target], self.live[target] = contribution, live

    def put_together(self, node: int) -> None:
        if node in self.pieces:
            self.add(node, self.builder.assemble(self.builder.nodes[node].shape, self.pieces[node]))

    def filled(self, value: float, node: int) -> Term:
        return self.builder.constant(value).broadcast(self.builder.nodes[node].shape)

    def finish(self, output: int, wanted: Iterable[int]) -> Sweep:
        for node in wanted:
            if node not in self.totals:
                self.totals[node] = self.filled(0, node)
        derivatives = {node: total.index for node, total in self.totals.items()}
        return Sweep(Graph(tuple(self.builder.nodes), output), derivatives, tuple(self.edges))


def _mixed(row: Operation, carried: Term, port: int, terms: list[Term], backward: bool) -> Term:
    """The contribution through an operation that mixes entries."""
    if rule := row.pull if backward else row.push:
        return rule(carried, port, *terms)
    out, *operands = terms
    operands[port] = carried
    return alike(out, *operands)


def reverse(graph: Graph, wanted: Iterable[int] | None = None, careful: bool = True) -> Sweep:
    """Backpropagation: the derivative of the output by the `wanted` nodes (all inputs, if None).

    Edges that none of those nodes reaches are skipped. Otherwise a constant exponent would
    bring in the log of a negative base. A sweep that is not `careful` is quicker: it has no live
    conditions, so it may give nan, and takes each slope in its usual form.
    """
    return _reverse(graph, tuple(graph.inputs.values() if wanted is None else wanted), careful)


@lru_cache(maxsize=4)
def _reverse(graph: Graph, wanted: tuple[int, ...], careful: bool) -> Sweep:
    """Remembered, since the walk, the notes, training and the curvature ask for the same ones."""
    return reverse_with(graph, wanted, careful, {})


def reverse_with(
    graph: Graph,
    wanted: Collection[int],
    careful: bool,
    shortcuts: Mapping[int, Mapping[int, Callable[[Term], Term]]],
) -> Sweep:
    """From a node that has a shortcut, rules carry the gradient straight to earlier nodes."""
    varies = graph.dependents(wanted)
    ledger = _Ledger(graph, careful)
    ledger.add(graph.output, ledger.filled(1, graph.output))
    for i in range(graph.output, -1, -1):
        ledger.put_together(i)
        if i in shortcuts and i in ledger.totals:
            for target, rule in shortcuts[i].items():
                ledger.add(target, rule(ledger.totals[i]))
            continue
        if i in ledger.totals:
            ledger.cross(i, varies, backward=True)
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
    for i in range(len(graph.nodes)):
        ledger.cross(i, ledger.totals, backward=False)
        ledger.put_together(i)
    return ledger.finish(graph.output, [graph.output])
