"""A user's table as a data set, with a sentence on everything that was decided along the way."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from backprop_tui.autodiff.graph import Array
from backprop_tui.data.dataset import Dataset, Positions, Rows, check_size, encode_labels, split
from backprop_tui.data.encoding import Cells, encode, encode_numbers, places_among, scaling
from backprop_tui.data.inputs import MOST_CLASSES, choose_inputs, listed, one_spelling, read_inputs
from backprop_tui.data.pixels import label_and_pixels, scaled_pixels
from backprop_tui.data.spec import ITSELF, Category, Data, Encoding, Number, Rules
from backprop_tui.data.tables.numeric import kept_total
from backprop_tui.errors import InputError, suggest
from backprop_tui.text import brief, count, printable

if TYPE_CHECKING:
    from backprop_tui.data.tables import Table

_FEW_VALUES = 20
_LEAST_TO_SPLIT = 12
_LARGEST_TRUTH_TABLE = 32
_ENOUGH_TO_CHOOSE_AND_SCORE = 500
"""With so many held-out rows, choosing the best step moves their score by under a point."""
_TOO_FEW_TO_HALVE = 25


def from_table(
    table: Table | None, data: Data, seed: int, saved: Encoding | None = None, linear: bool = False
) -> tuple[Dataset, list[str]]:
    """From `table`, or without one from `data.columns`. Encoded as `saved` was, if that fits.

    A `linear` model has one best fit, so it needs no rows to choose a step.
    """
    notices = list(table.notes) if table else []
    if data.picture:  # pixels are not used by name
        notices = [note for note in notices if "in a formula" not in note.lower()]
    target, columns, dates = _read(table, data, notices)
    respelled: list[str] = []
    for name, cells in columns.items():
        if cells.dtype == object:
            columns[name] = one_spelling(cells, data.rules, respelled)
    if target:
        answers, columns = _with_answers(target, columns, table, notices)
        classes, labels = _classes(target, answers, data, notices)
        tiny = data.rules > 1 and _needs_every_row(columns, len(labels))
    else:
        notices.append("Every column is a pixel, so there is no label: the target is the picture.")
        classes, labels = (), np.zeros(len(next(iter(columns.values()))), np.intp)
        tiny = len(labels) < _LEAST_TO_SPLIT
    tiny = tiny and data.held_out is None
    parts = _split(labels, 0 if tiny else data.share_held_out, data.rules, seed, linear)
    notices += _imbalance(classes, labels, parts.test) if classes else []
    if data.picture:
        numbers, categories = [Number(name) for name in columns], list[Category]()
    else:
        numbers, categories = choose_inputs(columns, dates, data.rules, notices)
    notices += [f"Read {listed(respelled)}."] if respelled else []

    raw = np.column_stack([np.empty((len(labels), 0)), *(columns[n.column] for n in numbers)])
    if data.picture:
        numbers = scaled_pixels(list(columns), raw, parts.train, notices)
    else:
        scaled = zip(numbers, _scaling(raw[parts.train]), strict=True)
        numbers = [replace(number, mean=mean, spread=spread) for number, (mean, spread) in scaled]
    if not target:
        units = numbers[0].mean, numbers[0].spread
    else:
        units = (0.0, 1.0) if classes else _scaling(answers[parts.train, None])[0]
    encoding = Encoding(
        target or ITSELF, tuple(numbers), data.features, tuple(categories), classes, units,
        data.picture,
    )  # fmt: skip
    if saved and _unscaled(saved) == _unscaled(encoding):
        encoding = saved
    inputs, units = encoding.inputs, encoding.units
    check_size(len(labels), len(inputs) + len(classes if target else inputs))
    x = y = encode(encoding, columns)
    if classes:
        y = encode_labels(labels, len(classes))
    elif target:
        y = answers[:, None] / units[1] - units[0] / units[1]
    axes = tuple(n.column for n in numbers) if len(numbers) <= 2 and not categories else ()
    places = np.where(np.isnan(raw), scaling(encoding)[0], raw) if axes else np.empty((len(x), 0))
    del raw
    train, validation, test = map(Rows(x, y, places).take, parts[:3])
    told = parts.told
    if tiny:
        told = f"{len(x)} rows are too few to hold any out, so no score here is of unseen rows."
    how = " Numbers are scaled to mean 0 and spread 1, by the training rows."
    notices.append(told + how if numbers and not data.picture else told)
    dataset = Dataset(
        train, test, inputs, encoding.target, classes, axes, partial(encode_numbers, encoding),
        data.picture or _image(inputs), units, encoding, validation, parts.only_scores,
    )  # fmt: skip
    return dataset, [printable(notice) for notice in notices]


def _with_answers(
    target: str, columns: dict[str, Cells], table: Table | None, notices: list[str]
) -> tuple[Cells, dict[str, Cells]]:
    """The target and the other columns, in the rows that have a target."""
    answers = columns.pop(target)
    known = answers != "" if answers.dtype == object else np.isfinite(answers)
    if not known.all():
        lost = f"{np.count_nonzero(~known):,} of {count(len(known), 'row')}"
        notices.append(f"Dropped {lost}, where {target} is missing.")
        answers, columns = answers[known], {name: cells[known] for name, cells in columns.items()}
    if table and answers.dtype != object:
        notices += kept_total([answers], table.lines[known])
    if len(answers) < 4:
        raise InputError(
            f"{target} has {count(len(answers), 'value')}. A network needs at least 4."
        )
    return answers, columns


class _Parts(NamedTuple):
    train: Positions
    validation: Positions
    test: Positions
    only_scores: bool = False

    @property
    def told(self) -> str:
        train, validation, test = map(len, self[:3])
        told = f"Shuffled {train + validation + test:,} rows: {train:,} train"
        if validation:
            told += f", {validation:,} choose the step to stop at (validation),"
        return f"{told} and {test:,} are held out."


def _split(groups: Positions, share: float, rules: Rules, seed: int, linear: bool) -> _Parts:
    """A few rows would flatter the step that they chose, so half of them choose and half score."""
    train, held = split(groups, share, seed)
    if rules < 3 or not 0 < len(held) < _ENOUGH_TO_CHOOSE_AND_SCORE:
        return _Parts(train, held[:0], held)
    if rules > 3 and (linear or len(held) <= _TOO_FEW_TO_HALVE):
        return _Parts(train, held[:0], held, only_scores=True)
    test, validation = split(groups[held], 0.5, seed)
    return _Parts(train, held[validation], held[test])


def _unscaled(encoding: Encoding) -> Encoding:
    """Without what a few more rows would change."""
    numbers = tuple(Number(number.column, dates=number.dates) for number in encoding.numbers)
    return replace(encoding, numbers=numbers, units=(0.0, 1.0))


def _read(
    table: Table | None, data: Data, notices: list[str]
) -> tuple[str, dict[str, Cells], dict[str, str]]:
    """The target's name; it and every other column that is not ignored; the patterns of dates.

    The name is "" for pictures that have no label.
    """
    names = table.names if table else tuple(data.columns)

    def find(key: str, name: str) -> str:
        found = table.find(name) if table else name if name in names else None
        if found is None:
            notes = table.notes if table else ()
            problem = f"{key}: there is no column {name!r}. {suggest(name, names)}"
            raise InputError(" ".join([problem, *notes]))
        return found

    if data.target is None and not data.picture:
        raise InputError(f"name the column to predict, with --target. {suggest('', names)}")
    target = None if data.target is None else find("target", data.target)
    ignored = {find("data.ignore", name) for name in data.ignore} - {target}
    kept = [name for name in names if name not in ignored]
    if table and target and not data.picture:
        answers = _cells(table, target)
        kept.remove(target)
        columns, dates = read_inputs(table, kept, data.rules, notices)
        return target, {target: answers} | columns, dates
    if table:
        columns = {name: _cells(table, name) for name in kept}
    elif len({len(column) for column in data.columns.values()}) > 1:
        raise InputError("data.columns: all must be equally long.")
    else:
        written = {name: np.array(data.columns[name]) for name in kept}
        columns = {name: np.where(np.isfinite(x), x, np.nan) for name, x in written.items()}
    if data.picture:
        target, pixels = label_and_pixels(columns, target, data.picture, notices)
        columns = {name: columns[name] for name in ([target, *pixels] if target else pixels)}
    return target or "", columns, {}


def _cells(table: Table, name: str) -> Cells:
    return table.numbers(name) if table.is_numeric(name) else table.texts(name)


def _needs_every_row(inputs: Mapping[str, Cells], rows: int) -> bool:
    """Whether it is a handful of rows, or a truth table, where no row follows from the others."""
    if not _LEAST_TO_SPLIT <= rows <= _LARGEST_TRUTH_TABLE:
        return rows < _LEAST_TO_SPLIT
    switches = all(len(set(cells)) == 2 for cells in inputs.values())
    return switches and len(set(zip(*inputs.values(), strict=True))) == rows == 2 ** len(inputs)


def _imbalance(classes: Sequence[str], labels: Positions, test: Positions) -> list[str]:
    """What would make a high accuracy mean less than it seems to."""
    sizes, held = (np.bincount(part, minlength=len(classes)) for part in (labels, labels[test]))
    notices, share = [], sizes.max() / len(labels)
    if share >= 0.8:
        notices.append(
            f"Always answering {listed([classes[int(sizes.argmax())]])} is {share:.1%} right, "
            "so judge it by the confusion view, and not by accuracy."
        )
    if len(test) and (unseen := [classes[k] for k in np.flatnonzero(held == 0).tolist()]):
        notices.append(f"Too rare to have a row held out, and so not tested: {listed(unseen)}.")
    return notices


def _levels(cells: Cells) -> tuple[list[Any], Positions]:
    """The distinct values in order, and each row's place among them."""
    if cells.dtype != object:
        values, codes = np.unique(cells, return_inverse=True)
        return values.tolist(), codes
    texts = sorted(set(cells))
    return texts, places_among(cells, texts)


