"""Drop the work that cannot change a result, before a graph is turned into code.

Unless done `loosely`, every rewrite gives the same float64, also for inf and nan. That rules out
0 × x = 0. Only a sum or a mean may differ, in its last digit.
"""

import math
from collections.abc import Iterable

import numpy as np

from backprop_tui.autodiff.evaluate import compute
from backprop_tui.autodiff.graph import Graph, Node, joint_shape
from backprop_tui.autodiff.operations import OPERATIONS, is_truth
from backprop_tui.waiting import go_on

_OF_POSITIONS = ("positions", "argmax")


class _Simplifier:
    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self.known: dict[object, int] = {}

    def add(self, node: Node) -> int:
        """The number of a node with the value of `node`: an earlier one, if there is any."""
        if node.op == "mean":  # a sum has quicker ways
            total = self.add(node._replace(op="sum"))
            share = math.prod(node.shape) / math.prod(self.nodes[node.operands[0]].shape)
            scale = self.add(Node("constant", setting=share))
            return self.add(node._replace(op="multiply", operands=(total, scale), setting=None))
        if node.op == "sum" and not node.shape and (dot := self.dot(self.nodes[node.operands[0]])):
            return self.add(dot)
        if node.operands and not OPERATIONS[node.op].pull and node.op not in _OF_POSITIONS:
            rewritten = self.rewrite(node)
            if isinstance(rewritten, int):
                return rewritten
            if rewritten is not None:
                return self.add(rewritten)
        # 0.0 equals -0.0, and nan equals nothing, so constants are told apart by their spelling.
        op, operands, _, setting, name, _ = node
        key = (
            op,
            operands,
            name if op == "input" else repr(setting) if op == "constant" else setting,
        )
        index = self.known.setdefault(key, len(self.nodes))
        if index == len(self.nodes):
            self.nodes.append(node)
        return index

    def dot(self, terms: Node) -> Node | None:
        """The sum of two vectors' products takes one pass over them, and no new array."""
        factors = [self.nodes[i] for i in terms.operands]
        alike = all(each.shape == terms.shape and not is_truth(each) for each in factors)
        is_dot = terms.op == "multiply" and len(terms.shape) == 1 and alike
        return Node("matmul", terms.operands) if is_dot else None

    def rewrite(self, node: Node) -> Node | int | None:
        operands = [self.nodes[i] for i in node.operands]
        if operands[-1].op == "constant" and all(each.op == "constant" for each in operands):
            value = compute(node, [operand.setting for operand in operands])
            return Node("constant", setting=float(value))
        if node.op in ("stop_gradient", "copy"):
            return node.operands[0]
        if len(operands) > 2 and OPERATIONS[node.op].many:
            shape = joint_shape(each.shape for each in operands[:-1])
            others = self.add(Node(node.op, node.operands[:-1], shape))
            return node._replace(operands=(others, node.operands[-1]))
        if node.op == "power" and node.setting == 2:
            return node._replace(op="multiply", operands=node.operands * 2, setting=None)
        if node.op == "power" and node.setting == 0.5:  # as NumPy does: nan at −inf, and not inf
            return node._replace(op="sqrt", setting=None)
        if node.op == "negate" and operands[0].op == "negate":
            return operands[0].operands[0]
        if len(operands) != 2:
            return None
        for port in (1, 0):
            if (this := operands[port]).op not in {"broadcast", "negate", "constant"}:
                continue
            other, kept = operands[1 - port], node.operands[1 - port]
            if this.op == "broadcast":
                narrow = this.operands[0]
                if joint_shape([self.nodes[narrow].shape, other.shape]) == node.shape:
                    return node._replace(operands=(kept, narrow) if port else (narrow, kept))
            if node.op == "add" and this.op == "negate":
                return node._replace(op="subtract", operands=(kept, this.operands[0]))
            # Multiplying by 1 is what turns true and false into numbers, so there it stays.
            if node.op == "multiply" and this.op == "constant" and not is_truth(other):
                if this.setting == 1:
                    return kept
                if this.setting == -1:
                    return node._replace(op="negate", operands=(kept,))
        return None


class _LooseSimplifier(_Simplifier):
    """It also gathers single numbers, so that they cost no pass over an array. That rounds anew."""

    def add(self, node: Node) -> int:
        operands = node.operands
        if node.op == "divide" and node.shape and not self.nodes[operands[1]].shape:
            one = self.add(Node("constant", setting=1.0))
            return self.times(operands[0], self.add(Node("divide", (one, operands[1]))))
        if node.op == "multiply" and (outer := self.scaled(node)):
            if inner := self.scaled(self.nodes[outer[0]]):
                return self.times(inner[0], self.times(inner[1], outer[1]))
        elif node.op == "sum" and not node.shape:
            terms, scale = self.factored(operands[0], depth=4)
            if scale is not None:
                return self.times(self.add(node._replace(operands=(terms,))), scale)
        return super().add(node)

    def times(self, a: int, b: int) -> int:
        shape = joint_shape([self.nodes[a].shape, self.nodes[b].shape])
        return self.add(Node("multiply", (a, b), shape))

    def scaled(self, node: Node) -> tuple[int, int] | None:
        """The array and the single number that `node` is the product of."""
        if node.op != "multiply" or not node.shape:
            return None
        a, b = sorted(node.operands, key=lambda i: not self.nodes[i].shape)
        plain = not (self.nodes[b].shape or is_truth(self.nodes[a]) or is_truth(self.nodes[b]))
        return (a, b) if plain else None

    def factored(self, i: int, depth: int) -> tuple[int, int | None]:
        """A product of arrays without the single numbers among its factors, and their product."""
        node = self.nodes[i]
        if node.op != "multiply" or not node.shape or not depth:
            return i, None
        if pair := self.scaled(node):
            terms, scale = self.factored(pair[0], depth - 1)
            return terms, pair[1] if scale is None else self.times(scale, pair[1])
        (a, one), (b, other) = (self.factored(j, depth - 1) for j in node.operands)
        if one is None or other is None:
            scale = other if one is None else one
            return (i, None) if scale is None else (self.times(a, b), scale)
        return self.times(a, b), self.times(one, other)


def simplify(
    graph: Graph, results: Iterable[int], untouched: int = 0, loosely: bool = False
) -> tuple[Graph, dict[int, int]]:
    """A graph with the same inputs and `results`, and the new number of each node that it kept.

    The first `untouched` nodes stay as they are.
    """
    simplifier = _LooseSimplifier() if loosely else _Simplifier()
    simplifier.nodes += graph.nodes[:untouched]
    moved = {i: i for i in range(untouched)}
    with np.errstate(all="ignore"):
        for i in sorted(graph.sources([*results, *graph.inputs.values()]) - moved.keys()):
            go_on()
            op, operands, shape, setting, name, group = graph.nodes[i]
            operands = tuple([moved[j] for j in operands])
            moved[i] = simplifier.add(Node(op, operands, shape, setting, name, group))
    return Graph(tuple(simplifier.nodes), moved.get(graph.output, 0)), moved
