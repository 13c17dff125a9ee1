"""What was left out of the chain rule: the true sweep is spoiled until its numbers match."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cached_property, partial
from itertools import islice

import numpy as np

from backprop_tui.autodiff.graph import Shape, Value
from backprop_tui.autodiff.sweeps import Edge
from backprop_tui.explain.changes import Changes, with_changes
from backprop_tui.explain.spelling import Labelled, as_typed, labels
from backprop_tui.explain.verify.evidence import AtEach, Evidence, fits
from backprop_tui.explain.verify.verdict import Comparison, Finding
from backprop_tui.language.refusal import quote
from backprop_tui.language.worked import bare

_MOST_WORK = 200_000_000


def _summed_to(x: Value, shape: Shape) -> Value:
    padded = (1,) * (np.ndim(x) - len(shape)) + shape
    axes = tuple(axis for axis, n in enumerate(padded) if n == 1)
    return np.sum(x, axes).reshape(shape)


class Omissions:
    def __init__(self, evidence: Evidence, target: int, known: Collection[int]) -> None:
        """The gradients of the nodes `known` were written rightly, so they stay as they are."""
        self.evidence, self.target, self.worked = evidence, target, evidence.worked
        sweep = evidence.sweep
        self.nodes, self.slope = sweep.graph.nodes, sweep.derivatives[target]
        self.frozen = {sweep.derivatives[i] for i in known if i != target}
        self.named = {i: bare(name) for name, each in self.worked.versions.items() for i in each}
        self.into = defaultdict[int, list[Edge]](list)
        """The edges that bring each node its gradient, as far back as one that is known."""
        for edge in reversed(sweep.edges):
            reached = edge.operand == target or edge.operand in self.into
            if reached and (edge.operand == target or edge.operand not in known):
                self.into[edge.operand].append(edge)
                self.into.setdefault(edge.node, [])

    def spoiled(self, changes: Changes) -> AtEach:
        graph, values = self.evidence.sweep.graph, self.evidence.values
        return lambda k: with_changes(graph, values[k], changes, self.slope, self.frozen)

    def without(self, edges: Iterable[Edge]) -> AtEach:
        return self.spoiled({edge.contribution: 0 for edge in edges})

    def _unguarded(self, i: int) -> Changes:
        """A branch above `i` that is not taken stops the gradient. Its own is then left out too."""
        edges, first = self.evidence.sweep.edges, len(self.worked.graph.nodes)
        lives = {edge.live for edge in edges if edge.operand == i and edge.live}
        changes: dict[int, Value] = {live: 1 for live in lives if live >= first}
        for j, (op, operands, *_) in enumerate(self.nodes[first:] if lives else (), first):
            if op == "where" and operands[0] in lives:
                changes[j] = partial(lambda kept, value: value(kept), operands[1])
        return changes

    def shown(self, i: int) -> str:
        """A node by its name, or by the call that it lies in, or as it was typed."""
        boxes = self.worked.boxes
        outer = [j for j, box in boxes.items() if box.first <= i <= j]
        if i in self.named and self.nodes[i].name:
            return self.named[i]
        return f"{boxes[max(outer)].function}(…)" if outer else self.defined(i)

    @cached_property
    def as_named(self) -> Labelled:
        """The learner's own names have no primes and no turns."""
        graph = self.worked.graph
        names = (node.name or x for node, x in zip(graph.nodes, labels(graph), strict=True))
        return Labelled(graph.nodes, graph.output, tuple(names), {})

    def defined(self, i: int) -> str:
        return quote(as_typed(self.as_named, i))

    def line_of(self, i: int) -> tuple[int, int]:
        """The node that the statement which holds `i` assigns, and that statement's line."""
        for each in self.worked.assignments:
            if each.node is not None and each.first <= i <= each.node:
                return each.node, self.worked.row(each.line)
        return self.worked.graph.output, 0

    def guesses(self, name: str, of: str, last: bool) -> Iterator[tuple[AtEach, Finding]]:
        """The `last` are those that a sign or a constant factor would explain better."""
        derivatives, output = self.evidence.sweep.derivatives, self.worked.graph.output
        above = [i for i in self.into if i not in (self.target, output)]

        def no_upstream(i: int) -> tuple[AtEach, Finding]:
            text = (
                f"{name} lacks the gradient that arrives at {self.shown(i)}. "
                "The chain rule multiplies the local slope by that."
            )
            changes = {**self._unguarded(i), derivatives[i]: 1}
            return self.spoiled(changes), ("missing-upstream", text)

        if last:
            yield from (no_upstream(i) for i in above if i not in self.named)
            return
        yield from (no_upstream(i) for i in above if i in self.named)
        for node, edges in self.into.items():
            users = [edge.node for edge in edges]
            for edge in (x for x in edges if len(edges) > 1 and users.count(x.node) == 1):
                lacks = f"{name} lacks what comes back through {self.shown(edge.node)}."
                why = f"{self.shown(node)} is used more than once, and the uses add up."
                yield self.without([edge]), ("missing-branch", f"{lacks} {why}")
        yield from self._whole_terms(name, of)
        for edge in (edge for edges in self.into.values() for edge in edges):
            if edge.local is not None and self.nodes[edge.local].op != "constant":
                shapes = self.nodes[edge.node].shape, self.nodes[edge.operand].shape
                passed = {edge.contribution: partial(_passed_on, edge.upstream, *shapes)}
                inside = self.shown(edge.node) if edge.node not in self.named else ""
                text = f"{name} lacks the local slope of {inside or self.defined(edge.node)}."
                why = "The chain rule multiplies the arriving gradient by that."
                yield self.spoiled(passed), ("missing-local", f"{text} {why}")
        yield from self._whole_lines(name, of)

    def _whole_terms(self, name: str, of: str) -> Iterator[tuple[AtEach, Finding]]:
        """A term of a sum that uses the value several times, or all uses but one."""
        uses, why = self.into[self.target], f"{of} is used more than once, and the uses add up."
        for edge in uses if len(uses) > 2 else ():
            others = self.without(each for each in uses if each is not edge)
            text = f"{name} has only what comes back through {self.shown(edge.node)}. {why}"
            yield others, ("missing-branch", text)
        for node, edges in self.into.items() if len(uses) > 1 else ():
            if len(edges) == 1 and self.nodes[edges[0].node].op in ("add", "subtract"):
                text = f"{name} lacks what comes back through {self.shown(node)}. {why}"
                yield self.without(edges), ("missing-branch", text)

    def _whole_lines(self, name: str, of: str) -> Iterator[tuple[AtEach, Finding]]:
        """The gradient of a whole statement, handed on as it is."""
        uses, shape = self.into[self.target], self.nodes[self.target].shape
        for user in dict.fromkeys(self.line_of(edge.node)[0] for edge in uses):
            if user == self.worked.graph.output or user not in self.named:
                continue
            mine = [edge for edge in uses if self.line_of(edge.node)[0] == user]
            rest, arriving = self.without(mine), self.evidence.true(user)
            text = (
                f"{name} takes the gradient of {self.named[user]} as it is. "
                f"It lacks the local slope of {self.named[user]} by {of}."
            )
            if fits(np.empty(shape), arriving(0)):
                yield partial(_added, rest, arriving, shape), ("missing-local", text)
            if len(mine) == len(uses):
                yield arriving, ("missing-local", text)

    def find(self, found: Comparison, last: bool = False) -> Finding | None:
        most = max(10, min(400, _MOST_WORK // self.evidence.size))
        for guess, finding in islice(self.guesses(found.name, found.of, last), most):
            if found.same(found.mine, guess):
                return finding
        return None


def _passed_on(upstream: int, wide: Shape, shape: Shape, value: Callable[[int], Value]) -> Value:
    return _summed_to(np.broadcast_to(value(upstream), wide), shape)


def _added(rest: AtEach, arriving: AtEach, shape: Shape, k: int) -> Value:
    return rest(k) + _summed_to(arriving(k), shape)
