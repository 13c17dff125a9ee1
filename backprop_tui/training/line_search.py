"""Steepest descent with a backtracking search for the length of each step.

This file needs nothing but NumPy, so that an exported program can hold it as it stands.
"""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Differentiate: TypeAlias = Callable[[Floats], tuple[float, Floats]]
"""From weights to the loss and its gradient."""

ENOUGH = 0.25
"""A step must gain this share of what the slope promises: Armijo's condition."""
MOST_HALVINGS, MOST_DOUBLINGS = 200, 60
TRIALS_A_STEP = 10
"""About as many as a step takes."""


class Trial(NamedTuple):
    """The step w - rate*g."""

    rate: float
    loss: float
    needed: float
    """The loss that it had to reach."""
    enough: bool


@np.errstate(all="ignore")
def trials(w: Floats, differentiate: Differentiate) -> list[Trial]:
    """From a rate of 1: halve until one gains enough, or else double while that gains more."""
    loss, gradient = differentiate(w)
    promise = float(gradient @ gradient)

    def attempt(rate: float) -> Trial:
        there, slopes = differentiate(w - rate * gradient)
        needed = loss - ENOUGH * rate * promise
        enough = there <= needed and there < loss
        # A gain too small to show in the loss still shows in the slope.
        if max(abs(there - loss), rate * promise) <= 1e-14 * abs(loss):
            enough = float(slopes @ gradient) >= (2 * ENOUGH - 1) * promise
        return Trial(rate, there, needed, bool(enough and np.isfinite(there + slopes.sum())))

    if not gradient.any():
        return []
    tried = [attempt(1.0)]
    if tried[0].enough:
        while len(tried) <= MOST_DOUBLINGS and tried[-1] is chosen(tried):
            tried.append(attempt(2 * tried[-1].rate))
        return tried
    while len(tried) <= MOST_HALVINGS and not tried[-1].enough:
        if np.array_equal(w - tried[-1].rate / 2 * gradient, w):
            break
        tried.append(attempt(tried[-1].rate / 2))
    return tried


def chosen(tried: list[Trial]) -> Trial | None:
    """The lowest that gains enough. Of equals, the last."""
    good = [trial for trial in reversed(tried) if trial.enough]
    return min(good, key=lambda trial: trial.loss, default=None)


def line_search_step(w: Floats, differentiate: Differentiate) -> Floats:
    """The next weights: `w` itself, if no trial gains enough."""
    best = chosen(trials(w, differentiate))
    return w - best.rate * differentiate(w)[1] if best else w
