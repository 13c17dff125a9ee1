"""A slip, with the number that it leads to."""

import math
from collections.abc import Iterable
from decimal import Decimal
from typing import NamedTuple

import numpy as np

from backprop_tui.autodiff.graph import Value

SIGN = "The size is right, but the sign is wrong."
_CLOSE = 0.006
"""The numbers on screen have three digits."""
_RULES = {
    "forgot-local": "chain", "forgot-upstream": "chain", "other-gradient": "chain",
    "value": "value", "value-for-slope": "value", "exponent": "power", "missing-branch": "branches",
    "other-term": "sum",
}  # fmt: skip


class Mistake(NamedTuple):
    kind: str
    value: Value
    reply: str
    """It says what the number is, which is true however the learner came by it."""


def sum_for_mean(total: Value, terms: float) -> Mistake:
    return Mistake("sum-for-mean", total, f"That takes the sum. A mean divides it by {terms:.0f}.")


def leads_to(value: float, guess: float, close: float = _CLOSE) -> bool:
    """Whether `guess` is `value`, or that rounded to two digits or more."""
    _, digits, place = Decimal(f"{guess:.12g}").normalize().as_tuple()
    rounded = len(digits) > 1 and isinstance(place, int) and place < 0
    slack = 0.5 * 10.0 ** int(place) if rounded else 1e-12
    return math.isfinite(value) and math.isclose(value, guess, rel_tol=close, abs_tol=slack)


def first_match(mistakes: Iterable[Mistake], guess: float) -> Mistake | None:
    """Where slips in two different rules lead to the same number, the reply names both."""
    with np.errstate(all="ignore"):
        matches = [each for each in mistakes if leads_to(float(each.value), guess)]
    matches = [each for each in matches if leads_to(float(each.value), guess, 1e-9)] or matches
    if not matches:
        return None
    first, rule = matches[0], _RULES.get(matches[0].kind)
    second = next((each for each in matches if rule and _RULES.get(each.kind, rule) != rule), None)
    if not second:
        return first
    reply = f"{first.reply} Or it {second.reply.removeprefix('That ')}"
    return Mistake(f"{first.kind} or {second.kind}", first.value, reply)
