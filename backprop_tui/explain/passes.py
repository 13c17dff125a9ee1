"""The numbers behind a walk: one sweep over a program, evaluated at one point.

Nothing is swept or computed until it is asked for, and nothing twice.
"""

from collections.abc import Mapping, Sequence
from functools import cached_property, lru_cache

import numpy as np

from backprop_tui.autodiff.evaluate import fill_in
from backprop_tui.autodiff.graph import Graph, Node, Shape, Value
from backprop_tui.autodiff.kernels import subscript
from backprop_tui.autodiff.sweeps import Edge, Sweep, forward, reverse, tangent
from backprop_tui.explain.spelling import labels
from backprop_tui.language.program import Program
from backprop_tui.training.run import Run
from backprop_tui.waiting import go_on

_FEW = 200
"""Past so many plain numbers, computing all the rest is quicker than finding those needed."""


class Route:
    """The edges of one sweep, in order."""

    def __init__(self, graph: Graph, wanted: tuple[int, ...] | None, by: str | None) -> None:
        self.graph, self.by = graph, by
        """`by` is the input that a forward-mode pass follows; None for the backward pass."""
        self.wanted = tuple(graph.inputs.values()) if wanted is None else wanted
        """The nodes that the backward pass carries the gradient to."""
        self.seed = graph.output if by is None else graph.inputs[by]

    @cached_property
    def sweep(self) -> Sweep:
        if self.by is None:
            return reverse(self.graph, self.wanted)
        return forward(self.graph, self.by, None if self.graph.nodes[self.seed].shape else 1)

    @cached_property
    def scalar(self) -> bool:
        return not any(node.shape for node in self.graph.nodes)

    @property
    def edges(self) -> tuple[Edge, ...]:
        return self.sweep.edges

    def ends(self, edge: Edge) -> tuple[int, int]:
        """Where a derivative comes from, and where it goes."""
        return (edge.node, edge.operand) if self.by is None else (edge.operand, edge.node)


@lru_cache(maxsize=16)
def route(graph: Graph, wanted: tuple[int, ...] | None = None, by: str | None = None) -> Route:
    return Route(graph, wanted, by)


