"""The run beside the other built-in models, each trained as far and with its settings."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from msgspec.structs import replace

from backprop_tui.errors import InputError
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
from backprop_tui.scenario.text.spec import Text, Writer
from backprop_tui.training.following import in_turn
from backprop_tui.training.history import Measure
from backprop_tui.training.problem import Problem, Vector
from backprop_tui.training.run import Run
from backprop_tui.training.text import TextProblem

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


class Comparison:
    """It is filled in a slice at a time, so a slow model lags behind and never holds up a key."""

    def __init__(self, spec: Text, problem: TextProblem, own: str, own_writes: bool) -> None:
        """`own` is the name of the user's run."""
        self.spec, self.problem, self.own, self._own_writes = spec, problem, own, own_writes
        self.names = list(dict.fromkeys([COUNTED, *TRAINED, own]))
        self.runs: dict[str, Run] = {}
        self.standings: dict[str, Standing] = {}
        self.passes = 0
        """How often it has caught up."""
        self._judged: dict[str, tuple[Vector, str]] = {}

    def _rival(self, model: Writer) -> TextProblem:
        return text_problem(replace(self.spec, model=model), self.problem.corpus).in_precision(
            self.problem.precision
        )

    def catch_up(self, leader: Run, typed: str, resting: bool) -> Iterator[None]:
        self.runs[self.own] = leader
        yield from self._count(typed)
        for model in TRAINED:
            if model not in self.runs and model in self.names:
                try:
                    rival = self._rival(model)
                    yield
                    self.runs[model] = Run(rival, leader.settings)
                except InputError:  # it is past a limit, or its heads do not suit the width
                    self.names.remove(model)
                yield
        for name, measure in in_turn(self.runs, leader, resting):
            yield from self._judge(name, measure, typed)

    def _count(self, typed: str) -> Iterator[None]:
        if COUNTED in self._judged and self._judged[COUNTED][1] == typed:
            return
        size, written = len(self.problem.alphabet.letters) ** 2, list[str]()
        with suppress(InputError):  # with very many letters there is no table, and so no sample
            pairs = self._rival("pairs")
            counted = pairs.vector(self.problem.corpus.pair_scores().ravel())
            for written in self._write(pairs, counted, typed):  # noqa: B007 (the last is kept)
                yield
        self.standings[COUNTED] = Standing(size, None, self.problem.pair_loss, written)
        self._judged[COUNTED] = (), typed

    def _judge(self, name: str, measure: Measure, typed: str) -> Iterator[None]:
        run, (step, metrics, weights) = self.runs[name], measure
        yield
        judged, about = self._judged.get(name, (None, None))
        if judged is weights and about == typed:
            return
        written: list[str] = []
        if self._own_writes or name != self.own:
            for written in self._write(run.problem, weights, typed):  # noqa: B007
                yield
        self.standings[name] = Standing(len(weights), step, metrics["test_loss"], written)
        self._judged[name] = weights, typed

    def _write(self, problem: Problem, weights: Vector, typed: str) -> Iterator[list[str]]:
        listed = self.problem.alphabet.listed
        passes = language_at(problem, weights).write(
            typed, _ITEMS if listed else 1, _CHARACTERS, 1.0, 0
        )
        return ([typed + text for text in texts] if listed else texts for texts in passes)


def comparison(playground: Playground, wait: bool = False) -> Comparison:
    """As far as it has come, while it carries on in the background; or, with `wait`, complete."""
    problem, run, typed = text_problem_of(playground), playground.run, prompt(playground)
    own = built_in(playground) or "yours"
    found = playground.cached(
        "comparison",
        problem,
        lambda: Comparison(table(playground), problem, own, writes(playground)),
    )
    if wait:
        for _ in found.catch_up(run, typed, resting=True):
            pass
        return found
    # In play one pass follows another, since a job that began anew at each step would never judge.
    moment = found.passes if playground.playing else playground.cache_key
    resting = not playground.playing

    def work() -> Iterator[None]:
        yield from found.catch_up(run, typed, resting)
        found.passes += 1

    playground.background.want("comparison", (run, moment, typed), work)
    return found
