"""What is shown for one entry, and how its arithmetic is written."""

import math
import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from msgspec import Struct

from backprop_tui.autodiff.graph import Array, Shape, Value

Places: TypeAlias = Any
"""Entries of an array, each by its number in reading order."""
Digits: TypeAlias = Callable[[float], str]
Arithmetic: TypeAlias = Callable[[Digits, int], str]
"""From a way to write numbers, and the most terms that there is room for, to text."""


class Table(NamedTuple):
    """An array, and the entries of it that take part."""

    label: str
    values: Value
    lit: Places
    sign: str = ""
    """What stands between it and the table before."""
    derivative: bool = False
    upright: bool = False
    """Whether a vector is drawn as a column."""
    anchor: int | None = None
    """The entry to keep in the middle, where not all are in view."""

    @property
    def position(self) -> Shape:
        """Of the first entry that is lit."""
        return position_of(self.lit[0], np.shape(self.values))

    @property
    def entry(self) -> str:
        """That entry's name: `W[0,1]`."""
        return entry_name(self.label, self.position)


class EntrySum(Struct, frozen=True, eq=False):
    rule: str
    """For the whole array: `Xᵀ @ ∂Z`."""
    result: Table
    parts: Sequence[Table]
    arithmetic: Arithmetic
    why: str
    terms: tuple[Array, Array] | None = None
    """Of a derivative: what arrives along each use, and the local slope that multiplies it."""
    givens: Sequence[Table] = ()
    """What a learner works from, where `parts` would give the local slope away."""

    @property
    def position(self) -> Shape:
        return self.result.position

    @property
    def value(self) -> float:
        """The engine's own number."""
        return float(np.asarray(self.result.values)[self.position]) + 0.0


def position_of(place: Any, shape: Shape) -> Shape:
    return tuple(map(int, np.unravel_index(place, shape))) if shape else ()


def largest(array: Value) -> Shape:
    """The position of the entry that is largest in size, or of the first that is nan."""
    return position_of(np.abs(array).argmax(), np.shape(array))


def chosen(label: str, values: Value, position: Shape | None, derivative: bool = False) -> Table:
    """`values` with one entry lit: at `position` if there is one, or else one worth seeing."""
    shape = np.shape(values)
    if not (position is not None and holds(shape, position)):
        telling = np.size(values) <= 16 and np.ravel(values)[0] != 0 and np.isfinite(values).all()
        position = (0,) * len(shape) if telling else largest(values)
    place = np.ravel_multi_index(position, shape) if shape else 0
    return Table(label, values, np.array([place]), derivative=derivative)


def holds(shape: Shape, position: Shape) -> bool:
    return len(position) == len(shape) and all(k < n for k, n in zip(position, shape, strict=True))


def marked(result: Table) -> Any:
    """True at the lit entry alone."""
    mask = np.zeros(np.shape(result.values), bool)
    mask.flat[result.lit] = True
    return mask


def numbered(shape: Shape) -> Places:
    return np.arange(math.prod(shape)).reshape(shape)


def meeting(shape: Shape, mask: Any) -> Places:
    """The entries of an array of `shape` that broadcasting brings to where `mask` is true."""
    return np.broadcast_to(numbered(shape), mask.shape)[mask]


def factors(left: Shape, right: Shape, mask: Any) -> tuple[Places, Places]:
    """The entries that a matrix product multiplies, pair by pair, where `mask` is true."""
    rows = numbered(left if len(left) > 1 else (1, *left))[..., :, None, :]
    columns = numbered(right if len(right) > 1 else (*right, 1)).swapaxes(-1, -2)[..., None, :, :]
    rows, columns = np.broadcast_arrays(rows, columns)
    where = mask.reshape(rows.shape[:-1])
    return rows[where].ravel(), columns[where].ravel()


def taken(table: Table) -> Array:
    """Its lit entries, once for each time that they take part."""
    return np.asarray(np.asarray(table.values, float).flat[table.lit])


def enclosed(text: str) -> str:
    return f"({text})" if text.startswith("-") else text


def listed(texts: Callable[[int], str], size: int, most: int, between: str = " + ") -> str:
    """The first `most` of `size` terms."""
    shown = [texts(k) for k in range(min(size, most))]
    return between.join([*shown, "…"] if size > most else shown) or "0"


def products(*columns: Array) -> Arithmetic:
    """`1×0.2 + (-1)×0.4`: a term for each row of `columns`. Where room is short, zeros go last."""
    size = len(columns[0])
    with np.errstate(all="ignore"):
        telling = np.flatnonzero(np.prod(columns, axis=0))

    def write(digits: Digits, most: int) -> str:
        order = telling if size > most and 0 < len(telling) < size - 1 else np.arange(size)

        def term(k: int) -> str:
            texts = [digits(column[order[k]]) for column in columns]
            return texts[0] if len(texts) == 1 and not k else "×".join(map(enclosed, texts))

        zeros = f" + {size - len(order):,} zeros" if len(order) <= min(most, size - 1) else ""
        return listed(term, len(order), most) + zeros

    return write


def weighted(values: Array, slopes: Array) -> Arithmetic:
    """The same for values and their slopes. Slopes that are all 1, or all −1, are not written."""
    if (slopes == 1).all():
        return products(values)
    if len(slopes) > 1 and (slopes == -1).all():
        return around("−({})", products(values))
    return products(values, slopes)


def among(function: str, values: Array) -> Arithmetic:
    """`max(1, 0.2, …)`."""
    return around(
        f"{function}({{}})",
        lambda digits, most: listed(lambda k: digits(values[k]), len(values), most, ", "),
    )


def around(form: str, inner: Arithmetic) -> Arithmetic:
    return lambda digits, most: form.format(inner(digits, most))


def entry_name(label: str, position: Shape) -> str:
    """`W[0,1]`, `(q²)[0]`."""
    return f"{whole(label)}[{','.join(map(str, position))}]" if position else label


def whole(label: str) -> str:
    """A label that is an expression, in brackets."""
    bare = re.sub("[′₀-₉₋,…]", "", label.removeprefix("∂"))
    return label if bare.isidentifier() or label[:2] in ("∂(", "d(") else f"({label})"
