"""Questions with no upstream given: each parameter's gradient, from the loss all the way back."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from backprop_tui.autodiff.graph import Shape
from backprop_tui.course.mistakes.gradients import gradient_mistakes
from backprop_tui.course.mistakes.mistake import SIGN, Mistake
from backprop_tui.course.question import WHOLE, Question
from backprop_tui.explain.entries.sums import entry_name
from backprop_tui.explain.passes import Pass
from backprop_tui.explain.steps import one_line
from backprop_tui.playground.state import Playground
from backprop_tui.playground.walking import present_pass
from backprop_tui.text import count, number

_MOST_ASKED = 8


def _mistakes(numbers: Pass, node: int, entry: Shape) -> Iterator[Mistake]:
    yield Mistake("sign", -np.asarray(numbers.derivative(node))[entry], SIGN)
    for kind, value, reply in gradient_mistakes(numbers, node):
        yield Mistake(kind, float(np.asarray(value)[entry]), reply)


def _hint(numbers: Pass, node: int) -> str:
    """The gradients one step nearer to the loss."""
    users = dict.fromkeys(edge.node for edge in numbers.route.edges if edge.operand == node)
    uses = sum(edge.operand == node for edge in numbers.route.edges)
    known = [
        f"∂{numbers.labels[i]}"
        + ("" if numbers.graph.nodes[i].shape else f" = {number(numbers.derivative(i))}")
        for i in users
    ]
    start = f"{numbers.labels[node]} has {count(uses, 'use')}."
    if not users:
        return f"The loss does not use this {numbers.labels[node]}."
    if any(numbers.graph.nodes[i].shape for i in users):
        return one_line(f"{start} Work back to {', '.join(known)}, and go on from there.", start)
    return one_line(f"{start} Go on from {', '.join(known)}.", f"{start} Go on from {known[0]}.")


def whole_questions(playground: Playground) -> list[Question]:
    """Of an array, the entry whose gradient is largest."""
    numbers, problem = present_pass(playground), playground.problem
    lines = (line.partition("#")[0].strip() for line in problem.model.text.splitlines())
    known = one_line(
        "; ".join(filter(None, lines)), "Work back from the loss, whose gradient is 1."
    )
    found = []
    for name in [name for name in problem.names if name in numbers.graph.inputs][:_MOST_ASKED]:
        node = numbers.graph.inputs[name]
        gradient = np.asarray(numbers.derivative(node))
        if not np.isfinite(gradient).all():
            continue
        entry = tuple(map(int, np.unravel_index(np.abs(gradient).argmax(), gradient.shape)))
        about, hint = entry_name(name, entry), _hint(numbers, node)
        asked = f"What is the gradient of {about}?"
        mistakes = partial(_mistakes, numbers, node, entry)
        truth = float(gradient[entry])
        found.append(Question(WHOLE, known, asked, hint, truth, mistakes, 1e-9, about=about))
    return found
