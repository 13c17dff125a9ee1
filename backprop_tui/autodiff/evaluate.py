"""The forward pass: one loop over the nodes, which keeps every value."""

from collections.abc import Mapping, Sequence

import numpy as np

from backprop_tui.autodiff.graph import Graph, Node, Value
from backprop_tui.autodiff.operations import OPERATIONS


def compute(node: Node, operands: Sequence[Value]) -> Value:
    """The value of one operation, given its operands' values."""
    array = OPERATIONS[node.op].array
    return array(*operands) if node.setting is None else array(*operands, node.setting)


def evaluate(graph: Graph, inputs: Mapping[str, Value]) -> list[Value]:
    """The value of every node. Overflow and undefined results are inf and nan, never errors."""
    values: list[Value] = []
    with np.errstate(all="ignore"):
        for node in graph.nodes:
            if node.op == "input":
                value = inputs[node.name]
                # Whole numbers would wrap around, and refuse negative powers.
                values.append(float(value) if isinstance(value, int) else value)
            elif node.op == "constant":
                values.append(node.setting)
            else:
                values.append(compute(node, [values[i] for i in node.operands]))
    return values
