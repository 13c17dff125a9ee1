"""What is said of a selected box, of a selected array, and of one of its entries."""

import math
from collections.abc import Callable, Collection

import numpy as np

from backprop_tui.autodiff.graph import Shape, Value
from backprop_tui.autodiff.operations import OPERATIONS
from backprop_tui.explain.groups import Group
from backprop_tui.explain.passes import Pass
from backprop_tui.explain.spelling import is_plumbing
from backprop_tui.explain.steps import Sheet, one_line
from backprop_tui.explain.wires import Flow
from backprop_tui.explain.words import clipped, inspection, moving
from backprop_tui.text import count, dimensions, number, shape_text


def has_gradient(numbers: Pass, node: int) -> bool:
    """Whether some use of `node` lets a gradient through. Labels and conditions have none."""
    graph = numbers.graph
    if numbers.reached(node):
        return True
    flowing = {node}
    for i in range(node + 1, len(graph.nodes)):
        op, operands, *_ = graph.nodes[i]
        if any(j in flowing and OPERATIONS[op].flows(k) for k, j in enumerate(operands)):
            flowing.add(i)
    made = graph.nodes[node]
    return graph.output in flowing and not (made.operands and OPERATIONS[made.op].truth)


def _some(names: list[str], most: int) -> str:
    return ", ".join(names if len(names) <= most else [*names[: most - 1], "…", names[-1]])


def _by_use(flow: Flow, node: int, pick: Callable[[Value], float]) -> list[tuple[str | float, ...]]:
    """What each use sends back to `node`, and the total, with one number picked from each."""
    numbers, rows = flow.numbers, list[tuple[str | float, ...]]()
    for wire in (flow.wires[k] for k in flow.arriving(node)):
        sender = f"[{flow.folded.title(wire.node)}]" if wire.boxed else numbers.labels[wire.source]
        rows.append((sender, pick(numbers.contribution(wire.edges))))
    return [*rows, ("total", pick(numbers.derivative(node)) if has_gradient(numbers, node) else "")]


def box_details(
    flow: Flow, group: Group, node: int, parameters: Collection[str]
) -> tuple[str, str, Sheet]:
    """A closed group: what it takes and gives, and the largest entries of all that it holds."""
    numbers, folded = flow.numbers, flow.folded
    graph, names, at = numbers.graph, numbers.labels, folded.shown_as[node]
    nodes, members = graph.nodes, folded.members[at]
    read = (j for i in members for j in nodes[i].operands if folded.shown_as[j] != at)
    given = (i for i in members if nodes[i].op == "input" and nodes[i].name.isidentifier())
    taken = [*dict.fromkeys(names[j] for j in read)]
    taken += [names[i] for i in given if nodes[i].name not in parameters]
    trained = [i for i in members if nodes[i].op == "input" and nodes[i].name in parameters]
    shape = nodes[node].shape
    value = dimensions(shape) if shape else number(numbers.value(node))
    calls = [f"[{group.title}]({_some(taken, most)})" for most in (6, 2)]
    headline = one_line(*(f"{names[node]} = {call}: {value}" for call in calls))
    steps = sum(bool(nodes[i].operands) and not is_plumbing(graph, i) for i in members)
    reason = f"It holds {count(steps, 'operation')}"
    if trained:
        size = count(sum(math.prod(nodes[i].shape) for i in trained), "trained number")
        reason += f", and {size} in {_some([names[i] for i in trained], 3)}"
    return headline, f"{reason}.", _sizes(numbers, [*trained, *folded.results[at]])


def _farthest(values: Value) -> float:
    return float(np.ravel(values)[np.abs(values).argmax()])


def _sizes(numbers: Pass, nodes: list[int]) -> Sheet:
    """The entry of each node, and of its gradient, that lies farthest from 0."""
    rows = [
        (
            numbers.labels[i], shape_text(numbers.shape(i)),
            _farthest(numbers.value(i)),
            _farthest(numbers.derivative(i)) if numbers.reached(i) else "",
        )
        for i in dict.fromkeys(nodes)
    ]  # fmt: skip
    return Sheet(("", "shape", "value", "gradient"), rows, None, (3,))


def array_details(flow: Flow, node: int, parameters: Collection[str]) -> tuple[str, str, Sheet]:
    """An array: where it comes from, and how large a part of its gradient each use sends back."""
    numbers = flow.numbers
    made, label, values = numbers.graph.nodes[node], numbers.labels[node], numbers.value(node)
    rows = _by_use(flow, node, _farthest)
    sheet = Sheet(("from", "largest entry"), rows, len(rows) - 1, (1,))
    if made.operands:
        headline, reason, _ = inspection(flow, node, parameters)
        return headline, reason, sheet
    span = f"from {number(values.min())} to {number(values.max())}"
    span = f"all {number(values.min())}" if values.min() == values.max() else span
    if label in parameters:
        reason = "A parameter. Each entry has its own gradient, so the two have one shape."
    else:
        reason = "An input: it is given, and not trained." if made.op == "input" else "A constant."
    return f"{clipped(label, 20)} is {dimensions(made.shape)}, {span}", reason, sheet


def entry_details(
    flow: Flow, node: int, entry: Shape, parameters: Collection[str]
) -> tuple[str, str, Sheet]:
    """One entry: its value and gradient, and the part of that which each use sends back."""
    numbers = flow.numbers
    label = numbers.labels[node]
    name = f"{label}[{','.join(map(str, entry))}]"
    headline = f"{name} = {number(numbers.value(node)[entry], 6)}"
    if not has_gradient(numbers, node):
        sheet = Sheet(("from", "part"), [("none", "")])
        return headline, f"No gradient reaches {label}.", sheet
    total = float(numbers.derivative(node)[entry])
    rows = _by_use(flow, node, lambda part: float(part[entry]))
    sheet = Sheet(("from", "part"), rows, len(rows) - 1, (1,))
    reason = moving(name, total, numbers.one_row) if label in parameters else ""
    return f"{headline}   ∂{name} = {number(total, 6)}", reason, sheet
