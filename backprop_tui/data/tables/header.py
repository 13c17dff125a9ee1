"""Which of a table's first rows is its header, and which are a preamble."""

import re
from itertools import pairwise
from typing import NamedTuple

from backprop_tui.data.tables.cells import tidy
from backprop_tui.data.tables.units import UNITS

_NAME = re.compile(
    r"(?![+-]?inf(?:inity)?$|.*(?:\d\d\.\d|\d\.\d\d)$).*(?:[^\W\d_]|[%$€£#])", re.IGNORECASE
)
_LONGEST_PREAMBLE = 5
_LONGEST_TITLE = 40
_LONG_COUNT = 25
"""A first row that counts from 0 for so many cells is a header, even above whole numbers."""
_YEAR = re.compile(r"(?:1[89]|2[01])\d\d")


class Row(NamedTuple):
    line: int
    cells: list[str]
    numbers: set[int]
    words: set[int]
    filled: set[int]


def after_preamble(rows: list[Row], width: int) -> int:
    """Where the table begins, below lines that are all narrower. `width` is its filled cells."""
    widest = 0
    for index, row in enumerate(rows[:-1]):
        if len(row.filled) > widest and len(row.filled) >= max(3, width - 1):
            # Without names here, a narrow row of names above is a header that its rows overflow.
            named = not row.numbers or has_numbers_for_names(rows[index:])
            counted = all(above.numbers and above.words for above in rows[:index])
            if named or (counted and 0 < 2 * widest < width):
                return index
            if len(row.filled) >= width:
                return 0
        widest = max(widest, len(row.filled))
    return 0


def has_numbers_for_names(rows: list[Row], below_names: bool = False) -> bool:
    """Whether the first row has years, or 0, 1, 2 and so on, over numbers of another sort."""
    if len(rows) < 2:
        return False
    first, *below = rows
    columns = sorted(first.numbers)
    if len(first.filled) < 2 or not any(row.numbers & first.numbers for row in below):
        return False
    if first.numbers <= below[0].words or len(below[0].filled) > len(first.filled) + 1:
        return False  # a title, such as "Year,2024"
    names = [tidy(first.cells[column]) for column in columns]
    cells = [tidy(row.cells[column]) for row in below for column in row.numbers & first.numbers]
    if below_names and len(names) < 3:
        return False
    if len(names) > 2 and not below_names and names == [str(place) for place in range(len(names))]:
        whole = sum(cell.lstrip("-").isdigit() for cell in cells)
        return 2 * whole < len(cells) or len(names) >= _LONG_COUNT
    in_order = sorted(set(names)) in (names, names[::-1])
    alike = sum(bool(_YEAR.fullmatch(cell)) for cell in cells)
    few = 0.5 if len(names) > 3 else 0.1
    return all(map(_YEAR.fullmatch, names)) and in_order and alike < few * len(cells)


def has_row_names(header: Row, body: list[Row], separator: str) -> bool:
    """Whether each row starts with a name that the header has no cell for, as R writes them."""
    width = len(header.cells) + 1
    if len(body) < 3 or any(len(row.cells) != width for row in body) or not header.cells[-1]:
        return False
    names = [row.cells[0] for row in body]
    counted = separator != "," and names == [str(n + 1) for n in range(len(body))]
    worded = all(0 in row.words and 1 in row.filled for row in body)
    # With commas, the extra cell may as well be the decimals of a number.
    pointed = separator != "," or any("." in row.cells[i] for row in body for i in row.numbers)
    full = 2 * sum(width - 1 in row.filled for row in body) > len(body)
    return full and pointed and len(set(names)) == len(names) and (counted or worded)


def find_header(rows: list[Row], numeric: set[int], width: int) -> tuple[Row | None, int]:
    """The header, which is the last row of names above the numbers, and where the rows start."""

    def is_full(row: Row) -> bool:
        # The corner above a column of row names is often empty.
        return 2 * len(row.filled | {0}) > width or len(row.filled) > 2

    if not numeric:
        index = next(index for index, row in enumerate(rows) if is_full(row))
        return rows[index], index + 1
    # A title may look like data, as "Gain,1.5,2.5" does, if proper names follow at once.
    named = (
        index
        for index, (row, below) in enumerate(pairwise(rows[: _LONGEST_PREAMBLE + 1]))
        if below.numbers <= row.words and not row.numbers and _are_names(row, below.numbers)
        if is_full(row)
    )
    first = next(named, 0) if width > 1 else 0
    found: int | None = None
    for index, row in enumerate(rows):
        numbers, words = row.numbers & numeric, row.words & numeric
        if words and not row.numbers and is_full(row):
            if found == index - 1 and not (_are_names(row, words) or _are_units(row, rows[found])):
                break  # a first row of data, with "<1" or "n.d." for its numbers
            comment = found is not None and row.cells[0].startswith("#")
            if not (comment and len(row.filled) < width):
                found = index
        elif index >= first and numbers and (len(numbers) > len(words) or found == index - 1):
            # A title may have lines such as "Year,2024".
            setting = len(row.filled) == 2 and 0 in row.words and index < _LONGEST_TITLE
            if not setting or (found == index - 1 and len(rows[index - 1].filled) >= width > 2):
                break
            if found is not None and width == 2 and 0 not in numeric:
                break
    if found is None:
        start = next((i for i, row in enumerate(rows) if row.numbers and is_full(row)), 0)
        if start and len(rows[start - 1].words) > 1 and not rows[start - 1].numbers:
            return rows[start - 1], start  # too short for its rows, which are then ragged
        has_names = rows[start].words & numeric  # among others that are numbers: 0,1,2,target
        return (rows[start], start + 1) if has_names else (None, start)
    if found and _are_units(rows[found], rows[found - 1]):
        return rows[found - 1], found + 1
    return rows[found], found + 1


def _are_names(row: Row, columns: set[int]) -> bool:
    cells = [tidy(row.cells[column]) for column in columns]
    return any(map(_NAME.match, cells)) and len(set(cells)) >= min(2, len(cells))


def _are_units(row: Row, above: Row) -> bool:
    cells = [tidy(cell) for cell in row.cells]
    bracketed = all(cell[:1] in "([" for cell in cells)
    return (
        row.filled <= above.words
        and (bracketed or (above.line == row.line - 1 and len(above.filled) > 1))
        and all(map(UNITS.fullmatch, cells))
    )