def _look_like_labels(values: Sequence[float], sizes: Positions) -> bool:
    """Two values; a few whole numbers that recur; or 0, 1, 2, … about equally often."""
    if len(values) <= 2:
        return True
    if any(value != round(value) for value in values[:101]) or sizes.mean() < 4:
        return False
    numbered = values[0] == 0 and values[-1] == len(values) - 1 < 100
    return len(values) <= _FEW_VALUES or (numbered and 2 * sizes.min() >= sizes.max())


def _classes(
    target: str, answers: Cells, data: Data, notices: list[str]
) -> tuple[tuple[str, ...], Positions]:
    """The names of the classes and each row's; none and all zeros if the target is a number."""
    values, labels = _levels(answers)
    worded = answers.dtype == object
    if len(values) < 2:
        raise InputError(f"{target} is the same in every row. Choose another target.")
    if worded and data.task == "numbers":
        raise InputError(f"data.task: {target} holds text, so it cannot be fitted as numbers.")
    labeled = worded or _look_like_labels(values, np.bincount(labels))
    if data.task == "numbers" or not (labeled or data.task):
        span = f"from {brief(values[0])} to {brief(values[-1])}"
        notices.append(f"{target} is a number to fit, {span}.")
        return (), np.zeros(len(answers), dtype=np.intp)
    if len(values) > MOST_CLASSES or len(values) == len(answers) > _FEW_VALUES:
        raise InputError(
            f"{target} has {len(values):,} different values in {count(len(answers), 'row')}. "
            f"Classes must recur, and the limit is {MOST_CLASSES:,}. Choose another target."
        )
    classes = tuple(value if worded else f"{value:.15g}" for value in values)
    guessed = not worded and not data.task and len(classes) > 2
    notices.append(
        f"{target} has {len(classes):,} classes: {listed(classes, 10)}."
        + (" To fit it as a number, set data.task=numbers." if guessed else "")
    )
    return classes, labels


def _scaling(rows: Array) -> list[tuple[float, float]]:
    """The mean and the spread of each column, without its gaps. No spread counts as 1."""
    known = ~np.isnan(rows)
    number = np.maximum(1, known.sum(0))
    shrunk = np.where(known, rows, 0)
    unit = np.abs(shrunk).max(0, initial=1e-300)  # so that no square overflows
    shrunk /= unit
    mean = shrunk.sum(0) / number
    shrunk -= mean
    spread = np.sqrt(np.square(shrunk, out=shrunk).sum(0, where=known) / number)
    spread = np.where(spread > 1e-12, spread * unit, 1.0)
    return list(zip((mean * unit).tolist(), spread.tolist(), strict=True))


def _image(names: Sequence[str]) -> tuple[int, int] | None:
    """Columns such as pixel0 to pixel63 are a square picture."""
    side = math.isqrt(len(names))
    alike = len({re.sub(r"\d+", "", name) for name in names}) == 1
    return (side, side) if alike and side >= 6 and side * side == len(names) else None
