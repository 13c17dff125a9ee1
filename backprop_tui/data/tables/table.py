"""A table's columns, as numbers or as text. A column is judged only when it is asked for."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cache, cached_property
from itertools import chain, islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from backprop_tui.data.tables.cells import (
    MISSING,
    SEPARATOR,
    Floats,
    Kind,
    is_word,
    read_cell,
    read_cells,
    tidy,
)
from backprop_tui.data.tables.dates import date_patterns, years
from backprop_tui.errors import InputError, suggest
from backprop_tui.text import count, printable
from backprop_tui.waiting import go_on

TRUTH = {"true": 1.0, "false": 0.0, "yes": 1.0, "no": 0.0, "": np.nan}
_MOST_CATEGORIES = 12
_LEAST_CODES = 3
_PIECE = 60_000
"""The characters that are read at once, or so."""
_EIGHT_DIGITS = re.compile(r"\d{8}|")


class Ragged(NamedTuple):
    """A row with more or fewer cells than the header."""

    row: int
    cells: int
    expected: int
    trusted: int
    """How many of its first cells are surely in the right column."""
    text: str


class _Reading(NamedTuple):
    kinds: NDArray[np.uint8]
    values: Floats
    units: set[str]
    counts: list[int]
    """How many cells there are of each kind."""


@dataclass(frozen=True)
class Column:
    position: int
    pieces: tuple[str, ...]
    """The cells as written, many to a string."""

    def cells(self) -> Iterator[str]:
        return chain.from_iterable(piece.split(SEPARATOR) for piece in self.pieces)

    @cached_property
    def reading(self) -> _Reading:
        """What the cells say."""
        # A wide table's pieces are short, and each call has a cost of its own.
        parts, stride = [], max(1, _PIECE // (len(self.pieces[0]) + 100))
        for first in range(0, len(self.pieces), stride):
            parts.append(read_cells(SEPARATOR.join(self.pieces[first : first + stride])))
            go_on(min(1.0, (first + stride) / len(self.pieces)))
        kinds, values, units = zip(*parts, strict=True)
        joined, numbers = np.concatenate(kinds), np.concatenate(values)
        counts = [int(np.count_nonzero(joined == kind.value)) for kind in Kind]
        numbers.flags.writeable = False  # so that they can be handed out with no copy
        return _Reading(joined, numbers, set().union(*units), counts)

    @cached_property
    def is_numeric(self) -> bool:
        """Mostly numbers. A few levels such as 2, 3, 4 and "5more" are categories instead."""
        samples = (piece.partition(SEPARATOR)[0] for piece in self.pieces)
        if len(self.pieces) > 8 and all(map(is_word, samples)):
            return False  # spares reading a million names or dates
        counts = self.reading.counts
        numbers, words = sum(counts[: Kind.MISSING]), counts[Kind.WORD]
        if numbers <= words:
            return False
        return words < max(3, numbers / 10) or len(set(self.cells())) > _MOST_CATEGORIES

    @property
    def decimal_marks(self) -> set[Kind]:
        """Those that some number here proves."""
        return {kind for kind in (Kind.POINT, Kind.COMMA) if self.reading.counts[kind]}


@dataclass(frozen=True, eq=False)
class Table:
    source: str
    """The file's name, for messages."""
    columns: Mapping[str, Column]
    lines: NDArray[np.uint32]
    """Each row's line in the file."""
    ragged: tuple[Ragged, ...]
    comma_separated: bool
    notes: tuple[str, ...]
    """Sentences on what was skipped or assumed in reading the file."""
    passed: Sequence[int] = ()
    """The lines of rows with no data, between the header and the last row."""

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self.columns)

    @property
    def rows(self) -> int:
        return len(self.lines)

    def find(self, name: str) -> str | None:
        """The column that `name` means: `trip_miles` finds "Trip Miles", and "Trip miles (mi)"."""
        if name in self.columns:
            return name
        for spellings in self._spellings:
            match spellings.get(_key(name), []):
                case [only]:
                    return only
                case [first, second, *_]:
                    raise InputError(
                        f"{self.source}: {quote(name)} could mean the column {quote(first)} "
                        f"or {quote(second)}. Rename one of them."
                    )
        return None

    def is_numeric(self, column: str) -> bool:
        """Whether it is meant as numbers. If so, `numbers` refuses any stray word in it."""
        return self.column(column).is_numeric

    def numbers(self, column: str) -> Floats:
        """The values, with NaN where one is missing. 12% is 0.12; yes and true are 1."""
        self.refuse_ragged([column])
        return self.padded_numbers(column)

    def texts(self, column: str) -> NDArray[np.object_]:
        """The cells as `str`, tidied, with "" where one is missing."""
        self.refuse_ragged([column])
        return self.padded_texts(column)

    def has_codes(self, column: str) -> bool:
        """Whether words among its whole numbers are no slips: 5013 and AB 4, or 1, 2 and 3+."""
        counts = self.column(column).reading.counts
        if not counts[Kind.WORD] or any(counts[Kind.POINT : Kind.MISSING]):
            return False
        texts = set(self.padded_texts(column)) - {""}
        return len(texts) <= _MOST_CATEGORIES or sum(map(is_word, texts)) >= _LEAST_CODES

    def date_patterns(self, column: str) -> list[str]:
        """None if it is not all dates, and several if it is not clear which part is the day."""
        found = self.column(column)
        # 20200131 is a date, and 2020.01 is not.
        if found.is_numeric and not all(map(_EIGHT_DIGITS.fullmatch, map(_text, found.cells()))):
            return []
        return date_patterns(map(_text, found.cells()))

    def date_trouble(self, column: str) -> str | None:
        """Why a column that starts with dates does not have exactly one of `date_patterns`."""
        first = islice(filter(None, map(_text, self.column(column).cells())), 5)
        if self.is_numeric(column) or not (likely := date_patterns(first)):
            return None
        texts = self.padded_texts(column)
        patterns = self.date_patterns(column)
        readings = np.array([years(texts.tolist(), pattern) for pattern in patterns or likely])
        if patterns:
            row, problem = np.argmax(np.ptp(readings, axis=0) > 0), "could be more than one date"
        else:
            unread = np.isnan(readings) & (texts != "")
            row, problem = unread.argmax(1).max(), "is not a date like those above"
        where = f"{quote(texts[row])} on line {self.lines[row]:,}"
        return f"{where} {problem}. Write the dates as 2024-12-31."

    def dates(self, column: str, pattern: str) -> Floats:
        """As years with a fraction, with NaN where one is missing."""
        texts = self.texts(column)
        values = years(texts.tolist(), pattern)
        if (unread := np.isnan(values) & (texts != "")).any():
            example = date(2024, 12, 31).strftime(pattern).replace(" ", "-") or "23:59"
            raise self._refusal(column, int(unread.argmax()), f"is not a date such as {example}.")
        return values

    @cached_property
    def _spellings(self) -> list[dict[str, list[str]]]:
        """Names by their letters and digits: first whole, then without what is in brackets."""
        spellings: list[dict[str, list[str]]] = [{}, {}]
        for name in self.columns:
            for known, form in zip(spellings, (name, re.split(r"[(\[]", name)[0]), strict=True):
                if key := _key(form):
                    known.setdefault(key, []).append(name)
        return spellings

    @cached_property
    def _decimal_marks(self) -> set[Kind]:
        numeric = (column for column in self.columns.values() if column.is_numeric)
        return {mark for column in numeric for mark in column.decimal_marks}

    def column(self, name: str) -> Column:
        if (found := self.find(name)) is None:
            raise InputError(
                f"{self.source} has no column {quote(name)}. {suggest(name, self.names)}"
            )
        return self.columns[found]

    def padded_texts(self, name: str) -> NDArray[np.object_]:
        """As `texts`, but a ragged row is not refused: what it lacks is missing."""
        return np.fromiter(map(cache(_text), self.column(name).cells()), object, self.rows)

    def padded_numbers(self, name: str) -> Floats:
        """As `numbers`, but a ragged row is not refused: what it lacks is missing."""
        column = self.column(name)
        kinds, values, units, counts = column.reading
        if counts[Kind.WORD]:
            if not sum(counts[: Kind.MISSING]):
                texts = [text.lower() for text in self.padded_texts(name)]
                if TRUTH.keys() >= set(texts):
                    return np.array([TRUTH[text] for text in texts])
            fix = "Correct it, or empty the cell to leave the row out."
            if not column.is_numeric:
                fix = "Use a column of plain numbers, of dates or of two labels."
            raise self._refusal(name, int(np.argmax(kinds == Kind.WORD)), f"is not a number. {fix}")
        self._refuse_mixed_units(name, units)
        for unsure, mark in (
            (Kind.POINT_OR_THOUSANDS, Kind.POINT),
            (Kind.COMMA_OR_THOUSANDS, Kind.COMMA),
        ):
            if counts[unsure] and self._decimal_mark(name, unsure) != mark:
                values = values.copy()
                values[kinds == unsure] = np.rint(values[kinds == unsure] * 1000)
        return values / 100 if "%" in units else values

    def _decimal_mark(self, name: str, unsure: Kind) -> Kind:
        """The column's own numbers settle it; failing that, those of the other columns."""
        column = self.column(name)
        marks = column.decimal_marks or self._decimal_marks
        if len(marks) == 1:
            return next(iter(marks))
        kinds, values, _, counts = column.reading
        if self.comma_separated and not marks and not counts[Kind.COMMA_OR_THOUSANDS]:
            return Kind.POINT
        row = int(np.argmax(kinds == unsure))
        small, large = f"{values[row]:.3f}", f"{values[row] * 1000:.0f}"
        padded = f"{small}0" if unsure == Kind.POINT_OR_THOUSANDS else f"{small}0".replace(".", ",")
        fix = f"If it has decimals, write it as {padded}; if not, remove the thousands separators."
        if column.decimal_marks:
            fix = "The column has both decimal points and decimal commas: use only one."
        raise self._refusal(name, row, f"could be {small} or {large}. {fix}")

    def _refuse_mixed_units(self, name: str, units: set[str]) -> None:
        """A currency sign on only some cells is harmless. 5 beside 5% or $5 beside €5 is not."""
        if len(units if "%" in units else units - {""}) < 2:
            return
        first: dict[str, str] = {}
        for row, text in enumerate(self.column(name).cells()):
            cell = read_cell(text)
            if abs(cell.value) > 0 and (cell.unit or "%" in units):
                first.setdefault(cell.unit, text)
                if len(first) > 1:
                    other = quote(next(iter(first.values())))
                    problem = f"is not in the unit of {other} above. Write them all the same way."
                    raise self._refusal(name, row, problem)

    def refuse_ragged(self, names: Iterable[str], short_ones_too: bool = True) -> None:
        last = max((self.column(name).position for name in names), default=-1)
        for row, cells, expected, trusted, text in self.ragged:
            if last >= trusted and (cells > expected or short_ones_too or cells > last):
                fix = "Put quotes around any value that has the separator in it."
                if cells < expected:
                    fix = "Add a separator for each missing value, to show which it is."
                raise InputError(
                    f"{self.source}, line {self.lines[row]:,}: {quote(text)} has "
                    f"{count(cells, 'cell')}, but the table has {count(expected, 'column')}. {fix}"
                )

    def _refusal(self, name: str, row: int, problem: str) -> InputError:
        text = next(islice(self.column(name).cells(), row, None))
        return InputError(
            f"{self.source}, line {self.lines[row]:,}, column {quote(name)}: "
            f"{quote(text)} {problem}"
        )


def on_lines(lines: Sequence[int]) -> str:
    """`line 4`, `lines 4, 9, 12, …`."""
    listed = ", ".join(map(str, lines[:5])) + (", …" if len(lines) > 5 else "")
    return f"line {listed}" if len(lines) == 1 else f"lines {listed}"


def _text(cell: str) -> str:
    return "" if (text := tidy(cell)).lower() in MISSING else text


def _key(name: str) -> str:
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", name).casefold()))


def quote(text: str) -> str:
    text = printable(tidy(text))
    return f'"{text}"' if len(text) <= 60 else f'"{text[:59]}…"'
