"""Slopes measured by nudging an input: slow, but they owe nothing to the table of derivatives."""

import math
import sys
from collections.abc import Callable
from typing import Literal, TypeAlias

# Curvature spoils a difference as step², and rounding as ε/step. The cube root balances them.
_RELATIVE_STEP = math.cbrt(sys.float_info.epsilon)
_SMALLEST_SCALE = 0.1


def step_size(x: float) -> float:
    """How far `x` is nudged each way: in proportion to its size, but not to nothing near 0."""
    return _RELATIVE_STEP * max(abs(x), _SMALLEST_SCALE)


def central_difference(loss: Callable[[float], float], x: float) -> float:
    """(loss(x + h) − loss(x − h)) / 2h. Two passes, or four if the first two cross 0 and fail."""
    slope = _difference(loss, float(x), step_size(x))
    if not math.isfinite(slope) and sys.float_info.min < abs(x) <= step_size(x):
        return _difference(loss, float(x), _RELATIVE_STEP * abs(x))  # log and sqrt end at 0
    return slope


def _difference(loss: Callable[[float], float], x: float, step: float) -> float:
    above, below = x + step, x - step
    # Both ends were rounded, so the distance between them is not quite two steps.
    return (float(loss(above)) - float(loss(below))) / float(above - below)


Verdict: TypeAlias = Literal["agree", "differ", "too small"]


def verdict(gradient: float, measured: float, loss: Callable[[float], float], x: float) -> Verdict:
    """Whether a central difference confirms a gradient, refutes it, or is too coarse for either."""
    if not math.isfinite(gradient - measured):
        return "differ"
    if math.isclose(gradient, measured, rel_tol=1e-4):
        return "agree"
    step = step_size(x)
    rounding = 10 * sys.float_info.epsilon * abs(float(loss(x))) / step
    bending = abs(_difference(loss, x, 2 * step) - measured)
    if abs(gradient - measured) <= rounding + bending < 1e-6 and gradient == 0:
        return "agree"
    # A loss near 0 may be what is left of larger numbers, and has their rounding.
    unseen = max(abs(gradient), abs(measured)) < 1e-8
    return "too small" if abs(gradient - measured) <= rounding or unseen else "differ"
