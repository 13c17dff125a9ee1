"""The gradients that come of one slip in a backward pass."""

from collections.abc import Iterator

import numpy as np

from backprop_tui.autodiff.graph import Value
from backprop_tui.autodiff.sweeps import Edge
from backprop_tui.course.mistakes.mistake import Mistake
from backprop_tui.explain.changes import with_changes
from backprop_tui.explain.passes import Pass
from backprop_tui.explain.spelling import described
from backprop_tui.explain.words import clipped
from backprop_tui.text import brief

MOST_NODES, MOST_ENTRIES = 80, 400
"""Beyond them nobody works by hand, and some slip would fit any number."""


def is_small(numbers: Pass) -> bool:
    nodes = numbers.graph.nodes
    return len(nodes) <= MOST_NODES and all(np.prod(n.shape) <= MOST_ENTRIES for n in nodes)


def wrong_slopes(numbers: Pass, edge: Edge, place: str) -> Iterator[Mistake]:
    """Each `value` is a local slope."""
    made = numbers.graph.nodes[edge.node]
    out, x = numbers.value(edge.node), numbers.value(edge.operand)
    local = numbers.value(edge.local or 0)
    if made.op == "power" and made.setting:
        power = brief(made.setting)
        yield Mistake("exponent", local / made.setting,
                      f"That lacks the {power} that comes down from {place}.")  # fmt: skip
        yield Mistake("exponent", made.setting * out,
                      f"That keeps the exponent of {place}. It drops by one.")  # fmt: skip
    elif made.op == "multiply":
        reply = f"That has the wrong slope in {place}. Each factor's slope is the other one."
        yield Mistake("own-factor", x, reply)
    elif made.op == "tanh":
        yield Mistake("slope", 1 - out, "That takes tanh's slope without the square in it.")
        yield Mistake("slope", 1 - x**2, "That puts tanh's input in its slope. Use its result.")
        yield Mistake("slope", (1 - out) ** 2, "That squares 1 − h. Square only h, tanh's result.")
        yield Mistake("slope", out**2, "That takes the square alone as tanh's slope, without 1 −.")
    elif made.op == "sigmoid":
        yield Mistake("slope", 1 - out, "That takes 1 − p as the sigmoid's slope: p × is missing.")
        yield Mistake("slope", 1 - out**2, "That uses tanh's slope for a sigmoid.")
    elif made.op == "subtract" and edge.port:
        yield Mistake("sign", 1.0, f"That misses the minus in {place}, which flips the sign.")
    if made.op not in ("add", "subtract", "multiply", "copy", "negate"):
        yield Mistake("value-for-slope", out, f"That takes the value of {place} for its slope.")


def _shaped(numbers: Pass, edge: Edge, part: Value) -> Value:
    """A contribution, added up along the axes that its operand was broadcast along."""
    nodes = numbers.graph.nodes
    want, part = nodes[edge.operand].shape, np.broadcast_to(part, nodes[edge.node].shape)
    part = part.sum(tuple(range(part.ndim - len(want))))
    return part.sum(tuple(k for k, n in enumerate(want) if n == 1), keepdims=True)


