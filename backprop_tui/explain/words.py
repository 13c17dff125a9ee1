"""The words for a formula's nodes and edges, each with its own numbers."""

import math
import re
from collections.abc import Collection
from dataclasses import replace

import numpy as np

from backprop_tui.autodiff.graph import Value
from backprop_tui.autodiff.operations import OPERATIONS
from backprop_tui.autodiff.sweeps import Edge
from backprop_tui.explain.entries.sums import enclosed
from backprop_tui.explain.entries.values import filled
from backprop_tui.explain.passes import Pass
from backprop_tui.explain.spelling import as_typed, definition, spell
from backprop_tui.explain.steps import HEADLINE_WIDTH, Sheet, Step, one_line, two_lines
from backprop_tui.explain.wires import Flow
from backprop_tui.text import brief, count, dimensions, number

NOT_TAKEN = "This branch is not taken, so it contributes exactly 0."
KEPT = "Each value is kept, because the local slopes will need it."
_WHY_AT_PORT = {
    ("subtract", 0): "a difference passes the gradient to its first term unchanged",
    ("subtract", 1): "what is taken away gets the gradient with its sign flipped",
    ("divide", 0): "the top is only scaled, by one over the bottom",
    ("divide", 1): "a larger bottom pulls the quotient toward 0",
    ("pow", 0): OPERATIONS["power"].why,
    ("pow", 1): "an exponent brings in the log of the base",
    ("cross_entropy", 1): "the label enters the loss only as −label × score",
}
"""Where the operands differ, an edge is told only the half of the rule that it uses."""
_MADE_UP = re.compile(r"(?<!\w)d?(t\d+(?:[₀-₉₋]+(?:,[₀-₉₋]+)*)?)(?![a-zA-Z_0-9′])")
"""A label such as `t1` or `t1₅`, or forward mode's `dt1`."""


def sentence(text: str) -> str:
    """`text` with a full stop, and a capital unless it begins with a function's name."""
    first = text.partition(" ")[0]
    return (text if first in OPERATIONS else text[:1].upper() + text[1:]) + "."


def clipped(name: str, most: int = 9) -> str:
    """A long name with its middle left out: its ends tell it from its kin."""
    return name if len(name) <= most else f"{name[: most - 4]}…{name[-3:]}"


def shown(numbers: Pass, node: int) -> str:
    """A node's value: a constant as typed, a comparison as true or false."""
    if shape := numbers.shape(node):
        return f"[{'×'.join(map(str, shape))}]"
    op, value = numbers.graph.nodes[node].op, numbers.value(node)
    if op in OPERATIONS and OPERATIONS[op].truth:
        return "true" if value else "false"
    return brief(value) if op == "constant" else number(value)


def computation(numbers: Pass, node: int, room: int = HEADLINE_WIDTH) -> str:
    """`m1 = w1 × x = 0.800 × 1.50 = 1.20`."""
    nodes, label = numbers.graph.nodes, numbers.labels[node]
    if not nodes[node].operands:
        return f"{label} = {shown(numbers, node)}"
    by_name = definition(nodes, node, numbers.labels.__getitem__)
    by_value = filled(nodes, node, lambda i: shown(numbers, i))
    value, unnamed = shown(numbers, node), by_name.replace(" ", "") == label
    if OPERATIONS[nodes[node].op].truth:
        subject = by_name if unnamed else f"{label} = ({by_name})"
        return one_line(f"{subject}: {by_value} is {value}", f"{clipped(label, 20)} is {value}")
    full = [by_name, by_value] if unnamed else [label, by_name, by_value]
    short = clipped(label, 20)
    # A question's numbers matter more than its names.
    halves = [[label, by_name], [short, by_value]][:: 1 if room == HEADLINE_WIDTH else -1]
    forms = full, *halves, [short]
    return one_line(*(" = ".join([*dict.fromkeys(sides), value]) for sides in forms), room=room)


