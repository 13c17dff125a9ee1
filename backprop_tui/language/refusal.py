"""How a formula is refused: where, what is wrong, and the fix."""

import re
import unicodedata

from backprop_tui.errors import InputError
from backprop_tui.language.program import Line
from backprop_tui.text import printable

MOST_CHARACTERS, MOST_NODES, DEEPEST_BRACKETS = 100_000, 20_000, 200
DEEPEST_BLOCKS, DEEPEST_CALLS, MOST_TURNS, MOST_STEPS = 12, 12, 10_000, 100_000
DEEPEST_CHOICES = 50
"""Of `if` statements on values. Each `elif` lies one deeper."""
MOST_AXES, MOST_ENTRIES, MOST_NUMBERS = 12, 40_000_000, 150_000_000
"""Of one array; of one array; of all of them together."""
_AROUND = 30


class FormulaError(InputError):
    """A fault at `text[start:end]`. `message` says what it is, and the likely fix."""

    of_arrays = False
    """Whether it might not arise on inputs of other shapes."""
    lines: tuple[Line, ...] = ()
    """Those that were read before the fault."""

    def __init__(self, message: str, text: str = "", start: int = 0, end: int = 0) -> None:
        super().__init__(message, text, start, end)
        self.message, self.text, self.start, self.end = printable(message), text, start, end

    def __str__(self) -> str:
        *above, before = (self.text[: self.start] + "^").splitlines()
        before = before[:-1]
        rest = (self.text[self.start :].splitlines() or [""])[0]
        headline = f"formula {len(above) + 1}:{len(before) + 1}: {self.message}"
        if not (before + rest).strip():
            return headline
        left = printable(before if len(before) <= _AROUND else "…" + before[-_AROUND:])
        right = printable(rest if len(rest) <= _AROUND else rest[:_AROUND] + "…")
        carets = "^" * max(1, _width(right[: self.end - self.start]))
        return f"{headline}\n  {left}{right}\n  {' ' * _width(left)}{carets}"


class TooLarge(FormulaError):
    """The arrays are past a limit. On fewer rows they may not be."""


class Mismatch(FormulaError):
    """Two shapes do not fit together."""


class Unknown(FormulaError):
    """A size depends on an input."""


def in_file(error: InputError, name: str) -> InputError:
    """`error` for a program that came from a file: `model.py:3:5: …`, as editors read it."""
    placed, found = re.subn(r"^formula (?=\d+:\d+: )", "", str(error))
    return InputError(f"{name}:{placed}" if found else f"{name}: {error}")


def _width(text: str) -> int:
    wide = sum(unicodedata.east_asian_width(c) in "WF" for c in text)
    return len(text) + wide - sum(bool(unicodedata.combining(c)) for c in text)


def quote(text: str) -> str:
    """A piece of a formula, on one line and short enough for a message."""
    text = " ".join(text.split())
    return text if len(text) <= 40 else f"{text[:20]}…{text[-19:]}"


def too_many_nodes(text: str, start: int, end: int) -> FormulaError:
    message = f"This formula passes the limit of {MOST_NODES:,} nodes. Use fewer terms."
    return FormulaError(message, text, start, end)
