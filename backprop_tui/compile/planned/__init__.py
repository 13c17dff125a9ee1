"""A function for arrays of fixed shapes, to be called again and again: what a step runs.

Large arrays get a `plan`. For small ones, making it would take longer than it ever saves.
"""

import math
from collections.abc import Sequence
from itertools import accumulate

import numpy as np

from backprop_tui.autodiff.graph import Graph, Value
from backprop_tui.compile.arrays import array_function
from backprop_tui.compile.writer import Function, Packed, Precision

_FEWEST_A_NODE, _FEWEST_IN_ALL = 2000, 100_000
"""The entries that make up for planning a node, and for copying arguments in and results out."""


def is_worth_planning(graph: Graph) -> bool:
    """Each turn of a loop keeps its own arrays for the way back, so there is little to plan."""
    sizes = [math.prod(node.shape) for node in graph.nodes if node.shape and node.operands]
    large = sum(sizes) > _FEWEST_A_NODE * len(sizes) + _FEWEST_IN_ALL
    return large and all(node.op != "loop" for node in graph.nodes)


def _keep_mapped(size: int) -> None:
    """Have glibc keep about so many freed bytes, which it would hand back and fault in again.

    Freeing a block that it mapped raises both of its thresholds, up to 32 MB: see mallopt(3).
    """
    np.empty(min(size, 30_000_000), np.uint8)


def step_function(
    graph: Graph, arguments: Sequence[Packed], results: Sequence[Packed], precision: Precision
) -> Function:
    """A function from the inputs `arguments` to the `results`, which no later call overwrites.

    Several nodes may be packed only as in (weights, …) → (loss, gradient). Each argument must have
    the shape of its node. Sums and products may be taken in another order.
    """
    _keep_mapped(4 * sum(math.prod(node.shape) for node in graph.nodes))
    if is_worth_planning(graph):
        from backprop_tui.compile.planned.plan import Plan

        return Plan(graph, arguments, results, precision)
    function = array_function(graph, arguments, results, precision, loosely=True)
    if isinstance(results[-1], int):
        return function
    assert not isinstance(arguments[0], int)
    shapes = [graph.nodes[i].shape for i in arguments[0]]
    ends = list(accumulate(map(math.prod, shapes), initial=0))
    places = [
        (slice(start, end) if shape else start, shape if shape[1:] else None)
        for start, end, shape in zip(ends, ends[1:], shapes, strict=False)
    ]

    def on_vectors(flat: Value, *others: Value) -> tuple[Value, Value]:
        flat = np.asarray(flat, precision)
        parts = [flat[at].reshape(shape) if shape else flat[at] for at, shape in places]
        first, several = function(parts, *others)
        return first, np.concatenate(several or [()], None, dtype=precision)

    return on_vectors
