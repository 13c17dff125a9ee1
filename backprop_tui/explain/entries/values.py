"""How one entry of a node's value is computed."""

import math
import re
from collections.abc import Callable, Sequence

import numpy as np

from backprop_tui.autodiff.graph import Node, Shape
from backprop_tui.autodiff.kernels import subscript
from backprop_tui.autodiff.operations import OPERATIONS, is_truth
from backprop_tui.explain.entries.sums import (
    Digits,
    EntrySum,
    Table,
    among,
    around,
    chosen,
    factors,
    marked,
    meeting,
    numbered,
    position_of,
    products,
    taken,
)
from backprop_tui.explain.passes import Pass
from backprop_tui.explain.slopes import Piece
from backprop_tui.explain.spelling import definition, gate
from backprop_tui.text import count

_ALONG = ("sum", "mean", "largest", "smallest", "argmax")


def value_sum(numbers: Pass, node: int, position: Shape | None) -> EntrySum:
    made = numbers.graph.nodes[node]
    result = result_of(numbers, node, position)
    if not made.operands:
        value = taken(result)
        return EntrySum(result.label, result, [], products(value), "It is given.")
    rule = definition(numbers.graph.nodes, node, numbers.labels.__getitem__)
    if made.op == "matmul":
        return _product(numbers, made, rule, result)
    if made.op in _ALONG:
        return _reduction(numbers, made, rule, result)
    make = _rearranged if OPERATIONS[made.op].pull else _elementwise
    return make(numbers, node, rule, result)


def filled(nodes: Sequence[Node], node: int, word: Callable[[int], str]) -> str:
    """One operation with a number for each operand: `1.2 + (-0.5)`."""
    written = definition(nodes, node, word)
    return re.sub(r"(?<=[+−×/] )-(inf|[\d.]+(e[-+]?\d+)?)", r"(\g<0>)", written)


def table(numbers: Pass, node: int, lit: object, sign: str = "") -> Table:
    return Table(numbers.labels[node], numbers.value(node), lit, sign)


def result_of(numbers: Pass, node: int, position: Shape | None) -> Table:
    return chosen(numbers.labels[node], numbers.value(node), position)


def line_through(label: str, shape: Shape, place: int, axes: Sequence[int]) -> str:
    """`row 0 of X`, `X[2,:,0]`: the entries along `axes` that pass through one."""
    position = position_of(place, shape)
    if len(axes) == len(shape):
        return label
    if len(shape) == 2:
        return f"{'row' if axes[0] else 'column'} {position[1 - axes[0]]} of {label}"
    return f"{label}[{','.join(':' if k in axes else str(i) for k, i in enumerate(position))}]"


def _product(numbers: Pass, made: Node, rule: str, result: Table) -> EntrySum:
    shapes = [numbers.shape(j) for j in made.operands]
    places = factors(shapes[0], shapes[1], marked(result))
    left = table(numbers, made.operands[0], places[0], "=")
    right = table(numbers, made.operands[1], places[1], "@")._replace(upright=True)
    row = line_through(left.label, shapes[0], places[0][0], [len(shapes[0]) - 1])
    column = line_through(right.label, shapes[1], places[1][0], [max(0, len(shapes[1]) - 2)])
    why = f"That is {row} times {column}, pair by pair, added up."
    result = result._replace(upright=len(shapes[1]) == 1)
    return EntrySum(rule, result, [left, right], products(taken(left), taken(right)), why)


