"""The slips that a page's answer invites: in its formula, and in the facts that go into it."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from backprop_tui.autodiff.evaluate import evaluate
from backprop_tui.autodiff.graph import Graph, Value
from backprop_tui.course.mistakes.arithmetic import arithmetic_mistakes, other_entries
from backprop_tui.course.mistakes.gradients import gradient_mistakes, is_small
from backprop_tui.course.mistakes.mistake import (
    SIGN,
    Mistake,
    first_match,
    sum_for_mean,
)
from backprop_tui.explain.changes import with_changes
from backprop_tui.explain.passes import backward_pass, plain
from backprop_tui.language.parse import mentioned, read
from backprop_tui.playground.facts import fact
from backprop_tui.playground.state import Playground
from backprop_tui.playground.walking import present_pass

_MOST_ROWS = 12


def _of_rows(playground: Playground, name: str, gradient: Value) -> Iterator[Mistake]:
    """For a parameter's gradient, which is a mean over a table."""
    problem = playground.problem
    rows = problem.batch or problem.rows
    yield sum_for_mean(gradient * rows, rows)
    for row in range(problem.rows if problem.rows <= _MOST_ROWS else 0):
        numbers = backward_pass(playground.run, row)
        reply = f"That takes the gradient of row {row + 1} alone, and not the mean."
        yield Mistake("one-row", numbers.derivative(numbers.graph.inputs[name]), reply)


def _of_count(playground: Playground) -> Iterator[Mistake]:
    problem = playground.problem
    sizes = {name: np.size(x) for name, x in problem.point(problem.start).items()}
    weights = sum(size for name, size in sizes.items() if not name.startswith("b"))
    yield Mistake("no-biases", weights, "That counts the weights, and leaves out the biases.")


def _of_fact(playground: Playground, name: str, value: Value, rare: bool) -> Iterator[Mistake]:
    """Each `value` stands in for the fact. Those that are not `rare` are tried first."""
    if name in playground.remembered:
        return
    if name == "parameters":
        yield from () if rare else _of_count(playground)
        return
    numbers, problem = present_pass(playground), playground.problem
    family, _, member = name.partition("_")
    averaged = problem.scalar and problem.rows > 1
    if family == "grad" and (node := numbers.node(member)) is not None:
        if averaged and member in problem.names:
            yield from () if rare else _of_rows(playground, member, value)
        elif not rare and np.allclose(numbers.derivative(node), value):
            yield from gradient_mistakes(numbers, node)
        return
    node = numbers.graph.output if name == "loss" else numbers.node(name.removeprefix("value_"))
    if name == "loss" and averaged:
        yield sum_for_mean(value * problem.rows, problem.rows)
    elif node is not None and numbers.graph.nodes[node].operands and is_small(numbers):
        graph = numbers.graph
        if np.shape(value) != graph.nodes[node].shape or not np.allclose(
            numbers.value(node), value
        ):
            return
        values = [numbers.raw(i) for i in range(len(graph.nodes))]
        for other, i in () if rare else graph.named.items():
            if i != node and graph.nodes[i].operands and graph.nodes[i].shape == np.shape(value):
                yield Mistake("other-value", values[i], f"That takes {other} for {name}.")
        yield from arithmetic_mistakes(graph, values, node, set(graph.named), not rare)


def _read(playground: Playground, formula: str) -> tuple[Graph, dict[str, Value]]:
    found = ((name, fact(playground, name)) for name in mentioned(formula))
    facts = {name: plain(value) for name, value in found if value is not None}
    shapes = {name: np.shape(x) for name, x in facts.items()}
    return read(formula, facts, shapes=shapes).graph, facts


def wrong_entries(playground: Playground, formula: str) -> Iterator[Mistake]:
    graph, facts = _read(playground, formula)
    return other_entries(graph, evaluate(graph, facts))


def mistakes(playground: Playground, formula: str) -> Iterator[Mistake]:
    """The likeliest first."""
    graph, facts = _read(playground, formula)
    values = evaluate(graph, facts)
    truth = float(values[graph.output])
    known = facts.keys() & present_pass(playground).graph.named.keys()
    in_formula = partial(arithmetic_mistakes, graph, values, graph.output, known)

    def in_facts(rare: bool) -> Iterator[Mistake]:
        for name, i in graph.inputs.items():
            for kind, value, reply in _of_fact(playground, name, facts[name], rare):
                yield Mistake(kind, with_changes(graph, values, {i: value}, graph.output), reply)

    yield from in_formula(well_known=True)
    yield Mistake("sign", -truth, SIGN)
    yield from in_facts(rare=False)
    yield from other_entries(graph, values)
    if 0 < truth < 1:
        yield Mistake("percent", 100 * truth, "That is in percent. Give a plain number.")
    yield from in_formula(well_known=False)
    yield from in_facts(rare=True)
    yield Mistake("factor", 2 * truth, "That is twice too large.")
    yield Mistake("factor", truth / 2, "That is half of it. Look for a factor of 2.")
    for power in (1, -1, 2, -2, 3, -3):
        yield Mistake(
            "point", truth * 10.0**power, "The digits are right, but not the decimal point."
        )


def recognized(
    playground: Playground, formula: str, guess: float, is_right: Callable[[float], bool]
) -> Mistake | None:
    """The slip that leads to `guess`. One that would not have changed the answer is none."""
    candidates = (each for each in mistakes(playground, formula) if not is_right(float(each.value)))
    return first_match(candidates, guess)
