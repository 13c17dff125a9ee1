"""What predict mode asks about a wire: its one number, or one entry of its array."""

import math
from typing import NamedTuple

import numpy as np

from backprop_tui.autodiff.graph import Array
from backprop_tui.autodiff.operations import OPERATIONS
from backprop_tui.course.array_questions import array_questions
from backprop_tui.course.mistakes.mistake import SIGN, Mistake
from backprop_tui.course.question import BRANCHES, Question
from backprop_tui.explain.entries.boxes import call_text
from backprop_tui.explain.entries.sums import EntrySum, entry_name, position_of, taken
from backprop_tui.explain.entries.values import value_sum
from backprop_tui.explain.spelling import described
from backprop_tui.explain.steps import HEADLINE_WIDTH, Step, one_line
from backprop_tui.explain.wires import Flow
from backprop_tui.explain.words import clipped, computation, local_rule
from backprop_tui.text import count, number

_MOST_TERMS = 3
"""Of a longer sum, all but one term are added up for the learner."""
_LONGEST_RULE = 28


class Asked(NamedTuple):
    """`contribution` is `rest`, plus each upstream times its slope."""

    rule: str
    """The operation, under which the answer is scored."""
    known: str
    target: str
    along: str
    hint: str
    upstreams: Array
    slopes: Array
    rest: float
    contribution: float
    earlier: float | None
    """What the target holds already, from other uses."""
    total: float
    rounding: float
    """How far the rounded numbers on screen may lead from the truth."""


def edge_questions(flow: Flow, k: int, step: Step) -> list[Question]:
    """Its contribution; for arrays, first its shape; where it joins an earlier one, the total."""
    found = asked(flow, k, step)
    if not math.isfinite(found.total):
        return []
    part, earlier, target = found.contribution, found.earlier, found.target
    questions = [
        *array_questions(flow, k),
        Question(
            found.rule, found.known, f"What reaches {target}{found.along}?", found.hint, part,
            lambda: _mistakes(found), found.rounding,
        ),
    ]  # fmt: skip
    if earlier is None:
        return questions
    mistakes = [
        Mistake("overwrote", part, "That overwrites the first use. Branches add."),
        Mistake("ignored", earlier, "That leaves out what just arrived. Branches add."),
        Mistake("multiplied", earlier * part, "Multiply along a path, but add across paths."),
        Mistake("sign", -found.total, SIGN),
    ]
    known = f"{target} holds {number(earlier)} from another use, and {number(part)} arrives."
    hint = "A value that is used twice gets both contributions."
    slack = 0.005 * (abs(part) + abs(earlier))  # two rounded numbers may nearly cancel
    asking = "What is its gradient now?"
    return [*questions, Question(BRANCHES, known, asking, hint, found.total, mistakes.copy, slack)]


def _mistakes(asked: Asked) -> list[Mistake]:
    upstream, local = (asked.rest + float(x.sum()) for x in (asked.upstreams, asked.slopes))
    added = upstream + local - asked.rest
    found = [
        Mistake("forgot-local", upstream, "That is the upstream: you forgot the local slope."),
        Mistake("forgot-upstream", local, "That is the local slope: you forgot the upstream."),
        Mistake("sign", -asked.contribution, SIGN),
        Mistake("added", added, "You added upstream and local. Multiply them."),
    ]
    if (uses := len(asked.upstreams)) > 1 or asked.rest:
        first = float(asked.upstreams[0] * asked.slopes[0])
        found.append(Mistake("one-use", first, "That is one use alone. Uses add."))
    if uses > 1:
        found.append(
            Mistake("averaged", asked.contribution / uses, "That is their mean. Uses add.")
        )
    return found


