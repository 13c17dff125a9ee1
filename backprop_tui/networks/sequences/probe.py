"""One sentence's pass, forward and back, with what happens at each word kept for a look."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from backprop_tui.autodiff.codegen import Function, array_function
from backprop_tui.autodiff.graph import Array, Builder, Graph, Term
from backprop_tui.autodiff.sweeps import reverse
from backprop_tui.networks.layers import softmax
from backprop_tui.networks.sequences.models import Model, Size, attention_map, build_model, shapes
from backprop_tui.networks.sequences.sentences import Sentence
from backprop_tui.networks.sequences.spec import Sequence


@np.errstate(all="ignore")
def lengths(vectors: Array) -> Array:
    """Along the last axis, and without squaring: the square of 1e-200 would round to zero."""
    found: Array = np.hypot.reduce(vectors, axis=-1, initial=0.0)
    return found


@dataclass(frozen=True, eq=False)
class Pass:
    """The engine's numbers for one sentence. `values` and `slopes` have a row for each word.

    They hold `vector`; for cells, `scores` and `state`; for an LSTM, `memory` and each gate;
    and for attention, `shares`.
    """

    sentence: Sentence
    loss: float
    chances: Array
    """Of each verb."""
    score_slopes: Array
    values: Mapping[str, Array]
    slopes: Mapping[str, Array]
    gradient: Mapping[str, Array]
    """By each array of weights."""

    @property
    def guess(self) -> int:
        return int(self.chances.argmax())

    @cached_property
    def reach(self) -> Array:
        """The length of the gradient that arrives at each word's vector."""
        return lengths(self.slopes["vector"])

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
    def factor(self) -> float:
        """What a gradient is typically multiplied by, for each word that it goes back.

        It is the slope of the line that best fits the log of `reach`.
        """
        (places,) = np.nonzero(np.isfinite(self.reach) & (self.reach > 0))
        if len(places) < 2:
            return self.kept
        return float(np.exp(-np.polyfit(places, np.log(self.reach[places]), 1)[0]))


class _Probe:
    def __init__(self, spec: Sequence, length: int) -> None:
        self.model = model = build_model(spec, Size(1, length, length))
        self.names, self.kept = list(shapes(spec)), _worth_keeping(model)
        graph, scores = model.graph, model.scores.index
        weights = [graph.inputs[name] for name in self.names]
        slopes = (sweep := reverse(graph, weights)).derivatives
        builder = Builder(sweep.graph)
        chances = softmax(Term(builder, scores))
        self.function = array_function(
            builder.graph(chances),
            [weights, [graph.inputs[name] for name in model.fed]],
            [
                [graph.output, chances.index, slopes[scores]],
                list(self.kept.values()),
                [[slopes[node] for node in nodes] for nodes in self.kept.values()],
                [slopes[node] for node in weights],
            ],
        )


def _worth_keeping(model: Model) -> dict[str, list[int]]:
    reading = model.reading
    terms = {"vector": [reading.vectors]} | ({"shares": [reading.shares]} if reading.shares else {})
    for cell in reading.cells:
        for name, term in cell.named.items():
            terms.setdefault(name, []).append(term)
    return {name: [term.index for term in found] for name, found in terms.items()}


_probe = lru_cache(maxsize=6)(_Probe)


def _structure(spec: Sequence) -> Sequence:
    """What of `spec` shapes one sentence's graph. Turning another dial compiles nothing."""
    return Sequence(
        spec.model, gap=1, embedding=spec.embedding, width=spec.width, positions=spec.positions
    )


def sentence_model(spec: Sequence, length: int) -> Model:
    """The graph that reads one sentence of `length` words."""
    return _probe(_structure(spec), length).model


def read(spec: Sequence, weights: Mapping[str, Array], sentence: Sentence) -> Pass:
    length = len(sentence.words)
    probe = _probe(_structure(spec), length)
    arrays = [weights[name] for name in probe.names]
    ends, values, slopes, gradient = probe.function(arrays, probe.model.feed(sentence.batch))
    loss, chances, score_slopes = ends

    def by_word(found: list[list[Array]]) -> dict[str, Array]:
        pairs = zip(probe.kept, found, strict=True)
        return {name: np.concatenate(parts).reshape(length, -1) for name, parts in pairs}

    return Pass(
        sentence, float(loss), chances[0], score_slopes[0], by_word(values), by_word(slopes),
        dict(zip(probe.names, gradient, strict=True)),
    )  # fmt: skip


@lru_cache(maxsize=2)
def _mapper(spec: Sequence, length: int) -> tuple[Graph, dict[str, Array], Function]:
    graph, constants = attention_map(spec, length)
    return graph, constants, array_function(graph, [list(graph.inputs.values())], graph.output)


def attention(spec: Sequence, weights: Mapping[str, Array], sentence: Sentence) -> Array:
    """Row k is the attention that word k pays to each word, if the sentence ends with it."""
    graph, constants, function = _mapper(_structure(spec), len(sentence.words))
    inputs = {**weights, **constants, "words": sentence.batch.words}
    shares: Array = function([inputs[name] for name in graph.inputs])[0]
    return shares
