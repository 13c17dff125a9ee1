"""A graph as a fixed list of NumPy's calls on memory that is laid out once.

No array is made but the results, so nothing is allocated, paged in or reshaped on the way.
"""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from backprop_tui.autodiff.graph import Graph, Node, Value
from backprop_tui.autodiff.operations import OPERATIONS
from backprop_tui.compile.floats import float_function
from backprop_tui.compile.planned.calls import copy
from backprop_tui.compile.planned.lowering import Lowering
from backprop_tui.compile.planned.memory import (
    Outside,
    Tape,
    aligned,
    starts_of,
    tape_on,
    workspace,
)
from backprop_tui.compile.planned.schedule import needed, with_read_ahead
from backprop_tui.compile.planned.views import View, blank
from backprop_tui.compile.simplify import simplify
from backprop_tui.compile.writer import Function, Packed, Precision

_BYTES_A_VIEW = 16_000
"""Making a view of a new array takes as long as copying about so many bytes."""


class Plan:
    """A function from the inputs `arguments` to a list of the `results`, as new arrays."""

    def __init__(
        self,
        graph: Graph,
        arguments: Sequence[Packed],
        results: Sequence[Packed],
        precision: Precision,
    ) -> None:
        graph, moved = simplify(graph, [i for each in results for i in _listed(each)], loosely=True)
        arguments, results = (
            [moved[each] if isinstance(each, int) else [moved[i] for i in each] for each in side]
            for side in (arguments, results)
        )
        ends = [i for each in results for i in _listed(each)]
        order = sorted(graph.sources(ends))
        lowering = Lowering(graph.nodes, order, precision)
        self._numbers = [k for k, i in enumerate(arguments) if _is_number(graph.nodes, i)]
        self._arrays = [k for k in range(len(arguments)) if k not in self._numbers]
        given = [_laid_out(lowering, arguments[k]) for k in self._arrays]
        self._prelude, ready = _prelude(graph, order, [arguments[k] for k in self._numbers], ends)
        given.append(_laid_out(lowering, ready))
        for _, parts in given:
            lowering.views |= parts
        found = [_laid_out(lowering, each) for each in results]
        with np.errstate(all="ignore"):
            _lower(lowering, graph, ends, [pair for _, parts in found for pair in parts])
        self._given, self._found = ([whole for whole, _ in side] for side in (given, found))
        inputs, outputs = ([x.buffer for x in side] for side in (self._given, self._found))
        self._calls = with_read_ahead(needed(lowering.calls, outputs))
        views = Counter(view.buffer for view in {x for call in self._calls for x in call.views})
        outside = {x for x in (*inputs[:-1], *outputs) if x.bytes > _BYTES_A_VIEW * views[x]}
        self._starts, self._bytes = starts_of(self._calls, inputs, outputs, outside)
        self._workspace = workspace()

    def _tape(self) -> Tape:
        memory = self._workspace.memory_for(self, self._bytes)
        tape = tape_on(memory, self._calls, self._starts, self._given, self._found)
        self._workspace.tapes[self] = tape
        return tape

    def __call__(self, *arguments: Value) -> list[Value]:
        tape = self._workspace.tapes.get(self) or self._tape()
        results: list[Value] = tape.quietly(self._run, tape, arguments)
        return results

    def _run(self, tape: Tape, arguments: Sequence[Value]) -> list[Value]:
        for k, place in zip(self._arrays, tape.given, strict=False):
            if type(place) is not Outside:
                place[...] = arguments[k]
            elif place.views:
                place.put(np.ascontiguousarray(arguments[k], place.kind))
        if self._prelude:
            tape.given[-1][:] = self._prelude([float(arguments[k]) for k in self._numbers])
        made = [x.put(aligned(*x[:3])) if type(x) is Outside else None for x in tape.found]
        for function, given in tape.steps:
            function(*given)
        return [x.copy() if new is None else new for x, new in zip(tape.found, made, strict=True)]


def _listed(packed: Packed) -> Sequence[int]:
    return [packed] if isinstance(packed, int) else packed


def _is_number(nodes: Sequence[Node], packed: Packed) -> bool:
    return isinstance(packed, int) and not nodes[packed].shape


def _laid_out(lowering: Lowering, packed: Packed) -> tuple[View, list[tuple[int, View]]]:
    """A new buffer, and the view of each node in it."""
    if isinstance(packed, int):
        whole = blank(lowering.nodes[packed].shape, lowering.kind_of(packed))
        return whole, [(packed, whole)]
    shapes = [lowering.nodes[i].shape for i in packed]
    whole, parts, start = lowering.blank((sum(map(math.prod, shapes)),)), [], 0
    for i, shape in zip(packed, shapes, strict=True):
        parts.append((i, whole.laid(shape, lowering.blank(shape).strides, start)))
        start += math.prod(shape)
    return whole, parts


def _prelude(
    graph: Graph, order: Sequence[int], numbers: Sequence[Any], ends: Sequence[int]
) -> tuple[Function | None, list[int]]:
    """What follows from single numbers alone, such as an optimizer's rate, is done on floats."""
    plain, nodes = set(numbers), graph.nodes
    for i in order if numbers else ():
        op, operands, *_ = nodes[i]
        if op == "constant" or (operands and OPERATIONS[op].floats and plain.issuperset(operands)):
            plain.add(i)
    used = {*ends, *(j for i in order if i not in plain for j in nodes[i].operands)}
    ready = [i for i in sorted(used & plain) if nodes[i].op != "constant"]
    return (float_function(graph, [numbers], ready) if ready else None), ready


def _lower(
    lowering: Lowering, graph: Graph, ends: Sequence[int], targets: Sequence[tuple[int, View]]
) -> None:
    for i, target in targets:
        lowering.aim(i, target)
    wanted = set(ends)
    for i in range(max(ends, default=0), -1, -1):
        if i in wanted and i not in lowering.views:
            wanted.update(graph.nodes[i].operands)
    order = sorted(wanted - lowering.views.keys())
    uses = Counter([*ends, *(j for i in order for j in graph.nodes[i].operands)])
    for i in reversed(order):
        if graph.nodes[i].op == "assemble":
            lowering.prepare_assembly(i, uses)
    for i in order:
        lowering.lower(i)
    for i, target in targets:
        view = lowering.view(i)
        if view.buffer is not target.buffer or view.offset != target.offset:
            lowering.entrywise(copy, [view], target)
