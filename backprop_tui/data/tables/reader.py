"""Reading a table's rows, and setting aside the lines that are not data."""

import io
import re
from array import array
from bisect import bisect
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

import numpy as np

from backprop_tui.data.source import MAX_LINE, Source, load
from backprop_tui.data.spec import RULES, Rules
from backprop_tui.data.tables.cells import SEPARATOR, is_number, is_word, read_cell, tidy
from backprop_tui.data.tables.layout import Layout, even_cells, find_layout, split_rows
from backprop_tui.data.tables.table import Column, Ragged, Table, on_lines, quote
from backprop_tui.data.tables.units import without_unit
from backprop_tui.errors import InputError
from backprop_tui.text import count, printable
from backprop_tui.waiting import go_on

_BATCH_CELLS = 30_000
_STRETCH = 32_768
"""Characters that are read at once, and then the rest of their last line."""
_MAX_PADDING = 5_000_000
_TOTALS = r"(?:grand |sub-? ?)?totals?|totaal|totale|totaux|sum|summe|suma|somme|gesamt|insgesamt"
_AVERAGES = r"average|avg|mean|median|count|min|max|minimum|maximum|mittelwert|moyenne"
_SPREAD = re.compile(r"s\.?[de]\.?|sem|std|(?:std?|standard)\.? ?(?:dev|err)\w*\.?|variance", re.I)
_TOTAL = re.compile(rf"(?:{_TOTALS})(?: ?[:(].*)?", re.IGNORECASE)
_SUMMARY = re.compile(rf"(?:{_TOTALS}|{_AVERAGES})\b", re.IGNORECASE)
_FOOTNOTE = re.compile(
    r"[#*†©\x1a]|//|```|(?:source|note|quelle)s?\b|\S+ \S+ \S+ \S", re.IGNORECASE
)


@dataclass
class _Oddities:
    """What turned up among the rows."""

    skipped: dict[str, "array[int]"] = field(default_factory=dict)
    ragged: list[Ragged] = field(default_factory=list)
    padding: int = 0
    passed: "array[int]" = field(default_factory=lambda: array("I"))

    def skip(self, what: str, line: int) -> None:
        self.skipped.setdefault(what, array("I")).append(line)


def read_table(path: Path, rules: Rules = RULES) -> Table:
    source = load(path, rules=rules)
    layout = find_layout(source, rules)
    oddities, lines = _Oddities(), array("I")
    pieces: list[list[str]] = [[] for _ in layout.header]
    for batch in _batches(source, layout, lines, oddities):
        for index, column in enumerate(pieces):
            column.append(SEPARATOR.join(batch[index :: len(pieces)]))
    if not lines:
        raise InputError(f"{source.name} has no rows of data. Add some below its header.")

    kept = [
        index
        for index, name in enumerate(layout.header)
        if name or any(piece.replace(SEPARATOR, "").strip() for piece in pieces[index])
    ]
    names = _distinct_names(layout.header, kept)
    columns, notes = {}, list(_notes(source, layout, names, oddities))
    for name, index in zip(names, kept, strict=True):
        cells, unit = without_unit(pieces[index]) if rules > 1 else (tuple(pieces[index]), None)
        columns[name] = Column(index, cells)
        if unit:
            notes.append(f"Read {quote(name)} as numbers of {quote(unit)}.")
    return Table(
        source.name,
        columns,
        np.array(lines, dtype=np.uint32),
        tuple(oddities.ragged),
        comma_separated=layout.separator == ",",
        notes=tuple(notes),
        passed=oddities.passed[: bisect(oddities.passed, lines[-1])],
    )


