"""The numbers of a program on sentences by name, for claims and lessons."""

import math
import re
from collections.abc import Callable, Mapping
from types import MappingProxyType

import numpy as np

from backprop_tui.autodiff.graph import Array
from backprop_tui.data.sentences import KIND_OF, VERBS, WORDS
from backprop_tui.explain.sentences import geometry
from backprop_tui.explain.sentences.by_word import Progress
from backprop_tui.explain.sentences.distance import Distance, distance
from backprop_tui.explain.sentences.matching import match
from backprop_tui.playground.sequence.comparison import COMPARED, Standing, comparable, comparison
from backprop_tui.playground.sequence.in_view import (
    built_in,
    has_vectors,
    now,
    progress,
    sentence,
    table,
    vectors,
)
from backprop_tui.playground.state import Playground


def _mean_of(name: str, rows: slice = slice(None)) -> Callable[[Playground], float]:
    """Not a number, for a model that has no such value."""
    return lambda p: float(np.mean(now(p).values.get(name, np.full(1, math.nan))[rows]))


def _walked(playground: Playground) -> Progress:
    """Outside the walk, it has come nowhere."""
    nowhere = Progress(0, len(sentence(playground).words), None)
    return nowhere if playground.position is None else progress(playground)


def _move(playground: Playground) -> float:
    run = playground.run
    return run.length(np.subtract(run.propose()[0], run.state.weights))


def _memory_flips(playground: Playground) -> float:
    memory = now(playground).values.get("memory")
    return math.nan if memory is None else float(np.mean(np.ptp(np.sign(memory), axis=0) == 2))


def _by_place(playground: Playground, family: str) -> Array:
    """What `family_1`, `family_2` and so on count through."""
    numbers = now(playground)
    if family == "score":
        return found.scores if (found := match(numbers)) else np.empty(0)
    missing = np.full((1, 1), math.nan)
    if family == "slope":
        return numbers.slopes.get("vectors", missing)[:, 0]
    each: Array = (
        numbers.values.get("shares", missing).mean(1)
        if family == "share"
        else numbers.values.get("memory", missing)[-1]
    )
    return each


_FACTS: Mapping[str, Callable[[Playground], float]] = MappingProxyType({
    "length": lambda p: len(sentence(p).words),
    "typed": lambda p: p.selection.typed is not None,
    "ambiguous": lambda p: {0, 1} <= {KIND_OF[word] for word in sentence(p).words},
    "selected": lambda p: 0 if p.selection.place is None else p.selection.place + 1,
    "words_read": lambda p: min(_walked(p).valued, len(sentence(p).words)),
    "guessed": lambda p: _walked(p).valued > len(sentence(p).words),
    "words_left": lambda p: _walked(p).sloped,
    "right": lambda p: now(p).guess == sentence(p).verb if now(p).guesses else math.nan,
    "chance": lambda p: now(p).chances[sentence(p).verb],
    "reach_first": lambda p: now(p).reach[0],
    "reach_last": lambda p: now(p).reach[-1],
    "kept": lambda p: now(p).kept,
    "factor": lambda p: now(p).factor,
    "arrival": lambda p: now(p).arrival,
    "portion": lambda p: now(p).portions[0],
    "clip": lambda p: p.run.settings.clip or 0,
    "move": _move,
    "forget_gate": _mean_of("forget"),
    "write_gate": _mean_of("write"),
    "output_gate": _mean_of("out"),
    "share_first": _mean_of("shares", slice(1)),
    "alike": lambda p: geometry.alike(vectors(p)) if has_vectors(p) else math.nan,
    "closeness": lambda p: geometry.closeness(vectors(p)) if has_vectors(p) else math.nan,
    "memory_flips": _memory_flips,
})  # fmt: skip

_OF_STANDINGS: Mapping[str, Callable[[Standing], float]] = MappingProxyType({
    "accuracy": lambda s: s.accuracy,
    "arrival": lambda s: s.now.arrival,
    "first_arrival": lambda s: s.first.arrival,
    "portion": lambda s: s.now.portions[0],
    "first_portion": lambda s: s.first.portions[0],
})  # fmt: skip


def fact(playground: Playground, name: str) -> float | None:
    spec = table(playground)
    family, _, member = name.partition("_")
    first, _, second = member.partition("_")
    if name in _FACTS:
        return float(_FACTS[name](playground))
    if name in spec.__struct_fields__ and name != "model":
        return float(getattr(spec, name))
    if name in Distance._fields:
        counted = distance(playground.problem, sentence(playground))
        return float(getattr(counted, name))
    if family == "model" and member in ("embeddings", *COMPARED):
        return built_in(playground) == member
    if family in ("slope", "score", "share", "memory") and re.fullmatch("[0-9]{1,4}", member):
        found = _by_place(playground, family)
        return float(found[int(member) - 1]) if 0 < int(member) <= len(found) else math.nan
    if family == "word" and member in WORDS:
        return WORDS[playground.selection.word] == member
    if family == "chance" and member in VERBS:
        return float(now(playground).chances[VERBS.index(member)])
    if family in ("distance", "onehot") and first in WORDS and second in WORDS:
        if family == "distance" and not has_vectors(playground):
            return math.nan
        codes = vectors(playground) if family == "distance" else geometry.one_hot()
        return float(geometry.distances(codes)[WORDS.index(first), WORDS.index(second)])
    if family in COMPARED and member in (*_OF_STANDINGS, *Distance._fields):
        if not (built_in(playground) or comparable(playground)):
            return math.nan
        standing = comparison(playground, wait=True).standings[family]
        if member in _OF_STANDINGS:
            return float(_OF_STANDINGS[member](standing))
        return float(getattr(standing.distance, member))
    return None