class Pass:
    """A route with its numbers. Each is a float, or an array that is read-only."""

    def __init__(
        self,
        route: Route,
        inputs: Mapping[str, Value],
        one_row: bool = False,
        program: Program | None = None,
    ) -> None:
        self.route, self.graph, self.inputs = route, route.graph, inputs
        self.one_row = one_row
        """Whether this is one row of data, of many that a step averages."""
        self.program = program
        """What the graph was read from, unless it is only a piece."""
        self._values: list[Value] = []
        """Of the program's nodes and then the sweep's. None, or no place yet, until computed."""
        self._aside: dict[int, Value] = {}

    @property
    def labels(self) -> tuple[str, ...]:
        return labels(self.graph)

    def node(self, name: str) -> int | None:
        """The input of that name, or else the node that it stands for in the end."""
        if name in self.graph.inputs:
            return self.graph.inputs[name]
        if self.program and name in self.program.names:
            return self.program.node(name)
        return self.graph.named.get(name)

    def along(self, name: str, position: Shape = ()) -> "Pass":
        """The forward-mode pass that follows one entry of an input."""
        direction = one_hot(self.shape(self.graph.inputs[name]), position)
        return self._beside(route(self.graph, by=name), {tangent(name): direction})

    def _beside(self, other: Route, more: Mapping[str, Value]) -> "Pass":
        twin = Pass(other, {**self.inputs, **more}, self.one_row, self.program)
        self.raw(self.graph.output)  # the forward pass is the same, and is done once for both
        twin._values = self._values[: len(self.graph.nodes)]
        return twin

    def raw(self, node: int) -> Value:
        """As the engine holds it: a comparison is true or false, and a position is whole."""
        values = self._values
        if node < len(values) and values[node] is not None:
            return values[node]
        nodes = (self.graph if node < len(self.graph.nodes) else self.route.sweep.graph).nodes
        values += [None] * (len(nodes) - len(values))
        missing, waiting = {node}, [node]
        while waiting and not (len(missing) > _FEW and self.route.scalar):
            new = {i for i in nodes[waiting.pop()].operands if values[i] is None} - missing
            missing |= new
            waiting += new
        wanted = enumerate(nodes) if waiting else ((i, nodes[i]) for i in sorted(missing))
        fill_in(values, wanted if self.route.scalar else map(_heard, wanted), self.inputs)
        return values[node]

    def shape(self, node: int) -> Shape:
        return self.graph.nodes[node].shape

    def value(self, node: int) -> Value:
        """Of a node of the program, or of the sweep."""
        return plain(self.raw(node))

    @property
    def values(self) -> Sequence[Value]:
        """Of every node of the sweep."""
        nodes, values = self.route.sweep.graph.nodes, self._values
        values += [None] * (len(nodes) - len(values))
        fill_in(values, (each for each in enumerate(nodes) if values[each[0]] is None), self.inputs)
        return values

    def reached(self, node: int) -> bool:
        """Whether the sweep works out a derivative at `node`."""
        return node in self.route.sweep.derivatives

    def derivative(self, node: int) -> Value:
        """The finished derivative at any node, in its shape; 0 where none arrives.

        Data and constant arrays lie off the route, so each costs a sweep of its own.
        """
        if self.reached(node):
            return self.value(self.route.sweep.derivatives[node])
        if self.route.by or not (self.shape(node) or self.graph.nodes[node].op == "input"):
            return plain(np.zeros(self.shape(node)))
        if node not in self._aside:
            self._aside[node] = self._beside(Route(self.graph, (node,), None), {}).derivative(node)
        return self._aside[node]

    def part(self, edge: Edge) -> tuple[Value, ...]:
        """Where in its target an edge with no `total` ends."""
        op, _, _, setting, *_ = self.graph.nodes[edge.node]
        return subscript(setting if op == "part" else setting[1][edge.port])

    def contribution(self, edges: Sequence[Edge]) -> Value:
        """What these edges, which all end at one node, bring to it, in its shape."""
        if len(edges) == 1 and edges[0].total is not None:
            return self.value(edges[0].contribution)
        total = np.zeros(self.shape(self.route.ends(edges[0])[1]))
        with np.errstate(all="ignore"):
            for edge in edges:
                total[self.part(edge) if edge.total is None else ...] += self.raw(edge.contribution)
        return plain(total)


def _heard(step: tuple[int, Node]) -> tuple[int, Node]:
    """One node on large arrays takes milliseconds, so a key may stop the pass between any two."""
    go_on()
    return step


def plain(value: Value) -> Value:
    """A float, or an array of them."""
    if isinstance(value, np.ndarray) and value.ndim:
        seen = np.asarray(value, float).view()
        seen.flags.writeable = False  # it may be the run's own weights
        return seen
    return float(value) + 0.0  # adding zero turns −0 into 0


def one_hot(shape: Shape, position: Shape) -> Value:
    marked = np.zeros(shape)
    marked[position] = 1
    return marked


def backward_pass(run: Run, row: int | None = None) -> Pass:
    """At the present state of `run`: on one row, or with None on what its next step trains on.

    A scalar program is swept to all its inputs. One with arrays is swept to its parameters alone.
    """
    problem = run.problem
    program, inputs = problem.traced(run.state.weights, run.state.step, row)
    graph = program.graph
    names = problem.names or [name for name in problem.fixed if name not in program.counted]
    wanted = None if problem.scalar else tuple(graph.inputs[name] for name in names)
    one_row = problem.rows > 1 and (problem.scalar or row is not None)
    return Pass(route(graph, wanted), inputs, one_row, program)
