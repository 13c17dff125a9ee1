"""A model, where its parameters start, and the rows that it is trained on."""

from __future__ import annotations

import copy
import math
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from backprop_tui.autodiff.graph import Array, Graph, Shape, Value
from backprop_tui.compile import Function, Precision, array_function
from backprop_tui.data.spec import Encoding, Number, Reading
from backprop_tui.errors import InputError
from backprop_tui.language.program import Program
from backprop_tui.language.refusal import TooLarge
from backprop_tui.storage import digest
from backprop_tui.training.batches import Batches
from backprop_tui.training.model import Model, Result
from backprop_tui.training.scaling import Scaling
from backprop_tui.training.scores import score

if TYPE_CHECKING:
    from backprop_tui.data.dataset import Dataset

Vector: TypeAlias = tuple[float, ...] | Array
"""A number for each parameter. A few are quickest as Python floats, and many as one array."""
Gradient: TypeAlias = Callable[[Vector, int | None], tuple[float, Vector]]
Columns: TypeAlias = Mapping[str, Array]
"""Arrays by name, each with an entry for every row along its first axis."""

MOST_FLOATS = 64
"""Up to this many parameters, Python floats are quicker than one NumPy array."""
SAMPLE_ROWS = 500
_FEWEST_SAMPLED, _SAMPLE_WORK = 32, 100_000  # rows that are heavy make a smaller sample
_MOST_ROWS_AT_ONCE, _MOST_NUMBERS_AT_ONCE = 16_384, 4_000_000  # these stay in the cache, or near
_MOST_MEASURED_WORK = 300_000_000
"""A measure reads no more rows than take about this many multiplications."""


def taken(columns: Columns, rows: Any) -> dict[str, Array]:
    return {name: column[rows] for name, column in columns.items()}


def count_rows(columns: Columns) -> int:
    return len(next(iter(columns.values()), ()))


