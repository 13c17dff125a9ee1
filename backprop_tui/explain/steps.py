"""One step of a walk: its words, its numbers, and the room that they have."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from msgspec import Struct

from backprop_tui.autodiff.graph import Value
from backprop_tui.explain.entries.sums import EntrySum

ACTS = ("forward", "seed", "backward", "check", "update")
VERDICTS = {"agree": "✓ agree", "differ": "✗ differ", "too small": "? too small"}
TOO_SMALL = (
    "This slope is too small for a nudge to measure: the change in the loss is lost in the "
    "loss's own rounding. Trust the chain rule."
)
HEADLINE_WIDTH = 70
"""The room beside the counter, at 80 columns."""


def one_line(*choices: str, room: int = HEADLINE_WIDTH) -> str:
    """The first of these headlines that fits, or else the last."""
    return next((text for text in choices if len(text) <= room), choices[-1])


def two_lines(*choices: str) -> str:
    """The first of these reasons that fits, or else the last."""
    short = (text for text in choices if len(text) <= 150)
    fitting = (text for text in short if len(text) < 120 or len(textwrap.wrap(text, 77)) <= 2)
    return next(fitting, choices[-1])


class Sheet(Struct, frozen=True):
    """A small table. The first column names the row."""

    header: tuple[str, ...]
    rows: Sequence[tuple[str | float, ...]]
    active: int | None = None
    signed: tuple[int, ...] = ()
    """The columns that hold gradients, and are colored by sign."""


class Carry(NamedTuple):
    """The numbers of one edge: upstream × local = contribution, and the total so far.

    In a program with arrays they are arrays. `local` is None where entries mix.
    """

    source: str
    target: str
    upstream: Value
    local: Value
    contribution: Value
    total: Value


@dataclass(frozen=True)
class Step:
    """One moment of a walk, and its words."""

    act: str
    headline: str
    """The arithmetic, in one short line."""
    reason: str
    """Why, in plain words."""
    carry: Carry | None = None
    sheet: Sheet | None = None
    """Shown in place of the graph."""
    entry: EntrySum | None = field(default=None, compare=False, repr=False)
    """For an array: the entry that the reason works out, and the entries that take part."""

    @property
    def text(self) -> str:
        return f"{self.headline}. {self.reason}".strip()
