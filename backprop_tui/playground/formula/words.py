"""The words for a formula's nodes and edges, each with its own numbers."""

import math
from collections.abc import Collection

from backprop_tui.autodiff.operations import OPERATIONS
from backprop_tui.autodiff.spelling import definition, spell
from backprop_tui.playground.formula.passes import Pass
from backprop_tui.playground.walk import Sheet
from backprop_tui.text import brief, count, number

SATURATED = 0.2
"""A unit is called saturated below this share of its steepest slope."""


def sentence(text: str) -> str:
    """`text` with a full stop, and a capital unless it begins with a function's name."""
    first = text.partition(" ")[0]
    return (text if first in OPERATIONS else text[:1].upper() + text[1:]) + "."


def shown(numbers: Pass, node: int) -> str:
    """A node's value: a constant as typed, a comparison as true or false."""
    op, value = numbers.graph.nodes[node].op, numbers.value(node)
    if op in OPERATIONS and OPERATIONS[op].truth:
        return "true" if value else "false"
    return brief(value) if op == "constant" else number(value)


def computation(numbers: Pass, node: int) -> str:
    """`m1 = w1 × x = 0.800 × 1.50 = 1.20`."""
    nodes, label = numbers.graph.nodes, numbers.labels[node]
    if not nodes[node].operands:
        return f"{label} = {shown(numbers, node)}"
    by_name = definition(nodes, node, numbers.labels.__getitem__)
    by_value = definition(nodes, node, lambda i: shown(numbers, i))
    sides = [label, by_name, by_value, shown(numbers, node)]
    return " = ".join(sides[1:] if by_name.replace(" ", "") == label else sides)


def local_rule(numbers: Pass, k: int) -> str:
    """The local derivative of edge `k` in the formula's names, such as `1 − h1²`."""
    edge, size = numbers.route.edges[k], len(numbers.graph.nodes)
    assert edge.local is not None
    nodes = numbers.route.sweep.graph.nodes
    return spell(nodes, edge.local, lambda i: numbers.labels[i] if i < size else None)


def _why_local(numbers: Pass, k: int) -> str:
    edge = numbers.route.edges[k]
    row, rule = OPERATIONS[numbers.graph.nodes[edge.node].op], local_rule(numbers, k)
    if row.taken or row.corner or len(rule) > 28:
        return sentence(row.why)
    return f"The local slope is {rule}: {row.why}."


def _remarks(numbers: Pass, k: int) -> list[str]:
    edge, carry = numbers.route.edges[k], numbers.carry(k)
    node = numbers.graph.nodes[edge.node]
    row, label = OPERATIONS[node.op], numbers.labels[edge.node]
    if edge.live is not None and not numbers.values[edge.live]:
        return ["This branch was not taken, so it contributes exactly 0."]
    if row.corner and row.corner(*map(numbers.value, node.operands)):
        return [f"{label} is at a corner: {row.convention}."]
    steepest = 0.25 if node.op == "sigmoid" else 1
    if row.saturates and abs(carry.local) < SATURATED * steepest:
        how = "saturated" if abs(carry.local) < SATURATED * steepest / 4 else "nearly saturated"
        return [f"{label} is {how}: little gradient gets through."]
    if not math.isfinite(carry.contribution) and math.isfinite(carry.upstream):
        return ["There is no finite slope here."]
    return []


def _adding(numbers: Pass, k: int) -> list[str]:
    route, carry = numbers.route, numbers.carry(k)
    arriving = route.arriving[route.ends(route.edges[k])[1]]
    place = arriving.index(k)
    left = len(arriving) - place - 1
    words = []
    if place:
        before = number(numbers.carry(arriving[place - 1]).total)
        added = number(carry.contribution)
        added = f"({added})" if added.startswith("-") else added
        words.append(f"Branches add: {before} + {added} = {number(carry.total)}.")
    if left:
        kind = "more use" if route.by is None else "more operand"
        words.append(f"{carry.target} has {count(left, kind)} to add.")
    return words


def moving(name: str, gradient: float) -> str:
    """Which way descent moves a parameter."""
    if not math.isfinite(gradient):
        return f"{name} has no finite gradient, so descent cannot move it."
    if gradient == 0:
        return f"The loss is level along {name}, so plain descent leaves it."
    effect, way = ("raises", "lower") if gradient > 0 else ("lowers", "raise")
    return f"A larger {name} {effect} the loss, so descent will {way} it."


def edge_words(numbers: Pass, k: int, parameters: Collection[str]) -> tuple[str, str]:
    """The headline and the reason of edge `k`."""
    route, carry = numbers.route, numbers.carry(k)
    arriving = "upstream" if route.by is None else "incoming"
    headline = (
        f"{carry.source}→{carry.target}  {arriving} {number(carry.upstream)} × "
        f"local {number(carry.local)} = {number(carry.contribution)}"
    )
    words = [_why_local(numbers, k), *_remarks(numbers, k), *_adding(numbers, k)]
    target = route.ends(route.edges[k])[1]
    if route.arriving[target][-1] == k:
        if route.by is None and carry.target in parameters:
            words.append(moving(carry.target, carry.total))
        elif route.by and target == numbers.graph.output:
            words.append(f"A whole pass has given one gradient, that of {route.by}.")
    return headline, " ".join(words)


def inspection(numbers: Pass, node: int, parameters: Collection[str]) -> tuple[str, str, Sheet]:
    """A selected node: its computation, its rule, and every contribution to its gradient."""
    route, label = numbers.route, numbers.labels[node]
    kind, operands = numbers.graph.nodes[node].op, numbers.graph.nodes[node].operands
    if operands:
        ports = [route.at_port.get((node, port)) for port in range(len(operands))]
        slopes = [
            f"{local_rule(numbers, k)} for {numbers.carry(k).target}"
            for k in ports
            if k is not None
        ]
        reason = f"Local slope: {', '.join(slopes)}. " if slopes else ""
        reason += sentence(OPERATIONS[kind].why) if OPERATIONS[kind].why else ""
    elif label in parameters:
        reason = f"A parameter. {moving(label, numbers.derivative(node))}"
    else:
        reason = "A constant." if kind == "constant" else "An input: it is given, and not trained."
    carries = [numbers.carry(k) for k in route.arriving.get(node, [])]
    rows: list[tuple[str | float, ...]] = [
        (carry.source, carry.upstream, carry.local, carry.contribution) for carry in carries
    ]
    rows.append(("seed" if node == route.seed else "total", "", "", numbers.derivative(node)))
    sheet = Sheet(("from", "upstream", "× local", "= part"), rows, len(rows) - 1, (1, 3))
    return computation(numbers, node), reason, sheet