def _reduction(numbers: Pass, made: Node, rule: str, result: Table) -> EntrySum:
    shape = numbers.shape(made.operands[0])
    axes = made.setting[0] if made.op != "argmax" else [made.setting]
    axes = range(len(shape)) if None in axes else [axis % len(shape) for axis in axes]
    kept = marked(result).reshape([1 if k in axes else n for k, n in enumerate(shape)])
    source = table(numbers, made.operands[0], numbered(shape)[np.broadcast_to(kept, shape)], "←")
    values, line = taken(source), line_through(source.label, shape, source.lit[0], axes)
    entries = f"the {count(len(values), 'entry', 'entries')} of {line}"
    result = result._replace(upright=len(shape) == 2 and list(axes) == [1])
    if made.op == "sum":
        return EntrySum(rule, result, [source], products(values), f"It adds up {entries}.")
    if made.op == "mean":
        mean = around(f"({{}})/{len(values)}", products(values))
        return EntrySum(rule, result, [source], mean, f"It is the mean of {entries}.")
    kind = "position of the largest" if made.op == "argmax" else made.op
    return EntrySum(
        rule, result, [source], among(gate(made), values), f"It is the {kind} of {entries}."
    )


def _elementwise(numbers: Pass, node: int, rule: str, result: Table) -> EntrySum:
    nodes, mask = numbers.graph.nodes, marked(result)
    made = nodes[node]
    sign = OPERATIONS[made.op].sign if len(made.operands) == 2 else ""
    signs = ["=" if sign else "←", *[sign] * len(made.operands)]
    parts = [
        table(numbers, j, meeting(nodes[j].shape, mask), sign)
        for j, sign in zip(made.operands, signs, strict=False)
    ]
    values = {j: taken(part)[0] for j, part in zip(made.operands, parts, strict=True)}

    def write(digits: Digits, most: int) -> str:
        def word(j: int) -> str:
            return str(bool(values[j])).lower() if is_truth(nodes[j]) else digits(values[j])

        return filled(nodes, node, word)

    why = "It works entry by entry."
    for j, part in zip(made.operands, parts, strict=True):
        if nodes[j].op != "constant" and np.size(part.values) < mask.size:
            shape = nodes[j].shape
            name, uses = part.entry if shape else "it", uses_text(shape, made.shape)
            why = f"{part.label} is broadcast: {name} serves {uses}."
    return EntrySum(rule, result, parts, write, why)


def uses_text(small: Shape, large: Shape) -> str:
    """`all 3 rows`: where broadcasting takes each entry of an array."""
    uses, padded = math.prod(large) // math.prod(small), (1,) * (len(large) - len(small)) + small
    if len(large) == 2 and padded in ((1, large[1]), (large[0], 1)) and small:
        noun = "rows" if padded == (1, large[1]) else "columns"
        return f"both {noun}" if uses == 2 else f"all {uses:,} {noun}"
    return count(uses, "entry", "entries")


def positions_used(numbers: Pass, made: Node, places: object) -> list[Table]:
    """The positions by which a look-up of rows fills these entries of its result."""
    if made.op != "gather" or made.setting != (None,):
        return []
    row = math.prod(numbers.shape(made.operands[0])[1:])
    return [table(numbers, made.operands[1], np.asarray(places) // row)._replace(upright=True)]


def _rearranged(numbers: Pass, node: int, rule: str, result: Table) -> EntrySum:
    """Each entry is one that was picked or moved, or a sum of some."""
    made, parts = numbers.graph.nodes[node], []
    for port, j in enumerate(made.operands):
        if OPERATIONS[made.op].flows(port) and _may_fill(made, port, result):
            lit = np.flatnonzero(Piece(numbers, [node], j, node, port).row(result.position))
            parts += [table(numbers, j, lit, "←")] if len(lit) else []
    values = np.concatenate([*map(taken, parts), []])
    why = "Nothing was put there."
    if made.op == "cumsum":
        why = "It adds up the entries so far."
    elif len(values) > 1:
        why = "It adds up all that was sent to this place."
    elif parts:
        why = f"It is a copy of {parts[0].entry}."
    if used := positions_used(numbers, made, result.lit):
        why = f"{why[:-1]}, because {used[0].entry} is {int(taken(used[0])[0])}."
    return EntrySum(rule, result, [*parts, *used], products(values), why)


def _may_fill(made: Node, port: int, result: Table) -> bool:
    """A stack may have a thousand pieces, of which only one is worth a sweep."""
    return made.op != "assemble" or bool(marked(result)[subscript(made.setting[1][port])].any())
