"""The forward pass: one loop over the nodes, which keeps every value."""

import operator
from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np

from backprop_tui.autodiff.graph import Graph, Node, Value
from backprop_tui.autodiff.operations import OPERATIONS

# On NumPy's scalars these give what the table's functions give, ten times as fast.
_OPERATORS: Mapping[str, Callable[[Value, Value], Value]] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
}


def compute(node: Node, operands: Sequence[Value]) -> Value:
    """The value of a constant, or of one operation, given its operands' values."""
    if node.op == "constant":
        return node.setting
    array = OPERATIONS[node.op].array
    return array(*operands) if node.setting is None else array(*operands, node.setting)


def evaluate(graph: Graph, inputs: Mapping[str, Value]) -> list[Value]:
    """The value of every node. Overflow and undefined results are inf and nan, never errors."""
    values: list[Value] = [None] * len(graph.nodes)
    fill_in(values, enumerate(graph.nodes), inputs)
    return values


@np.errstate(all="ignore")
def fill_in(
    values: list[Value], nodes: Iterable[tuple[int, Node]], inputs: Mapping[str, Value]
) -> None:
    """Compute these nodes in turn, each into its own place. Their operands must be there."""
    for i, node in nodes:
        if quick := _OPERATORS.get(node.op):
            a, b = values[node.operands[0]], values[node.operands[1]]
            values[i] = quick(np.float64(a) if type(a) is float else a, b)
        elif node.op == "input":
            value = inputs[node.name]
            # Whole numbers would wrap around, and refuse negative powers.
            values[i] = float(value) if isinstance(value, int) else value
        else:
            values[i] = compute(node, [values[j] for j in node.operands])
