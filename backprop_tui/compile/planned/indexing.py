"""The nodes that take entries from their places, or put them there, as calls of NumPy."""

import math
from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from backprop_tui.autodiff.graph import Key, Node, Shape, Value
from backprop_tui.autodiff.kernels import subscript
from backprop_tui.compile.planned.calls import copy
from backprop_tui.compile.planned.placing import POSITIONS, TRUTH, VIEWS, Placing
from backprop_tui.compile.planned.views import View, blank, constant

_MOST_ONE_HOT = 256


def _add_at(key: Key, out: Value, picked: Value, *positions: Value) -> None:
    np.add.at(out, subscript(key, positions), picked)


def _windows(x: View, shape: Shape, steps: Shape) -> View:
    *lead, down, across = x.strides
    return x.laid(shape, (*lead, down * steps[0], across * steps[1], down, across))


class Indexing(Placing):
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
        written, places, first = np.zeros(out.shape, bool), blank(out.shape, TRUTH), set[int]()
        for k, (_, key) in enumerate(pieces):
            if not (place := places.part(key).on(written)).any():
                place[...] = True
                first.add(k)
        gap: Key | None = None
        if not written.all():  # the smallest box around all that no first piece covers
            gap = tuple((int(at.min()), int(at.max()) + 1) for at in np.nonzero(~written))
        for k in first if gap is None or not places.part(gap).on(written).any() else ():
            j, key = pieces[k]
            if uses[j] == 1 and self.nodes[j].op not in VIEWS and j not in self.targets:
                self.targets[j] = out.part(key)
        for j, _ in pieces:
            if len(self.nodes[j].shape) == len(out.shape):
                self.orders.setdefault(j, out.order)
        self.targets[i] = out
        self.assemblies[i] = gap, [(*piece, k in first) for k, piece in enumerate(pieces)]

    def assemble(self, i: int, node: Node) -> View:
        out, (gap, pieces) = self.place(i), self.assemblies[i]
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
                at, found = self.view(j), blank(self.nodes[j].shape, POSITIONS)
                parts.append(self.call(np.ndarray.take, constant(starts), at, 0, found, out=found))
        if base.any() or not parts or parts[0].shape != shape:
            parts.append(constant(np.broadcast_to(base, shape)))
        total = parts[0]
        for part in parts[1:]:
            total = self.entrywise(np.add, [total, part], blank(shape, POSITIONS))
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
        if 32 * picked.size <= math.prod(node.shape) and len(picks) < len(node.shape):
            out = self.entrywise(copy, [self.filled(0)], self.place(i))
            add = partial(_add_at, node.setting[1])
            return self.call(add, out, picked, *map(self.view, picks), out=out)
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
        if length <= min(_MOST_ONE_HOT, 2 * width):  # by a product with a one-hot row for each
            hot = self.entrywise(copy, [self.filled(0)], self.blank((count, length)))
            rows = self.reshaped(self.places(hot.part((0,)), picks, shape), (count,))
            starts = constant(np.arange(count) * length)
            at = self.entrywise(np.add, [rows, starts], blank((count,), POSITIONS))
            flat = hot.laid([hot.size], [1])
            self.call(np.ndarray.put, flat, at, self.filled(1), out=flat)
            self.product(hot.swapped, picked, table)
            return out
        rows = self.reshaped(self.places(table, picks, shape), (count, 1))
        at = self.entrywise(
            np.add, [rows, constant(np.arange(width))], blank(picked.shape, POSITIONS)
        )
        self.entrywise(copy, [self.filled(0)], out)
        return self.add_at(out, at, picked)

    def add_at(self, out: View, places: View, picked: View) -> View:
        flat = out.laid([out.size], [1])
        vectors = (self.reshaped(each, (picked.size,)) for each in (places, picked))
        self.call(np.add.at, flat, *vectors, out=flat)
        return out
