"""What the unrolled model shows under each word: its wires, and its rows of numbers."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from backprop_tui.autodiff.graph import Array
from backprop_tui.networks.sequences.probe import Pass, lengths
from backprop_tui.networks.sequences.spec import Reader
from backprop_tui.playground.sequence.sharing import shared_weight


class Lane(NamedTuple):
    """A number for each word. A `size` is a vector's length; a `share` lies from 0 to 1."""

    label: str
    numbers: Array
    kind: Literal["size", "share", "value", "gradient", "total"] = "size"
    backward: bool = False
    rank: int = 0
    """Where rows are scarce, the highest ranks are left out first."""
    given: bool = False
    """Whether it is known from the start of the walk."""


class Wire(NamedTuple):
    """A line along the sentence, with a gate at each word. The last wire leads to the verb."""

    label: str
    gate: str
    stroke: str = "─"
    rank: int = -2


def _units(vectors: Array, most: int, noun: str = "number") -> list[Lane]:
    count = min(most, vectors.shape[1])
    return [Lane(f"{noun} {k + 1}", vectors[:, k], "value", rank=2 + k) for k in range(count)]


def _slope(numbers: Pass, name: str, rank: int = 0) -> Lane:
    return Lane(f"∂ {name}", lengths(numbers.slopes[name]), backward=True, rank=rank)


def _sharing(numbers: Pass) -> list[Lane]:
    shared = shared_weight(numbers)
    return [
        Lane("upstream", shared.upstream, "gradient", True, 1),
        Lane("local", shared.local, "value", True, 1),
        Lane("product", shared.contribution, "gradient", True),
        Lane("total", shared.total, "total", True),
    ]


def rows(model: Reader, numbers: Pass) -> Sequence[Lane | Wire]:
    """Everything that there is to show, from the top down."""
    values = numbers.values
    if model == "rnn":
        return [
            Wire("state", "tanh"),
            Lane("size", lengths(values["state"])),
            *_units(values["state"], 4, "unit"),
            _slope(numbers, "state"),
            *_sharing(numbers),
        ]
    if model == "lstm":
        gates = {
            gate: Lane(gate, values[gate].mean(1), "share")
            for gate in ("forget", "write", "output")
        }
        return [
            gates["forget"]._replace(rank=-1),  # going back, it is the memory's local derivative
            gates["write"],
            Wire("memory", "(×+)", "═"),
            Lane("size", lengths(values["memory"]), rank=1),
            _slope(numbers, "memory"),
            gates["output"],
            Wire("state", "tanh"),
            _slope(numbers, "state", rank=1),
            *_sharing(numbers),
        ]
    own = [lane._replace(given=True) for lane in _units(values["vector"], 4)]
    if model == "embeddings":
        slopes = [
            lane._replace(label=f"∂ {lane.label}", kind="gradient", backward=True)
            for lane in _units(numbers.slopes["vector"], 3)
        ]
        return [*own, *slopes, Wire("sum", "┴")]
    shares = Lane("share", values["shares"][:, 0], "share", rank=-1)
    return [*own, _slope(numbers, "vector"), shares, Wire("attention", "┴")]


def fitted(found: Sequence[Lane | Wire], room: int, backward: bool) -> list[Lane | Wire]:
    """The rows that fit. The backward view keeps the forward rows only if there is room."""

    def rank(k: int) -> int:
        row = found[k]
        forward = isinstance(row, Lane) and not row.backward and row.rank >= 0
        return row.rank + 10 * (backward and forward)

    offered = [k for k, r in enumerate(found) if backward or isinstance(r, Wire) or not r.backward]
    return [found[k] for k in sorted(sorted(offered, key=rank)[: max(0, room)])]
