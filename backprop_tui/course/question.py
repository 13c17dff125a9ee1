"""One question of predict mode."""

import math
import random
from collections.abc import Callable, Iterable
from functools import cached_property

from msgspec import Struct

from backprop_tui.course.mistakes.mistake import Mistake, first_match
from backprop_tui.text import number

BRANCHES, SHAPES, PRODUCTS, WHOLE = "branches", "shapes", "products", "whole"
"""Rules that answers are scored under. Every other is named after its operation."""
_CLOSE = 0.02  # the numbers on screen have three digits


def _near(guess: float, truth: float, slack: float = 0) -> bool:
    return math.isclose(guess, truth, rel_tol=_CLOSE, abs_tol=slack)


def _at_own_keys(choices: list[float]) -> list[float]:
    """A 2 moves to the second place, so that typing it as a number picks it, and no other."""
    for place in range(len(choices)):
        for at, value in enumerate(choices):
            if number(value) == number(place + 1):
                choices[place], choices[at] = value, choices[place]
    return choices


class Question(Struct, frozen=True, dict=True):
    rule: str
    known: str
    asked: str
    hint: str
    truth: float
    mistakes: Callable[[], Iterable[Mistake]]
    slack: float = 0
    """How far the rounded numbers on screen may lead from the truth."""
    labels: tuple[str, ...] = ()
    """If the answer is no number: what can be picked. `truth` is then a place among them."""
    about: str = ""
    """For a whole gradient: the name or the entry that it is of."""

    def is_right(self, guess: float) -> bool:
        return _near(guess, self.truth, self.slack)

    def mistake(self, guess: float) -> Mistake | None:
        if self.rule == WHOLE:
            return first_match((m for m in self.mistakes() if not self.is_right(m.value)), guess)
        return next((each for each in self.mistakes() if _near(guess, each.value)), None)

    def label(self, choice: float) -> str:
        return self.labels[int(choice)] if self.labels else number(choice)

    @cached_property
    def choices(self) -> list[float]:
        """The truth among three likely mistakes, in an order that is fixed for each question.

        A whole gradient has none, since it is worked out unaided.
        """
        shuffler = random.Random(repr((self.known, self.asked, self.truth)))
        if self.labels or self.rule == WHOLE:
            return [float(k) for k in shuffler.sample(range(len(self.labels)), len(self.labels))]
        found = [self.truth]
        spare = (2 * self.truth, self.truth + 1, self.truth - 1, self.truth / 2, 0.0, 2.0)
        likely = [mistake.value for mistake in self.mistakes()]
        for value in (*shuffler.sample(likely, len(likely)), *spare):
            fresh = not any(_near(value, other) for other in found)
            if math.isfinite(value) and fresh and not self.is_right(value):
                found.append(value + 0.0)
        return _at_own_keys(shuffler.sample(found[:4], len(found[:4])))
