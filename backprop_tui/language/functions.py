"""The functions that reshape and reduce arrays. Each gets the recorder, then its arguments.

Functions of one number are rows of the table of operations. Layers are in `library`.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from itertools import accumulate
from types import MappingProxyType
from typing import Any

import numpy as np

from backprop_tui.autodiff.graph import Term
from backprop_tui.language.indexing import looked_up
from backprop_tui.language.layer_parts import LAYER_PARTS
from backprop_tui.language.new_arrays import NEW_ARRAYS
from backprop_tui.language.randomness import RANDOM
from backprop_tui.language.recorder import Recorder
from backprop_tui.language.shapes import elementwise, origin, product
from backprop_tui.language.values import Piece, Size, Stacked, absent
from backprop_tui.text import dimensions

_MOST_ALIKE = 32
"""More operands of `max` than this are stacked into an array."""


def _along(op: str) -> Callable[..., Term]:
    def along(
        r: Recorder, x: Piece, axis: Piece | None = None, keepdims: Piece | None = None
    ) -> Term:
        array, axes = r.array(x), list[int]()
        if axis and not absent(axis):
            if not array.shape and op in ("largest", "smallest"):
                pair = "maximum" if op == "largest" else "minimum"
                raise r.refuse(axis, (
                    f"In NumPy this is an axis, and {r.typed(x)} is one number. "
                    f"To compare two values, write {pair}({r.typed(x)}, {r.typed(axis)})."
                ))  # fmt: skip
            axes = [
                r.axis(axis.holding(float(k)), array.shape) for k in r.wholes([axis], "An axis")
            ]
            if len(set(axes)) < max(1, len(axes)):
                raise r.refuse(axis, "Name at least one axis, and each only once.")
        return array.reduce(op, axes, r.flag(keepdims)) if array.shape else array

    return along


def _sum(r: Recorder, x: Piece, axis: Piece | None = None, keepdims: Piece | None = None) -> Term:
    """Of a list, as Python's own: its items are added, and a second argument is the first term."""
    if isinstance(x.value, Stacked) and not axis:
        return x.value.array.sum(0)
    start = axis is not None and isinstance(axis.value, Term) and not keepdims
    if not isinstance(x.value, list | tuple) or not x.value or (axis and not start) or keepdims:
        return _along("sum")(r, x, axis, keepdims)
    first, *rest = [axis] * start + [x.holding(item) for item in x.value]
    return _pairwise(r, "add", [first, *rest])  # type: ignore[list-item]


def _python_sum(r: Recorder, x: Piece) -> Term:
    """Python's own adds up the rows of a matrix."""
    rows = isinstance(x.value, Term) and len(x.value.shape) > 1
    return _sum(r, x, x.holding(0.0) if rows else None)


def _pairwise(r: Recorder, op: str, pieces: Sequence[Piece]) -> Term:
    def pair(a: Piece, b: Piece) -> Piece:
        return b.holding(elementwise(r, op, [(a, r.amount(a)), (b, r.amount(b))]))

    return r.amount(reduce(pair, pieces))


def _extreme(op: str, along: str) -> Callable[..., Any]:
    def extreme(
        r: Recorder, *xs: Piece, axis: Piece | None = None, keepdims: Piece | None = None
    ) -> Any:
        if len(xs) == 1 and isinstance(xs[0].value, list) and xs[0].value[1:] and not axis:
            rows = any(isinstance(item, list) for item in xs[0].value)
            xs = xs if rows or keepdims else tuple(map(xs[0].holding, xs[0].value))
        if len(xs) == 1 and (axis or r.amount(xs[0]).shape):
            return _along(along)(r, xs[0], axis, keepdims)
        if len(xs) < 2 or axis or keepdims:
            r.elementwise = False
            raise TypeError(f"takes one array, or at least 2 arguments, not {len(xs)}")
        if all(isinstance(x.value, float) for x in xs) and any(type(x.value) is Size for x in xs):
            r.decisive += [x.value for x in xs]
            return Size({"max": max, "min": min}[op](x.value for x in xs))
        sides = [(x, r.amount(x)) for x in xs]
        if len(xs) <= _MOST_ALIKE:
            return elementwise(r, op, sides)
        shape = elementwise(r, op, sides).shape
        return r.stack(xs[0], [x.broadcast(shape) for _, x in sides], 0).reduce(along, [0], False)

    return extreme


