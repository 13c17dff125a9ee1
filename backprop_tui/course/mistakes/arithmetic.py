"""The results that come of one slip in working out a formula."""

from collections.abc import Iterator, Sequence

import numpy as np

from backprop_tui.autodiff.graph import Graph, Value
from backprop_tui.course.mistakes.mistake import Mistake, sum_for_mean
from backprop_tui.explain.changes import with_changes
from backprop_tui.text import brief

_RATES, _MOST_ENTRIES = ("lr", "rate"), 9
_FUNCTIONS = {
    "sqrt": "square root", "exp": "exp", "log": "log", "tanh": "tanh", "sigmoid": "sigmoid",
    "relu": "relu",
}  # fmt: skip


class _Formula:
    """Each `value` here is that of one node."""

    def __init__(self, graph: Graph, values: Sequence[Value], known: set[str]) -> None:
        self.graph, self.nodes, self.values, self.known = graph, graph.nodes, values, known

    def name(self, i: int) -> str:
        name = self.nodes[i].name
        if name in _RATES:
            return "the rate"
        if name.startswith("grad_"):
            return f"the gradient of {name[5:]}"
        return name if name in self.known else ""

    def called(self, i: int, role: str) -> str:
        plain = f"a {role}" if self.nodes[i].shape else f"a {role} of {brief(self.values[i], 3)}"
        return self.name(i) or plain

    def reads(self, i: int, names: Sequence[str]) -> bool:
        return any(self.nodes[j].name in names for j in self.graph.sources([i]))

    def terms(self, i: int) -> list[int]:
        node = self.nodes[i]
        if node.op not in ("add", "subtract"):
            return [i]
        return [term for j in node.operands for term in self.terms(j)]

    def is_step(self, i: int) -> bool:
        node = self.nodes[i]
        return node.op == "subtract" and self.reads(node.operands[1], _RATES)

    def well_known(self, i: int) -> Iterator[Mistake]:
        node = self.nodes[i]
        a, b = self.values[node.operands[0]], self.values[node.operands[-1]]
        if self.is_step(i):
            yield Mistake("uphill", a + b, "That steps uphill. A step goes against the gradient.")
            yield Mistake("no-step", a, "That is where it stands before the step.")
            for size in (b, -b):
                yield Mistake("step-alone", size, "That is the step alone. Where does it land?")
        elif node.op == "multiply":
            for lost, other in (node.operands, node.operands[::-1]):
                kind = "no-rate" if self.nodes[lost].name in _RATES else "no-gradient"
                if self.name(lost).startswith("the "):
                    yield Mistake(kind, self.values[other], f"That leaves out {self.name(lost)}.")
        elif node.op == "add" and i == self.graph.output and len(terms := self.terms(i)) > 2:
            reply = f"That is one of the {len(terms)} terms alone."
            yield from (Mistake("one-term", self.values[j], reply) for j in terms)
        elif node.op == "negate" and (inner := self.nodes[node.operands[0]]).op == "log":
            yield Mistake("no-function", self.values[inner.operands[0]], "That leaves out −log.")
        elif node.op == "divide" and not np.ndim(b) and 1 < b == len(self.terms(node.operands[0])):
            yield sum_for_mean(a, b)
        elif node.op in ("sum", "mean"):
            many = np.size(a) // np.size(self.values[i])
            if node.op == "mean":
                yield sum_for_mean(self.values[i] * many, many)
            else:
                reply = "That takes the mean, where the sum is needed."
                yield Mistake("mean-for-sum", self.values[i] / many, reply)
        elif node.op in _FUNCTIONS:
            yield Mistake("no-function", a, f"That leaves out the {_FUNCTIONS[node.op]}.")
            if node.op == "log":
                reply = "That is the log to base 10. Here log is the natural one, which undoes exp."
                yield Mistake("base-10", np.log10(a), reply)
        elif node.op == "power" and node.setting == 2 and np.any(a < 0):
            reply = "That keeps a minus through squaring. A square is never negative."
            yield Mistake("square", a * np.abs(a), reply)
        elif node.op == "matmul":
            yield from self._products(i, a, b)

    def _products(self, i: int, a: Value, b: Value) -> Iterator[Mistake]:
        rule = "A row on the left meets a column on the right."
        if a.shape == b.shape == self.nodes[i].shape:
            yield Mistake("elementwise", a * b, f"That multiplies entry by entry. {rule}")
            yield Mistake("transposed", b @ a, f"That has the factors in the other order. {rule}")
        if a.ndim == 2 and a.shape == a.T.shape:
            yield Mistake("transposed", a.T @ b, f"That takes a column on the left. {rule}")
        if b.ndim == 2 and b.shape == b.T.shape:
            yield Mistake("transposed", a @ b.T, f"That takes a row on the right. {rule}")
        if max(a.ndim, b.ndim) <= 2 and len(b) <= 4:
            for k in range(len(b)):
                reply = f"That is one of the {len(b)} products. Add them all."
                yield Mistake("one-term", np.multiply.outer(a[..., k], b[k]), reply)

    def left_out(self, i: int) -> Iterator[Mistake]:
        node, values = self.nodes[i], self.values
        if node.op in ("add", "subtract", "multiply"):
            role = "factor" if node.op == "multiply" else "term"
            orders = (
                [node.operands] if node.op == "subtract" else [node.operands, node.operands[::-1]]
            )
            for kept, lost in orders:
                reply = f"That leaves out {self.called(lost, role)}."
                yield Mistake(f"no-{role}", values[kept], reply)
        elif node.op == "divide":
            top, bottom = node.operands
            by = self.name(bottom) or ("" if np.ndim(values[bottom]) else brief(values[bottom], 3))
            yield Mistake(
                "no-division", values[top], f"That leaves out a division{by and ' by '}{by}."
            )
        elif node.op == "power":
            power = "a square" if node.setting == 2 else f"the power of {brief(node.setting)}"
            yield Mistake("no-power", values[node.operands[0]], f"That leaves out {power}.")

    def swapped(self, i: int) -> Iterator[Mistake]:
        node = self.nodes[i]
        a, b = self.values[node.operands[0]], self.values[node.operands[-1]]
        if node.op in ("add", "subtract"):
            term = self.called(node.operands[1], "term")
            other = a - b if node.op == "add" else a + b
            yield Mistake("term-sign", other, f"That has the wrong sign on {term}.")
        if node.op == "add" and np.ndim(b) == 1 < np.ndim(a) and len(b) <= _MOST_ENTRIES:
            reply = f"That takes another entry of {self.called(node.operands[1], 'vector')}."
            yield from (Mistake("other-entry", a + x, reply) for x in b)
        if node.op == "subtract":
            yield Mistake("order", b - a, "That subtracts the wrong way round.")
        elif node.op == "multiply":
            yield Mistake("added", a + b, "That adds two numbers that should be multiplied.")
        elif node.op == "divide":
            yield Mistake("upside-down", np.divide(b, a), "That divides the wrong way round.")
            yield Mistake("multiplied", a * b, "That multiplies, where it should divide.")
        elif node.op == "power":
            reply = f"That multiplies by {brief(node.setting)}, in place of taking that power."
            yield Mistake("times-for-power", a * node.setting, reply)


