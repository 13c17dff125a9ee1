"""The first thing that a learner's engine has wrong, found by comparing its numbers with ours."""

import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from backprop_tui.autodiff.sweeps import Edge
from backprop_tui.course.engine.cases import RATE, STEPS, Case
from backprop_tui.course.engine.process import SECONDS, Result
from backprop_tui.course.mistakes.gradients import wrong_slopes
from backprop_tui.explain.passes import Pass
from backprop_tui.explain.spelling import described
from backprop_tui.playground.state import Playground
from backprop_tui.text import brief, printable

_USUAL = (
    (r"^TypeError: unsupported operand type\(s\) for \^",
     "in Python a power is written **, as in t**2. There ^ means something else."),
    (r"^TypeError: must be real number, not Value",
     "the functions of math take a plain number, and not a Value. Give them its .data."),
    (r"^TypeError: .*'NoneType'|^AttributeError: 'NoneType'",
     "something here is None. A function with no return gives that, and so do a list's .reverse() "
     "and .append(). reversed(…) gives the list backward."),
    (r"^RecursionError",
     "a function calls itself without end. Inside an operation, compute with the plain numbers, "
     "as in self.data + other.data. In a walk, go on only to the inputs."),
)  # fmt: skip
"""Python's words for an ordinary slip, and ours."""


@dataclass(frozen=True)
class Fault:
    text: str
    edge: Edge | None = None
    marks: Mapping[str, str] = field(default_factory=dict)
    """By name, the gradients that are right before it, and the one that is wrong."""
    unwritten: bool = False
    """Whether the stage is merely not begun."""
    raised: bool = False
    """Whether the run stopped, and gave no numbers."""


def _same(a: float, b: float) -> bool:
    return math.isclose(a, b, rel_tol=1e-6, abs_tol=1e-9)


def _why(got: float, guesses: Sequence[tuple[float, str]]) -> str:
    return next((f" {why}" for value, why in guesses if _same(got, value)), "")


def _error(result: Result) -> Fault:
    place = f"Line {result.line}: " if result.line else ""
    if result.error == "NotImplementedError" and result.inside:
        return Fault(f"{result.inside} is still to write, at line {result.line}.", unwritten=True)
    if result.error == "_TooSlow":
        where = f", at line {result.line}" if result.line else ""
        return Fault(f"It was stopped after {SECONDS:g} seconds{where}. Does a loop never end?")
    if result.error == "_Ended":
        return Fault("Its process ended before it had answered.")
    name = "" if result.error == "_Misfit" else f"{result.error}: "
    said = f"{name}{result.text}"
    said = next((f"{name}{why}" for sign, why in _USUAL if re.search(sign, said)), said)
    return Fault(printable(" ".join(f"{place}{said}".split())))


def _wire(numbers: Pass, edge: Edge) -> str:
    return f"{numbers.labels[edge.node]}→{numbers.labels[edge.operand]}"


def _values(numbers: Pass, result: Result) -> Iterator[Fault]:
    for i, got in enumerate(result.data):
        if not _same(got, true := numbers.value(i)):
            made = described(numbers.graph, i) if numbers.graph.nodes[i].operands else ""
            said = made or f"The data of the input {numbers.labels[i]}"
            yield Fault(f"{said} must be {brief(true)}, and yours is {brief(got)}.")


def _slopes(numbers: Pass, result: Result) -> Iterator[Fault]:
    """Of one operation. Edges to the same input count together."""
    yield from _values(numbers, result)
    own = result.edges[numbers.graph.output]
    for edge in numbers.route.edges:
        twins = [each for each in numbers.route.edges if each.operand == edge.operand]
        true = sum(numbers.value(each.local or 0) for each in twins)
        slopes, wire = [x for i, x in own if i == edge.operand], _wire(numbers, edge)
        if not slopes:
            yield Fault(f"The edge {wire} is missing from the result's edges.", edge)
        elif not _same(got := sum(slopes), true):
            usual = wrong_slopes(numbers, edge, described(numbers.graph, edge.node))
            why = _why(got, [(slip.value, slip.reply) for slip in usual if len(twins) == 1])
            have = f"Edge {wire} has slope" if len(twins) == 1 else f"The edges {wire} add up to"
            yield Fault(f"{have} {brief(got)} in your engine, and not {brief(true)}.{why}", edge)
    if any(i < 0 for i, _ in own):
        yield Fault("The result has an edge to a Value that is none of its inputs.")


def _gradients(numbers: Pass, result: Result, own_order: bool) -> Iterator[Fault]:
    """From the loss back, so that all that the first wrong one is made from is right."""
    value, marks, last = numbers.value, dict[str, str](), numbers.graph.output
    for i in range(last, -1, -1):
        name, got, true = numbers.labels[i], result.grads[i], numbers.derivative(i)
        marks[name] = "right" if _same(got, true) else "wrong"
        if _same(got, true):
            continue
        if i == last:
            yield Fault(f"The loss's own grad must be 1, and yours is {brief(got)}.", marks=marks)
            return
        uses = [edge for edge in numbers.route.edges if edge.operand == i]
        parts = [value(edge.contribution) for edge in uses]
        kept = [k for k, part in enumerate(parts) if len(uses) > 1 and _same(got, part)]
        edge = next(edge for k, edge in enumerate(uses) if k not in kept[:1])
        source = numbers.labels[edge.node]
        early = f"Nothing came, or {source} passed back before its grad was whole."
        one = "That is one use alone. Uses add" + ", and each must pass back" * own_order + "."
        upstreams = sum(value(e.upstream) for e in uses)
        slopes = sum(value(e.local or 0) for e in uses)
        why = _why(got, [
            (0, early if own_order else "Nothing came along it."),
            *((parts[k], one) for k in kept),
            (slopes, "That leaves out the upstream."),
            (upstreams, "That leaves out the local slope."),
            (upstreams + slopes, "That adds upstream and local."),
            (-true, "The sign is wrong."),
        ])  # fmt: skip
        said = f"your grad of {name} is {brief(got)}, and not {brief(true)}.{why}"
        yield Fault(f"Edge {_wire(numbers, edge)}: {said}", edge, marks)
        return


