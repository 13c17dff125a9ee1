"""Whether a page's numbers are fair: right work on them passes, and a wrong entry does not."""

import math
import re
from collections.abc import Callable, Iterator
from contextlib import suppress

import numpy as np

from backprop_tui.course.lesson import Page
from backprop_tui.course.placeholders import as_shown, filled
from backprop_tui.errors import InputError
from backprop_tui.playground.commands import perform
from backprop_tui.playground.facts import measure
from backprop_tui.playground.state import Playground
from backprop_tui.scenario.overrides import read_number
from backprop_tui.text import brief

_NEAR = 0.25
"""A hint's arithmetic that ends further from the answer is only a step toward it."""
_LEAD = re.compile(r"(?:\b[Tt]ype|Work out|:|\b(Add|Multiply|Divide)) (?!.*:)(.+?)\.?$")
_JOINS = {"Add": "+", "Multiply": "*", "Divide": "/"}


def _of_hint(hint: str) -> str:
    """The arithmetic of a last sentence such as `Type 3/4.` or `Add 1, 2 and 3.`"""
    found = _LEAD.search(hint.strip().rpartition(". ")[2])
    if not found or not found[1]:
        return found[2] if found else ""
    parts = re.split(",? and |,? by |, ", re.sub("the [a-z ]+, ", "", found[2]))
    return _JOINS[found[1]].join(f"({part})" for part in parts)


def workings(page: Page, playground: Playground) -> Iterator[tuple[str, float]]:
    """The answer as a learner comes to it, from the rounded numbers in the page's words."""
    formula, last = str(page.answer), page.hints[-1:]
    for words in ((page.text, page.ask), last):
        with suppress(InputError):  # a fault in the words is reported under their own key
            if (shown := as_shown(formula, " ".join(words), playground)) != formula:
                yield shown, measure(playground, shown)
    for hint in last:
        with suppress(InputError):
            value = read_number(arithmetic := _of_hint(filled(hint, playground)))
            if math.isclose(value, measure(playground, formula), rel_tol=_NEAR):
                yield arithmetic, value


def from_shown_point(page: Page, playground: Playground) -> list[float]:
    """The answer, were the parameters and inputs just what the screen rounds them to."""
    values = playground.problem.point(playground.run.state.weights) | playground.problem.fixed
    moves = []
    for name in (name for name, value in values.items() if not np.ndim(value)):
        shown = as_shown(name, f"{{{name}}} {page.text} {page.ask}", playground).strip("()")
        moves += [f"{name}={shown}"] if shown not in (name, brief(values[name], 15)) else []
    if not moves:
        return []
    perform(moved := playground.copy(), f"move {', '.join(moves)}")
    return [measure(moved, str(page.answer))]


def has_twin(page: Page, playground: Playground, is_right: Callable[[float], bool]) -> bool:
    """Whether another entry of an array gives the answer too. Where all do, or it is 0, that is
    what the page teaches."""
    if "[" not in str(page.answer) or is_right(0):
        return False
    from backprop_tui.course.mistakes.answers import wrong_entries

    passing = [is_right(float(each.value)) for each in wrong_entries(playground, str(page.answer))]
    return 1 < sum(passing) < len(passing)  # the right entry is among them
