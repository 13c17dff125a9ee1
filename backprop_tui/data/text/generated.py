"""Lines that follow a rule, so that whatever a model writes can be checked."""

import re
from collections.abc import Callable, Mapping
from itertools import product
from types import MappingProxyType
from typing import NamedTuple

from backprop_tui.data.spec import TextKind


class Rule(NamedTuple):
    lines: Callable[[], list[str]]
    """Every line that keeps it."""
    keeps: Callable[[str], bool]
    about: str


def _mirrors() -> list[str]:
    return [f"{word}={word[::-1]}" for word in map("".join, product("abcdefgh", repeat=4))]


def _is_mirror(line: str) -> bool:
    return bool(re.fullmatch("[a-h]{4}=[a-h]{4}", line)) and line == line[::-1]


def _sums() -> list[str]:
    return [f"{a:02}+{b:02}={a + b:03}" for a, b in product(range(100), repeat=2)]


def _is_sum(line: str) -> bool:
    found = re.fullmatch(r"([0-9]{2})\+([0-9]{2})=([0-9]{3})", line)
    return found is not None and int(found[1]) + int(found[2]) == int(found[3])


RULES: Mapping[TextKind, Rule] = MappingProxyType(
    {
        "mirror": Rule(_mirrors, _is_mirror, "four letters, and then the same ones backward"),
        "sums": Rule(_sums, _is_sum, "two numbers of two digits, and their sum"),
    }
)
