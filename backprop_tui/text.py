"""How numbers, counts and other people's text are written, wherever they appear."""

import math
import re
import unicodedata


def number(value: float, digits: int = 3) -> str:
    """`value` to so many significant digits, zeros kept, so that columns hold still: 0.800."""
    if value == 0 or not math.isfinite(value):
        return "0" if value == 0 else str(float(value))
    mantissa, exponent = f"{value:.{digits - 1}e}".split("e")
    if -3 <= int(exponent) < max(5, digits):
        return f"{value:.{max(0, digits - 1 - int(exponent))}f}"
    return f"{mantissa}e{int(exponent)}"


def brief(value: float, digits: int = 4) -> str:
    """Like `number`, without trailing zeros: for settings, constants and axis labels."""
    mantissa, mark, exponent = number(value, digits).partition("e")
    return (mantissa.rstrip("0").rstrip(".") if "." in mantissa else mantissa) + mark + exponent


def squeeze(value: float, slot: int, most: int = 3) -> str:
    """`value` in at most `slot` cells (5 or more): with fewer digits, or at worst as a bound."""
    for digits in range(most, 0, -1):
        if len(text := number(value, digits)) <= slot:
            return text
    mantissa, exponent = f"{value:.0e}".split("e")
    if len(text := f"{mantissa}e{int(exponent)}") <= slot:
        return text
    return "≈0" if abs(value) < 1 else ">1e9" if value > 0 else "<-1e9"


def percent_right(share: float) -> str:
    """Rounded down, so that 299 of 300 is not 100%, and 94.7% does not look like a goal of 95%."""
    return f"{math.floor(100 * share + 1e-4)}%" if math.isfinite(share) else f"{share:.0%}"


def count(amount: int, noun: str, plural: str = "") -> str:
    """`1 step`, `1,200 steps`."""
    return f"{amount:,} {noun if amount == 1 else plural or noun + 's'}"


def printable(text: str) -> str:
    """`text` with nothing left that a terminal would obey. Line breaks stay."""
    if text.isprintable():
        return text
    return "".join(
        c if c.isprintable() or c == "\n" else " " if c.isspace() else "\ufffd" for c in text
    )


def inert(text: str) -> str:
    """`text` for a cell of a CSV file, such that no spreadsheet takes it for a formula."""
    text = printable(text).replace("\n", " ")
    risky = unicodedata.normalize("NFKC", text).lstrip().startswith(("=", "+", "-", "@"))
    number = re.fullmatch(r"-[0-9]+(\.[0-9]+)?(e[-+]?[0-9]+)?", text)
    return "'" + text if risky and not number else text


def dimensions(shape: tuple[int, ...]) -> str:
    """`2×3`, `a vector of 3`, `one number`."""
    if len(shape) == 1:
        return f"a vector of {shape[0]:,}"
    return "×".join(map(str, shape)) or "one number"


def shape_text(shape: tuple[int, ...]) -> str:
    """`2×3`, `(3)`, and nothing for one number."""
    return f"({shape[0]})" if len(shape) == 1 else "×".join(map(str, shape))
