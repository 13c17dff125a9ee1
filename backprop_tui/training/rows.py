"""A model on rows of data: its loss and derivatives over all of them, a part at a time."""

import math
import sys
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from backprop_tui.autodiff.graph import Array, Value
from backprop_tui.errors import InputError
from backprop_tui.language.program import Program
from backprop_tui.language.refusal import TooLarge
from backprop_tui.training.model import Model, Result
from backprop_tui.waiting import go_on

if TYPE_CHECKING:
    from backprop_tui.training.normalized import Tied

Vector: TypeAlias = tuple[float, ...] | Array
"""A number for each parameter. A few are quickest as Python floats, and many as one array."""
Columns: TypeAlias = Mapping[str, Array]
"""Arrays by name, each with an entry for every row along its first axis."""

MOST_ROWS_AT_ONCE, _MOST_NUMBERS_AT_ONCE = 16_384, 4_000_000  # these stay in the cache, or near


def taken(columns: Columns, rows: Any) -> dict[str, Array]:
    return {name: column[rows] for name, column in columns.items()}


def count_rows(columns: Columns) -> int:
    return len(next(iter(columns.values()), ()))


class OnRows:
    """All that it answers is in float64."""

    def __init__(
        self, model: Model, columns: Columns, held_out: Columns, judged: int | None
    ) -> None:
        """With `judged`, so many of the first rows stand for all, and no more are read at once."""
        self.model, self.judged = model, judged
        self.columns, self.held_out = dict(columns), dict(held_out)
        self.packing, self.fixed, self.scalar = model.packing, model.fixed, model.scalar
        self.names = model.packing.names
        self.rows = count_rows(self.columns)
        self.batch = min(model.rows, self.rows)
        self.whole = taken(self.columns, slice(judged))
        """The rows of the loss as a whole."""

    def point(self, weights: Vector) -> dict[str, Value]:
        """The parameters by name."""
        return self.packing.unpack(weights)

    @property
    def averages(self) -> bool:
        """Whether the loss is proved a mean over rows, so that it can be taken a part at a time."""
        return self.model.averages

    @cached_property
    def rows_at_once(self) -> int:
        if self.judged:
            return self.judged
        entries = 1 if self.scalar else self.model.tally[1] / max(1, self.model.rows)
        most = min(MOST_ROWS_AT_ONCE, max(1, int(_MOST_NUMBERS_AT_ONCE / max(1, entries))))
        most = most if self.scalar else max(most, self.batch)
        if max(self.rows, count_rows(self.held_out)) <= most or self.averages:
            return most
        return sys.maxsize

    def chunks(self, columns: Columns) -> Iterator[dict[str, Array]]:
        """The rows in equal parts, each of which the program can take at once."""
        rows = count_rows(columns)
        size = -(-rows // -(-rows // self.rows_at_once)) if rows else 1
        for first in range(0, rows or 1, size):
            go_on()
            yield taken(columns, slice(first, first + size))

    def is_tied(self, rows: int) -> bool:
        """Whether so many rows are taken in parts, which `batch_norm` ties together."""
        return bool(self.model.usual.statistics) and rows > self.rows_at_once

    def tied(self, weights: Vector, columns: Columns) -> "Tied":
        from backprop_tui.training.normalized import Tied

        rows = count_rows(columns)
        parts = ((size := count_rows(chunk), size / rows, chunk) for chunk in self.chunks(columns))
        return Tied(self.model, self.point(weights) | self.fixed, parts)

    def program_on(self, columns: Columns, advice: str) -> Program:
        """For these rows at once. If they are too many, the refusal ends with `advice`."""
        try:
            return self.model.program(count_rows(columns))
        except TooLarge as error:
            raise InputError(f"on all {self.rows:,} rows: {error.message} {advice}") from None

    @np.errstate(all="ignore")
    def _mean(
        self, result: Result, weights: Vector, columns: Columns, direction: Array | None = None
    ) -> Array:
        """A result over all of `columns`, as one flat array."""
        values, rows = self.packing.split(weights), count_rows(columns)
        along = () if direction is None else self.packing.split(direction)
        chunks = self.chunks(columns)
        if self.is_tied(rows):
            if direction is None:
                tied = self.tied(weights, columns)
                return tied.loss() if result == "loss" else tied.gradient()
            self.program_on(columns, "With batch_norm, this takes them all at once. Use fewer.")
            chunks = iter([dict(columns)])
        total: Any = 0.0
        for chunk in chunks:
            size = count_rows(chunk)
            found = self.model.function(result, size, False)(values, [*chunk.values(), *along])
            found = (found[0], *found[1]) if result.endswith("gradient") else found
            several = isinstance(found, tuple)
            flat = np.array(found, float, ndmin=1) if self.packing.scalars or not several else (
                np.concatenate(found, axis=None)
            )  # fmt: skip
            total = flat if size == rows else total + flat * (size / rows)
        return np.asarray(total)

    def exact_gradient(self, weights: Vector) -> tuple[float, Array]:
        """Over all the rows, and right even far out on the tails of a hand-written log loss."""
        found = self._mean("exact gradient" if self._has_log else "gradient", weights, self.whole)
        return float(found[0]), found[1:]

    @cached_property
    def _has_log(self) -> bool:
        return any(node.op == "log" for node, _ in self.model.nodes)

    def exact_hessian_times(self, weights: Vector, direction: Array) -> Array:
        return self._mean("hessian times", weights, self.whole, direction)

    def slope_along(self, weights: Vector, direction: Array) -> float:
        """How fast the loss changes in a direction, by forward mode."""
        return float(self._mean("slope along", weights, self.whole, direction)[0])

    def loss(self, weights: Vector) -> float:
        return float(self._mean("loss", weights, self.whole)[0])


def array_length(vector: Vector) -> float:
    square = float(np.vdot(vector, vector))
    if not 1e-30 < square < math.inf:  # squares leave float32's range long before entries do
        wide = np.asarray(vector, float)
        square = float(np.vdot(wide, wide))
    return math.sqrt(square)
