"""Round ranges for a chart's axes, and their ticks.

Ranges move in jumps, so that a run seldom changes them. Ticks are decimals, so that a label is
the exact value of its tick at any magnitude.
"""

import math
import sys
from collections.abc import Iterator
from decimal import Decimal
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

import numpy as np

from backprop_tui.autodiff.graph import Array

LABEL_WIDTH = 6
_FAR = 1e9
_MOST_TICKS = 9
_DECADES = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 120, 240, 360, 720)


class Axis(NamedTuple):
    """A range. On a log axis, `low` and `high` are powers of ten, as are the values placed."""

    low: float
    high: float
    log: bool = False
    whole: bool = False
    """Whether only whole numbers make sense as ticks."""
    chosen: tuple[tuple[float, str], ...] = ()
    """Its ticks, where the range was made to suit them."""

    def place(self, values: Array, dots: int) -> Array:
        """Where `values` fall, from 0 at `low` to `dots` − 1 at `high`. NaN stays NaN."""
        unit = max(abs(self.low), abs(self.high))  # high − low itself may overflow
        low, high = self.low / unit, self.high / unit
        with np.errstate(over="ignore", invalid="ignore"):
            placed = (values / unit - low) * ((dots - 1) / (high - low))
        return np.maximum(np.minimum(placed, _FAR), -_FAR)

    def ticks(self, most: int) -> list[tuple[float, str]]:
        """Round positions with their labels, in rising order: at most `most`, or else two."""
        if self.chosen:
            return list(self.chosen)
        low, high = _decimal(self.low), _decimal(self.high)
        if not self.log:
            values = _round_values(low, high, most, self.whole)
            return [(_float(value), label(value)) for value in values]
        first, last = math.ceil(low), math.floor(high)
        fine = [Decimal(m).scaleb(e) for e in range(first - 1, last + 1) for m in (1, 2, 5)]
        values = [v for v in fine if low <= v.log10() <= high] if last - first < 3 else []
        if not 2 <= len(values) <= most * 0.7:
            if last > first:
                strides = (s for s in range(1, last - first + 1) if (last - first) % s == 0)
                stride = next(s for s in strides if (last - first) // s < max(most, 2))
                values = [Decimal(1).scaleb(e) for e in range(first, last + 1, stride)]
            else:
                values = _round_values(10**low, 10**high, most, whole=False)
        return [(float(value.log10()), label(value)) for value in values]


@lru_cache(maxsize=64)
def on_rows(axis: Axis, rows: int, dots: int) -> Axis:
    """An upright axis, widened until its ticks lie on the middles of evenly spaced rows.

    A row is `dots` high. Of the round steps, it takes the one that leaves the data most room.
    """
    low, high = _decimal(axis.low), _decimal(axis.high)
    if rows < 3 or (axis.log and high - low < 2):
        return axis
    half, found = Decimal(dots - 1) / (2 * dots), []
    steps = map(Decimal, _DECADES) if axis.log else islice(_steps((high - low) / _MOST_TICKS), 9)
    for step in steps:
        first = Decimal(math.ceil(low)) if axis.log else math.ceil(low / step) * step
        for apart in range(min(rows - 1, int(rows * step / (high - low))), rows > 4, -1):
            unit = step / apart  # of a row
            below = math.ceil((first - low) / unit - half)
            ticks = [first + k * step for k in range((rows - 1 - below) // apart + 1)]
            ends = first - (below + half) * unit, first + (rows - 1 - below + half) * unit
            values = [Decimal(1).scaleb(int(tick)) for tick in ticks] if axis.log else ticks
            fits = high <= ends[1] and max(map(abs, ends)) < 1e308
            if fits and 2 <= len(ticks) <= _MOST_TICKS and all(map(_is_short, values)):
                chosen = tuple(zip(map(float, ticks), map(label, values), strict=True))
                even = axis._replace(low=float(ends[0]), high=float(ends[1]), chosen=chosen)
                used = float((high - low) / (ends[1] - ends[0]))
                bare = len(ticks) == 2 and rows > 8 and not axis.log
                found.append((used + 0.08 * min(len(ticks), 5) - 0.1 * bare, even))
                break
    return max(found)[1] if found else axis


def steps_axis(last: float) -> Axis:
    """From 0 to the first of 10, 20, 50, 100… that holds `last`."""
    end = next(step for step in _steps(_decimal(max(last, 10))) if step >= last)
    return Axis(0, _float(end), whole=True)


def linear_axis(low: float, high: float, whole: bool = False) -> Axis:
    """A round range that holds `low` and `high`, wide enough for its labels to be short."""
    start, end = _decimal(low), _decimal(high)
    if start == end:
        start, end = (start - abs(start) / 2, end + abs(end) / 2) if start else (start, end + 1)
    for step in _steps((end - start) / 6):
        ends = math.floor(start / step) * step, math.ceil(end / step) * step
        if ends[1] - ends[0] <= 6 * step and all(map(_is_short, ends)):
            break
    return Axis(_float(ends[0]), _float(ends[1]), whole=whole)


def log_axis(low: float, high: float, start: float | None = None) -> Axis:
    """Whole decades. For a run that began at `start`, the far end keeps some in reserve."""
    bottom, top = math.floor(low), math.ceil(high)
    if start is None:
        return Axis(bottom, max(top, bottom + 1), log=True)
    span = next(span for span in _DECADES if span >= top - bottom)
    if high - start <= start - low:
        return Axis(top - span, top, log=True)
    return Axis(bottom, bottom + span, log=True)


def label(value: Decimal) -> str:
    """`value` in few characters: 0.25, 1500, 20k, 2e-7. It is rounded only if it must be."""
    for digits in range(LABEL_WIDTH, 1, -1):
        if len(text := _spell(Decimal(f"{value:.{digits - 1}e}"))) <= LABEL_WIDTH:
            return text
    return _spell(Decimal(f"{value:.0e}"))


def _spell(value: Decimal) -> str:
    if not value:
        return "0"
    value = value.normalize()
    power = value.adjusted()
    if 4 <= power < 9:
        shift, suffix = (3, "k") if power < 6 else (6, "M")
        return min(f"{value.scaleb(-shift):f}{suffix}", f"{value:f}", key=len)
    if -3 <= power < 4:
        return f"{value:f}"
    return f"{value.scaleb(-power):f}e{power}"


def _is_short(value: Decimal) -> bool:
    return len(_spell(value)) <= LABEL_WIDTH or len(value.normalize().as_tuple().digits) == 1


def _round_values(low: Decimal, high: Decimal, most: int, whole: bool) -> list[Decimal]:
    """Multiples of a round step. Those that reach both ends are best."""
    inside: list[Decimal] = []
    for step in _steps((high - low) / max(most - 1, 1)):
        if step > high - low:
            break
        first, last = math.ceil(low / step), math.floor(high / step)
        values = [index * step for index in range(first, last + 1)]
        if (whole and step < 1) or not 2 <= len(values) <= most or not all(map(_is_short, values)):
            continue
        if (values[0], values[-1]) == (low, high):
            return values
        inside = inside or values
    if len(inside) > 2 or (inside and not (_is_short(low) and _is_short(high))):
        return inside
    return [low, Decimal(0), high] if low < 0 < high and most > 2 else [low, high]


def _steps(near: Decimal) -> Iterator[Decimal]:
    """1, 2, 5, 10, 20… upward from the power of ten at or below `near`."""
    power = near.adjusted()
    while True:
        yield from (Decimal(mantissa).scaleb(power) for mantissa in (1, 2, 5))
        power += 1


def _decimal(value: float) -> Decimal:
    return Decimal(repr(float(value)))


def _float(value: Decimal) -> float:
    return max(-sys.float_info.max, min(float(value), sys.float_info.max))
