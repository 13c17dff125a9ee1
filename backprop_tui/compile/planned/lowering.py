"""Each node as calls of NumPy that write into buffers. What only rearranges becomes a view."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from backprop_tui.autodiff.evaluate import compute
from backprop_tui.autodiff.graph import Key, Node, Shape, Value
from backprop_tui.autodiff.kernels import LEAK
from backprop_tui.autodiff.operations import OPERATIONS, is_truth
from backprop_tui.compile.planned.calls import Calls, copy
from backprop_tui.compile.planned.layouts import orders, without
from backprop_tui.compile.planned.views import Order, View, blank, constant

_MOST_SPREAD = 1 << 18
"""Up to so many entries, a constant is stored repeated, so that its loop is one long one."""
_MOST_ONE_HOT = 256
_MANY = 4096
_VIEWS = ("reshape", "transpose", "broadcast", "part")
_POSITIONS, _TRUTH = np.dtype(np.intp), np.dtype(bool)


def _maximum(a: Value, b: Value, out: Value) -> None:
    np.maximum(a, b, out=out)


def _minimum(a: Value, b: Value, out: Value) -> None:
    np.minimum(a, b, out=out)


def _by_the_table(node: Node, *arguments: Value) -> None:
    arguments[-1][...] = compute(node, arguments[:-1])


class Lowering(Calls):
    """A method named for an operation returns the node's view, or None for the table's way."""

    def __init__(self, nodes: Sequence[Node], needed: Sequence[int], precision: str) -> None:
        super().__init__(precision)
        self.nodes, self.orders = nodes, orders(nodes, needed)
        self.views: dict[int, View] = {}
        self.targets: dict[int, View] = {}
        """Where a result is wanted in the end."""
        self.known: dict[int, Value] = {}
        self._assemblies: dict[int, tuple[Key | None, list[tuple[int, Key, bool]]]] = {}
        self._amounts: dict[int, View] = {}
        self._spread: dict[tuple[int, Shape, Order], View] = {}

    def aim(self, i: int, target: View | None) -> None:
        """Have node `i` written straight into `target`, if it can be."""
        while target and i not in self.targets:
            self.targets[i], node = target, self.nodes[i]
            if node.op == "reshape":
                target = target.reshape(self.nodes[i := node.operands[0]].shape)
            elif node.op == "transpose":
                i, target = node.operands[0], target.transpose(np.argsort(node.setting).tolist())

    def lower(self, i: int) -> None:
        node = self.nodes[i]
        if all(j in self.known for j in node.operands):
            self.fold(i, node)
            return
        way = _WAYS.get(node.op, Lowering.plain)
        self.views[i] = way(self, i, node) or self.by_the_table(i, node)

    def fold(self, i: int, node: Node) -> None:
        operands = [self.known[j] for j in node.operands]
        if not OPERATIONS.get(node.op, OPERATIONS["copy"]).pull and node.op != "argmax":
            operands = list(map(_unrepeated, operands))
        value = np.asarray(node.setting if node.op == "constant" else compute(node, operands))
        self.known[i] = value if value.shape == node.shape else np.broadcast_to(value, node.shape)

    def kind_of(self, i: int) -> np.dtype[Any]:
        node = self.nodes[i]
        while node.op in _VIEWS:
            node = self.nodes[node.operands[0]]
        return _TRUTH if is_truth(node) else _POSITIONS if node.op == "positions" else self.kind

    def view(self, i: int) -> View:
        if i not in self.views:
            numbers = _unrepeated(self.known[i]).astype(self.kind_of(i))
            self.views[i] = constant(numbers).broadcast(self.nodes[i].shape)
        return self.views[i]

    def amount(self, i: int) -> View:
        """As numbers. NumPy would convert true and false anew at each use, and slowly."""
        view = self.view(i)
        if view.buffer.kind != _TRUTH:
            return view
        if i not in self._amounts:
            if i in self.known:
                found = constant(_unrepeated(self.known[i]).astype(self.kind))
            else:
                found = self.entrywise(
                    copy, [view.narrow], self.blank(view.narrow.shape, view.order)
                )
            self._amounts[i] = found.broadcast(view.shape)
        return self._amounts[i]

    def place(self, i: int, order: Order | None = None) -> View:
        """Where to write node `i`. It lies in `order`, unless another was chosen for it."""
        kind, target = self.kind_of(i), self.targets.get(i)
        if target and target.buffer.kind == kind:
            return target
        return blank(self.nodes[i].shape, kind, self.orders.get(i, order))

    def by_the_table(self, i: int, node: Node) -> View:
        out = self.place(i)
        return self.call(partial(_by_the_table, node), *map(self.view, node.operands), out, out=out)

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

    def windows(self, i: int, node: Node) -> View:
        """Those of pooling are copied: that is no larger, and is then read in long runs."""
        size, steps = node.setting
        seen = _windows(self.amount(node.operands[0]), node.shape, steps)
        apart = steps[0] >= size[0] and steps[1] >= size[1] and i in self.orders
        return self.entrywise(copy, [seen], self.place(i)) if apart else seen

    def overlay(self, i: int, node: Node) -> View:
        seen, out, steps = self.amount(node.operands[0]), self.place(i), node.setting[1]
        places, size = _windows(out, seen.shape, steps), seen.shape[-2:]
        apart = steps[0] >= size[0] and steps[1] >= size[1]
        if not apart or seen.size < out.size:
            self.entrywise(copy, [self.filled(0)], out)
        if apart:
            self.entrywise(copy, [seen], places)
        for at in () if apart else np.ndindex(size):
            key = (*[(None,)] * (len(seen.shape) - 2), *at)
            self.entrywise(np.add, [places.part(key), seen.part(key)], places.part(key))
        return out

    def assign(self, i: int, node: Node) -> View | None:
        if None in node.setting:
            return None
        before, new = map(self.amount, node.operands)
        out = self.entrywise(copy, [before], self.place(i))
        self.entrywise(copy, [new], out.part(node.setting))
        return out

    def prepare_assembly(self, i: int, uses: Mapping[int, int]) -> None:
        """Have the pieces that are first in their places written straight into them."""
        node, out = self.nodes[i], self.place(i)
        pieces = sorted(
            zip(node.operands, node.setting[1], strict=True),
            key=lambda piece: -math.prod(self.nodes[piece[0]].shape),
        )
        written, places, first = np.zeros(out.shape, bool), blank(out.shape, _TRUTH), set[int]()
        for k, (_, key) in enumerate(pieces):
            if not (place := places.part(key).on(written)).any():
                place[...] = True
                first.add(k)
        gap: Key | None = None
        if not written.all():  # the smallest box around all that no first piece covers
            gap = tuple((int(at.min()), int(at.max()) + 1) for at in np.nonzero(~written))
        for k in first if gap is None or not places.part(gap).on(written).any() else ():
            j, key = pieces[k]
            if uses[j] == 1 and self.nodes[j].op not in _VIEWS and j not in self.targets:
                self.targets[j] = out.part(key)
        for j, _ in pieces:
            if len(self.nodes[j].shape) == len(out.shape):
                self.orders.setdefault(j, out.order)
        self.targets[i] = out
        self._assemblies[i] = gap, [(*piece, k in first) for k, piece in enumerate(pieces)]

    def assemble(self, i: int, node: Node) -> View:
        out, (gap, pieces) = self.place(i), self._assemblies[i]
        if gap is not None:
            self.entrywise(copy, [self.filled(0)], out.part(gap))
        for j, key, first in sorted(pieces, key=lambda piece: not piece[2]):
            part, piece = out.part(key), self.amount(j)
            if not first:
                self.entrywise(np.add, [part, piece], part)
            elif piece != part:
                self.entrywise(copy, [piece], part)
        return out

    def places(self, table: View, picks: Sequence[int], shape: Shape) -> View:
        """Where in its buffer each entry lies that positions on the first axes of `table` pick."""
        base, parts = np.zeros((), np.intp), []
        for j, length, stride in zip(picks, table.shape, table.strides, strict=False):
            starts = np.arange(length) * stride  # taking from these also checks, and wraps −1
            if j in self.known:
                base = base + starts[self.known[j]]
            else:
                at, found = self.view(j), blank(self.nodes[j].shape, _POSITIONS)
                parts.append(self.call(np.ndarray.take, constant(starts), at, 0, found, out=found))
        if base.any() or not parts or parts[0].shape != shape:
            parts.append(constant(np.broadcast_to(base, shape)))
        total = parts[0]
        for part in parts[1:]:
            total = self.entrywise(np.add, [total, part], blank(shape, _POSITIONS))
        return total

    def gather(self, i: int, node: Node) -> View | None:
        table, picks = self.amount(node.operands[0]), node.operands[1:]
        if set(node.setting) != {None}:
            return None
        out = self.blank(node.shape)
        if len(picks) == len(table.shape) and table.transpose(table.order).is_packed:
            at = self.places(table, picks, node.shape)
            return self.call(
                np.ndarray.take, table.laid([table.size], [1]), at, 0, out, "clip", out=out
            )
        if len(picks) > 1:
            return None
        at = self.places(blank(table.shape[:1], self.kind), picks, self.nodes[picks[0]].shape)
        return self.call(np.ndarray.take, table, at, 0, out, "clip", out=out)

    def scatter(self, i: int, node: Node) -> View | None:
        picked, picks = self.amount(node.operands[0]), node.operands[1:]
        if set(node.setting[1]) != {None}:
            return None
        out = self.place(i)
        if not out.transpose(out.order).is_packed:
            return None
        if len(picks) == len(out.shape):
            self.entrywise(copy, [self.filled(0)], out)
            return self.add_at(out, self.places(out, picks, picked.shape), picked)
        if len(picks) > 1 or not out.is_packed:
            return None
        shape, length = self.nodes[picks[0]].shape, out.shape[0]
        count, width = math.prod(shape), out.size // length
        picked, table = self.reshaped(picked, (count, width)), self.reshaped(out, (length, width))
        if length <= _MOST_ONE_HOT:  # a product with a row of 0s and one 1 for each look-up
            hot = self.entrywise(copy, [self.filled(0)], self.blank((count, length)))
            rows = self.reshaped(self.places(hot.part((0,)), picks, shape), (count,))
            starts = constant(np.arange(count) * length)
            at = self.entrywise(np.add, [rows, starts], blank((count,), _POSITIONS))
            flat = hot.laid([hot.size], [1])
            self.call(np.ndarray.put, flat, at, self.filled(1), out=flat)
            self.product(hot.swapped, picked, table)
            return out
        rows = self.reshaped(self.places(table, picks, shape), (count, 1))
        at = self.entrywise(
            np.add, [rows, constant(np.arange(width))], blank(picked.shape, _POSITIONS)
        )
        self.entrywise(copy, [self.filled(0)], out)
        return self.add_at(out, at, picked)

    def add_at(self, out: View, places: View, picked: View) -> View:
        flat = out.laid([out.size], [1])
        vectors = (self.reshaped(each, (picked.size,)) for each in (places, picked))
        self.call(np.add.at, flat, *vectors, out=flat)
        return out


def _unrepeated(x: Value) -> Value:
    return x[tuple([slice(None if step else 1) for step in x.strides])] if 0 in x.strides else x


def _windows(x: View, shape: Shape, steps: Shape) -> View:
    *lead, down, across = x.strides
    return x.laid(shape, (*lead, down * steps[0], across * steps[1], down, across))


_WAYS: Mapping[str, Callable[[Lowering, int, Node], View | None]] = {
    "transpose": lambda self, i, node: self.view(node.operands[0]).transpose(node.setting),
    "reshape": lambda self, i, node: self.reshaped(self.view(node.operands[0]), node.shape),
    "broadcast": lambda self, i, node: self.view(node.operands[0]).broadcast(node.shape),
    "part": lambda self, i, node: self.view(node.operands[0]).part(node.setting),
    "mask": lambda self, i, node: self.amount(node.operands[0]),
    "positions": lambda self, i, node: self.entrywise(
        copy, [self.view(node.operands[0])], blank(node.shape, _POSITIONS)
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
