"""A class list: a table with a row for each learner, which gives the names to join under."""

import re
import unicodedata
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from backprop_tui.data.tables import read_table
from backprop_tui.data.tables.cells import tidy
from backprop_tui.errors import InputError
from backprop_tui.text import count, printable
from backprop_tui.workshop.server.credentials import LONGEST_NAME, NAME_FORM, bare, fold, is_name

# The first of these that the table has gives the names.
_SOURCES = (
    (r"(sis )?(user ?name|log ?in( id| name)?|user( id)?|net ?id|seat)",),
    (r"e ?mail( address)?",),
    (r"((full|student|learner) )?name|students?|learners?",),
    (r"(first|given) ?name|forename", r"(last|family) ?name|surname"),
    (r"(first|given) ?name|forename",),
    (r"(student )?(id( number)?|number|no)",),
)
_NAMINGS = (
    "your username",
    "your email address, up to the @",
    "your full name, with dots for spaces",
    "your full name, with dots for spaces",
    "your first name",
    "your student ID",
)
"""For each of those, what learners are told."""
_FULL_NAMES, _IDS = _SOURCES[2:4], _SOURCES[5]
_MOST_COLUMNS = 20


class Listed(NamedTuple):
    name: str
    details: dict[str, str]
    aliases: tuple[str, ...] = ()
    """Their name, full name and ID, as `bare` writes them."""
    naming: str = ""


def _login(text: str) -> str:
    """`ada@uni.edu` joins as ada, and `Lovelace, Ada` as Ada.Lovelace."""
    last, comma, first = unicodedata.normalize("NFKC", text).partition("@")[0].partition(",")
    words = re.sub("['’]", "", f"{first} {last}" if comma else last).split()
    return ".".join(word.strip(".") for word in words)[:LONGEST_NAME].rstrip(".")


def _headings(headings: list[str], patterns: tuple[str, ...]) -> list[str]:
    """One for each pattern, or none."""
    plain = {heading: " ".join(re.findall(r"[^\W_]+", heading.casefold())) for heading in headings}
    found = [next((h for h in headings if re.fullmatch(p, plain[h])), "") for p in patterns]
    return found if all(found) else []


@lru_cache(maxsize=16)
def _name_headings(headings: tuple[str, ...]) -> list[str]:
    return next(filter(None, (_headings(list(headings), each) for each in _FULL_NAMES)), [])


def full_name(name: str, details: dict[str, str]) -> str:
    """From a learner's row, if it says more than the `name` that they join under."""
    full = " ".join(details[heading] for heading in _name_headings(tuple(details))).strip()
    return "" if _login(full) == name else printable(full)


def _aliases(name: str, others: list[str]) -> tuple[str, ...]:
    """The family name may come first or last."""
    found = [name]
    for words in (text.replace(",", " ").split() for text in others):
        found += ["".join(words[k:] + words[:k]) for k in range(len(words))]
    return tuple(dict.fromkeys(filter(None, map(bare, found))))


def read_class_list(path: Path) -> tuple[list[Listed], list[str]]:
    """The learners, and sentences on how the file was read. Raises InputError."""
    table = read_table(path)
    table.refuse_ragged(table.names, short_ones_too=False)
    # Not `texts`, to which Na and Null are missing values.
    columns = {name: list(map(tidy, column.cells())) for name, column in table.columns.items()}
    lines, notes = table.lines.tolist(), list(table.notes)
    sources = zip((_headings(list(columns), each) for each in _SOURCES), _NAMINGS, strict=True)
    source, naming = next(
        (pair for pair in sources if pair[0]), ([], "as the list spells it, with dots for spaces")
    )
    if source:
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
    others = [_headings(list(columns), patterns) for patterns in (*_FULL_NAMES, _IDS)]
    listed: dict[str, tuple[int, Listed]] = {}
    for row, line in enumerate(lines):
        own, *spare = (
            " ".join(columns[h][row] for h in each).strip() for each in (source, *others)
        )
        given = own or next(filter(None, spare), "")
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
        if not own:
            notes.append(f"Line {line} has no {source[0]}, and joins as {name}.")
        elif len(source) == 1 and given == name:
            del details[source[0]]
        aliases = _aliases(name, [each[:160] for each in spare])
        details = dict(list(details.items())[:_MOST_COLUMNS])
        listed[fold(name)] = line, Listed(name, details, aliases, naming)
    if len(columns) > _MOST_COLUMNS:
        notes.append(f"Only the first {count(_MOST_COLUMNS, 'column')} go into the gradebook.")
    return [each for _, each in listed.values()], notes
