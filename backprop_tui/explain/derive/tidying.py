"""A sweep's nodes as a person would write them: no times 1, no needless broadcast, none twice."""

from collections.abc import Sequence
from typing import Any

from backprop_tui.autodiff.graph import Builder, Graph, Node, Shape, Term, joint_shape
from backprop_tui.autodiff.operations import OPERATIONS

_NOT_BY_ENTRY = ("positions", "argmax", "array", "call")


class Tidier:
    """The forward pass keeps its nodes and their numbers."""

    def __init__(self, forward: Graph) -> None:
        self.builder, self.first = Builder(forward), len(forward.nodes)
        self._made: dict[Node, Term] = {}

    def add(self, op: str, operands: Sequence[Term], shape: Shape, setting: Any = None) -> Term:
        node = Node(op, tuple(x.index for x in operands), shape, setting)
        if node not in self._made:
            self._made[node] = self.builder.add(op, operands, shape, setting)
        return self._made[node]

    def apply(self, op: str, *operands: Term, setting: Any = None) -> Term:
        return self.add(op, operands, joint_shape(x.shape for x in operands), setting)

    def constant(self, value: float) -> Term:
        if value < 0:
            return self.apply("negate", self.constant(-value))
        if 1e-9 < value < 0.5 and abs(1 / value - round(1 / value)) < 1e-12 / value:
            return self.apply("divide", self.constant(1), self.constant(round(1 / value)))
        return self.add("constant", (), (), float(value))

    def number(self, x: Term) -> float | None:
        return x.node.setting if x.node.op == "constant" and not x.node.name else None

    def inside(self, x: Term, op: str) -> list[Term]:
        """The operands of `x`, if the sweep made it by `op`, or it is a typed -x or 1/2."""
        parts = [Term(self.builder, i) for i in x.node.operands] if x.node.op == op else []
        typed = op == "negate" or (op == "divide" and parts and self.number(parts[1]))
        return parts if x.index >= self.first or (typed and not x.node.name) else []

    def spread(self, x: Term, shape: Shape) -> Term:
        x = next(iter(self.inside(x, "broadcast")), x)
        for flat in self.inside(x, "reshape"):  # broadcasting puts axes in front by itself
            x = flat if x.shape == (1,) * (len(x.shape) - len(flat.shape)) + flat.shape else x
        return x if x.shape == shape else self.add("broadcast", [x], shape, shape)

    def negated(self, x: Term) -> Term:
        return next(iter(self.inside(x, "negate")), None) or self.apply("negate", x)

    def times(self, a: Term, b: Term) -> Term:
        for x, other in ((a, b), (b, a)):
            if inner := self.inside(x, "negate"):
                return self.negated(self.times(*((inner[0], b) if x is a else (a, inner[0]))))
            parts = self.inside(other, "divide")
            if parts and self.number(x) and self.number(x) == self.number(parts[1]):
                return parts[0]
            if self.number(x) == 1:
                # NumPy neither negates nor adds true and false as numbers.
                truth = other.node.op in OPERATIONS and OPERATIONS[other.node.op].truth
                return self.apply("multiply", x, other) if truth else other
        for x, other in ((b, a), (a, b)):
            if (parts := self.inside(x, "divide")) and self.number(parts[0]) is not None:
                top = self.times(parts[0], other)
                cancels = (factors := self.inside(top, "multiply")) and self.number(parts[1])
                if cancels and self.number(factors[0]) == cancels:
                    return factors[1]
                return self.apply("divide", top, parts[1])
        m, n = self.number(a), self.number(b)
        if m is not None and n is not None and abs(m * n) < 1e9:
            return self.constant(m * n)
        if n is not None and m is None:
            return self.times(b, a)
        if factors := self.inside(b, "multiply"):
            if self.number(factors[0]) is not None and m is None:
                return self.apply("multiply", self.times(factors[0], a), factors[1])
            if self.number(factors[0]) is not None:
                return self.times(self.times(a, factors[0]), factors[1])
        return self.apply("multiply", a, b)

    def by_entry(self, node: Node, operands: Sequence[Term]) -> Term:
        if node.op == "multiply":
            return self.times(*operands)
        if node.op == "negate":
            return self.negated(operands[0])
        if node.op == "add" and self.number(operands[1]) == 0:
            return operands[0]
        if node.op == "where":  # inside a branch, its condition is 1
            condition, then, otherwise = operands
            factors = self.inside(then, "multiply")
            if factors and factors[1].index == condition.index:
                return self.apply("where", condition, factors[0], otherwise)
        if node.op == "add" and operands[0].index == operands[1].index:
            return self.times(self.constant(2), operands[0])
        if node.op == "add" and (inner := self.inside(operands[1], "negate")):
            return self.apply("subtract", operands[0], inner[0])
        if node.op == "divide" and (inner := self.inside(operands[0], "negate")):
            return self.negated(self.apply("divide", inner[0], operands[1]))
        return self.apply(node.op, *operands, setting=node.setting)

    def tidied(self, node: Node, operands: Sequence[Term]) -> Term:
        """A term with the value of `node`, on these operands."""
        if node.op == "constant":
            return self.constant(node.setting)
        if node.op == "broadcast":
            return self.spread(operands[0], node.shape)
        bare = [next(iter(self.inside(x, "broadcast")), x) for x in operands]
        if node.op not in _NOT_BY_ENTRY and not OPERATIONS[node.op].pull:
            bare = [self.constant(n) if (n := self.number(x) or 0) < 0 else x for x in bare]
            return self.spread(self.by_entry(node, bare), node.shape)
        if node.op in ("reshape", "transpose", "part") and not bare[0].shape:
            return self.spread(bare[0], node.shape)
        if node.op == "reshape":
            x = next(iter(self.inside(operands[0], "reshape")), operands[0])
            if summed := self.inside(x, "sum"):
                axes = x.node.setting[0]
                kept = tuple(1 if k in axes else n for k, n in enumerate(summed[0].shape))
                if kept == node.shape:
                    return self.add("sum", summed, kept, (axes, True))
            return x if x.shape == node.shape else self.add("reshape", [x], node.shape, node.shape)
        for k, x in enumerate(operands if node.op in ("matmul", "transpose") else ()):
            if inner := self.inside(x, "negate"):
                return self.negated(self.tidied(node, [*operands[:k], *inner, *operands[k + 1 :]]))
        if node.op == "transpose" and len(node.shape) == 2 and operands[0].node.op == "transpose":
            return Term(self.builder, operands[0].node.operands[0])
        return self.add(node.op, operands, node.shape, node.setting)
