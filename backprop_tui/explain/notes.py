"""What a gradient does not say for itself: corners, inputs with no path, and inf or nan."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from backprop_tui.autodiff.graph import Graph, Value
from backprop_tui.autodiff.operations import OPERATIONS
from backprop_tui.autodiff.sweeps import Sweep
from backprop_tui.explain.corners import Place, doubts
from backprop_tui.explain.faults import entry_of, first_fault, origin
from backprop_tui.explain.note import Note
from backprop_tui.explain.slips import slips
from backprop_tui.explain.spelling import as_typed, mentioned, stated
from backprop_tui.text import brief, count

_MOST_OF_A_KIND = 5


def notes(graph: Graph, sweep: Sweep, values: Sequence[Value]) -> list[Note]:
    """The notes at one point, where `values` are those of `sweep.graph`, a reverse sweep.

    They speak of the inputs that were differentiated. In a scalar graph, an input's value may be
    an array with one number for each row of a table.
    """
    wanted = {name: i for name, i in graph.inputs.items() if i in sweep.derivatives}
    fault = first_fault(graph, sweep, values)
    corners, undefined = doubts(graph, values, set(wanted.values()))
    return [
        *([Note("not-finite", fault)] if fault else []),
        *(Note("undefined", _undefined_text(graph, values, *at)) for at in undefined[:1]),
        *(Note("corner", text) for text in _corners(graph, values, corners)),
        *(Note("no-path", text) for text in without_path(graph, wanted)),
        *slips(graph),
    ]


def without_path(graph: Graph, wanted: dict[str, int]) -> Iterator[str]:
    reaching = graph.sources([graph.output])
    lost = [name for name, i in wanted.items() if i not in reaching]
    read = {j for node in graph.nodes for j in node.operands}
    for name in lost[:_MOST_OF_A_KIND]:
        if wanted[name] in read:
            reason = "what is computed from it is never used"
        elif graph.named[name] != wanted[name]:
            reason = "it is overwritten before it is read"
        else:
            reason = "up to there, the formula never reads it"
        yield f"{name} has no path to the loss: {reason}. Its gradient is 0 everywhere."
    if more := lost[_MOST_OF_A_KIND:]:
        yield f"There is no path to the loss from {count(len(more), 'more input')} either."


def _corners(graph: Graph, values: Sequence[Value], corners: list[Place]) -> Iterator[str]:
    for i, rows in corners[:_MOST_OF_A_KIND]:
        yield _corner_text(graph, values, i, rows)
    if more := corners[_MOST_OF_A_KIND:]:
        yield f"The point is also on {count(len(more), 'more corner')}."


def _where(graph: Graph, i: int, rows: Value) -> str:
    if shape := graph.nodes[i].shape:
        size = count(math.prod(shape), "entry", "entries")
        return f"in {np.sum(np.broadcast_to(rows, shape)):,} of {size}"
    return f"in {np.sum(rows):,} of {count(np.size(rows), 'row')}" if np.ndim(rows) else "here"


def _undefined_text(graph: Graph, values: Sequence[Value], i: int, rows: Value) -> str:
    point = entry_of(values, i, rows)
    spoiled = next(j for j in graph.nodes[i].operands if math.isnan(point(j)))
    cause = origin(graph, values, spoiled, np.isnan(values[spoiled]))
    return (
        f"{as_typed(graph, i)} compares nan "
        f"{_where(graph, i, rows)}, so it counts as {'true' if point(i) else 'false'}. {cause}"
    )


def _corner_text(graph: Graph, values: Sequence[Value], i: int, rows: Value) -> str:
    node = graph.nodes[i]
    row = OPERATIONS[node.op]
    point, where = entry_of(values, i, rows), _where(graph, i, rows)
    if row.truth:
        return (
            f"{as_typed(graph, i)} is exactly on its boundary {where}, "
            f"where there may be no derivative. It counts as {'true' if point(i) else 'false'}, "
            f"and {row.convention}."
        )
    value = point(i if row.many else node.operands[0])
    *others, last = [mentioned(graph, j) for j in node.operands if point(j) == value]
    state = f"{', '.join(others)} and {last} are {'all' if others[1:] else 'both'}"
    return (
        f"{stated(graph, i)} has no derivative {where}: {state if others else last + ' is'} "
        f"{brief(value)}, on its corner. By convention {row.convention}."
    )
