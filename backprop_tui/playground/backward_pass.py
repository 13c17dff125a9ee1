"""The backward pass that is written after the running program, or after a draft of it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

from backprop_tui.errors import InputError
from backprop_tui.language.refusal import FormulaError
from backprop_tui.text import count
from backprop_tui.training.problem import Problem

if TYPE_CHECKING:
    from backprop_tui.explain.verify.verdict import Status, Verdict

_MOST_WORK = 200_000


class Checked(NamedTuple):
    verdict: Verdict | None
    refusal: InputError | None = None
    """Why there is no verdict."""

    @property
    def words(self) -> str:
        if isinstance(self.refusal, FormulaError):
            row = self.refusal.text.count("\n", 0, self.refusal.start) + 1
            return f"Line {row}: {self.refusal.message}"
        if self.verdict is None:
            return f"The backward pass is not checked: {self.refusal}"
        if fault := self.verdict.first_wrong:
            return f"Line {fault.line}: {fault.text}"
        if not self.verdict:
            return self.verdict.remarks[0]
        right = count(len(self.verdict.lines), "gradient")
        words = f"Your backward pass is right: {right}, at {count(self.verdict.points, 'point')}."
        return " ".join([words, *self.verdict.remarks])

    @property
    def statuses(self) -> Mapping[str, Status]:
        """By the name in the forward pass."""
        marks = self.verdict.lines if self.verdict is not None else ()
        return {x.of: x.status for x in sorted(marks, key=lambda x: x.status == "wrong") if x.of}


def check(problem: Problem) -> Checked:
    from backprop_tui.explain.verify.written import point_of, verify

    text = problem.model.text
    if problem.work > _MOST_WORK:
        return Checked(None, InputError("it would take too long here. Use the command verify."))
    try:
        return Checked(verify(text, point_of(problem, text), reveal=True))
    except InputError as error:
        return Checked(None, error)


def said(found: Checked | None) -> str:
    """What to add to a message about the program."""
    return f" {'✓' if found.verdict else '✗'} {found.words}" if found else ""
