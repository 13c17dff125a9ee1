"""The three models on one task, each trained as far as the run, and with its settings."""

from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from backprop_tui.data.sentences import Sentence
from backprop_tui.explain.sentences.distance import Distance, distance
from backprop_tui.explain.sentences.reading import Reading, read
from backprop_tui.playground.sequence.in_view import has, sentence, table
from backprop_tui.playground.state import Playground
from backprop_tui.scenario.sequences.build import sequence_problem
from backprop_tui.scenario.sequences.spec import Reader, Sequence
from backprop_tui.training.following import in_turn
from backprop_tui.training.history import Measure
from backprop_tui.training.problem import Vector
from backprop_tui.training.run import Run

COMPARED: tuple[Reader, ...] = ("rnn", "lstm", "attention")


class Standing(NamedTuple):
    """One model's row of the comparison."""

    step: int
    accuracy: float
    first: Reading
    """Of the sentence in view, before any training."""
    now: Reading
    distance: Distance


class Comparison:
    """It is filled in a slice at a time, so a slow model lags behind and never holds up a key."""

    def __init__(self, spec: Sequence, seed: int) -> None:
        """The user's own run takes the place of `spec.model`."""
        self.spec, self.seed = spec, seed
        self.runs: dict[Reader, Run] = {}
        self.standings: dict[Reader, Standing] = {}
        self._judged: dict[Reader, tuple[Vector, Sentence]] = {}

    def catch_up(self, leader: Run, words: Sentence, resting: bool) -> Iterator[None]:
        for model in COMPARED:
            if model == self.spec.model:
                self.runs[model] = leader
            elif model not in self.runs:
                rival = sequence_problem(replace(self.spec, model=model), self.seed)
                self.runs[model] = Run(rival, leader.settings)
                yield
        for model, measure in in_turn(self.runs, leader, resting):
            self._judge(model, measure, words)
            yield

    def _judge(self, model: Reader, measure: Measure, words: Sentence) -> None:
        problem = self.runs[model].problem
        judged, about = self._judged.get(model, (None, None))
        if judged is measure.weights and about == words:
            return
        if about == words:
            first, counted = self.standings[model].first, self.standings[model].distance
        else:
            first = read(problem, problem.start, words)
            counted = distance(problem, words)
        numbers = read(problem, measure.weights, words)
        accuracy = measure.metrics["test_accuracy"]
        self.standings[model] = Standing(measure.step, accuracy, first, numbers, counted)
        self._judged[model] = measure.weights, words


def comparable(playground: Playground) -> bool:
    measured = playground.run.history.measures[-1:]
    scored = all("test_accuracy" in measure.metrics for measure in measured)
    return table(playground).model in COMPARED and scored and has(playground, "vectors")


def comparison(playground: Playground, wait: bool = False) -> Comparison:
    """As far as it has come, while it carries on in the background; or, with `wait`, complete."""
    spec, seed = table(playground), playground.scenario.seed
    run, words = playground.run, sentence(playground)
    found = playground.cached("comparison", run.problem, lambda: Comparison(spec, seed))
    if wait:
        for _ in found.catch_up(run, words, resting=True):
            pass
    else:
        resting = not playground.playing
        key = playground.cache_key, words, resting
        playground.background.want("comparison", key, lambda: found.catch_up(run, words, resting))
    return found
