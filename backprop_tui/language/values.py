"""What an expression can stand for while a program is read."""

from __future__ import annotations

from typing import Any, NamedTuple

from msgspec import Struct

from backprop_tui.autodiff.graph import Term
from backprop_tui.language.tokens import Token


class Size(float):
    """A number that comes from a shape or a count. Arithmetic on it adds no node."""


class Stacked(Struct, frozen=True):
    """The list that a rolled loop appended to, as the one array that holds its items."""

    array: Term


class Unjoined(Struct, frozen=True):
    """In place of a value that one branch of an `if` lacks, or has in another shape."""

    name: str
    typed: str
    """The condition."""
    test: Term
    then: Any
    otherwise: Any


class Piece(Struct, frozen=True):
    """A part of an expression, and where it was typed."""

    value: Any
    """A Term; or a float, which stays one until it is used, so that an exponent is no node; or
    what Python would have: a list, a tuple, a dict, a range, a slice, a string, None and so on."""
    start: int
    end: int
    closed: bool = False
    """Whether it ends where its own brackets end."""
    loose: tuple[str, int, int] | None = None
    """A last `/`, `^` or `√` that might reach further: its sign, its start, its operand's start."""
    compared: Piece | None = None
    """The right side of a comparison, with which a chain like a < b < c goes on."""
    lone: Piece | None = None
    """What it holds, if it is a square bracket with no comma: that may be a list of one."""

    def holding(self, value: Any) -> Piece:
        return Piece(value, self.start, self.end)

    @property
    def listed(self) -> Piece:
        """The piece where a list is expected."""
        return self.holding([self.lone.listed.value]) if self.lone else self


class Pair(Struct, frozen=True):
    """`"W1": W1`, in a dictionary's braces."""

    key: str | int
    value: Any


class Extremes(NamedTuple):
    """What PyTorch's `max` and `min` give along an axis."""

    values: Term
    indices: Term


class Keyword(NamedTuple):
    """An argument such as `axis=0`."""

    name: Token
    piece: Piece


class Several(NamedTuple):
    """Items that are spread out where they stand: `*shape`."""

    pieces: list[Piece]


def absent(piece: Piece | None) -> bool:
    """Whether an argument is left out, or is None."""
    return piece is None or piece.value is None
