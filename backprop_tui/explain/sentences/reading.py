"""One sentence's pass, forward and back, with what happens at each word kept for a look.

Any program on sentences will do. What it has is found by the names in `BY_WORD`, and `output`.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from backprop_tui.autodiff.graph import Array, Value
from backprop_tui.autodiff.kernels import sigmoid
from backprop_tui.compile.watch import Watch
from backprop_tui.data.sentences import VERBS, Sentence, Sentences
from backprop_tui.errors import InputError
from backprop_tui.language.program import Program
from backprop_tui.training.model import Model
from backprop_tui.training.problem import Problem, Vector, count_rows, taken
from backprop_tui.waiting import go_on

BY_WORD = ("vectors", "x", "shares", "scores", "state", "memory", "forget", "write", "out")
_OF_TURNS = BY_WORD[3:]


@np.errstate(all="ignore")
def lengths(vectors: Array) -> Array:
    """Along the last axis, and without squaring: the square of 1e-200 would round to zero."""
    found: Array = np.hypot.reduce(vectors, axis=-1, initial=0.0)
    return found


@dataclass(frozen=True, eq=False)
class Reading:
    """The numbers for one sentence. `values` and `slopes` have a row for each word."""

    sentence: Sentence
    loss: float
    chances: Array
    """Of each verb. They are nan where the program's `output` guesses none."""
    score_slopes: Array
    values: Mapping[str, Array]
    slopes: Mapping[str, Array]
    gradient: Mapping[str, Array]
    """By each parameter."""
    parameters: Mapping[str, Value]

    @property
    def guesses(self) -> bool:
        return not np.isnan(self.chances).any()

    @property
    def guess(self) -> int:
        return int(self.chances.argmax())

    @cached_property
    def reach(self) -> Array:
        """The length of the gradient that arrives at each word's vector."""
        return lengths(self.slopes.get("vectors", np.full((len(self.sentence.words), 1), np.nan)))

    @property
    @np.errstate(all="ignore")
    def kept(self) -> float:
        """The gradient at the first word, as a multiple of that at the last."""
        reach = self.reach
        return float(reach[0] / reach[-1])

    @property
    @np.errstate(all="ignore")
    def arrival(self) -> float:
        """The gradient at the first word, for each unit of it that leaves the verb's scores.

        Unlike the gradient itself, this does not shrink merely because the guess is right.
        """
        return float(self.reach[0] / lengths(self.score_slopes))

    @property
    @np.errstate(all="ignore")
    def portions(self) -> Array:
        """Each word's part of the gradient that reaches them all. They add up to 1."""
        found: Array = self.reach / self.reach.sum()
        return found

    @cached_property
    def factor(self) -> float:
        """What a gradient is typically multiplied by, for each word that it goes back.

        It is the slope of the line that best fits the log of `reach`.
        """
        (places,) = np.nonzero(np.isfinite(self.reach) & (self.reach > 0))
        if len(places) < 2:
            return self.kept
        return float(np.exp(-np.polyfit(places, np.log(self.reach[places]), 1)[0]))


@lru_cache(maxsize=16)
def _model_for(model: Model, length: int) -> Model:
    """For one sentence and no padding, unless the program works at its own length alone."""
    (usual,) = model.columns["words"]
    if length == usual:
        return model
    columns = {name: shape and (length,) for name, shape in model.columns.items()}
    try:
        return Model(model.text, model.starts, model.fixed, columns, 1, model.seed)
    except InputError as error:
        if length < usual:
            return model
        raise InputError(f"this program cannot read {length:,} words: {error}") from None


def program_for(problem: Problem, length: int) -> Program:
    """As after training, for one sentence of `length` words."""
    return _model_for(problem.model, length).inference(1)


def columns_for(problem: Problem, sentence: Sentence) -> dict[str, Array]:
    """What that program reads of the sentence."""
    return _columns(_model_for(problem.model, len(sentence.words)), sentence)


def _columns(model: Model, sentence: Sentence) -> dict[str, Array]:
    padded = np.zeros((1, *model.columns["words"]), np.intp)
    padded[0, : len(sentence.words)] = sentence.words
    return sentence.batch._replace(words=padded).columns(model.columns)


def _reading_model(model: Model, length: int, may_pad: bool) -> Model:
    """Where padding changes nothing, one compiled length serves the others that are near it."""
    near = length <= model.columns["words"][0] <= 2 * length + 10
    return model if may_pad and near else _model_for(model, length)


