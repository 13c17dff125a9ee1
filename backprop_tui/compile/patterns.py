"""Find the library's layers in a graph by their nodes, whatever they were called.

A pattern writes operations as calls, and any other name stands for an operand.
"""

import ast
import math
from collections.abc import Mapping, Sequence
from functools import cache
from typing import NamedTuple

from backprop_tui.autodiff.graph import Node

SHIFTED = "subtract(x, stop_gradient(top := largest(x)))"
SOFTMAX = f"divide(powers := exp({SHIFTED}), total := sum(powers))"
LOG_SOFTMAX = f"subtract(low := {SHIFTED}, log(total := sum(exp(low))))"
NORMALIZED = (
    "divide(centered := subtract(x, middle := mean(x)),"
    " sqrt(add(variance := mean(square := power(centered)), eps := constant())))"
)
_MAPS = (
    "matmul(patches := reshape(second := transpose(first := transpose(seen := windows({})))),"
    " transpose(rows := reshape(weight)))"
)


def convolutions(pictures: str) -> list[str]:
    """With a bias, and without."""
    maps = _MAPS.format(pictures)
    return [f"fourth := transpose(third := transpose({x}))" for x in (f"add({maps}, bias)", maps)]


def is_convolution(parts: Mapping[str, Node]) -> bool:
    """Whether the settings of a match are those of `conv2d` too."""
    x, weight, (size, _) = parts["x"].shape, parts["weight"].shape, parts["seen"].setting
    if len(x) != 4 or weight[1:] != (x[1], *size):
        return False
    turns = [parts[name].setting for name in ("first", "second", "third", "fourth", "rows")]
    rows = (weight[0], math.prod(weight[1:]))
    return (
        turns == [(0, 2, 1, 3, 4, 5), (0, 1, 3, 2, 4, 5), (0, 1, 3, 2), (0, 2, 1, 3), rows]
        and parts["patches"].shape[:-1] == parts["second"].shape[:3]
        and ("bias" not in parts or parts["bias"].shape == weight[:1])
    )


def kept_axis(*reductions: Node) -> int | None:
    """The one axis along which all of them work, and which they keep."""
    (axes, keep), *others = {node.setting for node in reductions}
    return int(axes[0]) if keep and len(axes) == 1 and not others else None


class Match(NamedTuple):
    found: dict[str, int]
    """The node of each name."""
    members: set[int]
    """The nodes of the calls."""


def match(nodes: Sequence[Node], i: int, pattern: str) -> Match | None:
    result = Match({}, set())
    return result if _matches(nodes, i, _parsed(pattern), result) else None


@cache
def _parsed(pattern: str) -> ast.expr:
    return ast.parse(f"({pattern})", mode="eval").body


def _matches(nodes: Sequence[Node], i: int, pattern: ast.expr, result: Match) -> bool:
    match pattern:
        case ast.Name(name):
            return result.found.setdefault(name, i) == i
        case ast.NamedExpr(ast.Name(name), inner):
            result.found[name] = i
            return _matches(nodes, i, inner, result)
        case ast.Call(ast.Name(op), parts) if op == nodes[i].op:
            result.members.add(i)
            return len(parts) == len(nodes[i].operands) and all(
                _matches(nodes, j, part, result)
                for j, part in zip(nodes[i].operands, parts, strict=True)
            )
    return False
