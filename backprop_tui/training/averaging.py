"""The proof that a loss is a mean over rows, and so may be taken a part at a time.

The program is read for two numbers of rows. Where the two graphs differ, a shape has the rows as
an axis, or a constant is a power of their number. Each node then gets a kind from its operands.
Whatever no rule covers has none, and so nothing is taken for a mean that is not one.
"""

import math
from collections.abc import Collection, Mapping, Sequence
from typing import Literal, NamedTuple

import numpy as np

from backprop_tui.autodiff.graph import Graph, Key, Node
from backprop_tui.autodiff.operations import OPERATIONS
from backprop_tui.language.program import Drawn, Program


class _Kind(NamedTuple):
    of: Literal["shared", "rows", "sum", "numbering"]
    """No row reaches it; each entry is of one row alone; it adds up a term for each row; or it
    counts the rows, 0, 1, 2, and may serve only to pick each row's own entries."""
    power: int = 0
    """It is that, times the number of rows to this power."""
    run: int = 1
    """How many neighbors along the rows' axis belong to one row."""


_SHARED, _MEAN = _Kind("shared"), _Kind("sum", -1)
_LINEAR = ("negate", "copy", "stop_gradient", "transpose", "reshape", "broadcast", "part", "sum",
           "mean", "cumsum", "windows")  # fmt: skip


def is_mean_over_rows(
    programs: Sequence[Program], counts: Sequence[int], columns: Collection[str]
) -> bool:
    """For one text, read for two `counts` of rows. Its `data_loss` and `output` must split too.

    What `batch_norm` takes across the rows counts as given: `normalized.py` supplies it.
    """
    one, other = programs
    if one.decisive != other.decisive:
        return False
    given = dict.fromkeys(one.statistics, _SHARED)
    for name, i in one.rolled.inputs.items():
        given[i] = _Kind("rows") if name in columns else _SHARED
    kinds = _Proof(one.rolled, other.rolled, counts).kinds(given)
    ends = [one.rolled.output, *(one.names[k] for k in ("data_loss", "output") if k in one.names)]
    return all(kinds[i] in (_SHARED, _MEAN, _Kind("rows")) for i in ends)


