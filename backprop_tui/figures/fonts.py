"""Fonts of this machine, for the letters that matplotlib's own font lacks."""

import re
from collections.abc import Iterator
from contextlib import suppress

from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, fontManager
from matplotlib.ft2font import FT2Font
from matplotlib.text import Text

from backprop_tui.errors import InputError

_NO_LETTERS = re.compile(r"\.?Last ?Resort|Adobe (Blank|NotDef)|STIXNonUnicode|cm\w+10$")
"""Fonts that answer for a letter with a box, a blank or some other sign."""


def _lacking(letters: set[str], font: FT2Font) -> set[str]:
    return {letter for letter in letters if not font.get_char_index(ord(letter))}


def _font(look: FontProperties, family: str) -> FT2Font:
    """The one of `family` that would be drawn with. A bold font may have fewer letters."""
    look = look.copy()
    look.set_family(family)
    return font_manager.get_font(font_manager.findfont(look))


def _families(letters: set[str]) -> Iterator[str]:
    """Those that have some of `letters`, with sans serif first."""
    # Matplotlib lists the fonts only once, and so misses any that were installed since.
    for path in {*font_manager.findSystemFonts()} - {font.fname for font in fontManager.ttflist}:
        with suppress(OSError, RuntimeError, ValueError):
            fontManager.addfont(path)
    for font in sorted(fontManager.ttflist, key=lambda font: ("Sans" not in font.name, font.name)):
        if not _NO_LETTERS.match(font.name):
            with suppress(OSError, RuntimeError):
                if _lacking(letters, FT2Font(font.fname, face_index=font.index)) != letters:
                    yield font.name


def add_fallbacks(figure: Figure) -> bool:
    """Give each text the fonts that its letters need, or refuse. Returns whether any did."""
    added: list[str] = []
    for text in figure.findobj(Text):
        look, letters = text.get_fontproperties(), {c for c in text.get_text() if not c.isascii()}
        for family in [*look.get_family(), *added] if letters else ():
            letters = _lacking(letters, _font(look, family))
        for family in _families(letters) if letters else ():
            if (rest := _lacking(letters, _font(look, family))) != letters:
                added.append(family)
                if not (letters := rest):
                    break
        if letters:
            letter = min(letters, key=text.get_text().index)
            raise InputError(
                f"no font on this machine has the letter {letter} (U+{ord(letter):04X}) of "
                f"{text.get_text().strip()!r:.60}. Install one that does, or write an .svg "
                "file, which keeps its text as text."
            )
        text.set_fontfamily([*look.get_family(), *added])
    return bool(added)
