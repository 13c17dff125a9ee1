"""What one cell says: a number in any common spelling, a missing value, or a word."""

import math
import re
import unicodedata
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]

SEPARATOR = "\0"
"""Joins a column's cells into one string, which takes a tenth of the memory of a list."""

MISSING = frozenset(
    {"", "-", "--", "---", "–", "—", "−", ".", "..", "...", "…", "?", "\\n"}
    | {"na", "n/a", "n.a.", "<na>", "nan", "-nan", "null", "missing"}
    | {"#n/a", "#nv", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"}
)
_MISSING_NUMBER = MISSING | {"none", "nil"}
"""In a column of text these two are ordinary categories."""


class Kind(IntEnum):
    """What a cell is and, for a number, what it shows of the file's decimal mark."""

    WHOLE = 0
    POINT = 1
    """Such as 1.5 or 1,234,567: the decimal mark is a point."""
    COMMA = 2
    POINT_OR_THOUSANDS = 3
    """Such as 1.234. Its value is read with the mark as a decimal one."""
    COMMA_OR_THOUSANDS = 4
    MISSING = 5
    WORD = 6


class Cell(NamedTuple):
    kind: Kind
    value: float = math.nan
    unit: str = ""
    """A percent or currency sign."""


_UNIT = r"%|(?:US|[RAC])?\$|[¢£¥₠-₿]|USD|EUR|GBP|CHF|JPY|INR|CAD|AUD|kr\.?|zł|Kč"
_DRESSED = re.compile(
    rf"([+-]?) ?({_UNIT})? ?([+-]?)"
    r"([0-9.,](?:[0-9.,' ]*[0-9.,])?)([eE][+-]?[0-9]+)?"
    rf" ?({_UNIT})?(-?)"
)
_ACCOUNTING = re.compile(r"([$£€¥]) ?(?:-|\((.+)\))")
"""A spreadsheet's accounting format: $ - is 0, and $ (6.00) is negative."""
_SIGNS = str.maketrans("−–‐‑‒’", "-----'", "\ufeff\u200b\u200e\u200f")
_WITH_POINT = re.compile(
    r"(?:[0-9]*|[1-9][0-9]{0,2}([,' ])[0-9]{3}(?:\1[0-9]{3})*"
    r"|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3})(?:\.[0-9]*)?"  # lakhs: 12,34,567
)
_WITH_COMMA = re.compile(r"(?:[0-9]*|[1-9][0-9]{0,2}([.' ])[0-9]{3}(?:\1[0-9]{3})*)(?:,[0-9]+)?")
_FROM_POINT = str.maketrans("", "", ",' ")
_FROM_COMMA = str.maketrans(",", ".", ".' ")
_SPACED = bytes.maketrans(b"\0", b" ")
_EXACT_DIGITS = 15
_POWERS = np.array([float(10**k) for k in range(_EXACT_DIGITS + 1)])
_LOOSE_COMMA = re.compile(r",(?![0-9])")
_FULL_WIDTH = re.compile("[！-￦]")
_COMMON_GAP = re.compile(r"\0(?:NA|N/A|n/a|NaN|nan|NULL|null|#N/A|\?|-)(?=\0)")
_LONGEST_NUMBER = 400


def tidy(text: str) -> str:
    """`text` on one line, with single spaces, composed accents and no byte-order mark."""
    text = unicodedata.normalize("NFC", text)
    return " ".join(text.replace("\ufeff", "").replace("\u200b", "").split())


@lru_cache(maxsize=16_384)  # the first lines are read once for each separator that is tried
def read_cell(text: str) -> Cell:
    if not text.isascii():
        # Not NFKC throughout, which would turn 10² into 102.
        text = _FULL_WIDTH.sub(lambda wide: unicodedata.normalize("NFKC", wide[0]), text)
        text = text.translate(_SIGNS)
    text = " ".join(text.split())
    if text.lower() in _MISSING_NUMBER:
        return Cell(Kind.MISSING)
    if text[0] in "'=":  # how spreadsheets keep a number as text
        text = text.lstrip("'=").strip('"')
    if accounting := _ACCOUNTING.fullmatch(text):
        text = accounting[1] + (f"-{accounting[2]}" if accounting[2] else "0")
    bracketed = text.startswith("(") and text.endswith(")")
    match = len(text) < _LONGEST_NUMBER and _DRESSED.fullmatch(text[1:-1] if bracketed else text)
    if not match:
        return Cell(Kind.WORD)
    outer, before, inner, digits, exponent, after, trailing = match.groups("")
    sign = outer + inner + trailing + "-" * bracketed
    point, comma = _WITH_POINT.fullmatch(digits), _WITH_COMMA.fullmatch(digits)
    if len(sign) > 1 or (before and after) or not (point or comma) or digits == ".":
        return Cell(Kind.WORD)
    if not (point and comma):
        kind = Kind.POINT if point else Kind.COMMA
    elif "." in digits:
        kind = Kind.POINT if exponent else Kind.POINT_OR_THOUSANDS
    elif "," in digits:
        kind = Kind.COMMA if exponent else Kind.COMMA_OR_THOUSANDS
    else:
        kind = Kind.WHOLE
    plain = _FROM_COMMA if kind in (Kind.COMMA, Kind.COMMA_OR_THOUSANDS) else _FROM_POINT
    value = float(sign + digits.translate(plain) + exponent)
    return Cell(kind, value, before or after) if math.isfinite(value) else Cell(Kind.WORD)


def is_number(text: str) -> bool:
    return read_cell(text).kind < Kind.MISSING


def is_word(text: str) -> bool:
    return read_cell(text).kind == Kind.WORD


def read_cells(joined: str) -> tuple[NDArray[np.uint8], Floats, set[str]]:
    """The kinds and values of many cells, and the units on those that are not zero."""
    if bare := _read_bare(joined) or _read_bare(_COMMON_GAP.sub("\0", f"\0{joined}\0")[1:-1]):
        return *bare, {""}
    texts = joined.split(SEPARATOR)
    known = {text: read_cell(text) for text in set(texts)}
    kinds, values, _ = zip(*map(known.__getitem__, texts), strict=True)
    units = {cell.unit for cell in known.values() if abs(cell.value) > 0}
    return np.frombuffer(bytes(kinds), dtype=np.uint8), np.array(values), units


def _read_bare(joined: str) -> tuple[NDArray[np.uint8], Floats] | None:
    """The same answer as `read_cell` gives, far faster, for numbers with nothing on them."""
    text = joined.encode(errors="replace")
    others = text.translate(None, b"0123456789\0")
    if others.translate(None, b"eE+-.,") or (b"," in others and _LOOSE_COMMA.search(joined)):
        return None
    codes = np.frombuffer(b"\0" + text + b"\0" * 4, dtype=np.uint8)
    edges = np.flatnonzero(codes[:-3] == 0)
    starts, ends = edges[:-1] + 1, edges[1:]
    marks = np.flatnonzero((codes == ord(".")) | (codes == ord(",")))
    marked = ends.searchsorted(marks)
    firsts, decimals = codes[starts], ends[marked] - marks - 1
    signed = (firsts == ord("-")) | (firsts == ord("+"))
    digits = ends - starts - signed
    digits[marked] -= 1
    filled = ends > starts
    plain = len(others) == len(marks) + np.count_nonzero(signed) and np.diff(marked).all()
    if plain and digits.max() <= _EXACT_DIGITS and np.array_equal(digits > 0, filled):
        # The digits and the power of ten are both exact, so their ratio is rounded as `float` does.
        values = np.full(len(starts), np.nan)
        values[filled] = np.fromstring(text.translate(_SPACED, b"+-.,"), np.int64, sep=" ")
        values[marked] /= _POWERS[decimals]
        values *= np.where(firsts == ord("-"), -1, 1)
    else:
        try:
            texts = joined.replace(",", ".").split(SEPARATOR)
            values = np.array([cell or "nan" for cell in texts], dtype=np.float64)
        except ValueError:
            return None
        if np.isinf(values).any():
            return None
    kinds = np.where(filled, np.uint8(Kind.WHOLE), np.uint8(Kind.MISSING))
    kinds[marked] = np.where(codes[marks] == ord("."), Kind.POINT, Kind.COMMA)
    marks, marked = marks[decimals == 3], marked[decimals == 3]
    size = np.abs(values[marked])
    grouped = (size >= 1) & (size < 1000) & (codes[starts[marked] + signed[marked]] != ord("0"))
    grouped &= np.maximum(codes[marks + 1], codes[marks + 2]) <= ord("9")  # not an exponent
    kinds[marked[grouped]] += Kind.POINT_OR_THOUSANDS - Kind.POINT
    return kinds, values
