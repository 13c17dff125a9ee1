"""What is believed of a guest's terminal: its colors, its size and its input."""

import codecs
import re
from collections.abc import Mapping

from backprop_tui.views.palette import Depth
from backprop_tui.workshop.limits import Limits

RESET = (
    "\x1b[<u\x1b[?1000l\x1b[?1003l\x1b[?1015l\x1b[?1006l\x1b[?1004l\x1b[?2004l"
    "\x1b[?2026l\x1b[?1049l\x1b[?7h\x1b[?25h\x1b[0m"
)
"""Undoes Textual's modes, for an app that died before it could."""

_SIZE_REPORT = re.compile(r"\x1b\[48;[\d;]*(?::[^\x1b]{0,32})?t")


def color_depth(term: str, variables: Mapping[bytes, bytes]) -> Depth:
    """`ssh` forwards no COLORTERM unless told to, and nearly every terminal has 256 colors."""
    if variables.get(b"NO_COLOR") or term in ("dumb", "vt100", "vt102", "vt220"):
        return "none"
    if variables.get(b"COLORTERM") in (b"truecolor", b"24bit") or term.endswith("-direct"):
        return "true"
    if term in ("linux", "ansi", "cygwin") or term.endswith(("-16color", "-color")):
        return "16"
    return "256"


def environment(depth: Depth) -> dict[str, str]:
    """The variables that tell Rich a depth. None of the client's own text reaches a seat."""
    return {
        "true": {"TERM": "xterm-256color", "COLORTERM": "truecolor"},
        "256": {"TERM": "xterm-256color"},
        "16": {"TERM": "xterm"},
        "none": {"TERM": "xterm", "NO_COLOR": "1"},
    }[depth]


def clamp_size(columns: int, rows: int, limits: Limits) -> tuple[int, int]:
    """A client that does not know its size says zero."""
    return min(columns or 80, limits.columns), min(rows or 24, limits.rows)


class InputFilter:
    """Makes a stream of input harmless to Textual, however it is cut into pieces.

    One byte that is not UTF-8 would crash the app, and a size reported among the keys would
    get around `clamp_size`.
    """

    def __init__(self) -> None:
        self._decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        self._recent = ""

    def feed(self, data: bytes) -> bytes:
        text = self._recent + self._decoder.decode(data)
        text = _SIZE_REPORT.sub(lambda report: report[0].replace("t", "?"), text)
        fresh, self._recent = text[len(self._recent) :], text[-48:]
        return fresh.encode()
