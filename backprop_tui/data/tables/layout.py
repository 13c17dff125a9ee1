"""How a table is laid out, judged from its first lines: the separator, the header, the columns."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING

from backprop_tui.data.source import Source
from backprop_tui.data.spec import Rules
from backprop_tui.data.tables.cells import Kind, is_number, is_word, read_cell, tidy
from backprop_tui.data.tables.header import (
    Row,
    after_preamble,
    find_header,
    has_numbers_for_names,
    has_row_names,
)
from backprop_tui.errors import InputError

if TYPE_CHECKING:
    from _csv import Reader

MAX_COLUMNS = 20_000
ONE_COLUMN = "\x1f"
"""A separator that no table has."""
BLANKS = " \t"
"""As a separator, any run of these."""

_SAMPLE_LINES = 300
_SAMPLE_CHARACTERS = 100_000
_DECLARED = re.compile(r'"?sep=([^\w"\r\n])"?[,;\t]*\s*', re.IGNORECASE)


@dataclass(frozen=True)
class Layout:
    separator: str
    header: tuple[str, ...]
    """A name for each column; "" where it has none."""
    numeric: tuple[bool, ...]
    """Whether each column starts with mostly numbers."""
    open_ended: bool
    """Whether the last cell of a row may be empty or text, with no separator after it."""
    first_line: int
    """Where the rows begin."""
    above: tuple[int, ...]
    """The lines before that which are neither empty nor the header."""
    header_line: int | None


def _reader(lines: Iterable[str], separator: str, strict: bool = False) -> "Reader":
    if separator == BLANKS:
        lines = (line.replace("\t", " ").strip(" \r\n") + "\n" for line in lines)
    return csv.reader(lines, delimiter=separator[0], skipinitialspace=True, strict=strict)


def even_cells(text: str, separator: str, width: int) -> list[str] | None:
    """The cells of whole lines, end to end, if each line is a row of `width`.

    They are those of `split_rows`, found with no step of Python for each row.
    """
    text = text.replace("\r\n", "\n").removesuffix("\n")
    if "\r" in text or len(text) > csv.field_size_limit():
        return None
    if '"' in text or " " in text or separator == BLANKS or not separator.isascii():
        lines, cells = text.split("\n"), []
        with suppress(csv.Error):
            for found in _reader(lines, separator, strict=True):
                if len(found) != width:
                    break
                cells += found
        return cells if len(cells) == width * len(lines) else None
    row = (separator * (width - 1) + "\n").encode()
    skeleton = (
        text.encode().translate(None, bytes(set(range(256)) - {*row, ord(separator)})) + b"\n"
    )
    even = skeleton == row * (len(skeleton) // width)
    return text.replace("\n", separator).split(separator) if even else None


def split_rows(
    lines: Iterable[str], separator: str, name: str, first: int = 1
) -> Iterator[tuple[int, int, list[str]]]:
    """Each row's first line, last line and cells."""
    reader, line = _reader(lines, separator), first
    try:
        for cells in reader:
            yield line, first + reader.line_num - 1, cells
            line = first + reader.line_num
    except csv.Error:
        raise InputError(
            f"{name}, line {line:,}: a cell runs on for over {csv.field_size_limit():,} "
            'characters. Look there for a quote (") that is never closed.'
        ) from None


