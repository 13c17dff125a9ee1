"""Where each buffer lies, and the calls with real arrays in place of their views.

All plans that a thread runs share one stretch of memory, as nothing in it outlasts a call.
"""

import contextvars
import threading
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from ctypes import addressof, c_char
from functools import cache
from typing import Any, NamedTuple, TypeAlias
from weakref import WeakKeyDictionary

import numpy as np

from backprop_tui.autodiff.graph import Shape, Value
from backprop_tui.compile.planned.views import Buffer, Call, View

_LINE = 64
"""Of the cache, in bytes. A vector instruction that straddles two takes twice as long."""
_LONG_LOOP = 256
_BYTE = np.dtype(np.uint8)


def aligned(shape: Shape, kind: np.dtype[Any], size: int) -> Value:
    """A new array of `size` bytes, from the start of a line."""
    memory = np.empty(size + _LINE, _BYTE)
    return np.ndarray(shape, kind, memory, -addressof(c_char.from_buffer(memory.data)) % _LINE)


def starts_of(
    calls: Sequence[Call],
    given: Collection[Buffer],
    lasting: Collection[Buffer],
    outside: Collection[Buffer],
) -> tuple[dict[Buffer, int], int]:
    """The first byte of each buffer, and the bytes in all. What was freed last is taken first.

    The `given` are filled before the calls, the `lasting` are read after them, and those `outside`
    have memory of their own.
    """
    last = {view.buffer: k for k, call in enumerate(calls) for view in call.views}
    last |= dict.fromkeys(lasting, len(calls))
    starts, room, free, end = (
        dict[Buffer, int](),
        dict[int, int](),
        defaultdict[int, list[int]](list),
        0,
    )

    def take(buffer: Buffer) -> None:
        nonlocal end
        size = -(-buffer.bytes // _LINE) * _LINE
        fitting = (
            size
            if free[size]
            else min((n for n in free if size < n <= 4 * size and free[n]), default=0)
        )
        if fitting:
            starts[buffer] = free[fitting].pop()
        else:
            starts[buffer], room[end], end = end, size, end + size

    for buffer in (*given, *lasting):
        if buffer not in outside:
            take(buffer)
    for k, call in enumerate(calls):
        views, out = call.views, call.out
        ended = [v.buffer for v in views if last[v.buffer] == k and v.buffer in starts]
        ended = list(dict.fromkeys(ended))
        if out.buffer not in starts and out.buffer not in outside:
            donor = next((x for x in ended if _may_overwrite(call, x)), None)
            if donor:
                ended.remove(donor)
                starts[out.buffer] = starts[donor]
            else:
                take(out.buffer)
            if last[out.buffer] == k:
                ended.append(out.buffer)
        for buffer in ended:
            free[room[starts[buffer]]].append(starts[buffer])
    return starts, end


def _may_overwrite(call: Call, buffer: Buffer) -> bool:
    out = call.out
    return (
        call.entrywise
        and (buffer.size, buffer.kind.itemsize) == (out.buffer.size, out.buffer.kind.itemsize)
        and all(view[1:4] == out[1:4] for view in call.views if view.buffer is buffer)
        and (buffer.kind == out.buffer.kind or out.kind is not None)
    )


_Gaps: TypeAlias = list[tuple[list[Any], int]]
"""Arguments of calls, as a list of them and a place in it."""


class Outside(NamedTuple):
    """A buffer that is another array at each call: an argument as it came, or a result."""

    shape: Shape
    kind: np.dtype[Any]
    bytes: int
    views: list[tuple[tuple[Shape, np.dtype[Any], int, Shape] | None, _Gaps]]
    """None stands for the whole."""

    def put(self, array: Value) -> Value:
        for view, gaps in self.views:
            part = np.ndarray(view[0], view[1], array, view[2], view[3]) if view else array
            for arguments, k in gaps:
                arguments[k] = part
        return array


class Tape(NamedTuple):
    """Calls that are ready to be made, once the arrays from outside are put in."""

    steps: list[tuple[Callable[..., Any], list[Any]]]
    given: list[Value]
    found: list[Value]
    """For each argument and each result, its array or an `Outside`."""
    quietly: Callable[..., Any]
    """Runs a function with no warnings of overflow. It is quicker than `np.errstate`."""


def _context(buffer_size: int) -> contextvars.Context:
    context = contextvars.Context()
    context.run(np.seterr, all="ignore")
    context.run(np.setbufsize, buffer_size)
    return context


def tape_on(
    memory: Value,
    calls: Sequence[Call],
    starts: Mapping[Buffer, int],
    given: Sequence[View],
    found: Sequence[View],
) -> Tape:
    gaps: dict[Buffer, dict[View, _Gaps]] = defaultdict(dict)
    # NumPy copies what is broadcast into a buffer, to make its loops longer. Long ones lose by it.
    unbuffered, steps = _context(16).run, list[tuple[Callable[..., Any], list[Any]]]()

    @cache
    def array(view: View) -> Value:
        if view.buffer.numbers is not None:
            return view.on(view.buffer.numbers)
        return view.on(memory, starts[view.buffer]) if view.buffer in starts else None

    for function, views, out, entrywise in calls:
        long = entrywise and len(out.shape) > 1 and out.shape[-1] >= _LONG_LOOP
        long = long and len({x.kind or x.buffer.kind for x in views}) == 1
        arguments: list[Any] = [function] if long else []
        for each in views:
            if type(each) is View and array(each) is None:
                gaps[each.buffer].setdefault(each, []).append((arguments, len(arguments)))
            arguments.append(array(each) if type(each) is View else each)
        steps.append((unbuffered if long else function, arguments))

    def end(whole: View) -> Value:
        if whole.buffer in starts:
            return array(whole)
        views = [(None if x == whole else x.in_bytes, at) for x, at in gaps[whole.buffer].items()]
        return Outside(whole.shape, whole.buffer.kind, whole.buffer.bytes, views)

    return Tape(steps, list(map(end, given)), list(map(end, found)), _context(8192).run)


class Workspace(threading.local):
    def __init__(self) -> None:
        self.memory = np.empty(0, _BYTE)
        self.sizes: WeakKeyDictionary[object, int] = WeakKeyDictionary()
        self.tapes: WeakKeyDictionary[object, Tape] = WeakKeyDictionary()

    def memory_for(self, plan: object, size: int) -> Value:
        """It grows and shrinks with the largest plan alive. The tapes on the old one then go."""
        self.sizes[plan] = size
        if not len(self.memory) // 2 <= (most := max(self.sizes.values())) <= len(self.memory):
            self.tapes.clear()
            self.memory = aligned((most,), _BYTE, most)
        return self.memory


workspace = cache(Workspace)
