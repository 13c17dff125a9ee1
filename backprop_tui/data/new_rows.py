"""New rows for a trained model, read as the table that it was trained on was."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from backprop_tui.autodiff.graph import Array, Shape
from backprop_tui.data.dataset import check_size
from backprop_tui.data.encoding import Cells, encode, places_among
from backprop_tui.data.inputs import listed
from backprop_tui.data.spec import Category, Encoding, Number, Reading, Rules
from backprop_tui.data.tables import Table, read_table
from backprop_tui.data.tables.cells import SEPARATOR
from backprop_tui.data.tables.numeric import hours
from backprop_tui.data.tables.table import Column, on_lines, quote
from backprop_tui.errors import InputError
from backprop_tui.text import brief, count, dimensions

Given: TypeAlias = str | PathLike[str] | Mapping[str, Any] | Sequence[Any] | Array
"""A file; columns by name; a dictionary for each row; or a matrix, in the order of training."""

_UNNAMED = re.compile(r"column (\d+)")
_FAR = 10
"""So many spreads from the mean, a number is more likely in another unit than a rare case."""


class NewRows:
    """Its `notices` say what was skipped, filled in or never seen."""

    def __init__(
        self,
        given: Given,
        wanted: Sequence[str],
        others: Iterable[str],
        rules: Rules,
        advice: str = "",
    ) -> None:
        """`wanted` are the columns that the model reads, and `others` those that it does not.

        `advice` ends the refusal of rows that lack a column.
        """
        self._arrays: dict[str, Any] = {}
        if isinstance(given, str | PathLike):
            self.table = _named(read_table(Path(given), rules=max(rules, 2)), wanted, others)
        else:
            self._arrays = _columns(given, wanted)
            rows = len(next(iter(self._arrays.values())))
            self.table = _table(dict.fromkeys(self._arrays, ""), rows)
        self.notices = [note for note in self.table.notes if "in a formula" not in note.lower()]
        if missing := [name for name in wanted if self.table.find(name) is None]:
            raise InputError(
                f"{self.table.source}: the model needs the {'columns' if missing[1:] else 'column'}"
                f" {listed(missing)}, and these rows have {listed(self.table.names, 12)}."
                f"{advice}"
            )

    def _where(self, rows: Any) -> str:
        """`2 rows (lines 3, 9)`. Rows that come from no file count from 0, as in Python."""
        places = on_lines(self.table.lines[rows].tolist())
        places = places.replace("line", "row") if self._arrays else places
        return f"{count(int(np.count_nonzero(rows)), 'row')} ({places})"

    def aligned(self, answers: Array) -> tuple[Array, list[int]]:
        """The answers and their lines, with NaN for each row among them that holds no data."""
        lines, passed = self.table.lines, list(self.table.passed)
        if passed:
            rows = f"{count(len(passed), 'row')} ({on_lines(passed)})"
            self.notices.append(f"There is no input in {rows}, and so no answer.")
        at = lines.searchsorted(passed)
        return np.insert(answers, at, np.nan, axis=0), np.insert(lines, at, passed).tolist()

    def cells(self, reading: Reading) -> Cells:
        table, name = self.table, self.table.find(reading.column) or ""
        if self._arrays:
            values = self._arrays[name]
            if (
                isinstance(reading, Number)
                and reading.dates is None
                and values.dtype.kind in "fiub"
            ):
                return self._finite(name, values.astype(float))
            table = _table({name: SEPARATOR.join(map(_written, values.tolist()))}, len(values))
        if isinstance(reading, Category):
            return table.texts(name)
        if reading.dates is None:
            return self._finite(name, table.numbers(name))
        # 03/04 is read as in training, but a spreadsheet may have rewritten all the dates.
        patterns = table.date_patterns(name)
        rewritten = len(patterns) == 1 and bool(patterns[0]) == bool(reading.dates)
        return table.dates(name, patterns[0] if rewritten else reading.dates)

    def _finite(self, name: str, numbers: Array) -> Array:
        if (endless := np.isinf(numbers).reshape(len(numbers), -1).any(1)).any():
            raise InputError(f"{quote(name)} is infinite in {self._where(endless)}. Correct that.")
        return numbers

    def _unseen(self, category: Category, cells: Cells, outcome: str) -> None:
        if (rows := places_among(cells, category.values) < 0).any():
            values = [value or "an empty cell" for value in dict.fromkeys(cells[rows])]
            known = listed([value for value in category.values if value])
            self.notices.append(
                f"Training never saw {listed(values)} in {quote(category.column)}, so in "
                f"{self._where(rows)} {outcome}. It knows {known}."
            )

    def inputs(self, encoding: Encoding) -> Array:
        """A network's `X`. As in training, a missing number is the mean. An empty row is NaN."""
        check_size(self.table.rows, len(encoding.inputs))
        readings: list[Reading] = [*encoding.numbers, *encoding.categories]
        columns = {reading.column: self.cells(reading) for reading in readings}
        if any(cells.ndim > 1 for cells in columns.values()):
            raise InputError("rows: each column must have one value for each row.")
        blank = [x == "" if x.dtype == object else np.isnan(x) for x in columns.values()]
        if (empty := np.all(blank, axis=0)).any():
            self.notices.append(f"There is no input in {self._where(empty)}, and so no answer.")
        for category in encoding.categories:
            cells = np.where(empty, category.values[0], columns[category.column])
            self._unseen(category, cells, "that column is left out")
        self._check_numbers(encoding, columns, ~empty)
        inputs = encode(encoding, columns)
        inputs[empty] = np.nan
        return inputs

    def _check_numbers(self, encoding: Encoding, columns: Mapping[str, Cells], used: Any) -> None:
        numbers = {number: columns[number.column] for number in encoding.numbers}
        gaps = {number.column: np.isnan(x) & used for number, x in numbers.items()}
        if encoding.picture:
            self._tell(gaps, "{names}: a pixel is missing in {rows}, and is taken as blank.")
            self._compare_pixels(encoding.numbers[0], list(numbers.values()))
            return
        self._tell(gaps, "{names}: a number is missing in {rows}, and is the training rows' mean.")
        far = {n.column: np.abs(x - n.mean) > _FAR * n.spread for n, x in numbers.items()}
        self._tell(
            far,
            f"{{names}}: in {{rows}}, a number is over {_FAR} spreads from the training rows' "
            "mean, so the answer is a guess. Check its unit.",
        )

    def _compare_pixels(self, scale: Number, pixels: Sequence[Array]) -> None:
        """Pixels from 0 to 1 would all look blank to a model of pixels from 0 to 255."""
        low, high = float(np.fmin.reduce(pixels, None)), float(np.fmax.reduce(pixels, None))
        if 0 < high - low < scale.spread / 8 or high - low > 1.5 * scale.spread:
            self.notices.append(
                f"These pixels run from {brief(low)} to {brief(high)}, and those of training from "
                f"{brief(scale.mean)} to {brief(scale.mean + scale.spread)}. Check their scale."
            )

    def _tell(self, marked: Mapping[str, Any], sentence: str) -> None:
        if names := [name for name, rows in marked.items() if rows.any()]:
            rows = np.any([marked[name] for name in names], axis=0)
            self.notices.append(sentence.format(names=listed(names), rows=self._where(rows)))

    def column(self, reading: Reading, shape: Shape) -> Array:
        """A formula's column, with NaN in the rows that have no number for it."""
        cells = self.cells(reading)
        if isinstance(reading, Category):
            self._unseen(reading, cells, "there is no answer")
            places = places_among(cells, reading.values)
            return np.where(places < 0, np.nan, places)
        if cells.shape[1:] != shape:
            has, needs = dimensions(cells.shape[1:]), dimensions(shape)
            raise InputError(f"each row of {reading.column} is {has}, and must be {needs}.")
        gaps = np.isnan(cells).reshape(len(cells), -1).any(1)
        self._tell({reading.column: gaps}, "{names} is missing in {rows}, so there is no answer.")
        return hours(cells) if reading.dates == "" else cells


