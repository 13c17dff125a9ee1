"""What a node's value would be, had some earlier nodes come out otherwise."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import TypeAlias

import numpy as np

from backprop_tui.autodiff.evaluate import compute
from backprop_tui.autodiff.graph import Graph, Value

Changes: TypeAlias = Mapping[int, Value | Callable[[Callable[[int], Value]], Value]]
"""For some nodes, another value; or a function that makes one, given each earlier node's."""


@np.errstate(all="ignore")
def with_changes(
    graph: Graph, values: Sequence[Value], changes: Changes, result: int, held: Collection[int] = ()
) -> Value:
    """The value of `result`. The nodes `held` keep their `values`, whatever they are made from."""
    new: dict[int, Value] = {}

    def value(i: int) -> Value:
        return new.get(i, values[i])

    for i in sorted(graph.sources([result])):
        node = graph.nodes[i]
        if i in changes:
            change: Value = changes[i]
            change = change(value) if callable(change) else change
            new[i] = np.broadcast_to(change, node.shape) * 1.0
        elif i not in held and not new.keys().isdisjoint(node.operands):
            new[i] = compute(node, list(map(value, node.operands)))
    return value(result)
