"""Where an inf or a nan began, and why, in a learner's words."""

import math
from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from backprop_tui.autodiff.graph import Graph, Value
from backprop_tui.autodiff.operations import OPERATIONS
from backprop_tui.autodiff.sweeps import Edge, Sweep
from backprop_tui.explain.spelling import definition, mentioned, stated
from backprop_tui.text import brief

_TOO_LARGE = "too large for a float64, which ends near 1.8e308"
Point: TypeAlias = Callable[[int], float]
"""At one entry of a node: the number of that node, or of one that is broadcast to it."""


def first_fault(graph: Graph, sweep: Sweep, values: Sequence[Value]) -> str | None:
    """Why the loss or a gradient is not finite, if one is not. Of many rows, the first such."""
    inputs = [i for i in graph.inputs.values() if i in sweep.derivatives]
    prefix = ""
    if not any(node.shape for node in graph.nodes):
        failing = ~np.isfinite(values[graph.output])
        for i in () if failing.any() else inputs:
            failing = failing | ~np.isfinite(values[sweep.derivatives[i]])
        if not failing.any():
            return None
        if np.ndim(failing):
            row, others = int(np.argmax(failing)), int(np.sum(failing)) - 1
            prefix = f"Row {row + 1:,}{f' (and {others:,} more)' if others else ''}: "
            values = one_row(values, failing)
    if not _finite(loss := values[graph.output]):
        return f"{prefix}The loss {_state(loss)}. {origin(graph, values, graph.output)}"
    for i in inputs:
        if not _finite(gradient := values[sweep.derivatives[i]]):
            cause = _edge_fault(graph, values, _first_edge(sweep, values, i), gradient)
            return f"{prefix}The gradient of {graph.nodes[i].name} {_state(gradient)}. {cause}"
    return None


def _finite(x: Value) -> bool:
    return math.isfinite(x) if isinstance(x, float) else bool(np.isfinite(x).all())


def _state(x: Value) -> str:
    return f"holds {x[~np.isfinite(x)][0]}" if np.ndim(x) else f"is {float(x)}"


def one_row(values: Sequence[Value], rows: Value) -> list[float]:
    """Each value in the first of the `rows` that is true."""
    row = int(np.argmax(rows))
    return [float(value.flat[row % value.size] if np.ndim(value) else value) for value in values]


def entry_of(values: Sequence[Value], i: int, chosen: Value) -> Point:
    """At the first `chosen` entry of node `i`."""
    if not (np.ndim(values[i]) or np.ndim(chosen)):
        return lambda j: float(values[j])
    chosen = chosen & np.ones(np.shape(values[i]), bool)
    return lambda j: float(np.broadcast_to(values[j], chosen.shape).flat[chosen.argmax()])


def origin(graph: Graph, values: Sequence[Value], i: int, chosen: Value = True) -> str:
    """Follow what is not finite back from node `i`, down the branches that were taken."""
    spoiled = ~np.isfinite(values[i]) & chosen
    while (node := graph.nodes[i]).operands:
        if mixes := OPERATIONS[node.op].pull:
            used = [j for j in node.operands if not _finite(values[j])]
        else:
            point = entry_of(values, i, spoiled)
            used = [j for j in _used(graph, point, i) if not math.isfinite(point(j))]
        if not used and mixes:
            return f"It starts at {stated(graph, i)}, whose terms add up to a number {_TOO_LARGE}."
        if not used:
            break
        alike = not mixes and graph.nodes[used[0]].shape == node.shape
        i, spoiled = used[0], ~np.isfinite(values[used[0]]) & (spoiled if alike else True)
    text = _start(graph, entry_of(values, i, spoiled), i)
    return f"{text} That is entry {np.argwhere(spoiled)[0].tolist()}." if node.shape else text


