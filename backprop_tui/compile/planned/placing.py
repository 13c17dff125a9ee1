"""Where the value of each node lies: in a constant, in a result, or in a buffer of its own."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from backprop_tui.autodiff.evaluate import compute
from backprop_tui.autodiff.graph import Key, Node, Value
from backprop_tui.autodiff.operations import OPERATIONS, is_truth
from backprop_tui.compile.planned.calls import Calls, copy
from backprop_tui.compile.planned.layouts import orders
from backprop_tui.compile.planned.views import Order, View, blank, constant

VIEWS = ("reshape", "transpose", "broadcast", "part")
POSITIONS, TRUTH = np.dtype(np.intp), np.dtype(bool)


def _by_the_table(node: Node, *arguments: Value) -> None:
    arguments[-1][...] = compute(node, arguments[:-1])


def _unrepeated(x: Value) -> Value:
    return x[tuple([slice(None if step else 1) for step in x.strides])] if 0 in x.strides else x


class Placing(Calls):
    def __init__(self, nodes: Sequence[Node], needed: Sequence[int], precision: str) -> None:
        super().__init__(precision)
        self.nodes, self.orders = nodes, orders(nodes, needed)
        self.views: dict[int, View] = {}
        self.targets: dict[int, View] = {}
        """Where a result is wanted in the end."""
        self.known: dict[int, Value] = {}
        self.assemblies: dict[int, tuple[Key | None, list[tuple[int, Key, bool]]]] = {}
        self._amounts: dict[int, View] = {}

    def aim(self, i: int, target: View | None) -> None:
        """Have node `i` written straight into `target`, if it can be."""
        while target and i not in self.targets:
            self.targets[i], node = target, self.nodes[i]
            if node.op == "reshape":
                target = target.reshape(self.nodes[i := node.operands[0]].shape)
            elif node.op == "transpose":
                i, target = node.operands[0], target.transpose(np.argsort(node.setting).tolist())

    def fold(self, i: int, node: Node) -> None:
        operands = [self.known[j] for j in node.operands]
        if not OPERATIONS.get(node.op, OPERATIONS["copy"]).pull and node.op != "argmax":
            operands = list(map(_unrepeated, operands))
        value = np.asarray(node.setting if node.op == "constant" else compute(node, operands))
        self.known[i] = value if value.shape == node.shape else np.broadcast_to(value, node.shape)

    def kind_of(self, i: int) -> np.dtype[Any]:
        node = self.nodes[i]
        while node.op in VIEWS:
            node = self.nodes[node.operands[0]]
        return TRUTH if is_truth(node) else POSITIONS if node.op == "positions" else self.kind

    def view(self, i: int) -> View:
        if i not in self.views:
            numbers = _unrepeated(self.known[i]).astype(self.kind_of(i))
            self.views[i] = constant(numbers).broadcast(self.nodes[i].shape)
        return self.views[i]

    def amount(self, i: int) -> View:
        """As numbers. NumPy would convert true and false anew at each use, and slowly."""
        view = self.view(i)
        if view.buffer.kind != TRUTH:
            return view
        if i not in self._amounts:
            if i in self.known:
                found = constant(_unrepeated(self.known[i]).astype(self.kind))
            else:
                found = self.entrywise(
                    copy, [view.narrow], self.blank(view.narrow.shape, view.order)
                )
            self._amounts[i] = found.broadcast(view.shape)
        return self._amounts[i]

    def place(self, i: int, order: Order | None = None) -> View:
        """Where to write node `i`. It lies in `order`, unless another was chosen for it."""
        kind, target = self.kind_of(i), self.targets.get(i)
        if target and target.buffer.kind == kind:
            return target
        return blank(self.nodes[i].shape, kind, self.orders.get(i, order))

    def by_the_table(self, i: int, node: Node) -> View:
        out = self.place(i)
        return self.call(partial(_by_the_table, node), *map(self.view, node.operands), out, out=out)
