"""A task in which the learner writes a backward pass. `verify` judges it, and executes nothing."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from backprop_tui.errors import InputError, suggest
from backprop_tui.explain.verify.written import point_of, verify
from backprop_tui.language.gradient_names import LOSSES, subject
from backprop_tui.language.refusal import FormulaError
from backprop_tui.language.statements import every, statements
from backprop_tui.language.tokens import tokens
from backprop_tui.language.worked import forward_only, read_worked, span
from backprop_tui.playground.backward_pass import Checked
from backprop_tui.text import dimensions
from backprop_tui.training.problem import Problem

BLANK = re.compile(r"^ *[\w.]+ *= *(\?|\.\.\.|…)? *(#.*)?$", re.M)
"""A line that is begun, and has nothing after its equals sign yet."""
_ASSIGNED = re.compile(r"(?:^|;) *(\w+) *[-+]?=", re.M)
_ON_PAPER = re.compile(r"^ *((?:[d∂]L */ *[d∂]|∂)(\w+)) *\+?=", re.M)
"""A line that begins with a gradient as it is printed: ∂L/∂w, dL/dw or ∂w."""
_MOST_WORK = 200_000


class Judged(NamedTuple):
    checked: Checked | None
    """None while no gradient is written."""
    missing: tuple[str, ...]
    """Those that the task asks for, and that are not there yet."""

    @property
    def wrong(self) -> bool:
        """A helper line that nothing uses yet is no slip."""
        if not self.checked:
            return False
        return self.checked.verdict is None or self.checked.verdict.first_wrong is not None

    @property
    def done(self) -> bool:
        return not (self.wrong or self.missing)


def _with_named_loss(text: str) -> str:
    """So that no line of the learner's can be taken for the loss."""
    lines = statements(text, tokens(text))
    if any(token.text in LOSSES for line in every(lines) for token in line.targets):
        return text
    last = list(every(lines))[-1]
    if last.targets:
        return f"{text}\nL = {last.targets[0].text}"
    start = span(last)[0]
    return text if ".backward(" in text[start:] else f"{text[:start]}L = {text[start:]}"


class Writing:
    def __init__(self, problem: Problem, wanted: Sequence[str]) -> None:
        if problem.work > _MOST_WORK:
            raise InputError("this model is too large to check between keys.")
        self.problem = problem
        self.program = _with_named_loss(forward_only(problem.model.text).rstrip()) + "\n"
        """The forward pass, which the learner's lines follow."""
        self._point = point_of(problem)
        self._forward = read_worked(self.program, self._point)
        self.rows = problem.model.usual.lines
        """The shape of each line of the program."""
        self.wanted = {name: self._subject(name) for name in wanted}
        """For each gradient to write, the name that it is of."""

    def _subject(self, name: str) -> str:
        known = self._forward.versions
        if of := subject(name.replace(".grad", "_grad"), known, self._forward.loss or "L"):
            return of
        raise InputError(
            f"{name!r:.40} is not a gradient of this program, such as d{[*known][-1]}."
        )

    @property
    def shapes(self) -> str:
        """Those of the inputs, which no line of the program shows."""
        arrays = {name: np.shape(x) for name, x in self._point.values.items() if np.ndim(x)}
        said = ", ".join(f"{name} is {dimensions(shape)}" for name, shape in arrays.items())
        return f"{said}." if said else ""

    def judge(self, lines: str) -> Judged:
        text = self.program + BLANK.sub(lambda blank: " " * len(blank[0]), lines)
        try:
            checked = self._check(text)
        except InputError as error:
            if isinstance(error, FormulaError) and error.text == text:
                error.text = self.program + lines
                if " has no value" in error.message:  # here no value can be given
                    name, above = text[error.start : error.end], text[: error.start]
                    error.message = f"No line above gives {name}. {self._offer(name, above)}"
            checked = Checked(None, error)
        written = checked.statuses if checked else {}
        return Judged(checked, tuple(k for k, of in self.wanted.items() if of not in written))

    def _offer(self, name: str, above: str) -> str:
        """A value never stands in for its gradient, however alike their names are."""
        known, loss = self._forward.versions, self._forward.loss or "L"
        own = _ASSIGNED.findall(above.rpartition("\n")[0], len(self.program))
        if not (of := subject(name, known, loss)):
            return suggest(name, (each for each in (*known, *own) if each.isidentifier()))
        spelled = [each for each in own if subject(each, known, loss) == of]
        return f"You called it {spelled[-1]}." if spelled else f"Write the gradient of {of} first."

    def _check(self, text: str) -> Checked | None:
        known, loss = self._forward.versions, self._forward.loss or "L"
        if (found := _ON_PAPER.search(text, len(self.program))) and found[2] in known:
            advice = f"In code, the gradient of {found[2]} is called d{found[2]}."
            raise FormulaError(advice, text, *found.span(1))
        own = [
            line
            for line in every(statements(text, tokens(text)))
            if line.body and span(line)[0] >= len(self.program)
        ]
        for line in own:
            ends = any(token.text == "backward" for token in line.body)
            if ends or any(token.text in LOSSES for token in line.targets):
                raise FormulaError("The loss stays as it is given.", text, *span(line))
        begun = any(
            subject(token.text, known, loss) or ".grad" in text or token.text == "grads"
            for line in own
            for token in line.targets
        )
        if not begun:
            return None
        return Checked(verify(text, point_of(self.problem, text), reveal=True))