def _batches(
    source: Source, layout: Layout, lines: "array[int]", oddities: _Oddities
) -> Iterator[list[str]]:
    """The cells of many rows at a time, end to end. Each row's line is added to `lines`."""
    width, first, batch = len(layout.header), 1, list[str]()
    size, odd_start = width * max(_BATCH_CELLS // width, 100), _odd_start(layout)

    def add(line: int, cells: list[str]) -> None:
        if len(cells) == width + 1 and not cells[-1]:
            if _may_be_split(cells, layout) and not _other_than_data(cells, layout):
                shown = ",".join(cells)[:80]
                oddities.ragged.append(Ragged(len(lines), width + 1, width, 0, shown))
            cells.pop()
        if len(cells) != width or not cells[-1] or odd_start(f"\0{cells[0]}\0"):
            if not any(map(str.strip, cells)):
                oddities.passed.append(line)
                return
            if what := _other_than_data(cells, layout) or _subtotal(cells, batch, width):
                oddities.passed.append(line)
                oddities.skip(what, line)
                return
            cells = _fit(cells, len(lines), layout, oddities)
            if oddities.padding > _MAX_PADDING:
                raise InputError(
                    f"{source.name}, line {line:,}: this row and many before it have fewer "
                    f"cells than the {width:,} of the header. Give every row as many."
                )
        batch.extend(cells)
        lines.append(line)

    with source.open() as text:
        while stretch := text.read(_STRETCH) + text.readline(MAX_LINE + 1):
            if first >= layout.first_line and (cells := _only_data(stretch, layout, odd_start)):
                batch += cells
                last = first + len(cells) // width - 1
                lines.frombytes(np.arange(first, last + 1, dtype=lines.typecode).tobytes())
            else:
                own = io.StringIO(stretch, newline="")
                more = source.lines(own, text, first=first)  # a quote may run on past the stretch
                for line, last, cells in split_rows(more, layout.separator, source.name, first):
                    if line >= layout.first_line:
                        if last > line:
                            _check_quotes(cells, line, layout, source)
                        add(line, cells)
                    elif layout.header_line and line > layout.header_line:
                        oddities.passed.append(line)
                    if own.tell() == len(stretch):
                        break
            first = last + 1
            while len(batch) > 2 * size:  # the rest is held back, to judge the last rows by
                yield batch[:size]
                del batch[:size]
            go_on(text.buffer.tell() / len(source.data))
    _drop_last_summaries(batch, lines, width, oddities)
    if batch:
        yield batch


def _odd_start(layout: Layout) -> Callable[[str], object]:
    """Whether any of some first cells, each between two NULs, may start a row that is not data."""
    name = re.escape(layout.header[0].partition(" ")[0] or "#")
    words = f"{name}|{_TOTALS}|{_AVERAGES}|source|note|quelle"
    starts = rf"[\s\ufeff]*(?:\0|-(?![0-9])|[=_#*†©/:`\x1a]|{words}|[^\0\n]{{1,80}} total\n?\0)"
    return re.compile(rf"\0(?:{name}|(?!-?[0-9][^\0 ]*+\0){starts})", re.IGNORECASE).search


def _only_data(stretch: str, layout: Layout, odd_start: Callable[[str], object]) -> list[str]:
    """Its cells, end to end, unless some row needs a closer look."""
    width = len(layout.header)
    cells = even_cells(stretch, layout.separator, width)
    if not cells or odd_start(f"\0{SEPARATOR.join(cells[::width])}\0"):
        return []
    lasts = cells[width - 1 :: width]
    unended = () if all(lasts) else [k * width for k, cell in enumerate(lasts) if not cell]
    return [] if any(_other_than_data(cells[k : k + width], layout) for k in unended) else cells


def _other_than_data(cells: list[str], layout: Layout) -> str | None:
    """What the row is, if it is not data."""
    filled = [(index, text) for index, cell in enumerate(cells) if (text := tidy(cell))]
    if not filled:
        return "note"
    if len(filled) > 1 and not any(text.strip("-=_:") for _, text in filled):
        return "divider"
    index, first = filled[0]
    if not is_word(first):
        return None
    names = [name.casefold() for name in layout.header if name]
    if [text.casefold() for _, text in filled] == names:
        return "repeated header"
    among_numbers = index >= len(layout.header) or layout.numeric[index]
    if _TOTAL.fullmatch(first) or (among_numbers and _SUMMARY.match(first)):
        return "summary row"
    if among_numbers and first.startswith(("#", "//")):
        return "note"
    if len(layout.header) == 1:
        return "note" if among_numbers and _FOOTNOTE.match(first) else None
    uneven = len(cells) != len(layout.header)
    if len(filled) == 1:
        return "note" if uneven or among_numbers or _FOOTNOTE.match(first) else None
    prose = _FOOTNOTE.match(first) and all(is_word(text) for _, text in filled)
    return "note" if prose and (uneven or among_numbers) else None


def _subtotal(cells: list[str], batch: list[str], width: int) -> str | None:
    """Spreadsheets close the rows of "North" with one labeled "North Total"."""
    group, _, word = cells[0].rpartition(" ")
    closes = group and word.lower() == "total" and group in batch[-100 * width :: width]
    return "summary row" if closes else None


def _may_be_split(cells: list[str], layout: Layout) -> bool:
    """Whether a bare 1,200 may have pushed a number into the last column, which was empty."""
    if not layout.open_ended or layout.separator != "," or not is_number(cells[-2]):
        return False
    return any(is_number(f"{a},{b}") for a, b in pairwise(cells[:-1]) if a and b)


def _fit(cells: list[str], row: int, layout: Layout, oddities: _Oddities) -> list[str]:
    """The row at the header's width, noting which of its cells may be in the wrong column."""
    width, numeric = len(layout.header), layout.numeric
    trusted = width
    if len(cells) < width:
        oddities.padding += width - len(cells)
        if any(numeric[len(cells) :]):
            trusted = 0
    elif any(map(str.strip, cells[width:])):
        # A word still in its column of text shows that the numbers before it have not moved.
        text = next((index for index in range(width) if not numeric[index]), width)
        trusted = text if is_word(cells[text]) else 0
    if trusted < width:
        shown = layout.separator[0].join(cells)[:80]
        oddities.ragged.append(Ragged(row, len(cells), width, trusted, shown))
    return cells[:width] + [""] * (width - len(cells))


def _check_quotes(cells: list[str], line: int, layout: Layout, source: Source) -> None:
    """A stray quote makes one cell of all the rows up to the next quote."""
    for cell in cells:
        for inner in cell.splitlines()[1:]:
            parts = inner.split(layout.separator[0])
            if len(parts) >= len(layout.header) and (
                any(map(is_number, parts)) or not any(layout.numeric)
            ):
                raise InputError(
                    f'{source.name}, line {line:,}: a quote (") opens here and takes in the '
                    "rows below. Close it or remove it."
                )


def _drop_last_summaries(
    batch: list[str], lines: "array[int]", width: int, oddities: _Oddities
) -> None:
    """At the very end, "Average" is a summary, unless it is also a category further up."""
    summaries = 0
    for back in range(1, min(8, len(lines) - 1, len(batch) // width - 1) + 1):
        start = len(batch) - back * width
        row = batch[start : start + width]
        index, word = next(((i, c) for i, c in enumerate(row) if is_word(c)), (0, ""))
        label = tidy(word).rstrip(":")
        if _SPREAD.fullmatch(label):
            continue  # a summary only below another: SD is also a state
        if not _SUMMARY.fullmatch(label) or word in batch[index:start:width]:
            break
        whole = len(batch) == len(lines) * width
        if whole and label.lower() in ("min", "max") and not _repeats(row, batch[:start]):
            break  # a person's name
        summaries = back
    for _ in range(summaries):
        del batch[-width:]
        oddities.skip("summary row", lines.pop())
        oddities.ragged = [ragged for ragged in oddities.ragged if ragged.row < len(lines)]


def _repeats(row: list[str], above: list[str]) -> bool:
    """Whether at least half of its numbers occur above in their columns, as extremes do."""
    found = [
        read_cell(cell).value in (read_cell(other).value for other in set(above[i :: len(row)]))
        for i, cell in enumerate(row)
        if is_number(cell)
    ]
    return 2 * sum(found) >= len(found) > 0


def _distinct_names(header: Sequence[str], kept: list[int]) -> list[str]:
    names = [printable(header[index]) or f"column {n}" for n, index in enumerate(kept, 1)]
    while len(uses := Counter(names)) < len(names):
        names = [
            f"{name} (column {n})" if uses[name] > 1 else name for n, name in enumerate(names, 1)
        ]
    return names


def _notes(source: Source, layout: Layout, names: list[str], oddities: _Oddities) -> Iterator[str]:
    yield from source.notes
    if not any(layout.header):
        yield f"Found no header, so the columns are named {', '.join(names[:2])} and so on."
    elif numbered := [name for name in names if name.isdigit()]:
        yield f"The header has a number for a name. In a formula, write it as _{numbered[0]}."
    if above := layout.above:
        yield f"Skipped {count(len(above), 'line')} above the data ({on_lines(above)})."
    for what, lines in oddities.skipped.items():
        yield f"Skipped {count(len(lines), what)} ({on_lines(sorted(lines))})."
