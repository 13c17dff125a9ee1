"""Choosing one of many, such as a row or a word: by its number, or as `next` or `previous`."""

from collections.abc import Mapping
from types import MappingProxyType

from backprop_tui.errors import InputError

AHEAD: Mapping[str, int] = MappingProxyType({"next": 1, "previous": -1})
TOWARD: Mapping[str, str] = MappingProxyType(
    {"left": "previous", "up": "previous", "right": "next", "down": "next"}
)
"""The word for each arrow key."""
ACROSS_DOWN: Mapping[str, tuple[int, int]] = MappingProxyType(
    {"left": (-1, 0), "right": (1, 0), "up": (0, -1), "down": (0, 1)}
)
"""The move of each arrow key on the screen."""


def choose(text: str, now: int, size: int, noun: str) -> int:
    """The place from 0 that `text` names. Users count from 1, and the ends are neighbors."""
    if text in AHEAD:
        return (now + AHEAD[text]) % size
    if not (text.isdecimal() and len(text) < 16 and 1 <= int(text) <= size):
        raise InputError(f"there is no {noun} {text[:40]}. The {noun}s go from 1 to {size:,}.")
    return int(text) - 1
