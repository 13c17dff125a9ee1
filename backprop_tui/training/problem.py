"""A model, where its parameters start, and the rows that it is trained on."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from backprop_tui.autodiff.graph import Array, Graph, Shape, Value
from backprop_tui.compile import Function, Precision, array_function
from backprop_tui.data.spec import Encoding, Number, Reading
from backprop_tui.language.program import Program
from backprop_tui.storage import digest
from backprop_tui.training.batches import Batches
from backprop_tui.training.measures import SAMPLE_ROWS, Measured
from backprop_tui.training.model import Model, Result
from backprop_tui.training.rows import MOST_ROWS_AT_ONCE, Columns, Vector, count_rows, taken
from backprop_tui.training.scaling import Scaling

if TYPE_CHECKING:
    from backprop_tui.data.dataset import Dataset

__all__ = ["MOST_FLOATS", "SAMPLE_ROWS", "Columns", "Problem", "Vector", "count_rows", "taken"]

Gradient: TypeAlias = Callable[[Vector, int | None], tuple[float, Vector]]

MOST_FLOATS = 64
"""Up to this many parameters, Python floats are quicker than one NumPy array."""
_MOST_COPIED = 16_000_000
"""Rows of up to so many bytes are converted to the precision once, and not at every step."""
_FEWEST_SAMPLED, _SAMPLE_WORK = 32, 100_000  # rows that are heavy make a smaller sample


class Problem(Measured):
    """A loss over one flat vector of parameters. It holds no state that a step could change."""

    start: Vector
    has_path: bool
    """Whether a run keeps the parameters of each point of its trace, to draw its path."""
    scaling: Scaling | None = None
    """How its columns were scaled, where `data.scale` asked for that."""
    readings: Mapping[str, Reading] = {}
    """For a formula on a table, how each of its columns was read."""
    lines: NDArray[np.uint32] | None = None
    """And the line of the file that each row came from."""

    def __init__(
        self,
        model: Model,
        columns: Columns | None = None,
        start: Mapping[str, Value] | None = None,
        held_out: Columns | None = None,
        dataset: Dataset | None = None,
        judged: int | None = None,
    ) -> None:
        super().__init__(model, columns or {}, held_out or {}, dataset, judged)
        flat = self.packing.pack(model.starts | dict(start or {}))
        floats = self.scalar and len(flat) <= MOST_FLOATS
        self.start = tuple(flat.tolist()) if floats else flat
        self.has_path = self.scalar or (len(flat) <= 10_000 and not dataset)
        self.batches = (
            Batches(self.rows, self.batch, model.seed) if self.batch < self.rows else None
        )

    def changed(
        self, start: Mapping[str, Value] | None = None, columns: Columns | None = None
    ) -> Problem:
        """The same model, from another start or on other rows."""
        start = self.point(self.start) | dict(start or {})
        return Problem(
            self.model, columns or self.columns, start, self.held_out, self.dataset, self.judged
        ).in_precision(self.precision)

    def in_precision(self, precision: Precision) -> Self:
        """Single numbers are Python's floats, and stay in float64."""
        if precision == self.precision or self.scalar:
            return self
        twin = copy.copy(self)
        for compiled in ("gradient", "sample"):
            vars(twin).pop(compiled, None)
        twin.precision = precision
        twin.start = twin.vector(twin.rounded(self.start))
        return twin

    @property
    def result_shape(self) -> Shape:
        """Anything but () is no loss, and has a Jacobian in place of a gradient."""
        graph = self.model.usual.rolled
        return graph.nodes[graph.output].shape

    @property
    def graph(self) -> Graph:
        """As it was typed: for one row if that is `scalar`, and else for a step's batch."""
        return self.model.usual.graph

    def work_on(self, rows: int) -> int:
        """Roughly what one gradient over `rows` rows costs, in operations on Python floats."""
        if self.scalar:
            return 60 + 3 * len(self.graph.nodes) * (30 + rows // 20 if self.columns else 1)
        calls, entries, products = self.model.tally
        share = rows / self.model.rows if self.columns else 1
        return (
            300 + 90 * calls + len(self.start) // 10 + int(share * (entries / 7 + products / 160))
        )

    @property
    def work(self) -> int:
        return self.work_on(self.batch)

    @property
    def whole_work(self) -> int:
        return self.work_on(self.judged or self.rows)

    @property
    def encoding(self) -> Encoding | None:
        """How its table became numbers, where that depends on the table."""
        if self.dataset or not self.scaling:
            return self.dataset.encoding if self.dataset else None
        shifts = sorted(self.scaling.shifts.items())
        return Encoding("", tuple(Number(name, *shift) for name, shift in shifts))

    @property
    def examples(self) -> Sequence[Array]:
        return [part[name] for part in self.parts.values() for name in sorted(part)]

    @cached_property
    def fingerprint(self) -> str:
        """A word that changes whenever `examples` do."""
        return digest(*(np.ascontiguousarray(array, "<f8").data for array in self.examples))

    def original_point(self, weights: Vector) -> Mapping[str, Value]:
        """The parameters that give the same fit on the columns as they were read."""
        return self.point(self.scaling.original(weights) if self.scaling else weights)

    def vector(self, values: ArrayLike) -> Vector:
        """`values` in the form that this problem's functions take."""
        array = np.array(values, dtype=float)
        return tuple(array.tolist()) if isinstance(self.start, tuple) else array

    @np.errstate(over="ignore")
    def rounded(self, values: ArrayLike) -> Vector:
        """The same in its `precision`, as a run keeps it."""
        floats = isinstance(self.start, tuple)
        return self.vector(values) if floats else np.asarray(values, self.precision)

    def inputs(self, weights: Vector, row: int | None = 0) -> dict[str, Value]:
        """For a scalar graph, a value for every input: from one row, or with None from all."""
        data = {name: x if row is None else float(x[row]) for name, x in self.columns.items()}
        return self.point(weights) | self.fixed | data

    def traced(
        self, weights: Vector, step: int | None, row: int | None = None
    ) -> tuple[Program, dict[str, Value]]:
        """A program to follow node by node, and a value for each of its inputs.

        With no `row`, it is exactly what `step` trains on, or for None as many rows as go at once.
        One row is answered as after training. A scalar program always follows one.
        """
        if self.scalar:
            return self.model.usual, self.inputs(weights, row or 0)
        if row is not None and self.rows:
            return self.model.inference(1), self.trained(weights) | taken(self.columns, [row])
        inputs = self.point(weights) | self.fixed
        if step is None:
            columns = next(self.chunks(self.whole))
            return self.model.program(count_rows(columns)), inputs | columns
        rows = self.batches.at(step) if self.batches else slice(None)
        masks = zip(self.model.usual.masks, self.masks_at(step), strict=True)
        return self.model.usual, inputs | taken(self.columns, rows) | {m.name: x for m, x in masks}

    def masks_at(self, step: int) -> list[Array]:
        """For each `dropout`, 0 where an entry is dropped, and elsewhere what makes up for it."""
        if not self.model.dropping:
            return []
        random = np.random.default_rng([self.model.seed, 3, step])
        return [
            (random.random(m.shape) < 1 - m.rate) / (1 - m.rate) for m in self.model.usual.masks
        ]

    def check(self) -> None:
        """Refuse, now and not at some later step, rows on which the program cannot run."""
        parts = list(self.parts.values()) or [{}]
        advice = "End with a mean over the rows, so that they can be taken in parts."
        for chunk in (chunk for part in parts if not self.scalar for chunk in self.chunks(part)):
            program = self.program_on(chunk, advice)
            program.check_positions(self.point(self.start) | self.fixed | chunk)

    @cached_property
    def gradient(self) -> Gradient:
        """The function from (weights, step) to (loss, gradient).

        What is random derives from the seed and `step` alone, so that a replay is exact.
        A step of None means all the training rows, and no randomness.
        """
        if self.scalar and not self.columns:
            on_floats = self.model.function("gradient", 0, False)

            def on_an_array(weights: Vector, step: int | None) -> tuple[float, Vector]:
                loss, slopes = on_floats(np.asarray(weights).tolist(), step)
                return loss, np.array(slopes)

            return on_floats if isinstance(self.start, tuple) else on_an_array
        model, split, batches = self.model, self.packing.split, self.batches
        columns, chunked = (
            list(self.columns.values()),
            self.scalar and self.batch > MOST_ROWS_AT_ONCE,
        )
        quick = None if self.scalar else model.stepping(self.batch, self.precision)
        doubtful = model.branching
        if sum(column.nbytes for column in columns) <= _MOST_COPIED:
            columns = [
                x.astype(self.precision, copy=False) if x.dtype == float else x for x in columns
            ]

        def gradient(weights: Vector, step: int | None) -> tuple[float, Vector]:
            if step is None or chunked:
                rows = batches.at(step) if batches and step is not None else slice(self.judged)
                kind: Result = "quick gradient" if model.looping else "gradient"
                found = self._mean(kind, weights, taken(self.columns, rows))
                return float(found[0]), self.vector(found[1:])
            others = columns
            if batches:
                rows = batches.at(step)
                others = [column.take(rows, 0) for column in columns]
            if model.dropping:
                others = [*others, *self.masks_at(step)]
            if quick:  # a careful sweep of arrays costs far more, so it waits for a nan
                loss, flat = quick(weights, *others)
                if not doubtful or math.isfinite(np.vdot(flat, flat)) or not math.isfinite(loss):
                    return float(loss), flat
            careful = model.function("gradient", self.batch, model.dropping)
            loss, slopes = careful(split(weights), others)
            if isinstance(self.start, tuple):
                return float(loss), tuple(map(float, slopes))
            return float(loss), self.rounded(np.concatenate(slopes or [()], axis=None))

        return gradient

    def hessian_times(self, weights: Vector, direction: Array) -> Array:
        """The second derivatives times a direction."""
        if not (self.model.looping or self.is_tied(count_rows(self.whole))):
            return self.exact_hessian_times(weights, direction)
        # To be swept twice, a loop would have to be written out, and rows that `batch_norm` ties
        # together taken all at once. So the gradient is nudged.
        nudge = 1e-6 * max(1.0, np.abs(weights).max()) / np.abs(direction).max()
        ahead, behind = (self.gradient(weights + h * direction, None)[1] for h in (nudge, -nudge))
        return np.asarray(np.subtract(ahead, behind) / (2 * nudge))

    @cached_property
    def sample(self) -> Problem:
        """This problem on few enough rows for a picture: itself, unless it has very many."""
        size = SAMPLE_ROWS
        if not self.scalar:
            each = max(1, self.work_on(1000) - self.work_on(0))
            size = min(size, max(_FEWEST_SAMPLED, 1000 * _SAMPLE_WORK // each))
        if self.judged or self.rows <= size or not self.averages:
            return self
        rows = np.random.default_rng(0).choice(self.rows, size, replace=False)
        model = self.model if self.batch == self.rows else self._model(self.fixed, size)
        few = Problem(model, taken(self.columns, rows), self.point(self.start))
        return few.in_precision(self.precision)

    def _model(self, fixed: Mapping[str, Value], rows: int) -> Model:
        trained = {k: x for k, x in (self.model.starts | self.fixed).items() if k not in fixed}
        return Model(self.model.text, trained, fixed, self.model.columns, rows, self.model.seed)

    def freed(self) -> Problem:
        """This problem with its fixed inputs trained too, but for positions and sizes."""
        held = {k: x for k, x in self.fixed.items() if k in self.model.usual.counted}
        same = len(held) == len(self.fixed)
        return self if same else Problem(self._model(held, self.model.rows), self.columns)

    @cached_property
    def elementwise(self) -> Function:
        """For a scalar graph, from (parameters, columns) to each row's loss. Any may be arrays."""
        builder, terms = self.model.rebuilt(self.graph)
        graph = builder.graph(terms[self.graph.output])
        arguments = [[graph.inputs[name] for name in part] for part in (self.names, self.columns)]
        return array_function(graph, arguments, graph.output)

    def loss(self, weights: Vector) -> float:
        on_floats = self.scalar and not self.columns
        return self.gradient(weights, 0)[0] if on_floats else super().loss(weights)
