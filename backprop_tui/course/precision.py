"""How near a number must be to the answer, where no tolerance is given."""

import math
from collections.abc import Sequence

from backprop_tui.text import brief

TOLERANCE = 0.02
_DIGITS = 3
"""As many as the panes show."""
_WRITTEN_OUT = 1e5
"""From here on, the panes round a whole number too."""
_MOST_DIGITS = 12


def is_whole(value: float) -> bool:
    """But for the error of floating point, as 0.1*3*10 is."""
    return abs(value) < 1e15 and abs(value - round(value)) <= min(1e-14 * (1 + abs(value)), 0.01)


def within(truth: float, guess: float, slack: float) -> bool:
    return abs(guess - truth) <= slack * (1 + 1e-9) + min(1e-12 * abs(truth), slack + 0.01)


def passes_in_lesson(truth: float, guess: float, workings: Sequence[float] = ()) -> bool:
    """`workings` are what the rounded numbers on the page lead to."""
    if not within(truth, guess, TOLERANCE * abs(truth)):
        return False
    if not is_whole(truth) or any(abs(guess - each) < 0.5 for each in (truth, *workings)):
        return True
    rounded = (float(f"{x:.{n}g}") for x in (truth, *workings) for n in range(_DIGITS, 16))
    return abs(truth) >= _WRITTEN_OUT and guess in rounded


def digits_of(truth: float) -> int:
    """The significant digits that a test asks for: enough to tell whole numbers apart."""
    whole = len(f"{abs(truth):.0f}") if abs(truth) < 1e15 else 0
    return min(max(_DIGITS, whole + 1), _MOST_DIGITS)


def as_kept(guess: float) -> str:
    """With enough digits to be judged again."""
    return brief(guess, max(6, digits_of(guess) + 2))


def _rounds_to(value: float, guess: float, digits: int) -> bool:
    place = math.floor(math.log10(abs(value))) - digits + 1 if value else -300
    return within(value, guess, 0.5 * 10.0**place)


def passes_in_test(truth: float, guess: float, workings: Sequence[float] = ()) -> bool:
    """A working that the page's rounding has led far astray earns nothing."""
    if not (math.isfinite(truth) and math.isfinite(guess)):
        return False
    fair = [x for x in workings if x != truth and within(truth, x, TOLERANCE * abs(truth))]
    if not is_whole(truth):
        return any(_rounds_to(x, guess, digits_of(truth)) for x in (truth, *fair))
    if is_whole(guess):
        return round(guess) == round(truth)
    return any(_rounds_to(x, guess, digits_of(truth)) for x in fair if not is_whole(x))


def demanded(truth: float, tolerance: float | None) -> str:
    """What a test says of it."""
    if tolerance is not None:
        return f"within {brief(tolerance)}" if tolerance else "exactly"
    return "exactly" if is_whole(truth) else f"to {digits_of(truth)} significant digits"
