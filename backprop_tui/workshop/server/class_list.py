"""A class list: a table with a row for each learner, which gives the names to join under."""

import re
import unicodedata
from pathlib import Path
from typing import NamedTuple

from backprop_tui.data.tables import read_table
from backprop_tui.data.tables.cells import tidy
from backprop_tui.errors import InputError
from backprop_tui.text import count, printable
from backprop_tui.workshop.server.credentials import LONGEST_NAME, NAME_FORM, fold, is_name

# The first of these that the table has gives the names.
_SOURCES = (
    (r"(sis )?(user ?name|log ?in( id| name)?|user( id)?|net ?id|seat)",),
    (r"e ?mail( address)?",),
    (r"((full|student|learner) )?name|students?|learners?",),
    (r"(first|given) ?name|forename", r"(last|family) ?name|surname"),
    (r"(first|given) ?name|forename",),
    (r"(student )?(id( number)?|number|no)",),
)
_MOST_COLUMNS = 20


class Listed(NamedTuple):
    name: str
    details: dict[str, str]


def _login(text: str) -> str:
    """`ada@uni.edu` joins as ada, and `Lovelace, Ada` as Ada.Lovelace."""
    last, comma, first = unicodedata.normalize("NFKC", text).partition("@")[0].partition(",")
    words = re.sub("['’]", "", f"{first} {last}" if comma else last).split()
    return ".".join(word.strip(".") for word in words)[:LONGEST_NAME].rstrip(".")


def _source(headings: list[str]) -> list[str]:
    plain = {heading: " ".join(re.findall(r"[^\W_]+", heading.casefold())) for heading in headings}
    for patterns in _SOURCES:
        found = [next((h for h in headings if re.fullmatch(p, plain[h])), "") for p in patterns]
        if all(found):
            return found
    return []


def read_class_list(path: Path) -> tuple[list[Listed], list[str]]:
    """The learners, and sentences on how the file was read. Raises InputError."""
    table = read_table(path)
    table.refuse_ragged(table.names, short_ones_too=False)
    # Not `texts`, to which Na and Null are missing values.
    columns = {name: list(map(tidy, column.cells())) for name, column in table.columns.items()}
    lines, notes = table.lines.tolist(), list(table.notes)
    if source := _source(list(columns)):
        notes.insert(0, f"The names are from {' and '.join(source)}.")
    elif len(columns) == 1:
        ((first, cells),) = columns.items()
        if first != "column 1":
            cells, lines = [first, *cells], [lines[0] - 1, *lines]
            notes.insert(0, f"It has no heading such as name, so {first} is taken for a learner.")
        columns, source = {"name": cells}, ["name"]
    else:
        raise InputError(
            f"{table.source}: no column is called username, email, name, first name or id."
            " Give one of those headings to the column that learners join under."
        )
    listed: dict[str, tuple[int, Listed]] = {}
    for row, line in enumerate(lines):
        given = " ".join(columns[heading][row] for heading in source).strip()
        name, where = _login(given), f"{table.source}, line {line}"
        if not is_name(name):
            what = f"{printable(given[:60])!r} cannot be a name" if given else "the name is missing"
            raise InputError(f"{where}: {what}. {NAME_FORM}")
        if earlier := listed.get(fold(name)):
            raise InputError(
                f"{where}: {name} is also on line {earlier[0]}."
                " Add a username column that tells them apart."
            )
        details = {heading: cells[row][:200] for heading, cells in columns.items()}
        if len(source) == 1 and given == name:
            del details[source[0]]
        listed[fold(name)] = line, Listed(name, dict(list(details.items())[:_MOST_COLUMNS]))
    if len(columns) > _MOST_COLUMNS:
        notes.append(f"Only the first {count(_MOST_COLUMNS, 'column')} go into the gradebook.")
    return [each for _, each in listed.values()], notes
