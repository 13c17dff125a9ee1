"""What comes before an entry of an array's gradient: which shape, and which product."""

from collections.abc import Iterator, Mapping

import numpy as np

from backprop_tui.autodiff.graph import Array, Shape
from backprop_tui.course.mistakes.mistake import Mistake
from backprop_tui.course.question import PRODUCTS, SHAPES, Question
from backprop_tui.explain.spelling import described
from backprop_tui.explain.steps import one_line
from backprop_tui.explain.wires import Flow
from backprop_tui.explain.words import clipped
from backprop_tui.text import dimensions, shape_text

_LONGEST_NAME = 5
"""Four products of longer names would not fit on a line."""


def _picking(rule: str, known: str, asked: str, hint: str, replies: Mapping[str, str]) -> Question:
    """The first of `replies` is right."""
    labels = tuple(replies)[:4]
    wrong = [Mistake(rule, k, replies[label]) for k, label in enumerate(labels) if k]
    return Question(rule, known, asked, hint, 0, lambda: wrong, labels=labels)


def _short(shape: Shape) -> str:
    return shape_text(shape) or "number"


def _shapes(
    name: str, want: Shape, source: str, upstream: Shape, other: str, beside: Shape
) -> dict[str, str]:
    replies = {_short(want): ""}
    each = "Each entry needs one gradient."
    for shape, whose in (
        (upstream, "the shape of the upstream"),
        (beside, f"the shape of {other}"),
        (want[::-1], f"the shape of {name}ᵀ"),
        (upstream[:1], f"one for each row of {source}"),
        ((), "one number for all"),
    ):
        replies.setdefault(_short(shape), f"That is {whose}. {each}")
    return replies


def _products(up: str, upstream: Array, other: str, beside: Array, port: int) -> Iterator[
    tuple[str, str, Array, Array]
]:  # fmt: skip
    """Ways to combine the upstream and the other factor, the right one first."""
    plain = [(other, beside), (up, upstream)]
    turned = [(f"{other}ᵀ", beside.T), plain[1]] if beside.ndim == 2 else plain
    way = 1 if port else -1  # the other factor keeps its side
    if upstream.ndim == beside.ndim == 1:
        ways = [("outer", plain[::way]), ("outer", plain[::-way]), ("@", plain), ("×", plain)]
    elif beside.ndim == 2:
        ways = [("@", turned[::way]), ("@", turned[::-way]), ("@", plain[::way])]
        ways += [("×", plain[::way]), ("@", plain[::-way])]
    else:
        return
    for sign, ((left, a), (right, b)) in ways:
        yield f"outer({left}, {right})" if sign == "outer" else f"{left} {sign} {right}", sign, a, b


def _product_replies(
    ways: Iterator[tuple[str, str, Array, Array]], name: str, truth: Array
) -> dict[str, str]:
    """A way that happens to give the right numbers is not offered as a wrong one."""
    replies: dict[str, str] = {}
    for label, sign, a, b in ways:
        try:
            made = np.outer(a, b) if sign == "outer" else a @ b if sign == "@" else a * b
        except ValueError:
            replies[label] = f"That is {_short(a.shape)} {sign} {_short(b.shape)}: they do not fit."
            continue
        if not replies:
            replies[label] = ""
        elif np.shape(made) != truth.shape:
            shapes = dimensions(np.shape(made)), dimensions(truth.shape)
            replies[label] = f"That gives {shapes[0]}, and {name} is {shapes[1]}."
        elif not np.allclose(made, truth):
            replies[label] = "The shape fits, but it pairs up the wrong entries."
    return replies


def array_questions(flow: Flow, k: int) -> list[Question]:
    """For a wire through a matrix product, or to an operand that was broadcast."""
    numbers, wire = flow.numbers, flow.wires[k]
    nodes, edge = numbers.graph.nodes, wire.edges[0]
    made, want = nodes[edge.node], nodes[edge.operand].shape
    spread = edge.local is not None and made.shape != want
    if (
        wire.boxed
        or len(made.operands) != 2
        or not made.shape
        or not (spread or made.op == "matmul")
    ):
        return []
    partner = made.operands[1 - edge.port]
    name, source, other = (
        clipped(numbers.labels[i], 12) for i in (edge.operand, edge.node, partner)
    )
    beside, line = nodes[partner].shape, clipped(described(numbers.graph, edge.node), 30)
    sizes = (
        f"{name} is {_short(want)}, {other} is {_short(beside)}, ∂{source} is {_short(made.shape)}"
    )
    known = one_line(f"{line}. {sizes}.", f"{sizes}.")
    found = [
        _picking(
            SHAPES, known, f"Which shape reaches {name}?", "A gradient has the shape of its value.",
            _shapes(name, want, source, made.shape, other, beside),
        )
    ]  # fmt: skip
    plain = max(len(want), len(beside)) <= 2 and max(len(source), len(other)) <= _LONGEST_NAME
    if made.op == "matmul" and plain:
        ways = _products(
            f"∂{source}", numbers.value(edge.upstream), other, numbers.value(partner), edge.port
        )
        replies = _product_replies(ways, name, numbers.value(edge.contribution))
        hint = f"{other} keeps its side of the product, and the result has the shape of {name}."
        if len(replies) > 1:
            found.append(_picking(PRODUCTS, known, f"To {name}:", hint, replies))
    return found
