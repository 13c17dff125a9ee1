"""What each ink means, and its color at every depth, on dark and on light.

Blue is positive and orange is negative, everywhere. Amber is a parameter. Color never carries
a meaning alone. Each depth has colors of its own: reduced automatically, 16 bands become 10 or 4.
Of 16 colors, yellow and cyan cannot be read on white, so there magenta and black stand in.
"""

from enum import IntEnum
from functools import lru_cache
from typing import Literal, TypeAlias

from msgspec import Struct
from rich.color import Color
from rich.style import Style

Depth: TypeAlias = Literal["true", "256", "16", "none"]

BANDS = 16
SHADES = 9
SERIES = 7
LIGHTS = 5


class Ink(IntEnum):
    """A meaning. It serves as the ink of a character or as the paper behind it."""

    PAPER = 0
    PANEL = 1
    """The paper of bars and of a selection."""
    FAINT = 2
    """Wires, rules and axes."""
    DIM = 3
    TEXT = 4
    STRONG = 5
    POSITIVE = 6
    NEGATIVE = 7
    PARAMETER = 8
    ACTIVE = 9
    """What is happening now, the focus, and the keys to press."""
    GOOD = 10
    BAD = 11
    MARK = 12
    """The point and its path, which must show on every band."""


_FIRST_BAND = len(Ink)
_FIRST_SHADE = _FIRST_BAND + BANDS
_FIRST_SERIES = _FIRST_SHADE + SHADES
_FIRST_REGION = _FIRST_SERIES + SERIES
_FIRST_LIT = _FIRST_REGION + SERIES
BOLD = 256
"""Add it to any ink."""


def band(level: int) -> int:
    """The ink of a band of the landscape, from 0 (lowest) to BANDS − 1. Arrays work too."""
    return _FIRST_BAND + level


def shade(level: int) -> int:
    """Paper for a signed amount: 0 is the most negative, SHADES // 2 is zero. Arrays work too."""
    return _FIRST_SHADE + level


def series(index: int) -> int:
    """The ink of one of several runs or classes."""
    return _FIRST_SERIES + index % SERIES


def region(index: int) -> int:
    """Paper for the part of a map that belongs to `series(index)`. Arrays work too."""
    return _FIRST_REGION + index % SERIES


def lit(level: int, light: int) -> int:
    """A band on a slope, from the darkest light, 0, to LIGHTS − 1. Arrays work too."""
    return _FIRST_LIT + level * LIGHTS + light


def signed(value: float) -> Ink:
    if value != value:
        return Ink.BAD
    return Ink.POSITIVE if value > 0 else Ink.NEGATIVE if value < 0 else Ink.DIM


