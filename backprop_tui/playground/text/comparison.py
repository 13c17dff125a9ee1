"""The models that write text, side by side, and beside counted pairs of letters."""

from collections.abc import Generator, Iterator
from contextlib import suppress
from typing import NamedTuple

from msgspec.structs import replace

from backprop_tui.errors import InputError
from backprop_tui.playground.comparison import Comparison
from backprop_tui.playground.state import Playground
from backprop_tui.playground.text.in_view import (
    built_in,
    language_at,
    prompt,
    table,
    text_problem_of,
    writes,
)
from backprop_tui.scenario.text.build import text_problem
from backprop_tui.scenario.text.spec import Writer
from backprop_tui.training.history import Measure
from backprop_tui.training.problem import Problem, Vector
from backprop_tui.training.run import Run

TRAINED: tuple[Writer, ...] = ("lstm", "transformer")
COUNTED = "counted pairs"
_ITEMS, _CHARACTERS = 8, 80


class Standing(NamedTuple):
    """One model's row of the comparison."""

    parameters: int
    step: int | None
    """None for what is counted, and not trained."""
    loss: float
    samples: list[str]


class Writers(Comparison[str, Standing]):
    def __init__(self, playground: Playground) -> None:
        super().__init__(TRAINED, built_in(playground) or "yours")
        self.spec, self.problem = table(playground), text_problem_of(playground)
        self._own_writes = writes(playground)
        self._counted_for: str | None = None

    @property
    def names(self) -> list[str]:
        return [COUNTED, *self.models]

    def rival(self, name: str) -> Problem:
        problem = text_problem(replace(self.spec, model=name), self.problem.corpus)
        return problem.in_precision(self.problem.precision)

    def catch_up(self, leader: Run, asked: str, resting: bool) -> Iterator[None]:
        if self._counted_for != asked:
            size, written = len(self.problem.alphabet.letters) ** 2, list[str]()
            with suppress(InputError):  # with very many letters there is no table, and no sample
                pairs = self.rival("pairs")
                counted = pairs.vector(self.problem.corpus.pair_scores().ravel())
                written = yield from self._write(pairs, counted, asked)
            self.standings[COUNTED] = Standing(size, None, self.problem.pair_loss, written)
            self._counted_for = asked
        yield from super().catch_up(leader, asked, resting)

    def judge(self, name: str, measure: Measure, asked: str) -> Iterator[None]:
        (step, metrics, weights), written = measure, []
        if self._own_writes or name != self.own:
            written = yield from self._write(self.runs[name].problem, weights, asked)
        self.standings[name] = Standing(len(weights), step, metrics["test_loss"], written)

    def _write(
        self, problem: Problem, weights: Vector, typed: str
    ) -> Generator[None, None, list[str]]:
        listed, language, texts = self.problem.alphabet.listed, language_at(problem, weights), []
        for texts in language.write(typed, _ITEMS if listed else 1, _CHARACTERS, 1.0, 0):  # noqa: B007
            yield
        return [typed + text for text in texts] if listed else texts


def comparison(playground: Playground, wait: bool = False) -> Writers:
    found = playground.cached("comparison", playground.problem, lambda: Writers(playground))
    found.follow(playground, prompt(playground), wait)
    return found
