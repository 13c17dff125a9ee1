"""Quicker ways to have NumPy compute some nodes. Each gives what the table's function gives."""

import math

import numpy as np

from backprop_tui.autodiff.graph import Array, Node, Shape, Value
from backprop_tui.autodiff.kernels import gather, subscript
from backprop_tui.autodiff.operations import is_truth
from backprop_tui.compile.writer import Writer

SMALL = 65_536
"""The most numbers in a constant that a function keeps."""
_ONE = np.array(1, np.float32)  # the narrower type widens no other


def shortcut(writer: Writer, node: Node, operands: list[str], donor: str) -> str:
    """An expression for `node`, or "" if there is no quicker one. It may overwrite `donor`."""
    x, shape = operands[0], writer.nodes[node.operands[0]].shape
    match node.op:
        case "matmul" if len(right := writer.nodes[node.operands[1]].shape) <= 2:
            if len(shape) <= 2:
                return f"{x}.dot({operands[1]})"
            return f"{x}.reshape(-1, {right[0]}).dot({operands[1]}).reshape({node.shape})"
        case "max" | "min":
            pair = writer.bind(np.maximum if node.op == "max" else np.minimum)
            return f"{pair}({x}, {operands[1]}, out={(node.shape and donor) or None})"
        case "transpose":
            return f"{x}.T" if len(shape) == 2 else f"{x}.transpose({node.setting})"
        case "gather" if node.setting == (None,):
            return f"{x}.take({operands[1]}, 0)"
        case "scatter" if math.prod(node.shape) <= SMALL:
            return _scatter(writer, node, x, operands[1:])
        case "scatter" if 32 * math.prod(shape) <= math.prod(node.shape):
            return (
                f"{writer.bind(_scatter_few)}({', '.join(operands)}, {writer.bind(node.setting)})"
            )
        case "part":
            return f"{x}[{writer.bind(subscript(node.setting))}]"
        case "reshape" if shape:
            return f"{x}.reshape({writer.bind(node.shape)})"
        case "sum":
            return _sum(writer, node, x, shape)
        case "largest" if (
            node.setting[0] == (1,) == (len(shape) - 1,) and shape[1] <= 32 <= shape[0]
        ):
            keep = "[:, None]" if node.setting[1] else ""
            return f"{writer.bind(np.maximum.reduce)}({x}.T.copy()){keep}"
        case "sigmoid" if shape and not is_truth(writer.nodes[node.operands[0]]):
            return f"{writer.bind(_sigmoid)}({x}, {donor or None})"
        case "relu" if shape and math.prod(shape) <= SMALL:
            zeros = _filled(writer, 0, *shape)  # maximum is vectorized only between two arrays
            return f"{writer.bind(np.maximum)}({x}, {zeros}, out={donor or None})"
    return ""


def _sigmoid(x: Array, out: Array | None) -> Value:
    """In one array, and with no Python number for NumPy to convert."""
    out = np.negative(x, out)
    return np.reciprocal(np.add(np.exp(out, out), _ONE, out), out)


def _sum(writer: Writer, node: Node, x: str, shape: Shape) -> str:
    """A product with ones adds up several times as fast as NumPy's own sum, on short axes."""
    axes, keep = node.setting
    if not node.shape and 0 < len(shape) <= 2 and math.prod(shape) <= SMALL:
        return f"{x}{'.ravel()' if shape[1:] else ''}.dot({_filled(writer, 1, math.prod(shape))})"
    if len(shape) == 2 and axes == (0,):
        return f"{_filled(writer, 1, *[1] * keep, shape[0])}.dot({x})"
    if len(shape) == 2 and axes == (1,):
        return f"{x}.dot({_filled(writer, 1, shape[1], *[1] * keep)})"
    return ""


def _scatter(writer: Writer, node: Node, x: str, positions: list[str]) -> str:
    size, key = math.prod(node.shape), node.setting[1]
    cells, count = writer.bind(np.arange(size).reshape(node.shape)), writer.bind(np.bincount)
    places = f"{writer.bind(gather)}({cells}, {', '.join(positions)}, {writer.bind(key)})"
    return f"{count}({places}.ravel(), {writer.bind(np.ravel)}({x}), {size}).reshape({node.shape})"


def _scatter_few(picked: Array, *arguments: Value) -> Array:
    """Into a large array, whose other entries then need not be numbered."""
    *positions, (shape, key) = arguments
    np.add.at(whole := np.zeros(shape), subscript(key, positions), picked)
    return whole


def _filled(writer: Writer, value: int, *shape: int) -> str:
    name = f"full{value}_{'_'.join(map(str, shape))}"
    if name not in writer.names:
        writer.names[name] = np.full(shape, value, writer.precision)
    return name