def _where(r: Recorder, condition: Piece, x: Piece, y: Piece) -> Term:
    sides = [(condition, r.condition(condition, strict=False)), (x, r.amount(x)), (y, r.amount(y))]
    return elementwise(r, "where", sides)


def _pow(r: Recorder, x: Piece, exponent: Piece) -> Term:
    if isinstance(exponent.value, float):
        return r.amount(x) ** exponent.value
    return _pairwise(r, "pow", [x, exponent])


def _dot(r: Recorder, a: Piece, b: Piece) -> Term:
    a, b = a.holding(r.array(a)), b.holding(r.amount(b))
    if len(b.value.shape) > 2 and len(a.value.shape) > 1:
        raise r.refuse(b, "For a stack of matrices, dot is no matrix product. Write @.")
    return product(r, a, b) if a.value.shape and b.value.shape else a.value * b.value


def _flat(op: str) -> Callable[..., Term]:
    def flat(r: Recorder, x: Piece, axis: Piece | None = None) -> Term:
        array, at = r.array(x), 0
        if axis and not absent(axis):
            at = r.axis(axis, array.shape)
        else:
            array = array.reshape(math.prod(array.shape))
        shape = array.shape if op == "cumsum" else array.shape[:at] + array.shape[at + 1 :]
        return r.builder.add(op, [array], shape, at)

    return flat


