"""Where an inf or a nan began, and why, in a learner's words."""

import math
from collections.abc import Sequence

import numpy as np

from backprop_tui.autodiff.graph import Graph, Value
from backprop_tui.autodiff.operations import OPERATIONS
from backprop_tui.autodiff.sweeps import Edge, Sweep
from backprop_tui.explain.spelling import definition, mentioned, stated
from backprop_tui.text import brief

_TOO_LARGE = "too large for a float64, which ends near 1.8e308"


def first_fault(graph: Graph, sweep: Sweep, values: Sequence[Value]) -> str | None:
    """Why the loss or a gradient is not finite, if one is not. Of many rows, the first such."""
    inputs = [i for i in graph.inputs.values() if i in sweep.derivatives]
    if any(node.shape for node in graph.nodes):
        return _array_fault(graph, sweep, values, inputs)
    for results in ([graph.output], [sweep.derivatives[i] for i in inputs]):
        failing: Value = np.False_
        for i in results:
            failing = failing | ~np.isfinite(values[i])
        if np.any(failing):
            break
    else:
        return None
    point = one_row(values, failing)
    if math.isfinite(point[graph.output]):
        text = _backward(graph, sweep, point, inputs)
    else:
        text = f"The loss is {point[graph.output]}. {origin(graph, point, [graph.output])}"
    if np.ndim(failing):
        row, others = int(np.argmax(failing)), int(np.sum(failing)) - 1
        return f"Row {row + 1:,}{f' (and {others:,} more)' if others else ''}: {text}"
    return text


def one_row(values: Sequence[Value], rows: Value) -> list[float]:
    """Each value in the first of the `rows` that is true."""
    row = int(np.argmax(rows))
    return [float(value.flat[row % value.size] if np.ndim(value) else value) for value in values]


def entry_of(graph: Graph, values: Sequence[Value], i: int, chosen: Value) -> list[float]:
    """The first `chosen` entry of node `i`, and of each operand, at the nodes' own numbers."""
    shape = np.broadcast_shapes(graph.nodes[i].shape, np.shape(chosen))
    at, point = int(np.argmax(np.broadcast_to(chosen, shape))), [0.0] * (i + 1)
    for j in (i, *graph.nodes[i].operands):
        point[j] = float(np.broadcast_to(values[j], shape).flat[at])
    return point


def trace_back(graph: Graph, values: Sequence[Value], i: int) -> tuple[int, Value]:
    """The node at which the inf or nan in node `i` began, and which entries of it they are."""
    spoiled = ~np.isfinite(values[i])
    while operands := graph.nodes[i].operands:
        row = OPERATIONS[graph.nodes[i].op]
        if row.pull:
            used = [j for j in operands if not np.isfinite(values[j]).all()]
        else:
            point = entry_of(graph, values, i, spoiled)
            used = [j for j in _used(graph, point, i) if not math.isfinite(point[j])]
        if not used:
            break
        alike = not row.pull and graph.nodes[used[0]].shape == graph.nodes[i].shape
        i, spoiled = used[0], ~np.isfinite(values[used[0]]) & (spoiled if alike else True)
    return i, spoiled


def array_origin(graph: Graph, values: Sequence[Value], i: int, spoiled: Value) -> str:
    """Why those entries of node `i` are not finite, though its operands' are."""
    node = graph.nodes[i]
    if node.operands and OPERATIONS[node.op].pull:
        return f"It starts at {stated(graph, i)}, whose terms add up to a number {_TOO_LARGE}."
    text = origin(graph, entry_of(graph, values, i, spoiled), [i])
    return f"{text} That is entry {np.argwhere(spoiled)[0].tolist()}." if node.shape else text


