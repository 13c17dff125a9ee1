"""Arrays that do not exist yet: a buffer, and where in it each entry lies. And calls on them."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from backprop_tui.autodiff.graph import Key, Shape, Value

Order: TypeAlias = tuple[int, ...]
"""An array's axes as they lie in memory, the outermost first."""


@dataclass(eq=False, slots=True)
class Buffer:
    size: int
    kind: np.dtype[Any]
    numbers: Value = None
    """Those of a constant."""

    @property
    def bytes(self) -> int:
        return self.size * self.kind.itemsize


class View(NamedTuple):
    """The offset and the strides count entries."""

    buffer: Buffer
    shape: Shape
    strides: Shape
    offset: int = 0
    kind: np.dtype[Any] | None = None
    """Another type of the same size, as which the entries are read."""

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def order(self) -> Order:
        return tuple(sorted(range(len(self.shape)), key=lambda k: -abs(self.strides[k])))

    @property
    def is_packed(self) -> bool:
        """Whether its entries follow one another in NumPy's usual order."""
        step = 1
        for length, stride in zip(self.shape[::-1], self.strides[::-1], strict=True):
            if length > 1 and stride != step:
                return False
            step *= length
        return True

    def laid(self, shape: Sequence[int], strides: Sequence[int], shift: int = 0) -> View:
        return View(self.buffer, tuple(shape), tuple(strides), self.offset + shift, self.kind)

    def transpose(self, axes: Sequence[int]) -> View:
        return self.laid([self.shape[k] for k in axes], [self.strides[k] for k in axes])

    @property
    def swapped(self) -> View:
        *stack, rows, columns = range(len(self.shape))
        return self.transpose([*stack, columns, rows])

    def broadcast(self, shape: Shape) -> View:
        if shape == self.shape:
            return self
        own = [0 if n == 1 else step for n, step in zip(self.shape, self.strides, strict=True)]
        return self.laid(shape, [0] * (len(shape) - len(own)) + own)

    @property
    def narrow(self) -> View:
        """Without what broadcasting repeats."""
        if 0 not in self.strides:
            return self
        pairs = zip(self.shape, self.strides, strict=True)
        return self.laid([n if step else 1 for n, step in pairs], self.strides)

    def part(self, key: Key) -> View:
        shape, strides, shift = [], [], 0
        for span, length, step in zip(key, self.shape, self.strides, strict=False):
            if isinstance(span, tuple):
                kept = range(length)[slice(*span)]
                shape.append(len(kept))
                strides.append(step * kept.step)
                span = kept.start
            shift += step * (span % length)
        rest = slice(len(key), None)
        return self.laid([*shape, *self.shape[rest]], [*strides, *self.strides[rest]], shift)

    def reshape(self, shape: Shape) -> View | None:
        """None where that would take a copy."""
        runs, strides = list(zip(*merged(self.shape, [self.strides]), strict=True)), list[int]()
        left = step = 1
        for length in shape[::-1]:
            if left == 1 and length > 1:
                left, (step,) = runs.pop()
            if left % length:
                return None
            strides.append(step)
            left, step = left // length, step * length
        return self.laid(shape, strides[::-1])

    @property
    def in_bytes(self) -> tuple[Shape, np.dtype[Any], int, Shape]:
        """Its shape, type, offset and strides, as `np.ndarray` takes them."""
        size = self.buffer.kind.itemsize
        strides = tuple([size * step for step in self.strides])
        return self.shape, self.kind or self.buffer.kind, size * self.offset, strides

    def on(self, memory: Value, start: int = 0) -> Value:
        """The array itself, for a buffer that begins at byte `start` of `memory`."""
        shape, kind, offset, strides = self.in_bytes
        return np.ndarray(shape, kind, memory, start + offset, strides)


def merged(shape: Sequence[int], strides: Sequence[Sequence[int]]) -> tuple[list[int], list[Shape]]:
    """The fewest axes that go through several arrays alike, and for each the arrays' strides."""
    lengths, found = list[int](), list[Shape]()
    for length, steps in zip(shape, zip(*strides, strict=True), strict=True):
        if length == 1:
            continue
        if found and found[-1] == tuple([length * step for step in steps]):
            lengths[-1], found[-1] = lengths[-1] * length, steps
        else:
            lengths.append(length)
            found.append(steps)
    return lengths, found


def blank(shape: Shape, kind: np.dtype[Any], order: Order | None = None) -> View:
    """A new buffer."""
    strides, size = [0] * len(shape), 1
    for axis in reversed(order or range(len(shape))):
        strides[axis], size = size, size * shape[axis]
    return View(Buffer(size, kind), shape, tuple(strides))


def constant(numbers: Value) -> View:
    view = blank(numbers.shape, numbers.dtype)
    view.buffer.numbers = np.array(numbers, order="C")
    return view


class Call(NamedTuple):
    """`function(*arguments)`. It writes `out`, which is one of them, and reads the other views."""

    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    out: View
    entrywise: bool = False
    """Whether it goes entry by entry, and so may write over what it reads."""

    @property
    def views(self) -> list[View]:
        return [each for each in self.arguments if type(each) is View]