# In each entry, a line each for: the inks in their order, the bands, the shades, the series, and
# the regions.
_COLORS = {
    ("true", True): """
        #10141c #1e2532 #566178 #8b96ab #d0d7e4 #ffffff #62b0ff #ff8c52 #ffc94d #5fe3d0 #7fd88f #ff6b81 #ffffff
        #0a0d2e #151a4a #162056 #1d2d68 #183468 #1d4376 #16486f #1b5879 #145b70 #1c6b76 #196c6a #297b6d #2f7a5f #468861 #508555 #6b9358
        #a04a1c #7c3c1c #58301e #35241f #181c25 #182a42 #1a3a60 #1c4c82 #1f5fa6
        #5fe3d0 #ff8ad8 #f2e863 #b49cff #8ee86b #ff9d8a #e8edf5
        #17635f #77386a #6b6420 #463a8c #356b2a #84432f #4a5468""",
    ("true", False): """
        #fbfaf7 #e9e8e3 #9aa0ab #636b7a #262b36 #000000 #0b62c4 #c44a08 #946200 #00796f #1d7a35 #c4183c #000000
        #fffff0 #f6f8cf #f1f8d0 #deefb8 #d7efbe #bfe4b1 #b6e4bc #9dd8b7 #97d8c5 #7fcac4 #7fc9d2 #6fb9d1 #79b7dc #73a5d6 #85a3dc #8690d0
        #f09a5e #f5b385 #f9cbab #fbe3d1 #f4f3f0 #d9e8f8 #b8d6f5 #94c1f0 #6eaae9
        #00796f #b5178c #7d6f00 #6338d1 #2f7d0c #b8402a #262b36
        #93dcd2 #f3b5df #ece08a #c5b8f5 #b3e39a #f7b9a2 #c3c9d4""",
    ("256", True): """
        233 235 241 246 252 231 75 209 221 80 114 204 231
        232 17 18 19 24 25 31 30 30 29 29 65 65 71 71 107
        202 166 130 52 234 17 18 25 26
        80 212 227 141 119 216 255
        30 89 100 55 28 94 240""",
    ("256", False): """
        231 254 247 241 235 16 26 166 136 30 28 161 16
        231 230 229 193 194 157 158 122 116 80 74 74 111 111 105 104
        209 216 223 224 255 195 153 117 75
        30 162 100 56 28 124 235
        116 218 228 147 150 216 250""",
    ("16", True): """
        0 0 8 7 7 15 12 9 11 14 10 9 15
        0 0 4 4 4 8 8 8 6 6 6 2 2 2 3 3
        1 1 1 0 0 0 4 4 4
        14 13 11 12 10 9 15
        6 5 3 4 2 1 8""",
    ("16", False): """
        15 7 8 8 0 0 4 1 5 0 2 1 0
        15 15 7 7 7 14 14 14 6 6 6 12 12 12 4 4
        9 9 9 15 15 15 14 14 14
        4 5 1 2 0 6 3
        14 13 11 12 10 9 7""",
}  # fmt: skip
_IN_SHADE = {
    True: "17 17 17 18 23 24 24 23 23 23 23 29 29 65 65 65",
    False: "187 187 186 150 151 114 115 79 73 73 67 67 68 68 62 61",
}


class Palette(Struct, frozen=True):
    """What the terminal can show."""

    depth: Depth = "true"
    dark: bool = True
    braille: bool = True

    @property
    def colored(self) -> bool:
        return self.depth != "none"

    @property
    def shaded(self) -> bool:
        """Whether it has colors enough for an amount to be a shade."""
        return self.depth in ("true", "256")

    def color(self, ink: int) -> Color:
        ink %= BOLD
        if ink >= _FIRST_LIT:
            return self._lit(*divmod(ink - _FIRST_LIT, LIGHTS))
        word = _COLORS[self.depth, self.dark].split()[ink]
        return Color.parse(word) if word.startswith("#") else Color.from_ansi(int(word))

    def _lit(self, level: int, light: int) -> Color:
        """Of 256 colors a slope is in the light or in the shade, and of 16 it is not shaded."""
        if self.depth != "true":
            shaded = light < 2 and self.depth == "256"
            word = _IN_SHADE[self.dark].split()[level]
            return Color.from_ansi(int(word)) if shaded else self.color(band(max(1, level)))
        share = light / (LIGHTS - 1)
        dimmest, brightest, glow = (0.55, 1.25, 22) if self.dark else (0.62, 1.0, 0)
        factor = dimmest + share * (brightest - dimmest)
        ground = self.color(band(level)).get_truecolor()
        return Color.from_rgb(*(min(255, (part + glow) * factor) for part in ground))

    def style(self, ink: int, paper: int = Ink.PAPER) -> Style:
        return _style(self, ink, paper)


@lru_cache(maxsize=4096)
def _style(palette: Palette, ink: int, paper: int) -> Style:
    bold = ink >= BOLD or ink == Ink.STRONG
    if not palette.colored:
        return Style(bold=bold or ink in (Ink.ACTIVE, Ink.MARK), reverse=paper == Ink.ACTIVE)
    return Style(color=palette.color(ink), bgcolor=palette.color(paper), bold=bold or None)