def _array_fault(
    graph: Graph, sweep: Sweep, values: Sequence[Value], inputs: Sequence[int]
) -> str | None:
    ends = {"The loss": graph.output}
    ends |= {f"The gradient of {graph.nodes[i].name}": sweep.derivatives[i] for i in inputs}
    for subject, end in ends.items():
        if not len(spoiled := np.ravel(values[end])[~np.isfinite(np.ravel(values[end]))]):
            continue
        opening = f"{subject} {'holds' if sweep.graph.nodes[end].shape else 'is'} {spoiled[0]}."
        first, entries = trace_back(sweep.graph, values, end)
        if first < len(graph.nodes):
            return f"{opening} {array_origin(graph, values, first, entries)}"
        edge = next((e for e in sweep.edges if (e.total or 0) >= first), sweep.edges[-1])
        return (
            f"{opening} It starts at {stated(graph, edge.node)}, on the way back to "
            f"{mentioned(graph, edge.operand)}: a slope there is vertical, undefined or too large."
        )
    return None


def origin(graph: Graph, point: Sequence[float], ends: Sequence[int]) -> str:
    """Follow what is not finite back from `ends`, down the branches that were taken."""
    trail = set(ends)
    for i in range(max(trail), -1, -1):
        if i in trail:
            trail.update(j for j in _used(graph, point, i) if not math.isfinite(point[j]))
    first = min(trail)
    node = graph.nodes[first]
    if node.op == "input":
        return f"It starts with the input {node.name}, which is {point[first]}."
    if not node.operands:
        return f"It starts with a number in the formula that is {_TOO_LARGE}."
    numbers = definition(graph.nodes, first, lambda j: brief(point[j]))
    operands = [point[j] for j in node.operands]
    return (
        f"It starts at {stated(graph, first)}: {numbers} is {point[first]}, "
        f"because {_reason(node.op, operands, point[first])}."
    )


def _used(graph: Graph, point: Sequence[float], i: int) -> Sequence[int]:
    """The operands that the value of node `i` comes from."""
    op, operands, *_ = graph.nodes[i]
    if op == "where":
        return [operands[1 if point[operands[0]] else 2]]
    if op in {"min", "max"}:
        return [j for j in operands if point[j] == point[i] or math.isnan(point[j])]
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


def _backward(graph: Graph, sweep: Sweep, point: Sequence[float], inputs: Sequence[int]) -> str:
    failed = next(i for i in inputs if not math.isfinite(point[sweep.derivatives[i]]))
    gradient = point[sweep.derivatives[failed]]
    trail, edges = {failed}, []
    for edge in reversed(sweep.edges):
        if edge.operand in trail and not math.isfinite(point[edge.total or edge.contribution]):
            edges.append(edge)
            if not math.isfinite(point[edge.contribution]):
                trail.add(edge.node)
    opening = f"The gradient of {graph.nodes[failed].name} is {gradient}."
    return f"{opening} {_edge_fault(graph, point, edges[-1], gradient)}"


def _edge_fault(graph: Graph, point: Sequence[float], edge: Edge, gradient: float) -> str:
    """The story of the first edge of the backward sweep whose total is not finite."""
    operand = mentioned(graph, edge.operand)
    if edge.local is None or math.isfinite(point[edge.contribution]):
        return f"The contributions to {operand} add up to a number {_TOO_LARGE}."
    upstream, local = point[edge.upstream], point[edge.local]
    start = f"It starts at {stated(graph, edge.node)}, on the way back to {operand}"
    if math.isfinite(local):
        return f"{start}: upstream {brief(upstream)} × local {brief(local)} is {_TOO_LARGE}."
    node = graph.nodes[edge.node]
    if spoiled := [j for j in (edge.node, *node.operands) if not math.isfinite(point[j])]:
        cause = origin(graph, point, spoiled)
    elif node.op == "pow" and edge.port == 1 and point[node.operands[0]] <= 0:
        cause = f"{start}: an exponent's slope needs the log of the base, which is not positive."
    elif math.isinf(local) and point[edge.operand] == 0:
        cause = f"{start}: where {operand} is 0 the curve is vertical, with local slope {local}."
    else:
        cause = f"{start}: its local slope needs a number that is {_TOO_LARGE}."
    if math.isinf(local) and upstream == 0:
        return f"{cause} Upstream 0 × local {local} has no value."
    if math.isinf(local) and math.isnan(gradient):
        return f"{cause} Further back it meets a 0 or an opposite infinity, which gives nan."
    return cause
