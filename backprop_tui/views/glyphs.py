"""Text as a terminal lays it out: one code for each cell, whatever marks its letter carries.

A letter with combining marks, as in x̄ or राम, is interned under a code point that Unicode has not
assigned. `printable` lets no such code through, so no text can be mistaken for one.
"""

import unicodedata
from functools import lru_cache

from rich.cells import get_character_cell_size

from backprop_tui.text import printable

WIDE_TAIL = 0
"""The character in the second cell of a glyph that is two cells wide."""
FIRST_MARKED = 0x40000
"""From here on, an even code is one cell wide, and an odd one two."""
_MOST_MARKED, _MOST_MARKS = 50_000, 6
_TAIL = chr(WIDE_TAIL)
_NO_LETTER = "◌"
# They only grow, and a code keeps its meaning, as with `sys.intern`.
_CODE_OF: dict[str, int] = {}
_TEXT_OF: dict[int, str] = {}


def cell_len(text: str) -> int:
    """The cells that a canvas gives `text`. Unlike Rich's, it counts vowel signs such as ा."""
    return len(text) if text.isascii() else len(in_cells(text))


@lru_cache(maxsize=2048)
def in_cells(text: str) -> str:
    """`text` on one line, with a character for each cell."""
    text = printable(text).replace("\n", " ")
    if all(get_character_cell_size(c) == 1 for c in set(text)):
        return text
    glyphs: list[tuple[str, int]] = []
    for c in text:
        if width := get_character_cell_size(c):
            glyphs.append((c, width))
        elif "VARIATION" not in (name := unicodedata.name(c, "")) and "EMOJI" not in name:
            # Terminals disagree on what those two kinds do to a width, so they are left out.
            spacing = unicodedata.category(c) == "Mc"
            room = glyphs and glyphs[-1][1] + spacing <= 2
            letter, width = glyphs.pop() if room else (_NO_LETTER, 1)
            fits = len(letter) <= _MOST_MARKS
            glyphs.append((letter + c, width + spacing) if fits else (letter, width))
    return "".join(_interned(glyph, width) + _TAIL * (width - 1) for glyph, width in glyphs)


def _interned(glyph: str, width: int) -> str:
    if len(glyph) == 1:
        return glyph
    if glyph not in _CODE_OF:
        if len(_CODE_OF) >= _MOST_MARKED:
            return "\ufffd" if width == 1 else "？"
        _CODE_OF[glyph] = code = FIRST_MARKED + 2 * len(_CODE_OF) + width - 1
        _TEXT_OF[code] = glyph
    return chr(_CODE_OF[glyph])


def is_wide(code: int) -> bool:
    return code % 2 == 1 if code in _TEXT_OF else get_character_cell_size(chr(code)) == 2


def as_text(cells: str) -> str:
    """The way back from `in_cells`."""
    return cells.replace(_TAIL, "").translate(_TEXT_OF)