class Problem:
    """A loss over one flat vector of parameters. It holds no state that a step could change.

    With a `dataset`, the columns are its `X` and `y`, and some rows may be held out.
    """

    start: Vector
    stochastic: bool
    """Whether each step sees its own sample of the loss: a mini-batch, or a dropout mask."""
    has_path: bool
    """Whether a run keeps the parameters of each point of its trace, to draw its path."""
    precision: Precision = "float64"
    """Of a run's vectors, its steps and its measures. All else that it answers is in float64."""
    measure_every: int = 0
    """How many steps lie between two calls of `metrics`; 0 where there is nothing to measure."""
    patience: int | None = None
    """Unless told how many steps to take, stop after so many with no better held-out loss."""
    most_steps: int = 20_000
    """And stop after so many in any case, if it is a model that is to predict well."""
    scaling: Scaling | None = None
    """How its columns were scaled, where `data.scale` asked for that."""
    readings: Mapping[str, Reading] = {}
    """For a formula on a table, how each of its columns was read."""

    def __init__(
        self,
        model: Model,
        columns: Columns | None = None,
        start: Mapping[str, Value] | None = None,
        held_out: Columns | None = None,
        dataset: Dataset | None = None,
        judged: int | None = None,
    ) -> None:
        """With `judged`, so many of the first rows stand for all, and no more are read at once."""
        self.model, self.dataset, self.judged = model, dataset, judged
        self.columns, self.held_out = dict(columns or {}), dict(held_out or {})
        self.packing, self.fixed, self.scalar = model.packing, model.fixed, model.scalar
        self.names = model.packing.names
        flat = self.packing.pack(model.starts | dict(start or {}))
        floats = self.scalar and len(flat) <= MOST_FLOATS
        self.start = tuple(flat.tolist()) if floats else flat
        self.has_path = self.scalar or (len(flat) <= 10_000 and not dataset)
        self.rows = count_rows(self.columns)
        self.batch = min(model.rows, self.rows)
        self.batches = (
            Batches(self.rows, self.batch, model.seed) if self.batch < self.rows else None
        )
        self.stochastic = model.dropping or self.batches is not None
        self.whole = taken(self.columns, slice(judged))
        """The rows of the loss as a whole."""
        self.measured = self.rows if judged or not dataset else self._most_measured()
        """The most rows of each part that `metrics` reads."""
        if judged:
            self.measure_every = 10
        elif dataset:
            self.measure_every = self._steps_between_measures()
            self.patience = max(500, 10 * self.measure_every) if self.held_out else None
        elif self.stochastic:
            # A measure reads every row, so it waits until as many have been trained on.
            self.measure_every = 1 if self.rows <= SAMPLE_ROWS else self.rows // self.batch

    def _most_measured(self) -> int:
        most = min(10_000, max(200, _MOST_MEASURED_WORK // self.model.row_work))
        every = max(self.rows, count_rows(self.held_out))
        return most if every > most and self.averages else every

    def _steps_between_measures(self) -> int:
        """So that measures take about a twentieth of the time."""
        # Calling NumPy costs a layer as much as 250,000 multiplications.
        calls = 250_000 * sum(times for node, times in self.model.nodes if node.op == "matmul")
        rows = sum(min(self.measured, count_rows(part)) for part in (self.columns, self.held_out))
        step = calls + 3 * self.batch * self.model.row_work + 30 * len(self.start)
        return 10 * max(1, int(2 * (calls + rows * self.model.row_work) / step))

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
        return [part[name] for part in (self.columns, self.held_out) for name in sorted(part)]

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

    def point(self, weights: Vector) -> dict[str, Value]:
        """The parameters by name."""
        return self.packing.unpack(weights)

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

    @cached_property
    def averages(self) -> bool:
        """Whether the loss is a mean over rows, so that it can be taken a part at a time.

        A sum is not, nor is the root of a mean. Batch normalization nearly is.
        """
        if self.scalar or self.model.usual.statistics:
            return True
        weights = self.start + np.sin(np.arange(len(self.start)) + 1.0) / 10
        rows = np.arange(16) * 7919 % self.rows
        try:
            some, rest, both = (
                self._mean("loss", weights, taken(self.columns, part), whole=True)[0]
                for part in (rows[:5], rows[5:], rows)
            )
        except InputError:
            return False
        return math.isclose(both, (5 * some + 11 * rest) / 16, rel_tol=1e-9)

    @cached_property
    def rows_at_once(self) -> int:
        if self.judged:
            return self.judged
        entries = 1 if self.scalar else self.model.tally[1] / max(1, self.model.rows)
        most = min(_MOST_ROWS_AT_ONCE, max(1, int(_MOST_NUMBERS_AT_ONCE / max(1, entries))))
        most = most if self.scalar else max(most, self.batch)
        if max(self.rows, count_rows(self.held_out)) <= most or self.averages:
            return most
        return sys.maxsize

    def chunks(self, columns: Columns) -> Iterator[dict[str, Array]]:
        """The rows in equal parts, each of which the program can take at once."""
        rows = count_rows(columns)
        size = -(-rows // -(-rows // self.rows_at_once)) if rows else 1
        return (taken(columns, slice(first, first + size)) for first in range(0, rows or 1, size))

    def check(self) -> None:
        """Refuse, now and not at some later step, rows on which the program cannot run."""
        parts = [part for part in (self.columns, self.held_out) if part] or [{}]
        for chunk in (chunk for part in parts if not self.scalar for chunk in self.chunks(part)):
            try:
                program = self.model.program(count_rows(chunk))
            except TooLarge as error:
                advice = "End with a mean over the rows, so that they can be taken in parts."
                raise InputError(f"on all {self.rows:,} rows: {error.message} {advice}") from None
            program.check_positions(self.point(self.start) | self.fixed | chunk)

    @np.errstate(all="ignore")
    def _mean(
        self,
        result: Result,
        weights: Vector,
        columns: Columns,
        direction: Array | None = None,
        whole: bool = False,
    ) -> Array:
        """A result over all of `columns`, as one flat array."""
        values, rows = self.packing.split(weights), count_rows(columns)
        along = () if direction is None else self.packing.split(direction)
        total: Any = 0.0
        for chunk in [columns] if whole or not columns else self.chunks(columns):
            size = count_rows(chunk)
            found = self.model.function(result, size, False)(values, [*chunk.values(), *along])
            found = (found[0], *found[1]) if result.endswith("gradient") else found
            several = isinstance(found, tuple)
            flat = np.array(found, float, ndmin=1) if self.packing.scalars or not several else (
                np.concatenate(found, axis=None)
            )  # fmt: skip
            total = flat if size == rows else total + flat * (size / rows)
        return np.asarray(total)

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
        model, split, floats = self.model, self.packing.split, isinstance(self.start, tuple)
        columns, batches, dropping = list(self.columns.values()), self.batches, model.dropping
        # An array's careful sweep costs far more, so it waits until the quick one gives nan.
        kind: Result = "gradient" if self.scalar else "quick gradient"
        doubtful = not self.scalar and model.branching
        precision = self.precision
        chunked = self.scalar and self.batch > _MOST_ROWS_AT_ONCE
        function = None if chunked else model.function(kind, self.batch, dropping, precision)

        def gradient(weights: Vector, step: int | None) -> tuple[float, Vector]:
            if step is None or function is None:
                rows = batches.at(step) if batches and step is not None else slice(self.judged)
                found = self._mean(
                    "quick gradient" if self.model.looping else "gradient",
                    weights,
                    taken(self.columns, rows),
                )
                return float(found[0]), self.vector(found[1:])
            others = columns
            if batches:
                rows = batches.at(step)
                others = [column.take(rows, 0) for column in columns]
            if dropping:
                others = [*others, *self.masks_at(step)]
            loss, slopes = function(split(weights, precision), others)
            if floats:
                return float(loss), tuple(map(float, slopes))
            flat = np.concatenate(slopes or [()], axis=None, dtype=precision)
            if doubtful and not math.isfinite(np.vdot(flat, flat)) and math.isfinite(loss):
                careful = model.function("gradient", self.batch, dropping)
                flat = np.concatenate(careful(split(weights), others)[1], axis=None)
                flat = flat.astype(precision, copy=False)
            return float(loss), flat

        return gradient

    def loss(self, weights: Vector) -> float:
        if self.scalar and not self.columns:
            return self.gradient(weights, 0)[0]
        return float(self._mean("loss", weights, self.whole)[0])

    def exact_gradient(self, weights: Vector) -> tuple[float, Array]:
        """Over all the rows, and right even far out on the tails of a hand-written log loss."""
        found = self._mean("exact gradient" if self._has_log else "gradient", weights, self.whole)
        return float(found[0]), found[1:]

    @cached_property
    def _has_log(self) -> bool:
        return any(node.op == "log" for node, _ in self.model.nodes)

    def hessian_times(self, weights: Vector, direction: Array) -> Array:
        """The second derivatives times a direction."""
        if not self.model.looping:
            return self.exact_hessian_times(weights, direction)
        # A loop would have to be written out to be swept twice, so its gradient is nudged.
        nudge = 1e-6 * max(1.0, np.abs(weights).max()) / np.abs(direction).max()
        ahead, behind = (self.gradient(weights + h * direction, None)[1] for h in (nudge, -nudge))
        return np.asarray(np.subtract(ahead, behind) / (2 * nudge))

    def exact_hessian_times(self, weights: Vector, direction: Array) -> Array:
        return self._mean("hessian times", weights, self.whole, direction)

    def slope_along(self, weights: Vector, direction: Array) -> float:
        """How fast the loss changes in a direction, by forward mode."""
        return float(self._mean("slope along", weights, self.whole, direction)[0])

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

    def trained(self, weights: Vector) -> dict[str, Value]:
        """All that `Model.inference` takes, but for the rows.

        Batch normalization takes its statistics from the training rows, so none is out of date.
        """
        inputs = self.point(weights) | self.fixed
        if not self.model.usual.statistics:
            return inputs
        columns = taken(self.columns, slice(min(self.measured, self.rows_at_once)))
        program = self.model.program(count_rows(columns))
        found = self.model.answering(program.rolled, program.statistics)(inputs | columns)
        return inputs | {f" statistic {k}": x for k, x in enumerate(found)}

    def answers(self, trained: Mapping[str, Value], columns: Columns, *names: str) -> list[Array]:
        """The values of the program's `names` on any rows, after training. "" is the loss.

        Those with an entry for each row are joined from the parts, and any other is averaged.
        """
        rows, parts = count_rows(columns), []
        for chunk in self.chunks(columns):
            program = self.model.inference(size := count_rows(chunk))
            nodes = tuple(program.names[name] if name else program.rolled.output for name in names)
            answer = self.model.answering(program.rolled, nodes, self.precision)
            found = answer({**trained, **chunk})
            parts.append(
                (size, [x.astype(float) if x.dtype == "f" else x for x in map(np.asarray, found)])
            )
        if len(parts) == 1:
            return list(parts[0][1])
        return [
            np.concatenate([found[k] for _, found in parts])
            if np.shape(parts[0][1][k])[:1] == (parts[0][0],)
            else np.sum([size / rows * found[k] for size, found in parts], axis=0)
            for k in range(len(names))
        ]

    def final_metrics(self, weights: Vector) -> dict[str, float]:
        """Any more, which cost too much to take along the way."""
        return {}

    def metrics(self, weights: Vector) -> dict[str, float]:
        """A program's `data_loss` leaves out its penalties. Its `output` is compared with `y`."""
        if not (self.dataset or self.held_out):
            return {"train_loss": self.loss(weights)} if self.columns or self.stochastic else {}
        names, trained, metrics = self.model.usual.names, self.trained(weights), {}
        wanted = ["data_loss" if "data_loss" in names else "", *{"output"} & names.keys()]
        for part, columns in (("train", self.whole), ("test", self.held_out)):
            if columns:
                columns = taken(columns, slice(self.measured))
                loss, *output = self.answers(trained, columns, *wanted)
                metrics[f"{part}_loss"] = float(loss.mean() if loss.ndim else loss)
                scored = (
                    score(self.dataset, output[0], columns["y"], self.model.gives_chances)
                    if output and "y" in self.model.usual.rolled.inputs
                    else {}
                )
                metrics |= {f"{part}_{name}": x for name, x in scored.items()}
        return metrics
