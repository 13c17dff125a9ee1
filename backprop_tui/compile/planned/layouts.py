"""Which way each array lies in memory.

NumPy is quick where its innermost loop is long. So pictures lie with the batch innermost, and
scores with the axis of their softmax outermost. Arrays that meet entry by entry lie alike.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from backprop_tui.autodiff.graph import Node
from backprop_tui.autodiff.operations import OPERATIONS
from backprop_tui.compile.planned.views import Order, blank

_SHORT = 256
"""Along a last axis up to this long, NumPy's largest costs more for the rows than their entries."""
_FEWEST_ROWS = 16
REDUCTIONS = ("sum", "largest", "smallest")


def without(order: Order, axes: Sequence[int]) -> Order:
    """The order of the axes that a reduction leaves."""
    return tuple(k - sum(axis < k for axis in axes) for k in order if k not in axes)


def orders(nodes: Sequence[Node], needed: Sequence[int]) -> dict[int, Order]:
    """For the nodes where it matters. Any other lies as its operands do."""
    found: dict[int, Order] = {}
    if not (wishes := list(_wishes(nodes, needed))):
        return found
    users = defaultdict(list)
    for i in needed:
        for j in nodes[i].operands:
            users[j].append(i)
    for _, start, order in sorted(wishes):
        waiting = [(start, order)]
        while waiting:
            i, order = waiting.pop()
            if i not in found and nodes[i].operands:
                found[i] = order
                waiting += _of_operands(nodes, i, order)
                waiting += [
                    (k, its) for k in users[i] if (its := _of_user(nodes, i, order, nodes[k]))
                ]
    return found


def _wishes(nodes: Sequence[Node], needed: Sequence[int]) -> Iterator[tuple[int, int, Order]]:
    """A rank, of which the lowest goes first; a node; and its order."""
    for i in needed:
        node = nodes[i]
        source = node.operands[0] if node.operands else i
        shape = nodes[source].shape
        axes = tuple(range(len(shape)))
        if node.op == "windows" and len(shape) == 4:
            yield 0, source, (1, 2, 3, 0)
            yield 0, i, (4, 5, 1, 2, 3, 0)
        elif node.op == "overlay" and len(shape) == 6:
            yield 0, i, (1, 2, 3, 0)
        elif node.op in REDUCTIONS[1:] and node.setting[0] == axes[-1:]:
            if shape[-1] <= _SHORT and math.prod(shape[:-1]) >= _FEWEST_ROWS:
                yield 1, source, (axes[-1], *axes[:-1])
        elif node.op == "reshape" and nodes[source].op == "transpose":
            yield 2, source, axes


def _is_entrywise(node: Node) -> bool:
    return not OPERATIONS[node.op].pull and node.op != "argmax"


def _reshaped(order: Order, before: Node, after: Node) -> Order | None:
    view = blank(before.shape, np.dtype(float), order).reshape(after.shape)
    return view.order if view else None


def _of_operands(nodes: Sequence[Node], i: int, order: Order) -> Iterator[tuple[int, Order]]:
    node = nodes[i]
    first = node.operands[0]
    if node.op == "transpose":
        yield first, tuple(node.setting[k] for k in order)
    elif node.op == "reshape" and (its := _reshaped(order, node, nodes[first])):
        yield first, its
    elif _is_entrywise(node):
        yield from ((j, order) for j in node.operands if nodes[j].shape == node.shape)


def _of_user(nodes: Sequence[Node], i: int, order: Order, user: Node) -> Order | None:
    if user.op == "transpose":
        return tuple(map(user.setting.index, order))
    if user.op == "reshape":
        return _reshaped(order, nodes[i], user)
    if user.op in REDUCTIONS:
        return order if user.setting[1] else without(order, user.setting[0])
    return order if _is_entrywise(user) and user.shape == nodes[i].shape else None
