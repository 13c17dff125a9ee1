"""The columns that a formula names, as numbers with no gaps."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from backprop_tui.data.spec import DAYS_A_YEAR, FIRST_YEAR, Category, Number, Reading
from backprop_tui.data.tables.cells import Floats, Kind
from backprop_tui.data.tables.dates import years
from backprop_tui.data.tables.table import TRUTH, Table, on_lines, quote
from backprop_tui.errors import InputError
from backprop_tui.text import count
from backprop_tui.waiting import part


class Numeric(NamedTuple):
    values: dict[str, Floats]
    notes: list[str]
    """Sentences on all that was assumed or left out."""
    readings: dict[str, Reading]
    lines: NDArray[np.uint32]


def numeric_columns(table: Table, columns: Iterable[str]) -> Numeric:
    """The rows that are complete in these columns."""
    names = list(columns)
    # A row that stops short of a column in use is dropped, wherever its other cells belong.
    table.refuse_ragged(names, short_ones_too=False)
    values, notes, readings = {}, list(table.notes), {}
    for k, name in enumerate(names):
        with part(k, len(names)):
            readings[name] = reading_of(table, name)
        values[name] = _as_numbers(table, readings[name], notes)
    complete = np.ones(table.rows, dtype=bool)
    gappy = []
    for name, numbers in values.items():
        if (missing := np.isnan(numbers)).all():
            raise InputError(f"{table.source}: the column {quote(name)} is empty. Use another.")
        if missing.any():
            complete &= ~missing
            gappy.append(name)
        if "%" in table.column(name).reading.units:
            notes.append(f"Read the percentages in {quote(name)} as fractions: 50% is 0.5.")
    if gappy:
        where = " or ".join(map(quote, gappy[:3])) + (" or others" if len(gappy) > 3 else "")
        if not complete.any():
            raise InputError(f"{table.source}: every row lacks {where}. Use fewer columns.")
        dropped = table.lines[~complete].tolist()
        notes.append(
            f"Dropped {len(dropped):,} of {count(table.rows, 'row')} with a missing value "
            f"in {where} ({on_lines(dropped)})."
        )
        values = {name: numbers[complete] for name, numbers in values.items()}
    notes += kept_total(list(values.values()), table.lines[complete])
    return Numeric(values, notes, readings, table.lines[complete])


def reading_of(table: Table, name: str) -> Reading:
    """As numbers, as dates, or as two labels in the order of the alphabet."""
    if table.is_numeric(name):
        return Number(name)
    if len(patterns := table.date_patterns(name)) == 1:
        return Number(name, dates=patterns[0])
    if trouble := table.date_trouble(name):
        raise InputError(f"{table.source}, column {quote(name)}: {trouble}")
    labels = {text.casefold(): text for text in sorted(set(table.padded_texts(name))) if text}
    has_numbers = sum(table.column(name).reading.counts[: Kind.MISSING])
    if len(labels) != 2 or has_numbers or TRUTH.keys() >= labels.keys():
        return Number(name)
    return Category(name, tuple(labels[key] for key in sorted(labels)))


def hours(times: Floats) -> Floats:
    """Times of day, from the years that they are read as."""
    return np.round((times - FIRST_YEAR) * DAYS_A_YEAR * 3600 * 24, 3) / 3600


def _as_numbers(table: Table, reading: Reading, notes: list[str]) -> Floats:
    name = reading.column
    if isinstance(reading, Category):
        zero, one = reading.values
        notes.append(f"In {quote(name)}, read {quote(zero)} as 0 and {quote(one)} as 1.")
        meant = {zero.casefold(): 0.0, one.casefold(): 1.0, "": np.nan}
        return np.array([meant[text.casefold()] for text in table.padded_texts(name)])
    if reading.dates is None:
        return table.padded_numbers(name)
    found = years(table.padded_texts(name).tolist(), reading.dates)
    if reading.dates:
        notes.append(f"Read the dates in {quote(name)} as years: July 2020 is about 2020.5.")
        return found
    notes.append(f"Read the times in {quote(name)} as hours: 9:30 is 9.5.")
    return hours(found)


def kept_total(columns: Sequence[Floats], lines: NDArray[np.uint32]) -> list[str]:
    """A warning, if the last row is the sum of the others in all these columns."""
    if not columns or not all(map(_ends_in_its_sum, columns)):
        return []
    kept = f"Line {lines[-1]:,} is the sum of the rows above, and was kept."
    return [f"{kept} If it is a total, delete it."]


def _ends_in_its_sum(values: Floats) -> bool:
    with np.errstate(all="ignore"):
        gap = abs(values[:-1].sum() - values[-1])
    return bool(np.count_nonzero(values) > 3 and gap < 1e-6 * abs(values[-1]))
