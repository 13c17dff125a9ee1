"""The numbers of a model of text by name, for claims and lessons."""

import math
from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import get_args

import numpy as np

from backprop_tui.autodiff.graph import Value
from backprop_tui.data.spec import TextKind
from backprop_tui.playground.state import Playground
from backprop_tui.playground.text import in_view
from backprop_tui.playground.text.comparison import TRAINED, comparison
from backprop_tui.playground.text.in_view import now, table, text_problem_of
from backprop_tui.playground.text.samples import finished_samples, verdicts
from backprop_tui.scenario.text.spec import Writer


def _right(playground: Playground) -> float:
    if not (table(playground).kind and text_problem_of(playground).alphabet.listed):
        return math.nan
    return float(np.mean(verdicts(playground, finished_samples(playground))))


def _copied(playground: Playground) -> float:
    items = text_problem_of(playground).corpus.items
    whole = finished_samples(playground).whole
    return float(np.mean([text in items for text in whole])) if items else math.nan


def _looks(playground: Playground) -> Value:
    """For each character, the most attention that any head pays it."""
    shares = now(playground).shares
    return (
        math.nan if shares is None else shares[:, :, in_view.passage(playground).place].max((0, 1))
    )


def _reach(playground: Playground) -> Value:
    reach = now(playground).reach
    return math.nan if reach is None else reach


_OF_ANY: Mapping[str, Callable[[Playground], float]] = MappingProxyType({
    "letters": lambda p: len(text_problem_of(p).alphabet.letters),
    "context": lambda p: text_problem_of(p).alphabet.context,
    "blocks": lambda p: in_view.attention_shape(p)[0],
    "heads": lambda p: in_view.attention_shape(p)[1],
    "pairs_loss": lambda p: text_problem_of(p).pair_loss,
    "temperature": lambda p: p.selection.temperature,
    "typed": lambda p: len(in_view.prompt(p)),
    "character": lambda p: in_view.passage(p).place + 1,
})  # fmt: skip
_OF_WRITERS: Mapping[str, Callable[[Playground], Value]] = MappingProxyType({
    "chance": lambda p: float(now(p).chances[now(p).target]),
    "looks": _looks,
    "reach": _reach,
    "right": _right,
    "copied": _copied,
    "different": lambda p: float(len(set(finished_samples(p).texts))),
})  # fmt: skip


def fact(playground: Playground, name: str) -> Value | None:
    family, _, member = name.partition("_")
    if name in _OF_ANY:
        return float(_OF_ANY[name](playground))
    if name in _OF_WRITERS:
        return _OF_WRITERS[name](playground) if in_view.writes(playground) else math.nan
    if name == "width" and in_view.built_in(playground):
        return float(table(playground).width)
    if family == "model" and member in get_args(Writer):
        return float(in_view.built_in(playground) == member)
    if family == "kind" and member in get_args(TextKind):
        return float(table(playground).kind == member)
    if family in TRAINED and member == "loss":
        standing = comparison(playground, wait=True).standings.get(family)
        return standing.loss if standing else math.nan
    return None
