"""A trained model's answers for new rows, in the target's own labels or units."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from backprop_tui.autodiff.graph import Array
from backprop_tui.data.new_rows import Given, NewRows
from backprop_tui.data.spec import Category, Number
from backprop_tui.errors import InputError
from backprop_tui.scenario.trained import Trained
from backprop_tui.text import count, dimensions
from backprop_tui.training.fit import find_fit
from backprop_tui.training.model import Model
from backprop_tui.training.problem import Problem, taken

_MOST_NUMBERS_AT_ONCE = 2_000_000


class Predictions(NamedTuple):
    target: str
    numbers: Array
    """For each row the answer, or with `classes` the chance of each. NaN where there is none."""
    classes: tuple[str, ...]
    lines: list[int]
    """Each row's line in its file."""
    notices: list[str]

    @property
    def answers(self) -> Array:
        """The numbers, or the likeliest class of each row: None where there is no answer."""
        if not self.classes:
            return self.numbers
        known = ~np.isnan(self.numbers).any(1)
        return np.array([*self.classes, None])[np.where(known, self.numbers.argmax(1), -1)]


class _Answering(NamedTuple):
    reads: list[str]
    target: str | None
    """The column that the answer is compared with, if it is compared with one as it is."""
    answer: Callable[[Mapping[str, Array], int], Array]
    """From those columns, and their number of rows."""
    chances: bool
    """Whether an answer for classes is a chance already, and no score."""


def _filler(model: Model, rows: int) -> dict[str, Array]:
    """Columns to stand in for those that are not read. 0 and 1 also serve as positions."""
    random = np.random.default_rng(0)
    return {k: random.random((rows, *shape)).round() for k, shape in model.columns.items()}


def _by_output(trained: Trained) -> _Answering:
    model = trained.model

    def answer(columns: Mapping[str, Array], rows: int) -> Array:
        program = model.inference(rows)
        function = model.answering(program.rolled, (program.names["output"],))
        found = np.asarray(function({**trained.values, **columns})[0], float)
        if found.shape[:1] != (rows,) and not model.scalar:
            shape = dimensions(found.shape)
            raise InputError(f"output is {shape} for {count(rows, 'row')}, not one for each.")
        return found + np.zeros(rows) if model.scalar else found

    graph, at = model.usual.rolled, model.usual.names["output"]
    read = graph.sources([at])
    reads = [name for name in model.columns if graph.inputs.get(name) in read]
    # A softmax subtracts from its scores too, which is no comparison with a label.
    several = math.prod(graph.nodes[at].shape[1:]) > 1
    softmax = several and any(graph.nodes[i].op == "exp" for i in graph.dependents([at]))
    return _Answering(reads, None, answer, model.gives_chances and not softmax)


@np.errstate(all="ignore")
def _answering(trained: Trained) -> _Answering:
    """The program's `output`, or else whatever its loss compares with a column."""
    model = trained.model
    if not model.columns:
        raise InputError("this formula reads no rows, so it has nothing to predict.")
    named = _by_output(trained) if "output" in model.usual.names else None
    if named and trained.encoding and trained.encoding.target:
        return named
    problem = Problem(model, _filler(model, max(16, model.rows)))
    fit, weights = find_fit(problem), problem.vector(model.packing.pack(trained.values))
    if not fit or fit.target not in model.columns or fit.target in fit.features:
        if named:
            return named
        raise InputError("the program does not say which value is its answer. Name that output.")

    def answer(columns: Mapping[str, Array], rows: int) -> Array:
        return fit.compare(weights, _filler(model, rows) | dict(columns))[0]

    if not named:
        return _Answering(list(fit.features), fit.target, answer, True)
    output, compared = (how(problem.columns, problem.rows) for how in (named.answer, answer))
    for chances, values in ((True, output), (False, 1 / (1 + np.exp(-output)))):
        if values.size == compared.size and np.allclose(values.ravel(), compared, equal_nan=True):
            return named._replace(target=fit.target, chances=chances)
    return named


