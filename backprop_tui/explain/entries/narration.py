"""The steps of a walk that are about an array or a closed box, each told by one entry."""

import math
from collections.abc import Collection, Sequence

import numpy as np

from backprop_tui.autodiff.graph import Shape
from backprop_tui.autodiff.operations import OPERATIONS, is_truth
from backprop_tui.explain.entries.boxes import box_value_sum, call_text, wire_sum
from backprop_tui.explain.entries.sums import EntrySum, entry_name
from backprop_tui.explain.entries.values import value_sum
from backprop_tui.explain.folding import BOX, Folded
from backprop_tui.explain.passes import Pass
from backprop_tui.explain.steps import Step, one_line, two_lines
from backprop_tui.explain.wires import Flow
from backprop_tui.explain.words import (
    KEPT,
    adding,
    clipped,
    computation,
    edge_words,
    moving,
    still_to_add,
)
from backprop_tui.text import brief, shape_text


def digits(value: float) -> str:
    return brief(value + 0.0, 3)


def _told(found: EntrySum, start: str, value: str, remarks: Sequence[str]) -> str:
    """The arithmetic, then the remarks. Terms give way first, and then the last remarks."""

    def line(most: int) -> str:
        sides = dict.fromkeys([found.arithmetic(digits, most), value] if most else [value])
        return f"{start} {' = '.join(sides)}."

    lines = {most: line(most) for most in (6, 4, 3, 2, 1, 0)}
    remarks = [remark for remark in remarks if remark]
    choices = [(most, kept) for kept in range(len(remarks), 0, -1) for most in (6, 4, 3)]
    choices += [(2, 1), (1, 1), (3, 0), (2, 0), (1, 0), (0, 0)]
    return two_lines(*(" ".join([lines[most], *remarks[:kept]]) for most, kept in choices))


def node_step(numbers: Pass, folded: Folded, at: int, position: Shape | None, remark: str) -> Step:
    """`at` is a node of the folded graph. `remark` is said if there is room."""
    nodes, node = numbers.graph.nodes, folded.results[at][-1]
    made, label, inside = nodes[node], clipped(numbers.labels[node], 16), ""
    if boxed := folded.graph.nodes[at].op == BOX:
        found = box_value_sum(numbers, folded, at, position)
        rule = call_text(numbers, folded, at)
        inside = f", ending in {found.rule}" if found.rule != rule else ""
    else:
        found = value_sum(numbers, node, position)
        rule = found.rule
        if not made.shape and not any(nodes[j].shape for j in made.operands):
            return Step("forward", computation(numbers, node), remark or KEPT, entry=found)
    shapes = [shape_text(nodes[j].shape) for j in made.operands]
    size = f"shape {shape_text(made.shape)}" if made.shape else "one number"
    sign = OPERATIONS[made.op].sign if len(shapes) == 2 and all(shapes) and not boxed else ""
    sizes = f"shapes {f' {sign} '.join(shapes)} → {size.removeprefix('shape ')}" if sign else size
    stated = rule if rule.replace(" ", "") == numbers.labels[node] else f"{label} = {rule}"
    headline = one_line(
        f"{stated}{inside}   {sizes}",
        f"{stated}{inside}",
        f"{stated}   {size}",
        f"{label}   {size}",
    )
    value = str(bool(found.value)).lower() if is_truth(made) else digits(found.value)
    start = entry_name(label, found.position) + (":" if is_truth(made) else " =")
    remarks = [found.why, remark] if math.isfinite(found.value) else [remark, found.why]
    reason = _told(found, start, value, remarks)
    if is_truth(made):
        reason = reason.replace(f" = {value}.", f" is {value}.", 1)
    return Step("forward", headline, reason, entry=found)


def wire_step(flow: Flow, k: int, position: Shape | None, parameters: Collection[str]) -> Step:
    wire, carry, earlier = flow.wires[k], flow.carry(k), flow.earlier(k)
    found, arriving = wire_sum(flow, wire, position), flow.arriving(wire.target)
    if isinstance(carry.local, float) and not np.ndim(carry.upstream) + np.ndim(carry.total):
        return Step("backward", *edge_words(flow, k, parameters), carry, entry=found)
    name = clipped(found.result.label, 16)
    rule = f"{name} {'=' if len(arriving) == 1 else '+='} {found.rule}"
    box = flow.folded.title(wire.node) if wire.boxed else ""
    inside = f"   in {box}" if box and box not in rule and "chances" not in rule else ""
    ends = f"{clipped(carry.source, 12)}→{clipped(carry.target, 12)}"
    headline = one_line(f"{ends}   {rule}{inside}", f"{ends}   {rule}", rule, ends)
    total, remarks = float(np.asarray(carry.total)[found.position]), [found.why]
    if earlier is not None:
        sums = np.asarray(earlier)[found.position], found.value, total
        remarks.insert(0, adding(*map(digits, sums)))
    if more := still_to_add(flow, k):
        remarks.append(more)
    elif flow.route.by is None and carry.target in parameters:
        entry = entry_name(carry.target, found.position)
        remarks.append(moving(entry, total, flow.numbers.one_row))
    elif flow.route.by and wire.target == flow.numbers.graph.output:
        remarks.insert(0, "That is the gradient of one entry, from a whole pass.")
    start = entry_name(name, found.position) + (" =" if len(arriving) == 1 else " gets")
    reason = _told(found, start, digits(found.value), remarks)
    return Step("backward", headline, reason, carry, entry=found)
