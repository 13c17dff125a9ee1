"""Square brackets after an array, as NumPy reads them: to take entries, and to assign to them."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from backprop_tui.autodiff.graph import Key, Shape, Term, joint_shape
from backprop_tui.language.program import position_fault
from backprop_tui.language.recorder import Recorder
from backprop_tui.language.refusal import Unknown
from backprop_tui.language.shapes import check_broadcast, elementwise, origin
from backprop_tui.language.values import Piece
from backprop_tui.text import count, dimensions

_ALL = (None, None, None)


class _Place(NamedTuple):
    spread: Shape
    """The array's shape, with a 1 for each `None`, where positions are looked up."""
    key: Key
    positions: list[Term]
    shape: Shape
    """Of what is taken."""


def positions(recorder: Recorder, piece: Piece, length: int) -> int | Term:
    """One position that is known, or the node of any others, on an axis of `length`."""
    if not recorder.is_chosen(piece.value):
        with suppress(Unknown):
            if fault := position_fault(known := recorder.known(piece, "A position"), length):
                raise recorder.refuse(piece, f"Position {fault}")
            if not np.ndim(known):
                return int(known) % length
    return recorder.builder.add("positions", [x := recorder.amount(piece)], x.shape, length)


def looked_up(recorder: Recorder, at: Piece, length: int, of: Callable[[Any], Any]) -> Term:
    """A function of a position below `length`, as an entry of the table of all its values."""
    recorder.check_shape(at, (length,))
    table = recorder.builder.array((length,), lambda: of(np.arange(length)) * 1.0)
    return take(recorder, at.holding(table), [at])


def _mask(recorder: Recorder, item: Piece) -> Term | None:
    if isinstance(item.value, list):
        item = item.holding(recorder.term(item))
    is_mask = isinstance(item.value, Term) and recorder.is_mask(item.value)
    return recorder.condition(item) if is_mask else None


def _place(recorder: Recorder, base: Piece, x: Term, items: Sequence[Piece]) -> _Place:
    taking = [item for item in items if item.value is not None and item.value is not ...]
    if len(taking) > len(x.shape) or sum(item.value is ... for item in items) > 1:
        fault = f"These are too many positions for {count(len(x.shape), 'axis', 'axes')}."
        raise recorder.refuse(items[-1], f"{fault} {origin(recorder, base, x)}")
    lengths, spread = list(x.shape[::-1]), list[int]()
    key: list[Any] = []
    found: list[tuple[Piece, Term]] = []
    for item in items:
        if item.value is None:
            spread.append(1)
            key.append(_ALL)
            continue
        for _ in range(len(x.shape) - len(taking) if item.value is ... else 1):
            spread.append(lengths.pop())
            if item.value is ... or isinstance(item.value, slice):
                key.append(_ALL if item.value is ... else _span(item.value))
                continue
            if mask := _mask(recorder, item):
                typed = recorder.typed(item)
                if more := max(
                    0, len(lengths) + 1 - len(mask.shape)
                ):  # where lines up at the right
                    wide = ", ".join([":"] * len(mask.shape) + ["None"] * more)
                    typed = f"{typed}[{wide}]" if typed.isidentifier() else f"({typed})[{wide}]"
                raise recorder.refuse(item, (
                    "How many entries a condition picks is not known in advance. Keep the shape "
                    f"with where({typed}, {recorder.typed(base)}, 0), and for a "
                    f"mean divide its sum by sum({recorder.typed(item)})."
                ))  # fmt: skip
            at = positions(recorder, item, spread[-1])
            key.append(None if isinstance(at, Term) else at)
            found += [(item, at)] if isinstance(at, Term) else []
    check_broadcast(recorder, found, "gather")
    spread += lengths[::-1]
    spans = zip([*key, *[_ALL] * len(lengths)], spread, strict=True)
    shape = [len(range(n)[slice(*span)]) for span, n in spans if isinstance(span, tuple)]
    if found:
        # Positions that stand side by side leave their shape there. Others put it first.
        axes = [axis for axis, span in enumerate(key) if not isinstance(span, tuple)]
        at = axes[0] if axes[-1] - axes[0] < len(axes) else 0
        shape[at:at] = joint_shape(term.shape for _, term in found)
    recorder.check_shape(items[-1], tuple(shape))
    return _Place(tuple(spread), tuple(key), [term for _, term in found], tuple(shape))


def _span(span: slice) -> tuple[int | None, ...]:
    return span.start, span.stop, span.step


def take(recorder: Recorder, base: Piece, items: Sequence[Piece]) -> Term:
    x = recorder.amount(base)
    spread, key, at, shape = _place(recorder, base, x, items)
    x = x.reshape(*spread)
    if at:
        return recorder.builder.add("gather", [x, *at], shape, key)
    return x if all(span == _ALL for span in key) else x.part(*key)


def assign(recorder: Recorder, base: Piece, items: Sequence[Piece], new: Piece) -> Term:
    """The array `base` after `base[items] = new`."""
    x, value = recorder.amount(base), recorder.amount(new)
    if mask := whole_mask(recorder, base, items):
        if value.shape:
            message = "Where a condition picks the entries, assign one number, or use where(…)."
            raise recorder.refuse(new, message)
        return elementwise(recorder, "where", [(items[0], mask), (new, value), (base, x)])
    spread, key, at, shape = _place(recorder, base, x, items)
    operands = [x.reshape(*spread), _fitted(recorder, new, shape), *at]
    return recorder.builder.add("assign", operands, spread, key).reshape(*x.shape)


def add_at(recorder: Recorder, base: Piece, items: Sequence[Piece], new: Piece) -> Term | None:
    """The array after `np.add.at(base, items, new)`, if a position can be repeated."""
    spread, key, at, shape = _place(recorder, base, x := recorder.amount(base), items)
    if not at:
        return None
    operands = [_fitted(recorder, new, shape), *at]
    return x + recorder.builder.add("scatter", operands, spread, (spread, key)).reshape(*x.shape)


def _fitted(recorder: Recorder, new: Piece, shape: Shape) -> Term:
    value = recorder.amount(new)
    while len(value.shape) > len(shape) and value.shape[0] == 1:
        value = value.reshape(*value.shape[1:])
    fits = zip(value.shape[::-1], shape[::-1], strict=False)
    if len(value.shape) > len(shape) or any(n not in (1, wanted) for n, wanted in fits):
        fault = f"The place to assign to is {dimensions(shape)}, but {origin(recorder, new, value)}"
        raise recorder.refuse(new, fault)
    return value.broadcast(shape)


def whole_mask(recorder: Recorder, base: Piece, items: Sequence[Piece]) -> Term | None:
    """The condition of `p[p < 0]`, lined up with the array, if the key is no more than that."""
    mask = _mask(recorder, items[0]) if len(items) == 1 else None
    if mask is None:
        return None
    shape = recorder.amount(base).shape
    if mask.shape != shape[: len(mask.shape)]:
        fault = f"The condition is {dimensions(mask.shape)}, and the array {dimensions(shape)}."
        raise recorder.refuse(items[0], f"{fault} They must match from the left.")
    if mask.shape == shape:
        return mask
    wide = mask.apply("mask").reshape(*mask.shape, *[1] * (len(shape) - len(mask.shape)))
    return wide.apply("unequal", 0)
