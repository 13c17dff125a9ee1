"""Everything that a picture of the landscape shows."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from operator import itemgetter
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from msgspec import Struct

from backprop_tui.autodiff.graph import Array
from backprop_tui.training.landscape import Window, grid
from backprop_tui.training.problem import Problem, Vector
from backprop_tui.views.palette import BOLD, Ink, series

if TYPE_CHECKING:
    from backprop_tui.training.searches import Attempt, FittedBowl

TRIED = "×"
POINT, STEP, GHOST, GHOST_STEP = "●", "◆", "○", "◦"
POINT_INK = Ink.MARK + BOLD
PATH_INK = Ink.MARK
GHOST_INK = Ink.TEXT
STEP_INK = Ink.ACTIVE + BOLD
BOWL_INK = Ink.PARAMETER
TRIED_INK = series(1) + BOLD
DOWNHILL_INK = Ink.PARAMETER + BOLD
UPHILL_INK = series(1) + BOLD


def held(weights: Vector, axes: tuple[int, ...]) -> bytes:
    """`weights` with zeros on the axes, for `np.frombuffer`: what tells one slice from another."""
    others = np.array(weights, float)
    others[list(axes)] = 0
    return others.tobytes()


class Slice(NamedTuple):
    """The loss along some axes, with the other weights held. It serves as a cache's key."""

    problem: Problem
    axes: tuple[int, ...]
    held: bytes

    def losses(self, window: Window, columns: int, rows: int, enough: float = 1.0) -> Array:
        return grid(
            self.problem, np.frombuffer(self.held), self.axes, window, columns, rows, enough
        )


class Trail(NamedTuple):
    """Another run's path. `glyph` marks its end."""

    places: Sequence[Vector]
    ink: int
    glyph: str = ""


class Scene(Struct, frozen=True):
    """Every place is a full vector of weights."""

    problem: Problem
    axes: tuple[int, ...]
    """The positions of the parameters that vary: none, one or two."""
    window: Window
    weights: Vector
    loss: float
    gradient: Vector | None
    """None hides all that would give it away: arrows, tangent, steepness and direction."""
    steepest: float
    """The greatest steepness of this run, at which the arrows have their full length."""
    path: Sequence[Vector]
    ghost: Sequence[Vector] = ()
    step: Vector | None = None
    """The place where the optimizer will really go."""
    others: Sequence[Trail] = ()
    measured: Callable[[Window], tuple[Array | None, bool]] | None = None
    """For a loss that takes a pass for each point: a window's picture so far, from edge to edge,
    and whether it is of this very slice."""
    slopes_shown: bool = True
    """Whether the gradient is read out in numbers, beside its arrows."""
    attempts: Sequence[Attempt] = ()
    """The trials of an optimizer that searches for its next step."""
    bowl: FittedBowl | None = None

    @property
    def names(self) -> tuple[str, ...]:
        """The names of the axes."""
        return tuple(map(self.problem.packing.label, self.axes))

    @property
    def sliced(self) -> bool:
        return len(self.weights) > len(self.axes)

    def slice(self, at_start: bool = False) -> Slice:
        """Through the point, or through the start of its path."""
        weights = self.path[0] if at_start and len(self.path) else self.weights
        return Slice(self.problem, self.axes, held(weights, self.axes))

    def along(self, places: Sequence[Vector]) -> list[Array]:
        """For each axis, the value on it of each place."""
        return [np.fromiter(map(itemgetter(a), places), float, len(places)) for a in self.axes]
