"""Which calls are made: none that no result needs, and some that only fill the cache."""

import math
from collections.abc import Collection, Sequence

import numpy as np

from backprop_tui.compile.planned.views import Buffer, Call, View, blank

_CACHE = 600_000
"""About as many bytes stay in a core's own cache."""


def needed(calls: Sequence[Call], results: Collection[Buffer]) -> list[Call]:
    wanted, kept = set(results), []
    for call in reversed(calls):
        if call.out.buffer in wanted:
            kept.append(call)
            wanted.update([view.buffer for view in call.views])
    return kept[::-1]


def with_read_ahead(calls: Sequence[Call]) -> list[Call]:
    """A stack of products reads in short runs, which the processor does not fetch ahead.

    So a factor that has left the cache is first read from end to end, for a sum that nothing uses.
    """
    found, last, passed = list[Call](), dict[Buffer, int](), 0
    for call in calls:
        stacked = call.function is np.matmul and len(call.out.shape) > 3
        for buffer in (view.buffer for view in call.views):
            if passed - last.get(buffer, -math.inf) > _CACHE:
                written = buffer in last and buffer is not call.out.buffer
                if stacked and written and _CACHE // 10 < buffer.bytes < _CACHE * 2 // 3:
                    whole, unused = View(buffer, (buffer.size,), (1,)), blank((), buffer.kind)
                    found.append(Call(np.ndarray.dot, (whole, whole, unused), unused))
                passed += buffer.bytes
            last[buffer] = passed
        found.append(call)
    return found