def introduced(step: Step, numbers: Pass) -> Step:
    """`step`, saying what each label such as `t1` stands for, as fully as there is room for.

    The circuit of single numbers always shows a plain `t1` on its gate. That of arrays may have
    no room for it, and layers or words may be drawn in its place.
    """
    graph, nodes = numbers.graph, dict[str, int]()
    for label in _MADE_UP.findall(step.text):
        drawn = numbers.route.scalar and label.isidentifier()
        if not (drawn or step.headline.startswith(f"{label} = ")) and label in numbers.labels:
            nodes[label] = numbers.labels.index(label)
    if not (nodes := {label: i for label, i in nodes.items() if not graph.nodes[i].name}):
        return step
    full, short = (
        " and ".join(f"{label} = {as_typed(graph, i, depth)}" for label, i in nodes.items())
        for depth in (4, 1)
    )
    # A headline that ends in a number keeps that end. Any other may lose its shapes or its arrow.
    rule = max(step.headline.split("   "), key=lambda part: " = " in part)
    extends = not (step.carry and isinstance(step.carry.contribution, float))
    said = re.split(r"(?<=\.) ", step.reason)
    for reason in (step.reason, " ".join(said[:2]), said[0]):
        for meaning in (full, short, re.sub(r"(?<=\w)\([^()]*\)", "(…)", short)):
            if extends and len(text := f"{step.headline}   where {meaning}") <= HEADLINE_WIDTH:
                return replace(step, headline=text)
            if text := two_lines(f"{reason} Here {meaning}.", ""):
                return replace(step, reason=text)
            if extends and len(text := f"{rule}   where {meaning}") <= HEADLINE_WIDTH:
                return replace(step, headline=text)
    return step


def local_rule(numbers: Pass, edge: Edge) -> str:
    """The local derivative of an edge in the formula's names, such as `1 − h1²`."""
    size = len(numbers.graph.nodes)
    assert edge.rule is not None
    nodes = numbers.route.sweep.graph.nodes
    return spell(nodes, edge.rule, lambda i: numbers.labels[i] if i < size else None)


def why_at(numbers: Pass, edge: Edge) -> str:
    """The reason for the local slope of an edge."""
    op = numbers.graph.nodes[edge.node].op
    why = _WHY_AT_PORT.get((op, edge.port), OPERATIONS[op].why)
    # What forward mode carries is no gradient.
    return why.replace("gradient", "change") if numbers.route.by else why


def _why_local(numbers: Pass, edge: Edge) -> list[str]:
    """Why the local slope is what it is, in ever fewer words."""
    row = OPERATIONS[numbers.graph.nodes[edge.node].op]
    rule, why = local_rule(numbers, edge), why_at(numbers, edge)
    if row.taken or row.corner or len(rule) > 28:
        return [sentence(why), ""]
    return [f"The local slope is {rule}: {why}.", f"The local slope is {rule}.", ""]


def flatness(op: str) -> float:
    """Below this slope, a fifth of its steepest, a unit is called flat."""
    return 0.2 * (0.25 if op == "sigmoid" else 1)


def _remarks(flow: Flow, k: int) -> list[str]:
    numbers, edge, carry = flow.numbers, flow.wires[k].edges[0], flow.carry(k)
    node = numbers.graph.nodes[edge.node]
    row, label = OPERATIONS[node.op], clipped(numbers.labels[edge.node], 16)
    if row.corner and row.corner(*map(numbers.value, node.operands)):
        return [f"{label} is at a corner: {row.convention}."]
    if edge.live is not None and not numbers.raw(edge.live):
        return [NOT_TAKEN]
    if row.saturates and abs(carry.local) < flatness(node.op):
        how = "saturated" if abs(carry.local) < flatness(node.op) / 4 else "nearly saturated"
        return [f"{label} is {how}: little gets through."]
    if not math.isfinite(carry.contribution) and math.isfinite(carry.upstream):
        return ["There is no finite slope here."]
    return []


def adding(earlier: str, added: str, total: str) -> str:
    return f"Branches add: {earlier} + {enclosed(added)} = {total}."


def still_to_add(flow: Flow, k: int) -> str:
    """Nothing, if wire `k` is the last to arrive at its target."""
    target = flow.wires[k].target
    left = len(flow.arriving(target)) - flow.place(k) - 1
    kind = "more operand" if flow.route.by else "more use"
    name = clipped(flow.numbers.labels[target], 16)
    return f"{name} has {count(left, kind)} to add." if left else ""


