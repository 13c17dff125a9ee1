"""Where each buffer lies, and the calls with real arrays in place of their views.

All plans that a thread runs share one stretch of memory, as nothing in it outlasts a call.
"""

import contextvars
import threading
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from functools import cache
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from backprop_tui.autodiff.graph import Value
from backprop_tui.compile.planned.views import Buffer, Call, View

_LINE = 64
"""Of the cache, in bytes. A vector instruction that straddles two takes twice as long."""
_LONG_LOOP = 256


def aligned(size: int) -> Value:
    """So many bytes, from the start of a line."""
    memory = np.empty(size + _LINE, np.uint8)
    return memory[-memory.__array_interface__["data"][0] % _LINE :][:size]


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
        for buffer in ended:
            free[room[starts[buffer]]].append(starts[buffer])
    return starts, end


def _may_overwrite(call: Call, buffer: Buffer) -> bool:
    out = call.out
    return (
        call.form == "entrywise"
        and (buffer.size, buffer.kind.itemsize) == (out.buffer.size, out.buffer.kind.itemsize)
        and all(view[1:4] == out[1:4] for view in call.views if view.buffer is buffer)
        and (buffer.kind == out.buffer.kind or out.kind is not None)
    )


def keep_mapped(size: int) -> None:
    """Have glibc keep about so many freed bytes, which it would hand back and fault in again.

    Freeing a block that it mapped raises both of its thresholds, up to 32 MB: see mallopt(3).
    """
    np.empty(min(size, 30_000_000), np.uint8)


class Tape(NamedTuple):
    """Calls that are ready to be made, once the arrays that come from outside are put in."""

    steps: list[tuple[Callable[..., Any], list[Any]]]
    gaps: dict[Buffer, list[tuple[View, list[tuple[list[Any], int]]]]]
    """For each buffer from outside, each of its views, and the arguments that take that."""
    ends: list[Value]
    """The arrays of the arguments and the results; None for those outside."""
    quietly: Callable[..., Any]
    """Runs a function with no warnings of overflow. It is quicker than `np.errstate`."""


def _context(buffer_size: int) -> contextvars.Context:
    context = contextvars.Context()
    context.run(np.seterr, all="ignore")
    context.run(np.setbufsize, buffer_size)
    return context


def tape_on(
    memory: Value, calls: Sequence[Call], starts: dict[Buffer, int], ends: Sequence[View]
) -> Tape:
    arrays: dict[View, Value] = {}
    gaps: dict[Buffer, dict[View, list[tuple[list[Any], int]]]] = defaultdict(dict)
    # NumPy copies what is broadcast into a buffer, to make its loops longer. Long ones lose by it.
    unbuffered, steps = _context(16).run, list[tuple[Callable[..., Any], list[Any]]]()

    def array(view: View) -> Value:
        if view not in arrays:
            buffer = view.buffer
            own = buffer.numbers is not None
            placed = buffer in starts
            arrays[view] = (
                view.on(buffer.numbers)
                if own
                else view.on(memory, starts[buffer])
                if placed
                else None
            )
        return arrays[view]

    for function, given, out, form in calls:
        long = form == "entrywise" and len(out.shape) > 1 and out.shape[-1] >= _LONG_LOOP
        long = long and len({x.kind or x.buffer.kind for x in given}) == 1
        arguments: list[Any] = [function] if long else []
        for each in given:
            found = array(each) if type(each) is View else each
            if found is None and type(each) is View:
                gaps[each.buffer].setdefault(each, []).append((arguments, len(arguments)))
            arguments.append(found)
        steps.append((unbuffered if long else function, arguments))
    listed = {buffer: list(views.items()) for buffer, views in gaps.items()}
    return Tape(steps, listed, list(map(array, ends)), _context(8192).run)


class Workspace(threading.local):
    def __init__(self) -> None:
        self.memory = aligned(0)
        self.tapes: WeakKeyDictionary[object, Tape] = WeakKeyDictionary()

    def at_least(self, size: int) -> Value:
        """The memory. If it has to grow, the tapes on the old one are dropped."""
        if size > len(self.memory):
            self.tapes.clear()
            self.memory = aligned(size)
        return self.memory


workspace = cache(Workspace)