def _reshape(r: Recorder, x: Piece, *shape: Piece) -> Term:
    array, lengths = r.array(x), r.wholes(shape, "A length")
    size, rest = math.prod(array.shape), math.prod(n for n in lengths if n != -1)
    found = tuple(size // max(1, rest) if n == -1 else n for n in lengths)
    if math.prod(found) != size or lengths.count(-1) > 1 or min(found, default=1) < 1:
        wanted = "×".join(map(str, lengths)) or "one number"
        fault = f"{size:,} entries do not fill {wanted} exactly. {origin(r, x, array)}"
        raise r.refuse(shape[-1] if shape else x, f"{fault} One length may be -1, for the rest.")
    return array.reshape(*found)


def _flatten(r: Recorder, x: Piece) -> Term | float:
    """NumPy's makes a copy, so assigning to a vector's flattened entries must spare it."""
    return _copy(r, x) if len(r.array(x).shape) == 1 else _reshape(r, x, x.holding(-1.0))


def transpose(r: Recorder, x: Piece, *axes: Piece) -> Term:
    array = r.array(x) if axes else r.amount(x)
    order = [r.axis(x.holding(float(k)), array.shape) for k in r.wholes(axes, "An axis")]
    if axes and sorted(order) != list(range(len(array.shape))):
        fault = f"transpose lists every axis once, in its new order. {origin(r, x, array)}"
        raise r.refuse(axes[0], f"{fault} To swap two, write swapaxes.")
    return array.transpose(*order or reversed(range(len(array.shape))))


def _swapaxes(r: Recorder, x: Piece, axis1: Piece, axis2: Piece) -> Term:
    array = r.array(x)
    a, b = r.axis(axis1, array.shape), r.axis(axis2, array.shape)
    return array.transpose(*({a: b, b: a}.get(k, k) for k in range(len(array.shape))))


def _expand_dims(r: Recorder, x: Piece, axis: Piece) -> Term:
    shape = (array := r.array(x)).shape
    at = r.axis(axis, shape, 1)
    return array.reshape(*shape[:at], 1, *shape[at:])


def _squeeze(r: Recorder, x: Piece, axis: Piece | None = None) -> Term:
    shape = (array := r.array(x)).shape
    axes = [r.axis(axis, shape)] if axis and not absent(axis) else range(len(shape))
    return array.reshape(*[n for k, n in enumerate(shape) if n > 1 or k not in axes])


def _terms(r: Recorder, arrays: Piece) -> list[Term]:
    return [r.amount(arrays.holding(item)) for item in r.items(arrays)] or [r.amount(arrays)]


def _stack(r: Recorder, arrays: Piece, axis: Piece | None = None) -> Term:
    if isinstance(arrays.value, Stacked):
        whole = arrays.value.array
        at = r.axis(axis, whole.shape) if axis else 0
        return whole.transpose(*range(1, at + 1), 0, *range(at + 1, len(whole.shape)))
    terms = _terms(r, arrays)
    return r.stack(arrays, terms, r.axis(axis, terms[0].shape, 1) if axis else 0)


def _concatenate(r: Recorder, arrays: Piece, axis: Piece | None = None) -> Term:
    terms = _terms(r, arrays)
    shape = terms[0].shape
    at = r.axis(axis or arrays.holding(0.0), shape)
    for k, other in enumerate(term.shape for term in terms):
        if len(other) != len(shape) or other[:at] + other[at + 1 :] != shape[:at] + shape[at + 1 :]:
            raise r.refuse(arrays, (
                f"To be joined along axis {at}, arrays must match on every other axis, but the "
                f"first is {dimensions(shape)} and item {k + 1} is {dimensions(other)}."
            ))  # fmt: skip
    ends = list(accumulate(term.shape[at] for term in terms))
    keys = [(*[(None, None)] * at, span) for span in zip([0, *ends], ends, strict=False)]
    pieces = list(zip(keys, terms, strict=True))
    return r.builder.assemble((*shape[:at], ends[-1], *shape[at + 1 :]), pieces)


def _hstack(r: Recorder, arrays: Piece) -> Term:
    terms = [term if term.shape else term.reshape(1) for term in _terms(r, arrays)]
    return _concatenate(r, arrays.holding(terms), arrays.holding(float(len(terms[0].shape) > 1)))


def _vstack(r: Recorder, arrays: Piece) -> Term:
    terms = [x.reshape(*(1, 1, *x.shape)[-max(2, len(x.shape)) :]) for x in _terms(r, arrays)]
    return _concatenate(r, arrays.holding(terms))


def _split(r: Recorder, x: Piece, parts: Piece, axis: Piece | None = None) -> list[Term]:
    array, number = r.array(x), r.whole(parts, "The number of parts")
    at = r.axis(axis or x.holding(0.0), array.shape)
    if not 0 < number <= 1000 or array.shape[at] % number:
        fault = f"Axis {at} does not split into {number:,} equal parts, or up to 1,000."
        raise r.refuse(parts, f"{fault} {origin(r, x, array)}")
    size = array.shape[at] // number
    return [array.part(*[(None, None)] * at, (k * size, (k + 1) * size)) for k in range(number)]


def _pad(
    r: Recorder,
    x: Piece,
    pad_width: Piece,
    mode: Piece | None = None,
    constant_values: Piece | None = None,
) -> Term:
    def listed(value: Any) -> Any:  # `(0,0)` is no decimal comma here
        return list(map(listed, value)) if isinstance(value, tuple | list) else value

    array, widths = r.array(x), r.known(pad_width.holding(listed(pad_width.value)), "A width")
    if mode and mode.value != "constant":
        raise r.refuse(mode, "pad fills with a constant. Join other edges on with concatenate.")
    if constant_values and r.number(constant_values, "What pad fills with"):
        raise r.refuse(constant_values, "pad fills with 0. For c, write np.pad(x - c, …) + c.")
    pairs = (len(array.shape), 2)
    fits = np.shape(widths) in (pairs, (1, 2), (2,), (1,), ()) and array.shape
    if not (fits and np.all((widths >= 0) & (widths < 1e15)) and not np.any(widths % 1)):
        fix = "Give one whole number, one pair, or a pair for each axis."
        raise r.refuse(pad_width, f"{fix} {origin(r, x, array)}")
    sides = list(zip(np.broadcast_to(widths, pairs).astype(int).tolist(), array.shape, strict=True))
    r.check_shape(pad_width, shape := tuple(sum(pair) + n for pair, n in sides))
    return r.builder.assemble(shape, [(tuple((a, a + n) for (a, _), n in sides), array)])


def _unravel_index(r: Recorder, indices: Piece, shape: Piece) -> tuple[Term, ...]:
    r.check_shape(shape, lengths := r.wholes([shape], "A length"))

    def along(axis: int) -> Callable[[Any], Any]:
        return lambda k: np.unravel_index(k, lengths)[axis]

    return tuple(looked_up(r, indices, math.prod(lengths), along(k)) for k in range(len(lengths)))


def _range(
    r: Recorder, first: Piece, stop: Piece | None = None, step: Piece | None = None
) -> range:
    bounds = [r.whole(piece, "A bound of range") for piece in (first, stop, step) if piece]
    if step and not bounds[-1]:
        raise r.refuse(step, "The step of a range cannot be 0.")
    return range(*bounds)


def _copy(r: Recorder, x: Piece) -> Term | float:
    if not isinstance(x.value, Term) or not x.value.shape:
        return x.value if isinstance(x.value, float) else r.term(x)
    return r.amount(x).apply("copy")


def _float(r: Recorder, x: Piece, kind: Piece | None = None) -> Any:
    if isinstance(x.value, str) and x.value.lstrip("+-") == "inf":
        return float(x.value[-4:])
    if kind and str(kind.value).startswith("bool"):
        return r.condition(x, strict=False)
    if kind and isinstance(x.value, Term) and r.is_mask(x.value) and "int" in str(kind.value):
        kind = None
    if kind and "float" not in str(kind.value) and "double" not in str(kind.value):
        raise r.refuse(kind, "Every number is a float64, so remove this conversion.")
    if kind and isinstance(x.value, Term) and not r.is_mask(x.value):
        return _copy(r, x)
    return x.value if isinstance(x.value, float) else r.amount(x)


def _int(r: Recorder, x: Piece) -> Size | Term:
    if isinstance(x.value, Term) and (r.is_mask(x.value) or r.places(x.value)):
        return r.amount(x)
    arrays = r.constant(x, "What int rounds").nodes if isinstance(x.value, Term) else ()
    fractions = (n.op == "array" and n.name and np.any(n.setting.values % 1) for n in arrays)
    if any(fractions) and not r.as_stored:
        raise r.refuse(x, "int is only for sizes and positions: what it rounds has no slope.")
    value = r.number(x, "What int rounds")
    r.decisive.append(value)
    return Size(int(value) if math.isfinite(value) else value)


def _prod(r: Recorder, x: Piece) -> Term | Size:
    """Of a shape, or of all of an array's entries."""
    if isinstance(x.value, tuple) and all(isinstance(item, float) for item in x.value):
        return Size(math.prod(x.value))
    flat = x.holding(_reshape(r, x, x.holding(-1.0)))
    return _pairwise(r, "multiply", [x.holding(item) for item in r.items(flat)])


def _len(r: Recorder, x: Piece) -> Size:
    if isinstance(x.value, list | tuple | range | dict):
        return Size(len(x.value))
    if not (shape := r.array(x).shape):
        raise r.refuse(x, f"{r.typed(x)} is one number, and has no length.")
    return Size(shape[0])


# fmt: off
FUNCTIONS: Mapping[str, Callable[..., Any]] = MappingProxyType({
    "sum": _sum, "_python_sum": _python_sum, "asum": _along("sum"), "mean": _along("mean"),
    "amax": _along("largest"), "amin": _along("smallest"),
    "max": _extreme("max", "largest"), "min": _extreme("min", "smallest"),
    "maximum": lambda r, x, y: _pairwise(r, "max", [x, y]),
    "minimum": lambda r, x, y: _pairwise(r, "min", [x, y]),
    "multiply": lambda r, x, y: _pairwise(r, "multiply", [x, y]),
    "add": lambda r, x, y: _pairwise(r, "add", [x, y]),
    "subtract": lambda r, x, y: _pairwise(r, "subtract", [x, y]),
    "divide": lambda r, x, y: _pairwise(r, "divide", [x, y]),
    "prod": _prod, "int": _int, "list": lambda r, x: list(r.items(x)),
    "str": lambda r, x: x.value if isinstance(x.value, str) else str(r.whole(x, "A name's number")),
    "cumsum": _flat("cumsum"), "argmax": _flat("argmax"),
    "where": _where, "pow": _pow, "square": lambda r, x: r.amount(x) ** 2,
    "dot": _dot, "matmul": product,
    "reshape": _reshape, "flatten": _flatten,
    "transpose": transpose, "swapaxes": _swapaxes, "expand_dims": _expand_dims, "squeeze": _squeeze,
    "stack": _stack, "concatenate": _concatenate, "hstack": _hstack, "vstack": _vstack,
    "split": _split, "_numpy_pad": _pad, "_numpy_unravel_index": _unravel_index,
    "array": lambda r, x: _copy(r, x.listed), "copy": _copy, "float": _float, "astype": _float,
    "len": _len, "range": _range, "reversed": lambda r, x: (
        x.value[::-1] if isinstance(x.value, range) else list(r.items(x))[::-1]
    ),
    "zip": lambda r, *lists: list(zip(*map(r.items, lists), strict=False)),
    "enumerate": lambda r, x: [(Size(k), item) for k, item in enumerate(r.items(x))],
    **RANDOM, **NEW_ARRAYS, **LAYER_PARTS,
})
# fmt: on