def moving(name: str, gradient: float, one_row: bool = False) -> str:
    """Which way descent moves a parameter. One row alone does not decide that."""
    name, loss = clipped(name, 16), "this row's loss" if one_row else "the loss"
    if not math.isfinite(gradient):
        return f"{name} has no finite gradient, so descent cannot move it."
    if gradient == 0:
        return f"Along {name} {loss} is level{'' if one_row else ', so plain descent leaves it'}."
    effect, way = ("raises", "lower") if gradient > 0 else ("lowers", "raise")
    mover = "it pulls to" if one_row else "descent will"
    return f"A larger {name} {effect} {loss}, so {mover} {way} {name if one_row else 'it'}."


def edge_words(flow: Flow, k: int, parameters: Collection[str]) -> tuple[str, str]:
    """The headline and the reason of edge `k`. Where room is short, the general rule gives way."""
    numbers, route, carry, wire = flow.numbers, flow.route, flow.carry(k), flow.wires[k]
    arriving = "upstream" if route.by is None else "incoming"
    product = (
        f"{arriving} {number(carry.upstream)} × local {number(carry.local)} "
        f"= {number(carry.contribution)}"
    )
    ends = (f"{clipped(carry.source, n)}→{clipped(carry.target, n)}" for n in (24, 12, 8))
    words = [] if wire.boxed else _remarks(flow, k)
    if (earlier := flow.earlier(k)) is not None:
        words.append(adding(*map(number, (earlier, carry.contribution, carry.total))))
    if more := still_to_add(flow, k):
        words.append(more)
    elif route.by is None and carry.target in parameters:
        words.append(moving(carry.target, carry.total, numbers.one_row))
    elif route.by and wire.target == numbers.graph.output:
        words.append(f"That is the gradient of {clipped(route.by, 16)}, from a whole pass.")
    if wire.boxed:
        name = clipped(flow.folded.title(wire.node), 24)
        whys = [f"The local slope is that of all of {name}: the chain rule, applied inside it.", ""]
    else:
        whys = _why_local(numbers, wire.edges[0])
    reasons = [" ".join([why, *words]).strip() for why in whys]
    return (
        one_line(*(f"{pair}  {product}" for pair in ends)),
        two_lines(*filter(None, reasons), *[" ".join(words[:-1])] * (len(words) > 1)),
    )


def _cell(value: Value) -> str | float:
    return "" if value is None else dimensions(value.shape) if np.ndim(value) else value


def inspection(flow: Flow, node: int, parameters: Collection[str]) -> tuple[str, str, Sheet]:
    """A selected node: its computation, its rule, and every contribution to its gradient."""
    numbers, route, label = flow.numbers, flow.route, flow.numbers.labels[node]
    kind, operands = numbers.graph.nodes[node].op, numbers.graph.nodes[node].operands
    if operands:
        wires = [flow.wires[k] for k in flow.wiring.through.get(flow.folded.shown_as[node], [])]
        slopes = [
            f"{local_rule(numbers, wire.edges[0])} for {numbers.labels[wire.target]}"
            for wire in wires
            if not wire.boxed and wire.edges[0].rule is not None
        ]
        reason = f"Local slope: {', '.join(slopes)}. " if slopes else ""
        reason += sentence(OPERATIONS[kind].why) if OPERATIONS[kind].why else ""
    elif label in parameters:
        reason = f"A parameter. {moving(label, numbers.derivative(node), numbers.one_row)}"
    else:
        reason = "A constant." if kind == "constant" else "An input: it is given, and not trained."
    carries = [flow.carry(k) for k in flow.arriving(node)]
    rows: list[tuple[str | float, ...]] = [
        (carry.source, *map(_cell, carry[2:5])) for carry in carries
    ]
    if carries or node == route.seed or kind == "input":
        rows.append(
            ("seed" if node == route.seed else "total", "", "", _cell(numbers.derivative(node)))
        )
    else:
        reason += " No gradient is worked out here, as none would reach an input."
        rows.append(("none", "", "", ""))
    sheet = Sheet(("from", "upstream", "× local", "= part"), rows, len(rows) - 1, (1, 3))
    return computation(numbers, node), reason, sheet