class _Slipping:
    def __init__(self, numbers: Pass, node: int) -> None:
        self.numbers, self.node, self.sweep = numbers, node, numbers.route.sweep
        self.values, self.name = numbers.values, numbers.labels[node]
        onward = numbers.graph.dependents([node])
        self.edges = [e for e in reversed(self.sweep.edges) if e.operand in onward]
        """From the node toward the loss."""

    def _with(self, changes: dict[int, Value]) -> Value:
        result = self.sweep.derivatives[self.node]
        return with_changes(self.sweep.graph, self.values, changes, result)

    def _sending(self, edge: Edge, part: Value) -> Value:
        return self._with({edge.contribution: _shaped(self.numbers, edge, part)})

    def _place(self, edge: Edge) -> str:
        graph = self.numbers.graph
        text = described(graph, edge.node)
        return clipped(text if graph.nodes[edge.node].name else text.split(" = ", 1)[-1], 30)

    def left_out(self) -> Iterator[Mistake]:
        value = self.numbers.value
        own = [edge for edge in self.edges if edge.operand == self.node]
        for edge in self.edges:
            uses = sum(other.operand == edge.operand for other in self.edges)
            if uses > 1:
                name = self.numbers.labels[edge.operand]
                reply = f"That leaves out one of the {uses} uses of {name}. Their slopes add up."
                yield Mistake("missing-branch", self._with({edge.contribution: 0.0}), reply)
        for edges in (own, *([edge] for edge in self.edges if edge not in own)):
            plain = [edge for edge in edges if not self.numbers.graph.nodes[edge.node].group]
            if plain and edges is own:
                at = " and ".join(dict.fromkeys(self.numbers.labels[edge.node] for edge in own))
                reply = f"That leaves out the upstream: the gradient that arrives at {at}."
                yield Mistake("forgot-upstream", self._with({e.upstream: 1.0 for e in own}), reply)
            for edge in (edge for edge in plain if edge.local is not None):
                reply = f"That leaves out the local slope of {self._place(edge)}."
                yield Mistake("forgot-local", self._sending(edge, value(edge.upstream)), reply)

    def too_much(self) -> Iterator[Mistake]:
        """Terms of a sum that the node has no part in."""
        numbers, nodes = self.numbers, self.numbers.graph.nodes
        right, onward = numbers.derivative(self.node), {edge.operand for edge in self.edges}
        for edge in self.edges if numbers.route.scalar else ():
            made = nodes[edge.node]
            if made.op != "add" or (other := made.operands[1 - edge.port]) in onward:
                continue
            reply = f"That counts a term without {self.name} in it. Its slope by {self.name} is 0."
            extras = [numbers.value(edge.upstream) * numbers.value(other)]
            extras += [
                numbers.derivative(i)
                for i in numbers.graph.sources([other])
                if nodes[i].op == "input"
            ]
            yield from (Mistake("other-term", right + extra, reply) for extra in extras)

    def miscalculated(self) -> Iterator[Mistake]:
        numbers = self.numbers
        for edge in self.edges:
            made, upstream = numbers.graph.nodes[edge.node], numbers.value(edge.upstream)
            if made.group:
                continue
            if made.op == "mean":
                terms = np.size(numbers.value(edge.operand)) // np.size(upstream)
                summed = self._with({edge.contribution: numbers.value(edge.contribution) * terms})
                reply = f"That is for a sum. {self._place(edge)} is a mean, and divides by {terms}."
                yield Mistake("sum-for-mean", summed, reply)
            if edge.local is not None:
                for kind, slope, reply in wrong_slopes(numbers, edge, self._place(edge)):
                    yield Mistake(kind, self._sending(edge, upstream * slope), reply)

    def of_rows(self) -> Iterator[Mistake]:
        """Where every row of an array uses the node."""
        nodes = self.numbers.graph.nodes
        for edge in self.edges:
            made, upstream = nodes[edge.node], self.numbers.value(edge.upstream)
            spread = edge.local is not None and made.shape != nodes[self.node].shape
            shared = (
                made.op == "matmul" and edge.port == 1 and len(nodes[made.operands[0]].shape) == 2
            )
            if edge.operand != self.node or not made.shape or not (spread or shared):
                continue
            rows = made.shape[0]
            for row in range(rows if 1 < rows <= 8 else 0):
                alone = np.zeros(made.shape)
                alone[row] = upstream[row]
                reply = f"That is what one row brings. All {rows} use {self.name}, and uses add."
                yield Mistake("one-use", self._with({edge.upstream: alone}), reply)
            reply = f"That is the mean of what the {rows} rows bring. Uses add."
            yield Mistake("averaged", self._with({edge.upstream: upstream / rows}), reply)

    def of_products(self) -> Iterator[Mistake]:
        """Where the node is a factor of a matrix product, or is broadcast along rows."""
        nodes, value = self.numbers.graph.nodes, self.numbers.value
        for edge in (edge for edge in self.edges if edge.operand == self.node):
            made, upstream = nodes[edge.node], value(edge.upstream)
            if (
                made.op == "add"
                and len(made.shape) == 2
                and nodes[self.node].shape == made.shape[1:]
            ):
                across = np.full(made.shape[1], np.nan)
                across[: made.shape[0]] = upstream.sum(1)[: made.shape[1]]
                reply = "That adds along a row. Each entry is used once in every row: add a column."
                yield Mistake("other-axis", self._with({edge.contribution: across}), reply)
            if made.op != "matmul" or not 0 < len(made.shape) <= 2:
                continue
            other = made.operands[1 - edge.port]
            reply = f"That leaves out the local slopes, which are in {self.numbers.labels[other]}."
            yield Mistake("forgot-local", self._sent_with(edge, {other: 1.0}), reply)
            if np.ndim(value(other)) == 2 and value(other).shape == value(other).T.shape:
                reply = f"That takes {self.numbers.labels[other]} without its transpose."
                yield Mistake("transposed", self._sent_with(edge, {other: value(other).T}), reply)
            uses = made.shape[-1] if not edge.port and np.ndim(value(other)) == 2 else 0
            for column in range(uses if 1 < uses <= 8 else 0):
                alone = upstream * (np.arange(uses) == column)
                reply = f"That is one of its {uses} uses alone. Uses add."
                yield Mistake("one-use", self._sent_with(edge, {edge.upstream: alone}), reply)

    def _sent_with(self, edge: Edge, changes: dict[int, Value]) -> Value:
        """The gradient, if only this edge's rule saw other numbers."""
        changes = {edge.upstream: self.values[edge.upstream]} | changes
        part = with_changes(self.sweep.graph, self.values, changes, edge.contribution)
        return self._with({edge.contribution: part})

    def added(self) -> Iterator[Mistake]:
        value = self.numbers.value
        own = [edge for edge in self.edges if edge.operand == self.node]
        reply = "That adds slopes along a path. They multiply."
        if len(own) == 1 and own[0].local is not None:
            summed = value(own[0].upstream) + value(own[0].local)
            yield Mistake("added", self._sending(own[0], summed), reply)
        if self.numbers.route.scalar:
            if len({edge.operand for edge in self.edges}) == len(self.edges):
                yield Mistake("added", sum(value(e.local or 0) for e in self.edges), reply)
            elif len(own) > 1:
                product = np.prod([value(edge.contribution) for edge in own])
                yield Mistake("multiplied", product, "That multiplies branches. They add.")


def gradient_mistakes(numbers: Pass, node: int) -> Iterator[Mistake]:
    """Each `value` stands in for the whole gradient of `node`. The likeliest come first."""
    graph, name = numbers.graph, numbers.labels[node]
    if not (is_small(numbers) and numbers.reached(node)):
        return
    shape, slipping = graph.nodes[node].shape, _Slipping(numbers, node)
    yield from slipping.of_rows()
    yield from slipping.of_products()
    yield from slipping.left_out()
    yield from slipping.miscalculated()
    yield Mistake("value", numbers.value(node), f"That takes the value of {name} for its gradient.")
    if not shape:
        reply = f"That takes the loss for its slope by {name}."
        yield Mistake("value", numbers.value(graph.output), reply)
    for other, i in graph.named.items():
        if i not in (node, graph.output) and graph.nodes[i].shape == shape and numbers.reached(i):
            reply = f"That takes the gradient of {other} for that of {name}."
            yield Mistake("other-gradient", numbers.derivative(i), reply)
    yield from slipping.added()
    yield from slipping.too_much()
