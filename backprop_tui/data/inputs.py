"""Which columns of a table are a network's inputs, and as what: numbers, dates or categories."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from backprop_tui.autodiff.graph import Array
from backprop_tui.data.encoding import Cells, spelling_key
from backprop_tui.data.spec import DAYS_A_YEAR, Category, Cycle, Number, Rules
from backprop_tui.errors import InputError
from backprop_tui.text import count

if TYPE_CHECKING:
    from backprop_tui.data.tables import Table

MOST_CLASSES = 1_000
_MOST_CATEGORIES = 100
_LEAST_FOR_CYCLES = 24
_ROW_NUMBER = re.compile(
    r"(?i:(.*[\W_])?id|index|row|no\.?|nr\.?|#|unnamed.*|column 1)|.*[a-z]I[dD]"
)
_COUNTER = re.compile(r"\W*(?:obs|observation|identifier|row.?(?:names?|num\w*))\W*", re.I)
_LEAST_TO_COUNT, _MOST_LEVELS = 12, 100
_TIME = re.compile(
    r"year|month|week|day|date|hour|minute|second|time|quarter|period|step|epoch|"
    r"(?<![a-z])(?:[tx]|age|yr|hrs?|mins?|secs?)(?![a-z])",
    re.I,
)


def read_inputs(
    table: Table, names: Sequence[str], rules: Rules, notices: list[str]
) -> tuple[dict[str, Cells], dict[str, str]]:
    """The columns, with dates as years; and the pattern of each column of dates."""
    columns: dict[str, Cells] = {}
    dates = {}
    for name in names:
        patterns = table.date_patterns(name) if rules > 1 else []
        if len(patterns) == 1:
            columns[name], dates[name] = table.dates(name, patterns[0]), patterns[0]
        elif not table.is_numeric(name):
            columns[name] = table.texts(name)
            if rules > 1 and (trouble := table.date_trouble(name)):
                notices.append(f"Read {listed([name])} as text: {trouble}")
        elif table.has_codes(name):
            columns[name] = table.texts(name)
            notices.append(f"Read {listed([name])} as text: it mixes whole numbers with codes.")
        else:
            columns[name] = table.numbers(name)
    return columns, dates


def one_spelling(cells: Cells, rules: Rules, respelled: list[str]) -> Cells:
    """Yes, yes and YES become the commonest of them, unless case is all that varies: AA, Aa, aa."""
    key = spelling_key if rules > 1 else str.casefold
    texts = [text for text, _ in Counter(cells).most_common() if text]
    usual = {key(text): text for text in reversed(texts)}
    if len(usual) in (1, len(texts)) or len(usual) > MOST_CLASSES:
        return cells
    meant = {text: usual[key(text)] for text in texts} | {"": ""}
    respelled += [f"{text} as {meant[text]}" for text in texts if meant[text] != text]
    return np.array(list(map(meant.__getitem__, cells)), dtype=object)


def choose_inputs(
    columns: Mapping[str, Cells], dates: Mapping[str, str], rules: Rules, notices: list[str]
) -> tuple[list[Number], list[Category]]:
    """The numbers, not yet scaled, and the categories. What only names a row is left out."""
    numbers, categories, names, empty, gaps = [], [], [], [], {}
    for name, cells in columns.items():
        if cells.dtype == object:
            values = set(cells)
            if len(values) > min(_MOST_CATEGORIES, max(4, len(cells) // 2)):
                names.append(name)
            elif values == {""}:
                empty.append(name)
            else:
                categories.append(Category(name, tuple(sorted(values))))
        elif (missing := np.isnan(cells)).all():
            empty.append(name)
        elif name not in dates and numbers_rows(name, columns, rules):
            names.append(name)
        else:
            cycles = _cycles(cells[~missing]) if name in dates else ()
            numbers.append(Number(name, dates=dates.get(name), cycles=cycles))
            if missing.any():
                gaps[name] = int(missing.sum())
    counters = [n.column for n in numbers if rules > 4 and _counts_rows(n, columns[n.column])]
    if 0 < len(counters) < len(numbers) + len(categories):
        numbers = [number for number in numbers if number.column not in counters]
        notices.append(
            f"Left out {listed(counters)}: whole numbers that count up by one only number the "
            "rows. To keep them as an input, set data.rules=4."
        )
    notices += [f"Left out {listed(names)}: too few rows share a value."] if names else []
    notices += [f"Left out {listed(empty)}: empty."] if empty else []
    if not numbers and not categories:
        reasons = [notice for notice in notices if notice.startswith("Left out")]
        raise InputError(" ".join(["no column is left to predict from. Add one.", *reasons]))
    if plain := [number.column for number in numbers if number.dates is None]:
        notices.append(f"Numbers as inputs: {listed(plain)}.")
    for number in numbers:
        if number.dates is not None:
            cycles_too = f", and its place in the {listed(number.cycles)}" if number.cycles else ""
            notices.append(f"Time as an input: {listed([number.column])}{cycles_too}.")
    if categories:
        shown = listed([category.column for category in categories])
        notices.append(f"Categories, with an input for each value: {shown}.")
    if len(numbers) + len(categories) > 1:
        notices.append("To leave columns out, name them in data.ignore.")
    if gaps:
        filled = count(sum(gaps.values()), "missing number")
        notices.append(f"Filled {filled} in {listed(list(gaps))} with the training rows' mean.")
    return numbers, categories


def listed(names: Sequence[str], most: int = 6) -> str:
    short = (name if len(name) <= 30 else f"{name[:29]}…" for name in names[:most])
    shown = ", ".join(f'"{name}"' if "," in name else name for name in short)
    return shown + (f" and {len(names) - most:,} more" if len(names) > most else "")


def numbers_rows(name: str, columns: Mapping[str, Cells], rules: Rules) -> bool:
    """Whether the column only tells the rows apart, by its name and by its values."""
    cells = columns[name]
    named = _ROW_NUMBER.fullmatch(name) or (rules > 1 and _COUNTER.fullmatch(name))
    if not named or len(np.unique(cells)) < len(cells):
        return False
    if rules == 1:
        return True
    known = cells[~np.isnan(cells)]
    if (known != np.rint(known)).any():
        return False
    if all(re.fullmatch(r"column \d+", other) for other in columns):
        # Without a header there is no name to go by. Rows with no target leave gaps in the count.
        counts = known[0] in (0, 1) and (np.diff(known) > 0).all()
        return bool(len(columns) > 1 and counts and np.median(np.diff(known)) == 1)
    return True


def _counts_rows(number: Number, cells: Array) -> bool:
    """Whether, in some order, it counts up by one, and is no time. Some rows may be gone."""
    if number.dates is not None or len(cells) < _LEAST_TO_COUNT or _TIME.search(number.column):
        return False
    values = np.unique(cells)
    whole = len(values) == len(cells) and (values == np.rint(values)).all()
    years = values[0] > 1700 and values[-1] < 2100
    levels = values[-1] <= _MOST_LEVELS  # such as the doses of an experiment
    return bool(whole and not (years or levels) and np.median(np.diff(values)) == 1)


def _cycles(years: Array) -> tuple[Cycle, ...]:
    """Those that the dates go round, in steps short enough to show them."""
    days = np.unique(years) * DAYS_A_YEAR
    if len(days) < _LEAST_FOR_CYCLES:
        return ()
    span, step = float(days[-1] - days[0]), float(np.median(np.diff(days)))
    shown: dict[Cycle, bool] = {
        "year": span > 360 and step < 100,
        "week": span > 20 and step < 3,
        "day": span > 1.9 and step < 0.4,
    }
    return tuple(cycle for cycle, seen in shown.items() if seen)
