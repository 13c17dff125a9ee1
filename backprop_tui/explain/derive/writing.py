"""One node as text that the language reads back, given the text of its operands."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from backprop_tui.autodiff.graph import Node, Shape, Value
from backprop_tui.errors import InputError
from backprop_tui.explain.spelling import key_text
from backprop_tui.text import dimensions

OR, AND, NOT, COMPARISON, SUM, PRODUCT, NEGATIVE, POWER, ATOM = range(9)
_SIGNS = {
    "add": (" + ", SUM), "subtract": (" - ", SUM), "multiply": ("*", PRODUCT),
    "divide": ("/", PRODUCT), "matmul": (" @ ", PRODUCT), "and": (" and ", AND), "or": (" or ", OR),
    "less": (" < ", COMPARISON), "at_most": (" <= ", COMPARISON), "greater": (" > ", COMPARISON),
    "at_least": (" >= ", COMPARISON), "equal": (" == ", COMPARISON),
    "unequal": (" != ", COMPARISON),
}  # fmt: skip
_ALONG = {"sum": "sum", "mean": "mean", "largest": "max", "smallest": "min"}
IN_STEPS = ("assemble", "assign", "windows", "overlay")
"""What takes several statements, and so needs a name."""
_MOST_LISTED = 400


class Text(NamedTuple):
    text: str
    binding: int = ATOM
    shape: Shape = ()
    scaled: bool = False
    """Whether it is made with * alone, so that it needs no brackets after another *."""
    matrix: bool = False
    """Whether it is a matrix product."""
    truth: bool = False
    """Whether it, or its first factor, is true or false, which NumPy neither negates nor adds."""

    def within(self, least: int) -> str:
        return f"({self.text})" if self.binding < least else self.text


def number(x: float) -> str:
    if not math.isfinite(x):
        return "(0/0)" if math.isnan(x) else "np.inf" if x > 0 else "-np.inf"
    return repr(float(x)).removesuffix(".0")


def _listed(x: Value) -> str:
    return f"[{', '.join(map(_listed, x))}]" if np.ndim(x) else number(x)


def _lengths(shape: Shape) -> str:
    return str(shape[0] if len(shape) == 1 else shape)


def _array(node: Node) -> str:
    if node.setting.call:
        return str(node.setting.call)
    values, size = node.setting.values, math.prod(node.shape)
    if np.array_equal(np.ravel(values), np.arange(size)):
        return _reshaped(Text(f"arange({size})", ATOM, (size,)), node.shape)
    if size > _MOST_LISTED:
        raise InputError(
            f"the backward pass needs a constant of {dimensions(node.shape)} that has no name. "
            "Assign it to one in the program."
        )
    return f"array({_listed(values)})"


def _reshaped(x: Text, shape: Shape) -> str:
    if shape == x.shape:
        return x.within(ATOM)
    if x.shape and 1 not in x.shape and x.shape == tuple(n for n in shape if n > 1):
        return f"{x.within(ATOM)}[{', '.join(':' if n > 1 else 'None' for n in shape)}]"
    if not shape:
        return f"{_owner(x)}.sum()"
    return f"reshape({x.text}, {shape})" if not x.shape else (
        f"{x.within(ATOM)}.reshape({', '.join(map(str, shape))})"
    )  # fmt: skip


def _owner(x: Text) -> str:
    """As it can stand before a dot."""
    return f"({x.text})" if x.text[0].isdigit() else x.within(ATOM)


def _scattered(node: Node, picked: Text, at: Sequence[Text]) -> Text:
    """`dE[ids] += …` would count a repeated position once, so a product adds them up."""
    (shape, key), flat = node.setting, (math.prod(picked.shape),)
    if key == (None,) and len(shape) <= 2 and at[0].shape:
        rows = (math.prod(at[0].shape),)
        uses = f"one_hot({_reshaped(at[0], rows)}, {shape[0]}).T"
        return Text(f"{uses} @ {_reshaped(picked, rows + shape[1:])}", PRODUCT)
    counts = (f"arange({shape[0]})", f"arange(0, {shape[0]}, 1)")
    if key == (None, None) and at[0].text in counts and at[1].shape == picked.shape == shape[:1]:
        column = _reshaped(picked, (shape[0], 1))
        return Text(f"one_hot({at[1].text}, {shape[1]})*{column}", PRODUCT)
    size = math.prod(shape)
    every = _reshaped(Text(f"arange({size})", ATOM, (size,)), shape)
    places = Text(f"{every}[{key_text(key, (x.text for x in at))}]", ATOM, picked.shape)
    uses = f"(arange({size})[:, None] == {_reshaped(places, flat)})"
    return Text(_reshaped(Text(f"{uses} @ {_reshaped(picked, flat)}", PRODUCT, (size,)), shape))


def _between(node: Node, a: Text, b: Text) -> Text:
    sign, binding = _SIGNS[node.op]
    if binding in (AND, OR) and node.shape:  # as NumPy needs it
        return Text(f"({a.text}) {'&' if binding == AND else '|'} ({b.text})", OR)
    chained = node.op == "multiply" and b.scaled
    mixed = binding == PRODUCT and a.matrix != (node.op == "matmul")  # a @ b*c misleads
    left = a.within(binding + (binding == COMPARISON or mixed))
    right = b.text if chained else b.within(POWER if binding == PRODUCT else binding + 1)
    if b.binding == NEGATIVE or (right[0] == "-" and binding == SUM):
        right = f"({b.text})"
    scaled = node.op == "multiply" and (a.scaled or a.binding >= POWER)
    truth = a.truth and binding == PRODUCT
    return Text(f"{left}{sign}{right}", binding, (), scaled, node.op == "matmul", truth)


def _rearranged(node: Node, x: Text, rest: Sequence[Text]) -> Text | None:
    op, setting, rank = node.op, node.setting, len(x.shape)
    if op in _ALONG:
        axes, keep = setting
        along = [] if len(axes) == rank else [f"axis={_lengths(axes)}"]
        return Text(f"{_owner(x)}.{_ALONG[op]}({', '.join(along + ['keepdims=True'] * keep)})")
    if op in ("cumsum", "argmax"):
        return Text(f"{op}({x.text}, axis={setting})")
    if op == "transpose":
        swapped = setting == (*range(rank - 2), rank - 1, rank - 2)
        call = "T" if rank == 2 else "swapaxes(-1, -2)" if swapped else f"transpose{setting}"
        return Text(f"{_owner(x)}.{call}")
    if op == "reshape":
        return Text(_reshaped(x, node.shape))
    if op == "broadcast":
        ones = f"ones({_lengths(node.shape)})"
        if x.text in ("0", "1"):
            return Text(ones if x.text == "1" else f"zeros({_lengths(node.shape)})")
        if x.text.startswith("1/") and x.text[2:].isdigit():
            return Text(ones + x.text[1:], PRODUCT)
        return Text(f"{x.within(PRODUCT)}*{ones}", PRODUCT)
    if op in ("part", "gather"):
        return Text(f"{x.within(ATOM)}[{key_text(setting, (at.text for at in rest))}]")
    return _scattered(node, x, rest) if op == "scatter" else None


def is_listing(node: Node) -> bool:
    """Whether it puts single numbers in a row. As a list, positions stay whole numbers in NumPy."""
    keys = node.setting[1] if node.op == "assemble" and len(node.shape) == 1 else ()
    return bool(keys) and list(keys) == [(k,) for k in range(node.shape[0])]


def expression(node: Node, operands: Sequence[Text]) -> Text:
    return _expression(node, operands)._replace(shape=node.shape)


def _expression(node: Node, operands: Sequence[Text]) -> Text:
    op = node.op
    if op == "constant":
        text = f"np.{node.name}" if node.setting in (math.e, math.pi) and node.name in (
            "e", "pi"
        ) else number(node.setting)  # fmt: skip
        return Text(text, NEGATIVE if text[0] == "-" else ATOM)
    if op == "array":
        return Text(_array(node))
    if is_listing(node):
        return Text(f"array([{', '.join(x.text for x in operands)}])")
    if op == "call":
        return Text(node.setting.format(*(x.text for x in operands)))
    x, *rest = operands
    if op in ("mask", "positions", "copy", "stop_gradient"):
        return x
    bare = op in ("add", "subtract") and all(y.truth and y.binding != PRODUCT for y in operands)
    if bare or (op == "negate" and x.truth):
        x = Text(f"1*{x.within(PRODUCT)}", PRODUCT, x.shape)
    if op in _SIGNS:
        return _between(node, x, rest[0])
    if op == "negate":
        loose = x.binding == PRODUCT and x.text[0] != "-"
        return Text(f"-{x.text}", PRODUCT) if loose else Text(f"-{x.within(POWER)}", NEGATIVE)
    if op == "not":
        return Text(f"{'~' if node.shape else 'not '}{x.within(ATOM)}", NOT)
    if op in ("power", "pow"):
        exponent = rest[0].within(ATOM) if rest else number(node.setting)
        return Text(f"{x.within(ATOM)}**{exponent}", POWER)
    if op in ("max", "min") and len(operands) == 2:
        op += "imum"
    return _rearranged(node, x, rest) or Text(f"{op}({', '.join(x.text for x in operands)})")


def steps(name: str, node: Node, operands: Sequence[Text], counters: Sequence[str]) -> list[str]:
    """The statements that give `name` the value of a node that is made `IN_STEPS`."""
    x, *rest = operands
    if node.op == "assign":
        key = key_text(node.setting, (at.text for at in rest[1:]))
        return [f"{name} = {x.within(ATOM)}.copy()", f"{name}[{key}] = {rest[0].text}"]
    lines = [f"{name} = zeros({_lengths(node.shape)})"]
    if node.op == "assemble":
        pieces = zip(node.setting[1], operands, strict=True)
        return lines + [f"{name}[{key_text(key)}] += {piece.text}" for key, piece in pieces]
    (i, j), (down, across) = counters, node.setting[1]
    rows, columns, height, width = (node.shape if node.op == "windows" else x.shape)[-4:]
    spans = (f"{k}:{k} + {n * s}{f':{s}' * (s > 1)}" for k, n, s in (
        (i, rows, down), (j, columns, across)
    ))  # fmt: skip
    pixels, entry = f"[..., {', '.join(spans)}]", f"[..., {i}, {j}]"
    to, origin = (entry, pixels) if node.op == "windows" else (pixels, entry)
    loops = [f"for {i} in range({height}):", f"    for {j} in range({width}):"]
    return [*lines, *loops, f"        {name}{to} += {x.within(ATOM)}{origin}"]
