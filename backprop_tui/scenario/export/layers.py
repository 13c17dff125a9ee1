"""The library's layers, found in a graph by their nodes, whatever they were called."""

import math
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import NamedTuple, TypeAlias

from backprop_tui.autodiff.graph import Graph, Node
from backprop_tui.autodiff.operations import OPERATIONS
from backprop_tui.compile.patterns import (
    LOG_SOFTMAX,
    NORMALIZED,
    SOFTMAX,
    convolutions,
    is_convolution,
    kept_axis,
    match,
)

Parts: TypeAlias = Mapping[str, Node]


class Layer(NamedTuple):
    call: str
    """In PyTorch, with `{}` for each operand; empty if that has none with the same numbers."""
    operands: tuple[int, ...]
    members: frozenset[int]


def _softmax(name: str) -> Callable[[Parts], str | None]:
    def call(parts: Parts) -> str | None:
        axis = kept_axis(parts["top"], parts["total"])
        return None if axis is None else f"torch.{name}({{}}, dim={axis})"

    return call


def _norm(parts: Parts) -> str | None:
    axis, shape = kept_axis(parts["middle"], parts["variance"]), parts["x"].shape
    affine = [parts[name].shape for name in ("gain", "shift") if name in parts]
    if axis is None or parts["square"].setting != 2 or not 0 < parts["eps"].setting < math.inf:
        return None
    if axis != len(shape) - 1 or any(each != shape[-1:] for each in affine):
        return None if affine else ""
    return f"F.layer_norm({{}}, {shape[-1:]}{', {}' * len(affine)}, eps={parts['eps'].setting!r})"


def _convolution(parts: Parts) -> str | None:
    if not is_convolution(parts):
        return None
    x, stride = parts["x"].shape, parts["seen"].setting[1]
    margins = (0, 0)
    if "padded" in parts:
        height, width = (
            (n - m) // 2 for n, m in zip(parts["padded"].shape[2:], x[2:], strict=True)
        )
        key = ((None, None), (None, None), (height, height + x[2]), (width, width + x[3]))
        shape, margins = (*x[:2], x[2] + 2 * height, x[3] + 2 * width), (height, width)
        padded = parts["padded"]
        if (padded.setting, padded.shape, parts["zero"].setting) != (key, shape, 0):
            return None
    return f"F.conv2d({{}}, {{}}{', {}' * ('bias' in parts)}, stride={stride}, padding={margins})"


_PADDED = "padded := assign(broadcast(zero := constant()), x)"
_PATTERNS = (
    (SOFTMAX, _softmax("softmax")),
    (LOG_SOFTMAX, _softmax("log_softmax")),
    (f"add(multiply({NORMALIZED}, gain), shift)", _norm),
    (f"multiply({NORMALIZED}, gain)", _norm),
    (NORMALIZED, _norm),
    *(
        (each, _convolution)
        for both in zip(*map(convolutions, (_PADDED, "x")), strict=True)
        for each in both
    ),
)
"""Pooling is not here, as PyTorch's gives a tie's whole gradient to one entry."""


def find_layers(nodes: Sequence[Node], shown: Collection[int] = ()) -> dict[int, Layer]:
    """By their last node. No other of a layer's nodes is used outside it, or is one of `shown`."""
    uses = Counter([*shown, *(j for node in nodes for j in node.operands)])
    layers, covered = dict[int, Layer](), set[int]()
    for i in reversed(range(len(nodes))):
        for pattern, spell in _PATTERNS if nodes[i].group and i not in covered else ():
            if not (matched := match(nodes, i, pattern)):
                continue
            found, members = matched
            inside = Counter(j for k in members for j in nodes[k].operands)
            closed = all(uses[k] == inside[k] for k in members - {i} if nodes[k].operands)
            if closed and (call := spell({k: nodes[j] for k, j in found.items()})) is not None:
                operands = [
                    found[k] for k in ("x", "gain", "shift", "weight", "bias") if k in found
                ]
                layers[i] = Layer(call, tuple(operands), frozenset(members))
                covered |= members
                break
    return layers


_TAME = """input array add subtract multiply negate sin cos abs copy stop_gradient mask positions
    argmax sign leaky_relu softplus gelu squared_error cross_entropy"""


def wild_nodes(graph: Graph) -> set[int]:
    """Those whose value or slope may be inf or nan, with operands of an ordinary size."""
    nodes, tame = graph.nodes, set[int]()
    for layer in find_layers(nodes).values():
        tame |= layer.members
        if "softmax" in layer.call and (scores := nodes[layer.operands[0]]).op == "where":
            hidden = scores.operands[2]  # the −inf of a score that must get no share
            if nodes[hidden].op in ("constant", "negate"):
                tame |= {hidden, *nodes[hidden].operands}
    ops = set(_TAME.split()) | {
        k for k, row in OPERATIONS.items() if row.taken or row.truth or row.saturates or row.pull
    }

    def is_tame(node: Node) -> bool:
        if node.op == "constant":
            return math.isfinite(node.setting)
        if node.op == "power":
            return bool(node.setting >= 1 and node.setting % 1 == 0)
        if node.op == "divide":
            return nodes[node.operands[1]].op == "constant" and nodes[node.operands[1]].setting != 0
        return node.op in ops

    needed = graph.sources([graph.output])
    return {i for i in needed - tame if not is_tame(nodes[i])}