class _Proof:
    def __init__(self, one: Graph, other: Graph, counts: Sequence[int]) -> None:
        self.nodes, self.others, self.counts = one.nodes, other.nodes, counts

    def kinds(self, given: Mapping[int, _Kind | None]) -> list[_Kind | None]:
        if [node[:2] for node in self.nodes] != [node[:2] for node in self.others]:
            return [None] * len(self.nodes)
        found: list[_Kind | None] = []
        bodies: dict[int, list[_Kind | None]] = {}
        for i, node in enumerate(self.nodes):
            operands = [found[j] for j in node.operands]
            if i in given:
                kind = given[i]
            elif node.op == "loop":
                bodies[i], kind = self.of_body(i, operands), None
            elif node.op == "turns":
                kind = bodies[node.operands[0]][node.setting.node]
            elif not node.operands:
                kind = self.of_constant(i)
            else:
                known = [each for each in operands if each]
                kind = self.of_operation(i, known) if len(known) == len(operands) else None
            wanted = 1 if kind and kind.of in ("rows", "numbering") else 0
            found.append(kind if len(self.axes(i)) == wanted else None)
        return found

    def axes(self, i: int) -> list[int]:
        """Those whose lengths depend on the number of rows, counted from the end."""
        a, b = self.nodes[i].shape, self.others[i].shape
        if len(a) != len(b):
            return [0, 0]
        found = [k for k in range(-len(a), 0) if a[k] != b[k]]
        n, m = self.counts
        return found if all(a[k] * m == b[k] * n and a[k] % n == 0 for k in found) else [0, 0]

    def axis(self, i: int) -> int:
        """That of the rows, counted from the front."""
        return len(self.nodes[i].shape) + self.axes(i)[0]

    def alike_for_all(self, i: int, power: int = 0) -> _Kind:
        axes = self.axes(i)
        if not axes:
            return _Kind("shared", power)
        return _Kind("rows", power, self.nodes[i].shape[axes[0]] // self.counts[0])

    def of_constant(self, i: int) -> _Kind | None:
        (a, b), (n, m) = (self.nodes[i].setting, self.others[i].setting), self.counts
        if self.nodes[i].op == "constant":
            powers = (k for k in (1, -1, 2, -2) if math.isclose(a * m**k, b * n**k, rel_tol=1e-15))
            power = 0 if a == b else next(powers, None)
            return None if power is None else _Kind("shared", power)
        if a.call.startswith(("zeros(", "ones(")):
            return self.alike_for_all(i)
        if self.axes(i):
            pairs = zip((a, b), self.counts, strict=True)
            counts = self.nodes[i].shape.count(1) == len(self.nodes[i].shape) - 1 and all(
                np.array_equal(np.ravel(x.values), np.arange(count)) for x, count in pairs
            )
            return _Kind("numbering") if counts else None
        if a.call or isinstance(a, Drawn):
            return _SHARED if a.call == b.call else None
        return _SHARED if np.array_equal(a.values, b.values) else None

    def of_body(self, i: int, operands: Sequence[_Kind | None]) -> list[_Kind | None]:
        """What a turn hands on must be of the kind that it was handed."""
        loop, other = self.nodes[i].setting, self.others[i].setting
        proof = _Proof(loop.body, other.body, self.counts)
        given = dict(zip(loop.inputs, operands, strict=True))
        while loop.labels == other.labels:
            kinds, before = proof.kinds(given), dict(given)
            for start, handed in loop.carried.items():
                if kinds[handed] != given[start]:
                    both = {kinds[handed], given[start]}
                    given[start] = _MEAN if both == {_SHARED, _MEAN} else None
            if given == before:
                return kinds
        return [None] * len(loop.body.nodes)

    def of_operation(self, i: int, kinds: Sequence[_Kind]) -> _Kind | None:
        node, first = self.nodes[i], kinds[0]
        sized = node.op in ("reshape", "broadcast", "positions")
        if not sized and _fixed_part(node) != _fixed_part(self.others[i]):
            return None
        if node.op in ("gather", "assign"):
            return self.of_look_up(i, kinds)
        if any(kind.of == "numbering" for kind in kinds):
            return first if node.op in ("positions", "reshape", "copy") else None
        if node.op in ("multiply", "divide", "matmul"):
            return self.of_product(i, *kinds)
        if node.op in _LINEAR:
            return self.of_linear(i, first)
        if node.op in ("add", "subtract", "assemble"):
            terms = [k for j, k in zip(node.operands, kinds, strict=True) if not self.is_zero(j)]
            if node.op == "assemble" and any(kind.of == "rows" for kind in kinds):
                axes = self.axes(i)
                keys = node.setting[1]
                if len(axes) != 1 or not all(_spans(key, self.axis(i)) for key in keys):
                    return None
            return _of_terms(terms or kinds) if node.op != "assemble" else _of_terms(kinds)
        if any(kind.power or kind.of == "sum" for kind in kinds):
            return None
        if first.of == "rows" and node.op in ("largest", "smallest", "argmax"):
            along = (node.setting,) if node.op == "argmax" else node.setting[0]
            return None if self.axis(node.operands[0]) in along else first
        known = not OPERATIONS[node.op].pull or first == _SHARED
        return _of_terms(kinds) if known else None

    def is_zero(self, i: int) -> bool:
        return self.nodes[i].op == "constant" and self.nodes[i].setting == 0

    def of_linear(self, i: int, kind: _Kind) -> _Kind | None:
        node = self.nodes[i]
        (source,) = node.operands
        if kind.of != "rows":
            spread = node.op == "broadcast" and kind.of == "shared"
            return self.alike_for_all(i, kind.power) if spread else kind
        axis, shape = self.axis(source), self.nodes[source].shape
        if node.op in ("sum", "mean") and axis in node.setting[0]:
            return _Kind("sum", kind.power - (node.op == "mean"))
        if node.op == "reshape":
            if len(self.axes(i)) != 1:
                return None
            stride, new = kind.run * math.prod(shape[axis + 1 :]), self.axis(i)
            run, rest = divmod(stride, math.prod(node.shape[new + 1 :]))
            fits = run and not rest and node.shape[new] % (run * self.counts[0]) == 0
            return kind._replace(run=run) if fits else None
        mixes = (
            (node.op == "cumsum" and node.setting == axis)
            or (node.op == "part" and not _spans(node.setting, axis))
            or (node.op == "windows" and axis >= len(shape) - 2)
        )
        return None if mixes else kind

    def of_product(self, i: int, a: _Kind, b: _Kind) -> _Kind | None:
        node = self.nodes[i]
        power = a.power - b.power if node.op == "divide" else a.power + b.power
        if "sum" in (a.of, b.of):
            linear = b.of == "shared" or (a.of == "shared" and node.op != "divide")
            return _Kind("sum", power) if linear else None
        kind = _of_terms([a._replace(power=power), b._replace(power=power)])
        if kind and node.op == "matmul" and self.axes(node.operands[0]) == [-1]:
            return _Kind("sum", power)
        return kind

    def of_look_up(self, i: int, kinds: Sequence[_Kind]) -> _Kind | None:
        """Where the table has rows, each must take from its own, or assign to its own."""
        node = self.nodes[i]
        numbers = OPERATIONS[node.op].numbers or 1
        table, places = kinds[0], list(kinds[numbers:])
        if table.of == "rows":
            axis = self.axis(node.operands[0])
            if _spans(node.setting, axis):
                if any(place != _SHARED for place in places):
                    return None
            else:
                k = node.setting[:axis].count(None)
                if node.setting[axis] is not None or places[k].of != "numbering":
                    return None
                if self.nodes[node.operands[0]].shape[axis] != self.counts[0]:
                    return None
                if len({axis for j in node.operands[numbers:] for axis in self.axes(j)}) > 1:
                    return None
                places[k] = table
        every = [*kinds[:numbers], *places]
        if any(kind.power or kind.of not in ("shared", "rows") for kind in every):
            return None
        return _of_terms(every)


def _of_terms(kinds: Sequence[_Kind]) -> _Kind | None:
    """The kind of their sum. What is shared is the mean of itself over the rows."""
    if any(kind.of == "sum" for kind in kinds):
        sums = {_Kind("sum", k.power - 1) if k.of == "shared" else k for k in kinds}
        return sums.pop() if len(sums) == 1 else None
    rows = {kind for kind in kinds if kind.of == "rows"}
    if len(rows) > 1 or len({kind.power for kind in kinds}) > 1:
        return None
    return rows.pop() if rows else kinds[0]


def _spans(key: Key, axis: int) -> bool:
    """Whether `key` takes all of an axis, in its order."""
    return axis >= len(key) or (isinstance(key[axis], tuple) and set(key[axis]) == {None})


def _fixed_part(node: Node) -> object:
    """Of its setting, all but a shape."""
    return node.setting[1] if node.op == "assemble" else node.setting
