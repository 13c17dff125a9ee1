"""Blocks, lines and braille as rectangles. A terminal fills its cells with them; fonts do not."""

import re
import unicodedata

Rectangle = tuple[float, float, float, float]
"""Left, top, right and bottom, as shares of a cell."""

_PARTS = {"HALF": 1 / 2, "QUARTER": 1 / 4, "EIGHTH": 1 / 8}
_COUNTS = {"": 1, "ONE": 1, "THREE": 3, "FIVE": 5, "SEVEN": 7}
_DOTS = ((0, 0), (0, 1), (0, 2), (1, 0), (1, 1), (1, 2), (0, 3), (1, 3))
"""The column and row of the dot that each bit of a braille character raises."""
_WAYS = {"HORIZONTAL": ("LEFT", "RIGHT"), "VERTICAL": ("UP", "DOWN")}


def _block(name: str) -> list[Rectangle]:
    if name == "FULL BLOCK":
        return [(0, 0, 1, 1)]
    if name.startswith("QUADRANT"):
        quadrants = re.findall("(UPPER|LOWER) (LEFT|RIGHT)", name)
        corners = [((side == "RIGHT") / 2, (end == "LOWER") / 2) for end, side in quadrants]
        return [(x, y, x + 0.5, y + 0.5) for x, y in corners]
    found = re.fullmatch(r"(\w+) (?:(\w+) )?(HALF|QUARTER|EIGHTH)S? BLOCK", name)
    if not found:
        return []
    share = _COUNTS[found[2] or ""] * _PARTS[found[3]]
    sides: dict[str, Rectangle] = {
        "UPPER": (0, 0, 1, share), "LOWER": (0, 1 - share, 1, 1),
        "LEFT": (0, 0, share, 1), "RIGHT": (1 - share, 0, 1, 1),
    }  # fmt: skip
    return [sides[found[1]]]


def _lines(name: str) -> list[Rectangle]:
    """From names such as LIGHT DOWN AND RIGHT, or DOWN HEAVY AND RIGHT LIGHT."""
    if re.search("DASH|DOUBLE|DIAGONAL", name):
        return []
    heavy, found = False, list[Rectangle]()
    for part in name.split(" AND "):
        heavy = "HEAVY" in part or (heavy and "LIGHT" not in part)
        x, y = (0.13, 0.065) if heavy else (0.06, 0.03)
        arms: dict[str, Rectangle] = {
            "LEFT": (0, 0.5 - y, 0.5 + x, 0.5 + y), "RIGHT": (0.5 - x, 0.5 - y, 1, 0.5 + y),
            "UP": (0.5 - x, 0, 0.5 + x, 0.5 + y), "DOWN": (0.5 - x, 0.5 - y, 0.5 + x, 1),
        }  # fmt: skip
        ways = (way for word in part.split() for way in _WAYS.get(word, (word,)))
        found += [arms[way] for way in ways if way in arms]
    return found


def shape_of(glyph: str) -> list[Rectangle]:
    """None for a glyph that is left to the font."""
    if len(glyph) != 1:
        return []
    if "\u2800" <= glyph <= "\u28ff":
        raised = (dot for bit, dot in enumerate(_DOTS) if ord(glyph) >> bit & 1)
        return [(x / 2 + 0.12, y / 4 + 0.06, x / 2 + 0.38, y / 4 + 0.19) for x, y in raised]
    if "\u2500" <= glyph <= "\u257f":
        return _lines(unicodedata.name(glyph))
    return _block(unicodedata.name(glyph)) if "\u2580" <= glyph <= "\u259f" else []