def other_entries(graph: Graph, values: Sequence[Value]) -> Iterator[Mistake]:
    """Where a formula takes the same entry of each of its arrays: the result for another."""
    parts = [i for i, node in enumerate(graph.nodes) if node.op == "part"]
    arrays = {i: values[graph.nodes[i].operands[0]] for i in parts}
    keys, shapes = {graph.nodes[i].setting for i in parts}, {x.shape for x in arrays.values()}
    if len(keys) != 1 or len(shapes) != 1 or any(graph.nodes[i].shape for i in parts):
        return
    key, shape = keys.pop(), shapes.pop()
    for at in np.ndindex(shape) if np.prod(shape) <= _MOST_ENTRIES else ():
        value = with_changes(graph, values, {i: x[at] for i, x in arrays.items()}, graph.output)
        if at == key[::-1]:
            yield Mistake("transposed", value, "That has row and column swapped.")
        else:
            place = ",".join(map(str, at))
            yield Mistake("other-entry", value, f"That is for entry [{place}]. They count from 0.")


def arithmetic_mistakes(
    graph: Graph, values: Sequence[Value], result: int, known: set[str], well_known: bool
) -> Iterator[Mistake]:
    """Either the slips that have a name of their own, or the rest. Replies use `known` names."""
    formula, used = _Formula(graph, values, known), sorted(graph.sources([result]), reverse=True)
    used = [i for i in used if graph.nodes[i].operands and not graph.nodes[i].group]
    if well_known:
        squares = [i for i in used if graph.nodes[i].op == "power" and graph.nodes[i].setting == 2]
        bases: dict[int, Value] = {i: values[graph.nodes[i].operands[0]] for i in squares}
        if len(bases) > 1:
            plain = with_changes(graph, values, bases, result)
            yield Mistake("no-power", plain, "That leaves out the squares.")
            last = graph.nodes[result]
            under = last.operands[0] if last.op == "sqrt" else result
            sizes = with_changes(graph, values, {i: abs(x) for i, x in bases.items()}, under)
            yield Mistake("no-power", sizes, "That drops the signs, but leaves out the squares.")
    for slips in [formula.well_known] if well_known else [formula.left_out, formula.swapped]:
        for i in used:
            for kind, value, reply in slips(i):
                yield Mistake(kind, with_changes(graph, values, {i: value}, result), reply)