def asked(flow: Flow, k: int, step: Step) -> Asked:
    numbers, wire, carry, entry = flow.numbers, flow.wires[k], flow.carry(k), step.entry
    edge, position = wire.edges[0], entry.position if entry else ()
    made = numbers.graph.nodes[edge.node]
    row, rest = OPERATIONS[made.op], 0.0
    if isinstance(carry.local, float) and not np.ndim(carry.upstream) + np.ndim(carry.total):
        upstreams, slopes = np.array([carry.upstream]), np.array([carry.local])
        known, hint = _for_numbers(flow, k)
    else:
        assert entry
        upstreams, slopes = entry.terms or (np.zeros(0), np.zeros(0))
        few = len(slopes) <= (1 if wire.boxed else _MOST_TERMS)
        known = _for_entry(flow, k, entry, upstreams, slopes) if few else ""
        if len(slopes) > 1 and not 0 < len(known) <= HEADLINE_WIDTH:
            one = np.abs(upstreams * slopes).argmax()
            others, upstreams, slopes = len(slopes) - 1, upstreams[[one]], slopes[[one]]
            rest = entry.value - float(upstreams[0] * slopes[0])
            known = (
                f"One use: upstream {number(upstreams[0])}, local {number(slopes[0])}. "
                f"The other {f'{others:,} bring' if others > 1 else 'brings'} {number(rest)}."
            )
            hint = "Take upstream × local for that use, and add what the rest bring."
        else:
            plain = row.taken and not wire.boxed
            hint = f"Here {row.why}." if plain else f"{entry.result.label} gets {entry.rule}."
    terms = np.abs([*(upstreams * slopes), rest])
    rounding = 0.01 * terms.sum() if np.count_nonzero(terms) > 1 else 0
    rounding += 0.001 * np.abs(upstreams).sum() if row.saturates else 0
    twice = not wire.boxed and made.operands.count(edge.operand) > 1
    place = ("first", "second", "third")[edge.port] if edge.port < 3 else f"{edge.port + 1}th"
    earlier = flow.earlier(k)
    return Asked(
        made.op, known, entry_name(carry.target, position), f" along its {place} wire" * twice,
        hint, upstreams, slopes, rest, float(np.asarray(carry.contribution)[position]),
        None if earlier is None else float(np.asarray(earlier)[position]),
        float(np.asarray(carry.total)[position]), float(rounding),
    )  # fmt: skip


def _made(flow: Flow, k: int) -> str:
    numbers, wire = flow.numbers, flow.wires[k]
    if wire.boxed:
        return f"{numbers.labels[wire.source]} = {call_text(numbers, flow.folded, wire.node)}"
    return clipped(described(numbers.graph, wire.source), 44)


def _for_entry(flow: Flow, k: int, entry: EntrySum, upstreams: Array, slopes: Array) -> str:
    """All the numbers that the answer needs, since the arrays may be out of view."""
    numbers, wire, made = flow.numbers, flow.wires[k], _made(flow, k)
    nodes, edge = numbers.graph.nodes, wire.edges[0]
    given = f"upstream {', '.join(map(number, upstreams)) or 'none'}"
    if wire.boxed and [part.label for part in entry.parts[:2]] == ["chances", "label"]:
        chance, label = (number(taken(part)[0]) for part in entry.parts[:2])
        given = f"chance {chance}, one-hot label {label} and {given}"
    elif edge.local is not None and len(slopes) == 1 and not wire.boxed:
        at = position_of(entry.parts[0].lit[0], nodes[wire.source].shape)
        value = value_sum(numbers, wire.source, at)
        worked = f"{value.arithmetic(number, 3)} = {number(value.value)}"
        short = f"{entry_name(clipped(value.result.label, 12), at)} = {worked}"
        return one_line(f"{made}: {worked}, with {given}.", f"{short}, with {given}.")
    elif nodes[edge.node].op == "mean" and not wire.boxed:
        made += f" of {count(round(1 / slopes[0]), 'term')}" if len(slopes) else ""
    elif wire.boxed or nodes[edge.node].op == "matmul" or (np.abs(slopes) != 1).any():
        given += f" and local {', '.join(map(number, slopes)) or 'none'}"
    return one_line(f"{made}, with {given}.", f"With {given}.")


def _for_numbers(flow: Flow, k: int) -> tuple[str, str]:
    """What is known, and the hint."""
    numbers, wire, carry = flow.numbers, flow.wires[k], flow.carry(k)
    upstream = f"with upstream {number(carry.upstream)}"
    if wire.boxed:
        return f"{_made(flow, k)}, {upstream} and local {number(carry.local)}.", "Multiply them."
    row, rule = OPERATIONS[numbers.graph.nodes[wire.source].op], local_rule(numbers, wire.edges[0])
    hint = f"Take upstream × local, where local is {rule}."
    if row.taken or len(rule) > _LONGEST_RULE:
        hint = f"Here {row.why}."
    room = HEADLINE_WIDTH - len(upstream) - 1
    return f"{computation(numbers, wire.source, room)}, {upstream}.", hint