def _order(numbers: Pass, result: Result) -> Iterator[Fault]:
    order, labels = result.order, numbers.labels
    if -1 in order:
        yield Fault("Your list holds something that is no Value of the graph.")
    names = ", ".join(labels[i] for i in order[:12]) + "…" * (len(order) > 12)
    listed = f"Your order is {names or 'empty'}."
    if numbers.graph.output not in order:
        yield Fault(f"{listed} It lacks the loss itself.")
    for edge in numbers.route.edges:
        made, source = labels[edge.node], labels[edge.operand]
        if edge.operand not in order:
            yield Fault(f"{listed} It lacks {source}, which {made} is made from.", edge)
        elif order.count(edge.operand) > 1:
            yield Fault(f"{listed} It has {source} more than once.", edge)
        elif order.index(edge.operand) > order.index(edge.node):
            yield Fault(f"{listed} {made} is made from {source}, and must come after it.", edge)
    if order.count(numbers.graph.output) > 1:
        yield Fault(f"{listed} It has the loss more than once.")


def _neuron(numbers: Pass, result: Result) -> Iterator[Fault]:
    graph, got = numbers.graph, result.data[-1]
    if not _same(got, true := numbers.value(graph.output)):
        total = numbers.value(graph.nodes[graph.output].operands[0])
        unbiased = math.tanh(total - numbers.value(graph.inputs["b"]))
        why = _why(
            got, [(total, "That leaves out the tanh."), (unbiased, "That leaves out the bias.")]
        )
        yield Fault(f"Your neuron gives {brief(got)}, and not {brief(true)}.{why}")
    for (name, i), got in zip(graph.inputs.items(), result.grads, strict=False):
        if not _same(got, true := numbers.derivative(i)):
            edge = next(edge for edge in numbers.route.edges if edge.operand == i)
            why = _why(got, [(0, "No edge leads to it: compute with Values, and not with .data.")])
            said = f"your grad of {name} is {brief(got)}, and not {brief(true)}.{why}"
            yield Fault(f"Edge {_wire(numbers, edge)}: {said}", edge, {name: "wrong"})


def _step(numbers: Pass, result: Result) -> Iterator[Fault]:
    for (name, i), got in zip(numbers.graph.inputs.items(), result.data, strict=True):
        start, slope = numbers.value(i), numbers.derivative(i)
        if not _same(got, true := start - RATE * slope):
            why = _why(got, [
                (start, "It has not moved."),
                (start + RATE * slope, "That steps uphill."),
                (start - slope, "That leaves out the rate."),
                (-RATE * slope, "That is the step alone."),
            ])  # fmt: skip
            known = f"{name} is {brief(start)}, with grad {brief(slope)}. At rate {RATE}"
            text = f"{known}, your step gives {brief(got)}, and not {brief(true)}.{why}"
            yield Fault(text, marks={name: "wrong"})
    for name, left in zip(numbers.graph.inputs, result.grads, strict=True):
        if left:
            text = f"The step is right, but {name}.grad is still {brief(left)}."
            yield Fault(f"{text} The next backward would add to that.", marks={name: "wrong"})


def _train(case: Case, result: Result) -> Iterator[Fault]:
    playground = Playground(case.scenario)
    first = playground.run.loss
    playground.run.advance(STEPS)
    true = playground.problem.point(playground.run.state.weights)
    pairs = list(zip(result.data, case.scenario.parameters.items(), strict=True))
    if all(math.isclose(got, true[name], rel_tol=1e-4, abs_tol=1e-6) for got, (name, _) in pairs):
        return
    text = f"Your loss goes from {brief(first, 3)} to {brief(result.loss, 3)}"
    text += f", and should reach {brief(playground.run.loss, 3)}."
    if all(got == start for got, (_, start) in pairs):
        text = "No parameter has moved. Each step needs a forward pass, a backward pass and a step."
    elif result.passes < STEPS:
        text += f" It took {result.passes} of {STEPS} forward passes: each step needs a new one."
    yield Fault(text)


_JUDGES: Mapping[str, Callable[[Pass, Result], Iterator[Fault]]] = {
    "edge": lambda numbers, result: _gradients(numbers, result, own_order=False),
    "backward": lambda numbers, result: _gradients(numbers, result, own_order=True),
    "order": _order, "neuron": _neuron, "step": _step,
}  # fmt: skip


def fault_in(case: Case, result: Result) -> Fault | None:
    if result.error:
        return replace(_error(result), raised=True)
    if case.stage == "train":
        return next(_train(case, result), None)
    return next(_JUDGES.get(case.stage, _slopes)(case.numbers, result), None)