class _Reader:
    """A program's watch, and which of its names have numbers for each word of each sentence."""

    def __init__(self, model: Model, rows: int, only: str = "") -> None:
        """With `only`, nothing is computed that this one name does not need."""
        program = model.inference(rows)
        graph, length = program.rolled, model.columns["words"][0]
        self.rows, self.length = rows, length
        nodes = {} if only else {f"∂{name}": graph.inputs[name] for name in model.packing.names}
        wanted = list(nodes.values())
        if not only:
            nodes["loss"] = graph.output
            nodes |= {name: node for name, node in program.names.items() if name == "output"}
        self.watch = watch = Watch(graph, [only] if only else BY_WORD, nodes, wanted)
        self.words_first: dict[str, bool] = {}
        for name in watch.turns.keys() & BY_WORD:
            turns, shape = watch.turns[name], watch.shapes[name]
            if turns:
                counts = [int(label.rpartition(" ")[2]) - ("=" not in label) for label in turns]
                if counts == list(range(length)) and shape[:1] == (rows,):
                    self.words_first[name] = True
            elif name not in _OF_TURNS and shape[:2] in ((length, rows), (rows, length)):
                self.words_first[name] = shape[:2] == (length, rows)

    def by_word(self, found: Mapping[str, Array]) -> dict[str, Array]:
        """Each as words × sentences × numbers."""
        shape = self.length, self.rows, -1
        return {
            name: (found[name] if first else found[name].swapaxes(0, 1)).reshape(shape)
            for name, first in self.words_first.items()
        }


_reader = lru_cache(maxsize=16)(_Reader)


def names_of(problem: Problem, length: int, may_pad: bool = False) -> frozenset[str]:
    """Those of `BY_WORD` that a reading will have. This computes no numbers."""
    return frozenset(_reader(_reading_model(problem.model, length, may_pad), 1).words_first)


@np.errstate(all="ignore")
def _chances(output: Value, chance: bool) -> Array:
    """From a score for each verb, or from one that speaks for the second."""
    scores = np.ravel(output)
    if len(scores) == 1:
        second = scores[0] if chance else sigmoid(scores[0])
        return np.array([1 - second, second]).clip(0, 1)
    if len(scores) != len(VERBS):
        return np.full(len(VERBS), np.nan)
    if scores.min() >= 0 and abs(scores.sum() - 1) < 1e-12:  # softmax has made chances of them
        return scores
    found: Array = sigmoid(scores - scores[::-1])
    return found


def read(problem: Problem, weights: Vector, sentence: Sentence, may_pad: bool = False) -> Reading:
    length = len(sentence.words)
    reader = _reader(model := _reading_model(problem.model, length, may_pad), 1)
    trained = problem.trained(weights)
    found, flowed = reader.watch(trained | _columns(model, sentence))
    values, slopes = (
        {name: rows[:length, 0] for name, rows in reader.by_word(side).items()}
        for side in (found, flowed)
    )
    chances = _chances(found.get("output", ()), problem.model.gives_chances)
    leaving = np.ravel(flowed.get("output", np.nan))
    gradient = {name: flowed[f"∂{name}"] for name in problem.names}
    loss = float(found["loss"])
    return Reading(sentence, loss, chances, leaving, values, slopes, gradient, trained)


def _in_parts(
    problem: Problem, weights: Vector, columns: Mapping[str, Array], name: str
) -> Iterator[tuple[Mapping[str, Array], dict[str, Array], dict[str, Array]]]:
    """Some of the rows, with their values and their slopes by word."""
    trained, (rows, length) = problem.trained(weights), columns["words"].shape
    # With as many sentences as words, no shape would tell the one axis from the other.
    size = min(rows, problem.judged or rows)
    size = size // 2 if size == length > 1 else size
    for first in range(0, rows, size):
        go_on()
        some = taken(columns, slice(first, first + size))
        reader = _reader(_model_for(problem.model, length), count_rows(some), name)
        found, flowed = reader.watch(trained | some)
        yield some, reader.by_word(found), reader.by_word(flowed)


@np.errstate(all="ignore")
def kept_by_each(problem: Problem, weights: Vector) -> Array:
    """`Reading.kept` for each held-out sentence."""
    found = []
    for some, _, slopes in _in_parts(problem, weights, problem.held_out, "vectors"):
        vectors, last = slopes["vectors"], some["lengths"].astype(np.intp) - 1
        found.append(lengths(vectors[0]) / lengths(vectors[last, np.arange(len(last))]))
    return np.concatenate(found)


def first_shares(problem: Problem, weights: Vector) -> Array:
    """The attention that the first word gets, in each held-out sentence."""
    parts = _in_parts(problem, weights, problem.held_out, "shares")
    return np.concatenate([values["shares"][0].mean(1) for _, values, _ in parts])


def attention(problem: Problem, weights: Vector, sentence: Sentence, ends: list[int]) -> Array:
    """For each of `ends`, the attention paid to each word if the sentence ends with that one."""
    words = columns_for(problem, sentence)["words"].astype(np.intp).repeat(len(ends), 0)
    cut = Sentences(words, np.array(ends) + 1, np.full(len(ends), sentence.verb))
    parts = _in_parts(problem, weights, cut.columns(problem.columns), "shares")
    shares = np.concatenate([values["shares"].mean(2).T for _, values, _ in parts])
    return shares[:, : len(sentence.words)]
