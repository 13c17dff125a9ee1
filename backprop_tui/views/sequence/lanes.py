"""What the unrolled model shows under each word: its wires, and its pictures, bars and numbers."""

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from backprop_tui.autodiff.graph import Array
from backprop_tui.explain.sentences.by_word import MEMORY_LINE
from backprop_tui.explain.sentences.matching import match
from backprop_tui.explain.sentences.reading import Reading, lengths
from backprop_tui.explain.sentences.sharing import shared_weight

GATES = {"forget": "forget", "write": "write", "out": "output"}
"""What each is called on screen. In a program, `output` is the answer."""
_MOST_NUMBERS = 3


class Lane(NamedTuple):
    """A number for each word, or in a `picture` a vector.

    A `size` is a vector's length, and a `share` lies from 0 to 1.
    """

    label: str
    numbers: Array
    kind: Literal["size", "share", "value", "total", "picture"] = "size"
    backward: bool = False
    rank: int = 0
    """Where rows are scarce, the highest ranks are left out first."""
    given: bool = False
    """Whether it is known from the start of the walk."""
    series: int = 0
    """The color of its bars."""


class Wire(NamedTuple):
    """A line along the sentence, with a gate at each word. The last wire leads to the verb."""

    label: str
    gate: str
    stroke: str = "─"
    rank: int = -2


def _vectors(label: str, vectors: Array, rank: int = 0) -> list[Lane]:
    """A picture; or its numbers, if they are few enough to read."""
    if vectors.shape[1] > _MOST_NUMBERS:
        return [Lane(label, vectors, "picture", rank=rank)]
    return [Lane(f"number {k + 1}", x, "value", rank=rank + k) for k, x in enumerate(vectors.T)]


def _matching(numbers: Reading) -> list[Lane]:
    """The one query stands under every key, for the eye to compare them."""
    if not (found := match(numbers)):
        return []
    return [
        Lane("key", found.keys, "picture"),
        Lane("query", np.broadcast_to(found.query, found.keys.shape), "picture"),
        Lane("score", found.scores, "value"),
    ]


def _slope(numbers: Reading, name: str, rank: int = 0) -> Lane:
    return Lane(f"∂ {name}", lengths(numbers.slopes[name]), backward=True, rank=rank)


def _gate(numbers: Reading, name: str, rank: int = 0) -> list[Lane]:
    if name not in numbers.values:
        return []
    shares, color = numbers.values[name].mean(1), list(GATES).index(name)
    return [Lane(GATES[name], shares, "share", rank=rank, series=color)]


def _sharing(numbers: Reading) -> list[Lane]:
    if not (shared := shared_weight(numbers)):
        return []
    return [
        Lane("upstream", shared.upstream, "value", True, 1),
        Lane("local", shared.local, "value", True, 1),
        Lane("product", shared.contribution, "value", True),
        Lane("total", shared.total, "total", True),
    ]


def rows(numbers: Reading, text: str) -> Sequence[Lane | Wire]:
    """Everything that the program has to show, from the top down. `text` is the program."""
    values = numbers.values
    state = Wire("state", "tanh" if re.search(r"\n +state = (\w+\*)?tanh\(", text) else "cell")
    if "state" in values and "memory" not in values:
        return [
            state,
            *_vectors("units", values["state"]),
            Lane("size", lengths(values["state"]), rank=3),
            _slope(numbers, "state"),
            *_sharing(numbers),
        ]
    if "state" in values:
        return [
            *_gate(numbers, "forget", rank=-1),  # going back, it is the memory's local derivative
            *_gate(numbers, "write"),
            Wire("memory", "(×+)" if MEMORY_LINE in text.splitlines() else "cell", "═"),
            Lane("numbers", values["memory"], "picture"),
            _slope(numbers, "memory"),
            *_gate(numbers, "out"),
            state,
            _slope(numbers, "state", rank=1),
        ]
    own, slopes = list[Lane](), list[Lane]()
    if "vectors" in values:
        own = [lane._replace(given=True) for lane in _vectors("vector", values["vectors"], 2)]
        slopes = [
            lane._replace(label=f"∂ {lane.label}", backward=True)
            for lane in _vectors("vector", numbers.slopes["vectors"], 2)
        ]
    if "shares" not in values:
        return [*own, *slopes, Wire("sum" if "sum(vectors" in text else "", "┴")]
    shares = Lane("share", values["shares"].mean(1), "share", rank=-1)
    reach = [Lane("∂ vector", numbers.reach, backward=True)] if own else []
    return [*own, *reach, *_matching(numbers), shares, Wire("attention", "┴")]


def fitted(found: Sequence[Lane | Wire], room: int, backward: bool) -> list[Lane | Wire]:
    """The rows that fit. The backward view keeps the forward rows only if there is room."""

    def rank(k: int) -> int:
        row = found[k]
        forward = isinstance(row, Lane) and not row.backward and row.rank >= 0
        return row.rank + 10 * (backward and forward)

    offered = [k for k, r in enumerate(found) if backward or isinstance(r, Wire) or not r.backward]
    return [found[k] for k in sorted(sorted(offered, key=rank)[: max(0, room)])]
