"""What a whole gradient costs in each mode, counted in operations on real graphs.

A pass costs one operation for each node, and a backward sweep one for each edge of the graph.
"""

import math
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import pairwise

from msgspec import Struct

from backprop_tui.autodiff.graph import Builder, Graph
from backprop_tui.errors import InputError, suggest
from backprop_tui.training.problem import Problem

MODES = ("reverse", "forward", "numeric")
SIZES = (10, 100, 1000)
LARGEST = 100_000


class Cost(Struct, frozen=True):
    """The operations that give the derivative of every output by every input."""

    inputs: int
    outputs: int
    forward: int
    reverse: int
    numeric: int

    @property
    def ratio(self) -> float:
        """Forward mode's cost over reverse mode's."""
        return self.forward / self.reverse


def _cost(graph: Graph, inputs: int, outputs: int = 1) -> Cost:
    edges = sum(len(node.operands) for node in graph.nodes)
    return _counted(len(graph.nodes), edges, inputs, outputs)


def _counted(nodes: int, edges: int, inputs: int, outputs: int = 1) -> Cost:
    return Cost(
        inputs,
        outputs,
        forward=max(1, inputs) * nodes,  # a pass for each input
        reverse=nodes + outputs * edges,  # one pass, then a sweep for each output
        numeric=max(1, 2 * inputs) * nodes,  # each input nudged up, and down
    )


def operations(graph: Graph, mode: str, inputs: Iterable[str] | None = None) -> int:
    """The cost in `mode` of the derivatives by `inputs`: by all of the graph's, if None."""
    if mode not in MODES:
        raise InputError(f"there is no mode {mode}. {suggest(mode, MODES)}")
    total: int = getattr(_cost(graph, len(set(graph.inputs if inputs is None else inputs))), mode)
    return total


def own_operations(problem: Problem, mode: str) -> int:
    """The cost of one step's gradient. In arrays, each entry counts as a node of its own."""
    if problem.scalar:
        return operations(problem.graph, mode, problem.names)
    rolled = problem.model.usual.rolled
    loops = [node.setting for node in rolled.nodes if node.op == "loop"]
    nodes = edges = 0
    for graph, times in [(rolled, 1), *((loop.body, len(loop.labels)) for loop in loops)]:
        for node in graph.nodes:
            if node.op in ("loop", "turns") or (graph is not rolled and not node.operands):
                continue
            shapes, size = [graph.nodes[i].shape for i in node.operands], math.prod(node.shape)
            if node.op == "matmul":
                size *= 2 * shapes[0][-1]  # a product and a sum for each term
            elif node.op in ("sum", "mean", "largest"):
                size = math.prod(shapes[0])
            nodes, edges = nodes + times * size, edges + times * size * min(2, len(shapes))
    total: int = getattr(_counted(nodes, edges, len(problem.start)), mode)
    return total


def many_inputs(size: int) -> Graph:
    """0 + sin(x1)*x2 + sin(x2)*x3 + …, with `size` inputs."""
    builder = Builder()
    total = builder.constant(0)
    for x, following in pairwise([builder.input(f"x{k + 1}") for k in range(size)]):
        total = total + x.apply("sin") * following
    return builder.graph(total)


def many_outputs(size: int) -> Graph:
    """sin(x), sin(2x), …: each of the `size` sines is an output."""
    builder = Builder()
    x = builder.input("x")
    sines = [(k * x if k > 1 else x).apply("sin") for k in range(1, size + 1)]
    return builder.graph(sines[-1])


@lru_cache(maxsize=256)
def _row(size: int, opposite: bool) -> Cost:
    if not 1 <= size <= LARGEST:
        raise InputError(f"a size must lie between 1 and {LARGEST:,}, and {size:,} does not.")
    return _cost(many_outputs(size), 1, size) if opposite else _cost(many_inputs(size), size)


def cost_table(sizes: Sequence[int] = SIZES) -> list[Cost]:
    """Many inputs and one output, as in training: reverse mode wins."""
    return [_row(size, False) for size in sizes]


def opposite_table(sizes: Sequence[int] = SIZES) -> list[Cost]:
    """One input and many outputs: forward mode wins."""
    return [_row(size, True) for size in sizes]
