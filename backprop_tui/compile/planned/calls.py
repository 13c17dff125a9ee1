"""A list of NumPy's calls as it is being written: entry by entry, along axes, and products."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from backprop_tui.autodiff.graph import Shape, Value
from backprop_tui.compile.planned.views import Call, Order, View, blank, constant, merged

_SMALL_PRODUCT = 1_000_000
"""Up to so many multiplications, OpenBLAS has kernels that do not first rearrange the factors."""
_MOST_ACROSS, _MOST_TURNED = 8192, 1200
"""Entries of the smallest matrix, for pieces to gain; and if only the right factor is turned."""
_FEW = 8192
"""Entries, below which a call costs more than its arithmetic."""
_MOST_ONES = 65_536


def copy(source: Value, out: Value) -> None:
    out[...] = source


class Calls:
    def __init__(self, precision: str) -> None:
        self.kind = np.dtype(precision)
        self.calls: list[Call] = []
        self._filled: dict[tuple[float, int], View] = {}

    def blank(self, shape: Shape, order: Order | None = None) -> View:
        return blank(shape, self.kind, order)

    def filled(self, value: float, *shape: int) -> View:
        key = value, math.prod(shape)
        if key not in self._filled:
            self._filled[key] = constant(np.full(key[1], value, self.kind))
        return self.reshaped(self._filled[key], shape)

    def call(self, function: Callable[..., Any], *arguments: Any, out: View) -> View:
        self.calls.append(Call(function, arguments, out))
        return out

    def entrywise(self, function: Callable[..., Any], operands: Sequence[View], out: View) -> View:
        """On as few axes as can be: with one, NumPy skips the work of setting up an iterator."""
        views = [*(each.broadcast(out.shape) for each in operands), out]
        order = out.order
        lengths, strides = merged(
            [out.shape[k] for k in order], [[view.strides[k] for k in order] for view in views]
        )
        views = [
            view.laid(lengths, steps) if any(steps) else view.laid((), ())
            for view, *steps in zip(views, *strides, strict=True)
        ]
        self.calls.append(Call(function, tuple(views), views[-1], entrywise=True))
        return out

    def copied(self, view: View, order: Order | None = None) -> View:
        return self.entrywise(copy, [view], blank(view.shape, view.buffer.kind, order))

    def reshaped(self, view: View, shape: Shape) -> View:
        found = view.reshape(shape) or self.copied(view).reshape(shape)
        assert found
        return found

    def reduced(self, pair: np.ufunc, x: View, axes: Sequence[int], out: View) -> View:
        """`out` has the `axes` still, at length 1."""
        order = x.order
        lengths, strides = merged(
            [x.shape[k] for k in order],
            [[x.strides[k] for k in order], [0 if k in axes else out.strides[k] for k in order]],
        )
        along = tuple(k for k, (_, step) in enumerate(strides) if not step)
        kept = [k for k in range(len(lengths)) if k not in along]
        source = x.laid(lengths, [step for step, _ in strides])
        result = out.laid([lengths[k] for k in kept], [strides[k][1] for k in kept])
        self.call(pair.reduce, source, along, None, result, out=result)
        return out

    def summed(self, x: View, axes: Sequence[int], out: View, scale: float = 1.0) -> View:
        """A product with ones adds up several times as fast as NumPy's own sum."""
        order = x.order
        along, kept = ([k for k in order if (k in axes) == side] for side in (True, False))
        count = math.prod(x.shape[k] for k in along)
        table = x.transpose([*kept, *along]).reshape((out.size, count))
        result = out.transpose([*kept, *along]).reshape((out.size, 1))
        if table and result and _suits_blas(table) and (count <= _MOST_ONES or out.size == 1):
            self.product(table, self.filled(scale, count, 1), result)
            return out
        self.reduced(np.add, x, axes, out)
        return out if scale == 1 else self.entrywise(np.multiply, [out, self.filled(scale)], out)

    def product(self, a: View, b: View, out: View) -> None:
        """Of matrices, or of stacks of them."""
        if not _suits_blas(out):
            self.product(a, b, whole := self.blank(out.shape))
            self.entrywise(copy, [whole], out)
            return
        if _is_turned(out):
            a, b, out = b.swapped, a.swapped, out.swapped
        a, b = (each if _suits_blas(each) else self.copied(each) for each in (a, b))
        (rows, inner), columns = a.shape[-2:], b.shape[-1]
        if inner == 1 and out.size > 2 * _FEW:  # NumPy has a slow loop of its own for that
            a, b, inner = self._over_zeros(a.swapped).swapped, self._over_zeros(b), 2
        if len(out.shape) > 2:
            if _is_turned(b) and not _is_turned(a) and rows >= 2 * inner:
                b = self.copied(b)  # the small kernel for that case is two or three times as slow
            self.call(np.matmul, a, b, out, out=out)
        elif rows == columns == 1:
            vectors = a.part((0,)), b.swapped.part((0,)), out.part((0, 0))
            self.call(np.ndarray.dot, *vectors, out=vectors[-1])
        elif not self._in_pieces(a, b, out):
            packed = out.is_packed and all(x.is_packed or x.swapped.is_packed for x in (a, b))
            # The method is quicker to call, but first fills its result with zeros.
            quick = packed and (out.size <= _FEW or 1 in (rows, inner, columns))
            self.call(np.ndarray.dot if quick else np.matmul, a, b, out, out=out)

    def _over_zeros(self, row: View) -> View:
        both = self.entrywise(
            copy, [self.filled(0)], self.blank((*row.shape[:-2], 2, row.shape[-1]))
        )
        self.entrywise(copy, [row], both.part((*[(None,)] * (len(row.shape) - 2), (1,))))
        return both

    def _in_pieces(self, a: View, b: View, out: View) -> bool:
        """Take a product with one long axis as a stack of small ones, if that is what it is."""
        (rows, inner), columns = a.shape, b.shape[1]
        work, long = rows * inner * columns, max(rows, inner, columns)
        across = work // long
        if work <= _SMALL_PRODUCT or 1 in (rows, inner, columns) or across > _MOST_ACROSS:
            return False
        most = min(1024, _SMALL_PRODUCT // across)
        size = next((n for n in range(most // 16 * 16, 47, -16) if long % n == 0), 0)
        if not size:
            return False

        def cut(x: View, axis: int) -> View:
            shape = (size, x.shape[1]) if axis == 0 else (x.shape[0], size)
            return x.laid((long // size, *shape), (size * x.strides[axis], *x.strides))

        if long == rows:
            b = self.copied(b) if _is_turned(b) else b
            self.call(np.matmul, cut(a, 0), b, pieces := cut(out, 0), out=pieces)
        elif long == columns:
            self.call(np.matmul, a, cut(b, 1), pieces := cut(out, 1), out=pieces)
        elif across <= _MOST_TURNED or _is_turned(a) or not _is_turned(b):
            pieces = self.blank((long // size, rows, columns))
            self.call(np.matmul, cut(a, 1), cut(b, 0), pieces, out=pieces)
            self.summed(pieces, [0], out.broadcast((1, *out.shape)))
        elif rows < columns:
            turned = self.blank((columns, rows))
            self.call(np.matmul, b.swapped, a.swapped, turned, out=turned)
            self.entrywise(copy, [turned.swapped], out)
        else:
            return False
        return True


def _suits_blas(x: View) -> bool:
    (rows, columns), (down, across) = x.shape[-2:], x.strides[-2:]
    if 1 in (rows, columns):
        return (rows == 1 or down > 0) and (columns == 1 or across > 0)
    return (across == 1 and down >= columns) or (down == 1 and across >= rows)


def _is_turned(x: View) -> bool:
    return 1 not in x.shape[-2:] and x.strides[-1] != 1
