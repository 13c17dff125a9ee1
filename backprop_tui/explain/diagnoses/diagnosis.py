"""A diagnosis: what is wrong with a run, and the cures that are worth a trial."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from backprop_tui.explain.note import Note

TOO_BOLD = ("divergence", "not-finite", "overshoot", "zigzag")
STALLED = ("crawling", "plateau", "saddle", "maximum", "local-minimum")


class Cure(NamedTuple):
    """One thing to try. It is offered only once it has helped a copy of the run."""

    advice: str
    """A sentence, such as "Lower the rate to 0.1." """
    commands: tuple[str, ...]
    """The playground's commands that follow the advice."""
    trains: bool = True
    """False if the advice is to stop, so that its trial takes no steps."""
    partial: bool = False
    """Whether it is worth having even if it only eases the trouble."""
    rung: bool = False
    """Whether it is one of a ladder of rates, which is followed for as long as they get better."""


@dataclass(frozen=True)
class Diagnosis(Note):
    """Its text says only what is so, on all the rows."""

    candidates: Callable[[], Iterable[Cure | None]] = field(default=tuple, compare=False)
    """Gives the cures to try, the one that is preferred first. None is a pause in a long search."""
    goal: float = math.inf
    """A cure must end below this, as well as below the run that was left alone."""
    steps: int = 100
    """How many steps a cure may need."""
    held_out: bool = False
    """Whether a cure is judged by the held-out loss."""