def _each_alone(model: Model, how: _Answering, columns: Mapping[str, Array], rows: int) -> Array:
    """Refuse answers that change when other rows are put around these."""
    found = how.answer(columns, rows)
    if not (model.scalar or model.averages):
        others = _filler(model, 8)
        among = {k: np.concatenate([others[k], x, 1 - others[k]]) for k, x in columns.items()}
        if not np.allclose(how.answer(among, rows + 16)[8:-8], found, 1e-6, equal_nan=True):
            raise InputError(
                "a row's answer depends on the other rows, as with a mean over them, so new rows "
                "would not be treated as in training. For that, scale with batch_norm."
            )
    return found


@np.errstate(all="ignore")
def _in_parts(trained: Trained, how: _Answering, columns: Mapping[str, Array], rows: int) -> Array:
    entries = 1 if trained.model.scalar else trained.model.tally[1] // max(1, trained.model.rows)
    size = max(1, _MOST_NUMBERS_AT_ONCE // max(1, entries))
    parts = (
        _each_alone(trained.model, how, taken(columns, slice(at, at + size)), min(size, rows - at))
        for at in range(0, rows, size)
    )
    found = np.concatenate(list(parts))
    return found.reshape(rows) if found.size == rows else found


@np.errstate(all="ignore")
def _chances(scores: Array, given: bool) -> Array:
    """A column for each class. One number a row is the second class's."""
    if scores.ndim == 1:
        second = scores if given else 1 / (1 + np.exp(-scores))
        return np.column_stack([1 - second, second])
    if given or ((scores >= 0).all() and np.allclose(scores.sum(1), 1)):
        return scores
    shares = np.exp(scores - scores.max(1, keepdims=True))
    return np.asarray(shares / shares.sum(1, keepdims=True))


def predict(trained: Trained, given: Given) -> Predictions:
    if trained.encoding and trained.encoding.alphabet:
        raise InputError("this is a model of text, which has no rows to answer. Use sample.")
    how, encoding = _answering(trained), trained.encoding
    if encoding and encoding.target:
        if "y" in how.reads:
            raise InputError("output depends on the target y, which new rows do not have.")
        wanted = [n.column for n in encoding.numbers] + [c.column for c in encoding.categories]
        others = [encoding.target, *trained.data.ignore]
        advice = " To do without a column, name it in data.ignore and train again."
        optional = len(wanted) > 1 and not (trained.data.kind or encoding.picture)
        rows = NewRows(given, wanted, others, trained.data.rules, advice * optional)
        columns = {"X": rows.inputs(encoding)}
        target, classes, units = encoding.target, encoding.classes, encoding.units
    else:
        readings = {
            name: trained.readings.get(name, Number(name)) for name in trained.model.columns
        }
        aim = readings.get(how.target or "", Number("output"))
        wanted = [readings[name].column for name in how.reads]
        rows = NewRows(given, wanted, [aim.column], trained.data.rules)
        columns = {k: rows.column(readings[k], trained.model.columns[k]) for k in how.reads}
        for shift in encoding.numbers if encoding else ():
            if shift.column in columns:
                columns[shift.column] = (columns[shift.column] - shift.mean) / shift.spread
        classes = aim.values if isinstance(aim, Category) else ()
        target, units = aim.column if classes or how.chances else "output", (0.0, 1.0)
    gaps = np.zeros(rows.table.rows, bool)
    for x in columns.values():
        gaps |= np.isnan(x).reshape(len(x), -1).any(1)
    columns = {name: np.nan_to_num(x) for name, x in columns.items()}
    found = _in_parts(trained, how, columns, rows.table.rows)
    found[gaps] = np.nan
    if classes and found.shape[1:] in ((len(classes),), () if len(classes) == 2 else None):
        found = _chances(found, how.chances)
    elif classes or (found.ndim > 1 and not (encoding and encoding.copies)):
        target, classes = "output", ()
    else:
        found = units[0] + units[1] * found
    found, lines = rows.aligned(found)
    return Predictions(target, found, classes, lines, rows.notices)
