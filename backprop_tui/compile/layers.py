"""Layers, written again so that they take fewer passes over memory, forward and backward.

The graph that was typed stays as it is: the walk follows that one. This one has the same values
but for rounding, and is only for sweeps that are not careful.
"""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TypeAlias

from backprop_tui.autodiff.evaluate import evaluate
from backprop_tui.autodiff.graph import Builder, Graph, Node, Term
from backprop_tui.autodiff.kernels import GELU_CUBIC, GELU_SCALE
from backprop_tui.autodiff.rules import where
from backprop_tui.autodiff.sweeps import reverse_with
from backprop_tui.compile import patterns
from backprop_tui.compile.patterns import kept_axis

Parts: TypeAlias = Mapping[str, Term]
_Pull: TypeAlias = Callable[[Term], Term]

_FEWEST_SINES = 500
"""On fewer entries, the extra calls cost more than they save."""
_FEWEST_QUERIES = 32
_RISING = ("relu", "leaky_relu", "tanh", "sigmoid")


class _Rewriter:
    """Each layer's method gets the parts of a match, already in the new graph."""

    def __init__(self, graph: Graph, wide: bool) -> None:
        self.builder, self.wide = Builder(), wide
        self.shortcuts: dict[int, dict[int, _Pull]] = {}
        self.moved: list[int] = []
        for i, node in enumerate(graph.nodes):
            operands = tuple([self.moved[j] for j in node.operands])
            self.builder.nodes.append(node._replace(operands=operands))
            self.moved.append(len(self.builder.nodes) - 1)
            for pattern, write in _LAYERS.get(node.op, ()) if node.shape else ():
                if found := patterns.match(graph.nodes, i, pattern):
                    named = (found.found | {"out": i}).items()
                    if term := write(self, {k: self.term(self.moved[j]) for k, j in named}):
                        self.moved[i] = term.index
                        break

    def term(self, i: int) -> Term:
        return Term(self.builder, i)

    def operands(self, term: Term) -> list[Term]:
        return list(map(self.term, term.node.operands))

    def pulled(self, out: Term, x: Term, pull: Callable[..., Term], *kept: Term) -> Term:
        """The gradient goes from `out` straight to `x`, as `pull(up, *kept)`."""

        def rule(up: Term) -> Term:
            return pull(up, *(Term(up.builder, term.index) for term in kept))

        self.shortcuts[out.index] = {x.index: rule}
        return out

    def softmax(self, parts: Parts) -> Term | None:
        if (axis := kept_axis(parts["top"].node, parts["total"].node)) is None:
            return None
        return self.shares(self.scores(parts["x"]), axis)

    def shares(self, x: Term, axis: int) -> Term:
        powers = (x - x.reduce("largest", [axis], True)).apply("exp")
        shares = powers * (1 / powers.sum(axis, keep=True))

        def pull(up: Term, shares: Term) -> Term:
            return (up - (up * shares).sum(axis, keep=True)) * shares

        return self.pulled(shares, x, pull, shares)

    def scores(self, x: Term) -> Term:
        """Attention's: a mask is added, and the scale goes on a factor, which is smaller."""
        if x.node.op == "where":
            seen, shown, hidden = self.operands(x)
            product = self.operands(shown)[0] if shown.node.op == "divide" else shown
            if product.node.op == "matmul" and shown.shape == x.shape and self.is_least(hidden):
                return self.scores(shown) + where(seen, 0, hidden)
        if x.node.op == "divide":
            product, scale = self.operands(x)
            if product.node.op == "matmul" and not scale.shape:
                a, b = self.operands(product)
                if math.prod(a.shape) < math.prod(x.shape):
                    return (a / scale) @ b
        return x

    def attention(self, parts: Parts) -> Term | None:
        """A few queries at a time, each lot with only the keys that its mask lets it see."""
        out, values, shape = parts["out"], parts["values"], parts["x"].shape
        if kept_axis(parts["top"].node, parts["total"].node) != len(shape) - 1 or len(shape) < 3:
            return None
        if shape[-2] < 2 * _FEWEST_QUERIES or (x := self.scores(parts["x"])).node.op != "add":
            return None
        product, mask = self.operands(x)
        if product.node.op != "matmul" or mask.shape != shape[-2:]:
            return None
        (queries, keys), fixed = self.operands(product), self.builder.graph(mask).only([])[0]
        if fixed.inputs or any(node.op == "loop" for node in fixed.nodes):
            return None
        if any(each.shape[:-2] != shape[:-2] for each in (queries, keys, values)):
            return None
        seen, stack = evaluate(fixed, {})[-1] != -math.inf, [(None, None)] * (len(shape) - 2)
        size, pieces = max(_FEWEST_QUERIES, shape[-2] // 8), []
        for first in range(0, shape[-2], size):
            rows = first, first + size
            visible = 0, shape[-1] - int(seen[slice(*rows)].any(0)[::-1].argmax())
            scores = queries.part(*stack, rows) @ keys.part(*stack, (None, None), visible)
            shares = self.shares(scores + mask.part(rows, visible), len(shape) - 1)
            pieces.append(((*stack, rows), shares @ values.part(*stack, visible)))
        return self.builder.assemble(out.shape, pieces)

    def is_least(self, x: Term) -> bool:
        sign, node = (-1, self.operands(x)[0].node) if x.node.op == "negate" else (1, x.node)
        return node.op == "constant" and sign * node.setting == -math.inf

    def log_of_labels(self, parts: Parts) -> Term | None:
        """Only the entries that are picked get the logarithm taken off."""
        out, total = parts["out"], parts["total"]
        picks = self.operands(out)[1:]
        if kept_axis(parts["top"].node, total.node) != len(picks) - 1 or set(out.node.setting) != {
            None
        }:
            return None
        if len(picks) != len(total.shape) or total.shape[:-1] != out.shape:
            return None
        for axis, pick in enumerate(picks[:-1]):
            grid = self.operands(pick)[0].node
            if grid.op != "array" or not _counts_along(grid, axis, out.shape):
                return None
        low = self.builder.add("gather", [parts["low"], *picks], out.shape, out.node.setting)
        return low - total.reshape(*out.shape).apply("log")

    def normalized(self, parts: Parts) -> Term | None:
        axis = kept_axis(parts["middle"].node, parts["variance"].node)
        if axis is None or parts["square"].node.setting != 2:
            return None
        scale = 1 / (parts["variance"] + parts["eps"]).apply("sqrt")
        out = parts["centered"] * scale

        def pull(up: Term, out: Term, scale: Term) -> Term:
            along = out * (up * out).mean(axis, keep=True)
            return (up - up.mean(axis, keep=True) - along) * scale

        return self.pulled(out, parts["x"], pull, out, scale)

    def gelu(self, parts: Parts) -> Term:
        x, scale = parts["x"], 2 * GELU_SCALE
        factor = x * x * (-scale * GELU_CUBIC) - scale
        below = (factor * x).apply("exp") + 1
        out = x / below

        def pull(up: Term, x: Term, out: Term, factor: Term, below: Term) -> Term:
            return ((x - out) * (factor * -3 - 2 * scale) + 1) / below * up

        return self.pulled(out, x, pull, x, out, factor, below)

    def sine(self, parts: Parts) -> Term | None:
        """It and its slope come from one tangent: in float64, NumPy vectorizes only that.

        The sine keeps its digits. The cosine is right to about 1e-16, and so not near its zeros.
        """
        x = parts["x"]
        if not self.wide or math.prod(x.shape) < _FEWEST_SINES:
            return None
        tangent = (x * 0.5).apply("tan")
        scale = 2 / (tangent * tangent + 1)
        return self.pulled(tangent * scale, x, lambda up, scale: (scale - 1) * up, scale)

    def convolution(self, parts: Parts) -> Term | None:
        """With the pictures as the last axis, so that windows are copied in long runs."""
        if not patterns.is_convolution({name: part.node for name, part in parts.items()}):
            return None
        pictures, filters, rows, columns = parts["out"].shape
        patches = parts["seen"].transpose(1, 4, 5, 2, 3, 0)
        maps = parts["rows"] @ patches.reshape(parts["rows"].shape[1], rows * columns * pictures)
        maps = maps.reshape(filters, rows, columns, pictures).transpose(3, 0, 1, 2)
        return maps + parts["bias"].reshape(filters, 1, 1) if "bias" in parts else maps

    def pooled(self, parts: Parts) -> Term | None:
        """The largest is found first, and only that gets the bias and the activation."""
        out, seen = parts["out"], parts["x"]
        axes, keep = out.node.setting
        windows = seen.node.op == "windows"
        if keep or axes != (len(seen.shape) - 2, len(seen.shape) - 1):
            return None

        def pull(up: Term, x: Term, top: Term) -> Term:
            picked = x.apply("equal", top.reshape(*top.shape, 1, 1)).apply("mask")
            return picked * (up / picked.sum(*axes)).reshape(*top.shape, 1, 1)

        def pool(x: Term) -> Term:
            inner, *others = self.operands(x) or [x]
            if x.node.op in _RISING:
                return pool(inner).apply(x.node.op)
            if x.node.op == "add" and inner.shape == x.shape and others[0].shape[1:] == (1, 1):
                return pool(inner) + (
                    others[0] if windows else others[0].reshape(*others[0].shape[:1])
                )
            if windows:
                x = self.builder.add("windows", [x], seen.shape, seen.node.setting)
            top = x.reduce("largest", axes, False)
            return self.pulled(top, x, pull, x, top)

        return pool(self.operands(seen)[0] if windows else seen)


def _counts_along(grid: Node, axis: int, shape: Sequence[int]) -> bool:
    """Whether it holds 0, 1, 2 and so on along that axis of `shape`."""
    wanted = tuple(n if k == axis else 1 for k, n in enumerate(shape))
    return grid.shape == wanted and grid.setting.values.ravel().tolist() == [*range(shape[axis])]


_LAYERS: Mapping[str, Sequence[tuple[str, Callable[[_Rewriter, Parts], Term | None]]]] = {
    "divide": [(patterns.SOFTMAX, _Rewriter.softmax), (patterns.NORMALIZED, _Rewriter.normalized)],
    "gather": [
        (f"gather({patterns.LOG_SOFTMAX}, {picks})", _Rewriter.log_of_labels)
        for picks in ("positions(a), b", "positions(a), positions(b), c")
    ],
    "matmul": [(f"matmul({patterns.SOFTMAX}, values)", _Rewriter.attention)],
    "gelu": [("gelu(x)", _Rewriter.gelu)],
    "sin": [("sin(x)", _Rewriter.sine)],
    "transpose": [(pattern, _Rewriter.convolution) for pattern in patterns.convolutions("x")],
    "largest": [("largest(x)", _Rewriter.pooled)],
}
"""By the operation of a layer's last node."""


def quick_values(graph: Graph, nodes: Iterable[int]) -> tuple[Graph, list[int]]:
    """A graph with the same inputs, and in it the value of each of `nodes`."""
    new = _Rewriter(graph, wide=False)
    return new.builder.graph(new.term(new.moved[graph.output])), [new.moved[i] for i in nodes]


def quick_slopes(graph: Graph, inputs: Iterable[int], wide: bool) -> tuple[Graph, list[int]]:
    """A graph with the same inputs and output, and in it the gradient by each of `inputs`."""
    new = _Rewriter(graph, wide)
    wanted, forward = [new.moved[i] for i in inputs], new.term(new.moved[graph.output])
    sweep = reverse_with(new.builder.graph(forward), wanted, False, new.shortcuts)
    return sweep.graph, [sweep.derivatives[i] for i in wanted]