def find_layout(source: Source, rules: Rules) -> Layout:
    lines = _first_lines(source)
    if not any(line.strip() for line in lines):
        raise InputError(f"{source.name} is empty. It needs a header and at least one row.")
    if declared := _DECLARED.fullmatch(lines[0]):
        lines[0] = "\n"
    separator = declared[1] if declared else _find_separator(lines, source.name)
    if rules > 1 and not declared and _has_blanks(lines, separator, source.name):
        separator = BLANKS
    rows = _sample(lines, separator, source.name)
    if not rows:
        raise InputError(f"{source.name} has only empty cells. It needs a header and rows.")
    if max(len(row.cells) for row in rows) > MAX_COLUMNS:
        raise InputError(f"{source.name} has over {MAX_COLUMNS:,} columns. Keep fewer of them.")

    width = _usual(len(row.filled) for row in rows[-max(3, len(rows) // 4) :])
    begins = after_preamble(rows, width) if rules > 1 else 0
    preamble, rows = rows[:begins], rows[begins:]
    least = min(2, _usual(len(row.filled) for row in rows))
    body = [row for row in rows if len(row.filled) >= least]
    body = body[next((index for index, row in enumerate(body) if row.numbers), 0) :]
    numeric = _numeric_columns(body)
    header, start = find_header(rows, numeric, _usual(len(row.filled) for row in body))
    if rules > 1 and has_numbers_for_names(rows[start:], below_names=header is not None):
        header, start = rows[start], start + 1
    body = rows[start:]
    if header is None:
        names = [""] * _usual(len(row.cells) for row in body)
    else:
        names = [tidy(cell) for cell in header.cells]
        names[0] = re.sub(r"^# +(?=\w)(?!of )", "", names[0])  # as numpy.savetxt writes it
        if separator[0] == " " and names[0] == "#":
            del names[0]
        elif rules > 1 and has_row_names(header, body, separator):
            names.insert(0, "")
    used = Counter(column for row in body for column in row.filled)
    while len(names) > 1 and not names[-1] and 2 * used[len(names) - 1] < max(len(body), 1):
        names.pop()
    return Layout(
        separator,
        tuple(names),
        tuple(column in numeric for column in range(len(names))),
        2 * sum(len(row.cells) == len(names) for row in body) > len(body)
        and any(len(row.cells) == len(names) and len(names) - 1 not in row.numbers for row in body),
        body[0].line if body else rows[-1].line + 1,
        tuple(row.line for row in (*preamble, *rows[:start]) if row is not header),
        header.line if header else None,
    )


def _first_lines(source: Source) -> list[str]:
    lines: list[str] = []
    filled = size = 0
    with source.open() as text:
        for line in source.lines(text):
            lines.append(line)
            filled, size = filled + bool(line.strip(",;|\t\r\n ")), size + len(line)
            if filled >= _SAMPLE_LINES or size > _SAMPLE_CHARACTERS * (1 if filled > 4 else 20):
                break
    return lines


def _sample(lines: list[str], separator: str, name: str) -> list[Row]:
    rows = []
    for line, _, cells in split_rows(lines, separator, name):
        kinds = [read_cell(cell).kind for cell in cells[: MAX_COLUMNS + 1]]
        if filled := {i for i, kind in enumerate(kinds) if kind != Kind.MISSING or tidy(cells[i])}:
            numbers = {i for i in filled if kinds[i] < Kind.MISSING}
            words = {i for i in filled if kinds[i] == Kind.WORD}
            rows.append(Row(line, cells, numbers, words, filled))
    return rows


def _usual(widths: Iterable[int]) -> int:
    """The commonest width. Narrow rows count for less, since titles and footnotes are narrow."""
    counts = Counter(widths)
    return max(counts, key=lambda width: (counts[width] * min(width, 3), width))


def _find_separator(lines: list[str], name: str) -> str:
    """The one that makes the most rows of one width, and the most numbers in them."""
    best, best_score, best_rows = ONE_COLUMN, 0.0, 0
    for separator in "\t;|, ":
        if not any(separator in line for line in lines) or (separator == " " and best_score):
            continue
        rows = _sample(lines, separator, name)
        wide = [row for row in rows if len(row.cells) > 1]
        if not wide:
            continue
        width = _usual(len(row.cells) for row in wide)
        even = [row for row in wide if len(row.cells) == width]
        numbers = sum(len(row.numbers) / len(row.filled) for row in even)
        if _is_rare(rows, wide) or _splits_numbers(rows, separator, numbers / len(even)):
            continue
        if separator == "," and len(even) <= best_rows and all(map(_cuts_decimals, even)):
            continue
        if (score := len(even) + numbers) > best_score:
            best, best_score, best_rows = separator, score, len(even)
    return best


def _cuts_decimals(row: Row) -> bool:
    """Whether each cut lies between digits. Each half of 1,5 would count as a number."""
    return all(a[-1:].isdigit() and b[:1].isdigit() for a, b in pairwise(row.cells))


def _has_blanks(lines: list[str], separator: str, name: str) -> bool:
    """Whether spaces and tabs both separate, as in a table that was lined up by hand."""
    if separator not in (" ", "\t", ONE_COLUMN) or not any("\t" in line for line in lines):
        return False
    if separator == " ":
        return True
    rows = _sample(lines, BLANKS, name)
    body = [row for row in rows if row.numbers]
    if not body:
        return False
    width = _usual(len(row.cells) for row in body)
    even = [row for row in body if len(row.cells) == width]
    above = [row for row in rows if row.line < even[0].line]
    if len(even) < 0.9 * len(body):
        return False
    if above:
        names, text = len(above[-1].cells), lines[above[-1].line - 1]
        has_corner = text[0] in BLANKS or "\t" not in text  # above a column of row names
        if names != width and not (has_corner and names == width - 1):
            return False
    # Split at tabs alone, a cell holds several numbers, and is not one such as 1 234.
    return any(
        len(parts := row.cells[column].split()) > 1 and not any(map(is_word, parts))
        for row in _sample(lines, "\t", name)
        for column in row.words
    )


def _is_rare(rows: list[Row], wide: list[Row]) -> bool:
    """Whether most of the data has no such separator: it is then part of a title or a value."""
    if any(row.numbers for row in rows):
        rows, wide = ([row for row in some if row.numbers] for some in (rows, wide))
    return 2 * len(wide) < len(rows)


def _splits_numbers(rows: list[Row], separator: str, share_of_numbers: float) -> bool:
    """Whether this is really one column, of numbers such as 1,5 or 1 234, or of phrases."""
    if separator not in ", ":
        return False
    if separator == " " and share_of_numbers < 0.4:
        return True
    whole = [is_number(separator.join(row.cells)) for row in rows]
    if not any(whole):
        return False
    start = whole.index(True)
    split = [ok for ok, row in zip(whole, rows, strict=True) if row.numbers and not row.words]
    if separator == " ":
        return all(split)
    return start > 0 and len(rows[start - 1].cells) == 1 and all(split)


def _numeric_columns(rows: list[Row]) -> set[int]:
    numbers = Counter(column for row in rows for column in row.numbers)
    words = Counter(column for row in rows for column in row.words)
    return {column for column in numbers if numbers[column] >= words[column]}