def _start(graph: Graph, point: Point, i: int) -> str:
    """Why node `i` is not finite, though its operands are."""
    node = graph.nodes[i]
    if node.op == "input":
        return f"It starts with the input {node.name}, which is {point(i)}."
    if not node.operands:
        return f"It starts with a number in the formula that is {_TOO_LARGE}."
    numbers = definition(graph.nodes, i, lambda j: brief(point(j)))
    reason = _reason(node.op, list(map(point, node.operands)), point(i))
    return f"It starts at {stated(graph, i)}: {numbers} is {point(i)}, because {reason}."


def _used(graph: Graph, point: Point, i: int) -> Sequence[int]:
    """The operands that the value of node `i` comes from."""
    op, operands, *_ = graph.nodes[i]
    if op == "where":
        return [operands[1 if point(operands[0]) else 2]]
    if op in {"min", "max"}:
        return [j for j in operands if point(j) == point(i) or math.isnan(point(j))]
    return operands


def _reason(op: str, operands: Sequence[float], result: float) -> str:
    """Why finite operands gave a result that is not."""
    if op == "divide" and operands[1] == 0:
        return "zero over zero has no value" if operands[0] == 0 else "it divides by zero"
    if op in {"power", "pow"} and not math.isnan(result):
        zero = operands[0] == 0
        return "a negative power of zero divides by zero" if zero else f"the result is {_TOO_LARGE}"
    if OPERATIONS[op].undefined:
        return OPERATIONS[op].undefined
    return f"the result is {_TOO_LARGE}"


def _first_edge(sweep: Sweep, values: Sequence[Value], failed: int) -> Edge:
    """The first edge on the way back to the node `failed` whose total is not finite."""
    trail, edges = {failed}, []
    for edge in reversed(sweep.edges):
        if edge.operand in trail and not _finite(values[edge.total or edge.contribution]):
            edges.append(edge)
            if not _finite(values[edge.contribution]):
                trail.add(edge.node)
    return edges[-1] if edges else next(edge for edge in sweep.edges if edge.operand == failed)


@np.errstate(all="ignore")
def _edge_fault(graph: Graph, values: Sequence[Value], edge: Edge, gradient: Value) -> str:
    node, operand = graph.nodes[edge.node], mentioned(graph, edge.operand)
    chosen, spoiled = True, [j for j in node.operands if not _finite(values[j])]
    if edge.local is not None:
        live = True if edge.live is None else np.asarray(values[edge.live], bool)
        chosen = ~np.isfinite(np.multiply(values[edge.upstream], values[edge.local])) & live
    elif spoiled and not _finite(values[edge.contribution]):
        return origin(graph, values, spoiled[0])
    if edge.local is None or not np.any(chosen):
        return f"The contributions to {operand} add up to a number {_TOO_LARGE}."
    point = entry_of(values, edge.node, chosen)
    upstream, local = point(edge.upstream), point(edge.local)
    start = f"It starts at {stated(graph, edge.node)}, on the way back to {operand}"
    if math.isfinite(local):
        return f"{start}: upstream {brief(upstream)} × local {brief(local)} is {_TOO_LARGE}."
    if spoiled := [j for j in (edge.node, *node.operands) if not math.isfinite(point(j))]:
        cause = origin(graph, values, spoiled[0], chosen if spoiled[0] == edge.node else True)
    elif node.op == "pow" and edge.port == 1 and point(node.operands[0]) <= 0:
        cause = f"{start}: an exponent's slope needs the log of the base, which is not positive."
    elif math.isinf(local) and point(edge.operand) == 0:
        cause = f"{start}: where {operand} is 0 the curve is vertical, with local slope {local}."
    else:
        cause = f"{start}: its local slope needs a number that is {_TOO_LARGE}."
    if math.isinf(local) and upstream == 0:
        return f"{cause} Upstream 0 × local {local} has no value."
    if math.isinf(local) and np.isnan(gradient).any():
        return f"{cause} Further back it meets a 0 or an opposite infinity, which gives nan."
    return cause
