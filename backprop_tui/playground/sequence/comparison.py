"""The three models that read sentences, side by side."""

from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from backprop_tui.data.sentences import Sentence
from backprop_tui.explain.sentences.distance import Distance, distance
from backprop_tui.explain.sentences.reading import Reading, read
from backprop_tui.playground.comparison import Comparison
from backprop_tui.playground.sequence.in_view import has, sentence, table
from backprop_tui.playground.state import Playground
from backprop_tui.scenario.sequences.build import sequence_problem
from backprop_tui.scenario.sequences.spec import Reader, Sequence
from backprop_tui.training.history import Measure
from backprop_tui.training.problem import Problem

COMPARED: tuple[Reader, ...] = ("rnn", "lstm", "attention")


class Standing(NamedTuple):
    """One model's row of the comparison."""

    step: int
    accuracy: float
    first: Reading
    """Of the sentence in view, before any training."""
    now: Reading
    distance: Distance


class Readers(Comparison[Sentence, Standing]):
    def __init__(self, spec: Sequence, seed: int) -> None:
        super().__init__(COMPARED, spec.model)
        self.spec, self.seed = spec, seed

    def rival(self, name: str) -> Problem:
        return sequence_problem(replace(self.spec, model=name), self.seed)

    def judge(self, name: str, measure: Measure, asked: Sentence) -> Iterator[None]:
        problem, before = self.runs[name].problem, self.standings.get(name)
        if before and before.now.sentence == asked:
            first, counted = before.first, before.distance
        else:
            first, counted = read(problem, problem.start, asked), distance(problem, asked)
            yield
        numbers, accuracy = read(problem, measure.weights, asked), measure.metrics["test_accuracy"]
        self.standings[name] = Standing(measure.step, accuracy, first, numbers, counted)


def comparable(playground: Playground) -> bool:
    measured = playground.run.history.measures[-1:]
    scored = all("test_accuracy" in measure.metrics for measure in measured)
    return table(playground).model in COMPARED and scored and has(playground, "vectors")


def comparison(playground: Playground, wait: bool = False) -> Readers:
    spec, seed = table(playground), playground.scenario.seed
    found = playground.cached("comparison", playground.problem, lambda: Readers(spec, seed))
    found.follow(playground, sentence(playground), wait)
    return found
