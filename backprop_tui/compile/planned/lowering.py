"""Each node as calls of NumPy that write into buffers. What only rearranges becomes a view."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from backprop_tui.autodiff.graph import Node, Shape, Value
from backprop_tui.autodiff.kernels import LEAK
from backprop_tui.autodiff.operations import OPERATIONS
from backprop_tui.compile.planned.calls import copy
from backprop_tui.compile.planned.indexing import Indexing
from backprop_tui.compile.planned.layouts import without
from backprop_tui.compile.planned.placing import POSITIONS
from backprop_tui.compile.planned.views import Order, View, blank, constant

_MOST_SPREAD = 1 << 18
"""Up to so many entries, a constant is stored repeated, so that its loop is one long one."""
_MANY = 4096


def _maximum(a: Value, b: Value, out: Value) -> None:
    np.maximum(a, b, out=out)


def _minimum(a: Value, b: Value, out: Value) -> None:
    np.minimum(a, b, out=out)


class Lowering(Indexing):
    """A method named for an operation returns the node's view, or None for the table's way."""

    def __init__(self, nodes: Sequence[Node], needed: Sequence[int], precision: str) -> None:
        super().__init__(nodes, needed, precision)
        self._spread: dict[tuple[int, Shape, Order], View] = {}

    def lower(self, i: int) -> None:
        node = self.nodes[i]
        if all(j in self.known for j in node.operands):
            self.fold(i, node)
            return
        way = _WAYS.get(node.op, Lowering.plain)
        self.views[i] = way(self, i, node) or self.by_the_table(i, node)

    def like(self, i: int, operands: Sequence[View]) -> View:
        """The place of an entrywise node: as narrow as its operands, and in the widest's order."""
        shape = self.nodes[i].shape
        for each in operands:
            if each.shape == shape and 0 not in each.strides and each.buffer.numbers is None:
                return self.place(i, each.order)
        narrow = np.broadcast_shapes((1,) * len(shape), *(each.narrow.shape for each in operands))
        return self.place(i) if narrow == shape else blank(narrow, self.kind_of(i))

    def apply(self, i: int, function: Callable[..., Any], operands: Sequence[View]) -> View:
        out, node = self.like(i, operands), self.nodes[i]
        given = [each.narrow for each in operands]
        for port, j in enumerate(node.operands):
            if j in self.known and 1 < given[port].size <= out.size <= _MOST_SPREAD:
                given[port] = self.spread(j, given[port], out)
        return self.entrywise(function, given, out).broadcast(node.shape)

    def spread(self, i: int, view: View, out: View) -> View:
        key = i, out.shape, out.order
        if key not in self._spread:
            numbers = view.broadcast(out.shape).transpose(out.order).on(view.buffer.numbers)
            self._spread[key] = constant(numbers).transpose(np.argsort(out.order).tolist())
        return self._spread[key]

    def plain(self, i: int, node: Node) -> View | None:
        row = OPERATIONS[node.op]
        function = {"max": _maximum, "min": _minimum}.get(node.op, row.array)
        if row.pull or not (isinstance(row.array, np.ufunc) or row.many):
            return None
        logical = node.op in ("and", "or", "not")
        operands = [*map(self.view if logical else self.amount, node.operands)]
        if node.setting is not None:
            operands.append(self.filled(node.setting))
        return self.apply(i, function, operands)

    def multiply(self, i: int, node: Node) -> View | None:
        for port, j in enumerate(node.operands):
            this, other = self.nodes[j], node.operands[1 - port]
            if this.op == "sum" and j not in self.known and other in self.known:
                if not self.nodes[other].shape and self.known[other] > 0:
                    return self.reduction(i, this, float(self.known[other]))
            elif (
                this.op == "greater" and this.shape == node.shape and math.prod(node.shape) >= _MANY
            ):
                active, edge = this.operands
                rectified = self.nodes[active].op == "relu" and active not in self.known
                if rectified and edge in self.known and not np.any(self.known[edge]):
                    return self.where_active(i, self.amount(other), self.view(active))
        return self.plain(i, node)

    def where_active(self, i: int, up: View, active: View) -> View:
        """A relu's backward pass. As whole numbers, the bits of `up` are multiplied by 0 or 1."""
        whole = np.dtype(f"i{self.kind.itemsize}")
        out, signs = self.place(i, active.order), blank(active.shape, whole, active.order)
        self.entrywise(np.sign, [active._replace(kind=whole)], signs)
        self.entrywise(np.multiply, [up._replace(kind=whole), signs], out._replace(kind=whole))
        return out

    def relu(self, i: int, node: Node) -> View:
        """NumPy vectorizes `maximum` only between two arrays."""
        x = self.amount(node.operands[0])
        if x.size >= 4 * _MANY:
            return self.apply(i, np.ndarray.clip, [x, self.filled(0), self.filled(math.inf)])
        out = self.place(i, x.order)
        zeros = self.filled(0, x.size).laid(
            out.shape, blank(out.shape, self.kind, out.order).strides
        )
        return self.entrywise(_maximum, [x, zeros], out)

    def leaky_relu(self, i: int, node: Node) -> View:
        x = self.amount(node.operands[0])
        less = self.entrywise(np.multiply, [x, self.filled(LEAK)], self.blank(x.shape, x.order))
        return self.apply(i, _maximum, [x, less])

    def sigmoid(self, i: int, node: Node) -> View:
        x, one = self.amount(node.operands[0]), self.filled(1)
        out = self.entrywise(np.negative, [x], self.place(i, x.order))
        self.entrywise(np.exp, [out], out)
        self.entrywise(np.add, [out, one], out)
        return self.entrywise(np.divide, [one, out], out)

    def reduction(self, i: int, node: Node, scale: float = 1.0) -> View:
        x, (axes, keep) = self.amount(node.operands[0]), node.setting
        out = self.place(i, x.order if keep else without(x.order, axes))
        strides = list(out.strides)
        for axis in () if keep else axes:
            strides.insert(axis, 0)
        kept = out.laid([1 if k in axes else n for k, n in enumerate(x.shape)], strides)
        if node.op == "sum":
            self.summed(x, axes, kept, scale)
        else:
            self.reduced(np.maximum if node.op == "largest" else np.minimum, x, axes, kept)
        return out

    def matmul(self, i: int, node: Node) -> View:
        a, b = map(self.amount, node.operands)
        result = out = self.place(i)
        if len(b.shape) == 1:
            b, out = (x.laid((*x.shape, 1), (*x.strides, 1)) for x in (b, out))
        if len(a.shape) == 1:
            a = a.broadcast((1, *a.shape))
            out = out.laid(
                (*out.shape[:-1], 1, out.shape[-1]), (*out.strides[:-1], 0, out.strides[-1])
            )
        if len(b.shape) == 2 and len(a.shape) > 2:  # a stack with one matrix is just more rows
            rows = math.prod(a.shape[:-1])
            if flat := out.reshape((rows, b.shape[1])):
                a, out = self.reshaped(a, (rows, b.shape[0])), flat
        self.product(a, b, out)
        return result


_WAYS: Mapping[str, Callable[[Lowering, int, Node], View | None]] = {
    "transpose": lambda self, i, node: self.view(node.operands[0]).transpose(node.setting),
    "reshape": lambda self, i, node: self.reshaped(self.view(node.operands[0]), node.shape),
    "broadcast": lambda self, i, node: self.view(node.operands[0]).broadcast(node.shape),
    "part": lambda self, i, node: self.view(node.operands[0]).part(node.setting),
    "mask": lambda self, i, node: self.amount(node.operands[0]),
    "positions": lambda self, i, node: self.entrywise(
        copy, [self.view(node.operands[0])], blank(node.shape, POSITIONS)
    ),
    **dict.fromkeys(("sum", "largest", "smallest"), Lowering.reduction),
    "multiply": Lowering.multiply,
    "relu": Lowering.relu,
    "leaky_relu": Lowering.leaky_relu,
    "sigmoid": Lowering.sigmoid,
    "matmul": Lowering.matmul,
    "windows": Lowering.windows,
    "overlay": Lowering.overlay,
    "assign": Lowering.assign,
    "assemble": Lowering.assemble,
    "gather": Lowering.gather,
    "scatter": Lowering.scatter,
}