def _named(table: Table, wanted: Sequence[str], others: Iterable[str]) -> Table:
    """Without a header, a column is known by its place, which a missing target shifts."""
    unnamed = all(map(_UNNAMED.fullmatch, table.names))
    places = {name: int(m[1]) for name in (*wanted, *others) if (m := _UNNAMED.fullmatch(name))}
    if not places.keys() >= set(wanted):
        if unnamed:
            raise InputError(
                f"{table.source} has no header, so its columns cannot be told apart. "
                f"Put a line above them with their names: {listed(wanted, 12)}."
            )
        return table
    width, target = max(places.values()), places.get(next(iter(others), ""), 0)
    if not unnamed or len(table.names) >= width:
        return table
    kept = [place for place in range(1, width + 1) if place != target]
    names = kept if len(table.names) == len(kept) else sorted(map(places.__getitem__, wanted))
    if len(table.names) != len(names):
        raise InputError(
            f"{table.source} has {count(len(table.names), 'column')} and no header. Give it the "
            f"{width:,} of the training table, with or without the target."
        )
    columns = {f"column {k}": c for k, c in zip(names, table.columns.values(), strict=True)}
    note = "Found no header, so the columns are those of the training table, less the target."
    notes = (note, *(other for other in table.notes if "no header" not in other))
    return replace(table, columns=columns, notes=notes)


def _columns(given: Any, wanted: Sequence[str]) -> dict[str, Any]:
    try:
        if not hasattr(given, "keys") and len(given) and hasattr(given[0], "keys"):
            names = dict.fromkeys(name for row in given for name in row)
            given = {name: [row.get(name) for row in given] for name in names}
        if hasattr(given, "keys"):  # a data frame is no Mapping
            columns = {str(name): _array(given[name]) for name in given.keys()}  # noqa: SIM118
        elif len(wanted) == 1:
            matrix = _array(given)
            columns = {wanted[0]: matrix[:, 0] if matrix.shape[1:] == (1,) else matrix}
        else:
            columns = dict(zip(wanted, np.atleast_2d(np.asarray(given, float)).T, strict=True))
    except (TypeError, ValueError):
        raise InputError(
            "rows: give a file, columns by name, a dictionary for each row, or a matrix of "
            f"numbers with {count(len(wanted), 'column')}: {listed(wanted)}."
        ) from None
    if len(lengths := {len(column) for column in columns.values()}) != 1 or 0 in lengths:
        raise InputError("rows: the columns must be equally long, and not empty.")
    return columns


def _array(values: Any) -> Any:
    """NumPy would turn the numbers of a mixed list into text, and 1 into 1.0."""
    array = np.atleast_1d(np.asarray(values))
    if array.dtype.kind == "M":
        return array.astype("datetime64[s]")
    return np.atleast_1d(np.asarray(values, object)) if array.dtype.kind in "US" else array


def _written(value: object) -> str:
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    return "" if value is None else str(value).replace(SEPARATOR, " ")


def _table(cells: Mapping[str, str], rows: int) -> Table:
    columns = {name: Column(place, (text,)) for place, (name, text) in enumerate(cells.items())}
    return Table("rows", columns, np.arange(rows, dtype=np.uint32), (), True, ())
