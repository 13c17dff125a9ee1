"""The facts of a program's nodes and of its walk. That of an array is an array."""

import math

import numpy as np

from backprop_tui.autodiff.graph import Value
from backprop_tui.errors import InputError
from backprop_tui.explain.checking import Entry
from backprop_tui.explain.steps import Carry
from backprop_tui.playground.state import Playground
from backprop_tui.playground.walking import present_entry, present_pass, present_step, present_walk

_MOST_NUDGED = 1000


def fact(playground: Playground, name: str) -> Value | None:
    """A node's value by its name, `value_NAME`, `grad_NAME`, `numeric_NAME`, and the counts."""
    if playground.scenario.sequence:
        from backprop_tui.playground.sequence import facts

        if (found := facts.fact(playground, name)) is not None:
            return found
    if playground.scenario.text:
        from backprop_tui.playground.text.facts import fact as of_text

        if (found := of_text(playground, name)) is not None:
            return found
    if playground.problem.dataset:
        from backprop_tui.playground.network.facts import fact as of_layers

        if (found := of_layers(playground, name)) is not None:
            return found
    problem, numbers, run = playground.problem, present_pass(playground), playground.run
    family, _, member = name.partition("_")
    if (node := numbers.node(name)) is not None:
        return numbers.value(node)
    if family == "grad" and member in problem.names and problem.rows:
        return problem.point(run.state.gradient)[member]
    if family == "start" and member in problem.names:
        return problem.point(run.history.first.weights)[member]
    if family == "column" and member in problem.columns:
        return problem.columns[member]
    if family == "numeric" and member in numbers.graph.inputs:
        return _nudged(playground, member)
    if (node := numbers.node(member)) is not None:
        if family == "selected":
            return playground.selected == node
        if family in ("value", "grad"):
            return numbers.value(node) if family == "value" else numbers.derivative(node)
    if name in Carry._fields[2:]:
        return _carried(playground, name)
    if name == "entry":
        return entry.value if (entry := present_entry(playground)) else math.nan
    if name == "edges":
        return len(numbers.route.edges)
    counts = {"nodes": len(numbers.graph.nodes), "rows": problem.rows}
    return (counts | {"forward_mode": playground.selection.forward_mode}).get(name)


def _nudged(playground: Playground, name: str) -> Value:
    now = present_walk(playground)
    shape, program = np.shape(now.backward.inputs[name]), now.backward.program
    if program and name in program.counted:
        raise InputError(f"{name} holds positions or a size, so it cannot be nudged.")
    if math.prod(shape) > _MOST_NUDGED:
        raise InputError(f"numeric_{name} nudges every entry, and so at most {_MOST_NUDGED:,}.")
    return np.reshape([now.check.difference(Entry(name, at)) for at in np.ndindex(shape)], shape)


def _carried(playground: Playground, name: str) -> Value:
    """Of the entry that the walk works out. Its upstreams and local slopes go pair by pair."""
    step = present_step(playground)
    if not step or not step.carry:
        return math.nan
    if not step.entry:
        found = getattr(step.carry, name)
        return math.nan if found is None else found
    if name in ("contribution", "total"):
        return np.asarray(getattr(step.carry, name))[step.entry.position]
    terms = step.entry.terms[name == "local"] if step.entry.terms else ()
    return terms if len(terms) > 1 else sum(terms)
