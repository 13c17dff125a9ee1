"""Which calls are made, and in what order: long vectors go a block at a time, within the cache."""

import math
from collections.abc import Collection, Iterator, Sequence

import numpy as np

from backprop_tui.compile.planned.views import Buffer, Call, View, blank

_BLOCK = 96 * 1024
"""In bytes. Several of these fit in a core's own cache."""
_CACHE = 600_000
"""About as many bytes stay there."""
_FEWEST_BLOCKS, _FEWEST_CALLS = 4, 4


def needed(calls: Sequence[Call], results: Collection[Buffer]) -> list[Call]:
    wanted, kept = set(results), []
    for call in reversed(calls):
        if call.out.buffer in wanted:
            kept.append(call)
            wanted.update([view.buffer for view in call.views])
    return kept[::-1]


def _length(call: Call) -> int:
    """That of the long vectors that a call goes through in step, or else 0."""
    first = call.out if call.form == "entrywise" else call.arguments[0]
    if call.form == "other" or len(first.shape) != 1:
        return 0
    return first.size if first.size * first.buffer.kind.itemsize >= _FEWEST_BLOCKS * _BLOCK else 0


def _depends(call: Call, earlier: Sequence[Call], in_step: bool = False) -> bool:
    """Whether it must wait for all of `earlier`. Calls `in_step` may pass on entry by entry."""
    return any(
        one.buffer is other.buffer
        and (one is call.out or other is before.out)
        and not (in_step and one.shape and one[1:4] == other[1:4])
        for before in earlier
        for one in call.views
        for other in before.views
    )


def in_blocks(calls: Sequence[Call], results: Collection[Buffer]) -> list[Call]:
    """Short calls that stand between long ones are moved out of their way."""
    groups: list[list[Call]] = []
    waiting, at = list[Call](), 0
    while at < len(calls):
        run, length = [calls[at]], _length(calls[at])
        at += 1
        while length and at < len(calls) and len(run) + len(waiting) < 64:
            call = calls[at]
            if _length(call) == length:
                if _depends(call, waiting) or _depends(call, run, in_step=True):
                    break
                run.append(call)
            elif any(view.size >= length // 8 for view in call.views):
                break
            elif _depends(call, [*run, *waiting]):
                waiting.append(call)
            else:
                groups.append([call])
            at += 1
        groups += [run, *([call] for call in waiting)]
        waiting.clear()
    if all(len(group) < _FEWEST_CALLS for group in groups):
        return list(calls)
    users: dict[Buffer, set[int]] = {buffer: {-1} for buffer in results}
    for k, group in enumerate(groups):
        for view in (view for call in group for view in call.views):
            users.setdefault(view.buffer, set()).add(k)
    found: list[Call] = []
    for k, group in enumerate(groups):
        own = {c.out.buffer for c in group if c.out.shape and users[c.out.buffer] == {k}}
        found += _blocked(group, own) if len(group) >= _FEWEST_CALLS else group
    return found


def _blocked(run: Sequence[Call], own: Collection[Buffer]) -> Iterator[Call]:
    """The buffers that only this run uses are its `own`, and need be no longer than a block."""
    length = _length(run[0])
    size = _BLOCK // max(view.buffer.kind.itemsize for call in run for view in call.views)
    starts = range(0, length, size)
    totals = {c.out: blank((len(starts),), c.out.buffer.kind) for c in run if c.form == "total"}
    constants = {
        view.buffer for call in run for view in call.views if view.buffer.numbers is not None
    }
    level = {buffer for buffer in constants if buffer.numbers.min() == buffer.numbers.max()}
    for k, start in enumerate(starts):
        count = min(size, length - start)
        cut: dict[View, View] = {out: parts.part((k,)) for out, parts in totals.items()}
        short = {buffer: blank((count,), buffer.kind) for buffer in own}
        for view in (view for call in run for view in call.views if view.shape):
            few, first = short.get(view.buffer), 0 if view.buffer in level else start
            cut[view] = (
                few._replace(kind=view.kind) if few else view.part(((first, first + count),))
            )
        for call in run:
            arguments = tuple([cut.get(x, x) if type(x) is View else x for x in call.arguments])
            yield Call(call.function, arguments, cut[call.out], call.form)
    for out, parts in totals.items():
        yield Call(np.add.reduce, (parts, 0, None, out), out)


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
