"""Shapes that do not fit: both of them, where each came from, and the likely fix."""

import math
from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np

from backprop_tui.autodiff.graph import Shape, Term
from backprop_tui.language.recorder import Recorder
from backprop_tui.language.refusal import FormulaError, Mismatch
from backprop_tui.language.values import Piece
from backprop_tui.text import count, dimensions


def _clash(a: Shape, b: Shape) -> tuple[int, int] | None:
    """The first two lengths from the right that broadcasting cannot match."""
    pairs = zip(a[::-1], b[::-1], strict=False)
    return next(((m, n) for m, n in pairs if m != n and 1 not in (m, n)), None)


def _multiplies(a: Shape, b: Shape) -> bool:
    return bool(a and b) and a[-1] == b[-2:][0] and not _clash(a[:-2], b[:-2])


def origin(recorder: Recorder, piece: Piece, term: Term) -> str:
    """`h is 4×5, from line 2: h = X @ W.`"""
    if term.node.op == "positions":
        term = Term(term.builder, term.node.operands[0])
    node, name = term.node, recorder.typed(piece)
    source = recorder.origins.get(term.index, "as given" if node.op == "input" else "")
    if not source and node.operands:
        nodes = recorder.builder.nodes
        parts = {recorder.wishes.get(i, nodes[i].name): nodes[i].shape for i in node.operands}
        parts = {part: shape for part, shape in parts.items() if shape}
        if 0 < len(parts) < 3 and all(part.isidentifier() for part in parts):
            source = "from " + " and ".join(f"{k} ({dimensions(x)})" for k, x in parts.items())
    return f"{name} is {dimensions(node.shape)}{', ' if source else ''}{source}."


def _tight(recorder: Recorder, piece: Piece) -> str:
    """The piece as it can stand before `.T` or `[…]`."""
    typed = recorder.typed(piece)
    return typed if piece.closed or typed.replace(".", "").isidentifier() else f"({typed})"


def _turned(recorder: Recorder, piece: Piece, shape: Shape) -> Iterator[tuple[str, Shape]]:
    """The piece as it is, and then transposed."""
    typed = _tight(recorder, piece)
    yield typed, shape
    if len(shape) == 2:
        yield typed[:-2] if typed.endswith(".T") else f"{typed}.T", shape[::-1]
    elif len(shape) > 2 and typed.endswith(".T"):  # which reverses all the axes of a stack
        yield f"{typed[:-2]}.swapaxes(-1, -2)", (*shape[:1:-1], shape[0], shape[1])
    elif len(shape) > 2:
        yield f"{typed}.swapaxes(-1, -2)", (*shape[:-2], shape[-1], shape[-2])


def _refusal(
    recorder: Recorder, fault: str, sides: Sequence[tuple[Piece, Term]], fix: str
) -> FormulaError:
    origins = " ".join(dict.fromkeys(origin(recorder, *side) for side in sides))
    start, end = min(piece.start for piece, _ in sides), max(piece.end for piece, _ in sides)
    return Mismatch(f"{fault} {origins} {fix}".strip(), recorder.text, start, end)


def product(recorder: Recorder, left: Piece, right: Piece) -> Term:
    x, y = recorder.amount(left), recorder.amount(right)
    a, b, sides = x.shape, y.shape, [(left, x), (right, y)]
    if _multiplies(a, b):
        return x @ y
    if not (a and b):
        fix = "Multiply by one number with *. To make a name an array, give it one, such as [1, 2]."
        raise _refusal(recorder, "@ multiplies arrays.", sides, fix)
    fault = f"@ cannot multiply {dimensions(a)} by {dimensions(b)}:"
    if a[-1] == b[-2:][0]:
        fault += " the axes before the last two must match."
        raise _refusal(recorder, fault, sides, "")
    across = count(a[-1], "column") if a[1:] else count(a[0], "entry", "entries")
    down = count(b[-2], "row") if b[1:] else count(b[0], "entry", "entries")
    fault += f" the {across} on the left must match the {down} on the right."
    lefts, rights = list(_turned(recorder, left, a)), list(_turned(recorder, right, b))
    ways = [(p, q) for p in lefts for q in rights]
    ways = [*ways[:-1], (rights[0], lefts[0]), ways[-1]]
    fixes = [
        f"{p} @ {q} is {dimensions((*m[:-1], *n[1:][-1:]))}" if len(n) < 3 or m[:-2] == n[:-2]
        else f"{p} @ {q} fits"
        for (p, m), (q, n) in ways
        if _multiplies(m, n)
    ]  # fmt: skip
    if len(a) > 2 and len(b) == 2 and math.prod(a[1:]) == b[0]:
        flat = f"{_tight(recorder, left)}.reshape({a[0]}, -1) @ {rights[0][0]}"
        fixes.insert(0, f"{flat} is {dimensions((a[0], b[1]))}")
    stacks = a[:-2] if _clash(a[:-2], b[:-2]) else b[:-2]
    needed = (*stacks, a[-1], *b[1:][-1:])
    fix = f"Make {recorder.typed(right)} {dimensions(needed)}."
    if fixes:
        fix = f"Likely fix: {', or '.join(fixes[:2])}."
    raise _refusal(recorder, fault, sides, fix)


def _are_labels(recorder: Recorder, piece: Piece, classes: int) -> bool:
    """By its numbers where they are written out, and else by its usual name."""
    node = recorder.amount(piece).node
    node = recorder.builder.nodes[node.operands[0]] if node.op == "copy" else node
    if node.op != "array" or node.setting.call:
        return node.op == "input" and node.name in ("y", "labels")
    return bool(np.isin(node.setting.values, range(classes)).all())


def check_broadcast(recorder: Recorder, sides: Sequence[tuple[Piece, Term]], op: str) -> None:
    """Refuse operands that cannot be combined entry by entry."""
    for (left, x), (right, y) in combinations([side for side in sides if side[1].shape], 2):
        a, b = x.shape, y.shape
        if not (clash := _clash(a, b)):
            continue
        fault = (
            f"{dimensions(a).capitalize()} and {dimensions(b)} cannot be combined entry by entry: "
            f"lined up from the right, {clash[0]:,} meets {clash[1]:,}."
        )
        fixes = []
        if op == "gather":
            fault = "Positions that pick entries together must be equally many."
            raise _refusal(
                recorder, fault, [(left, x), (right, y)], "Give one of each for every entry."
            )
        for piece, term, other in ((left, x, b), (right, y, a)):
            if (
                len(other) == 2
                and term.shape == other[:1]
                and _are_labels(recorder, piece, other[1])
            ):
                fixes.append(f"for classes' numbers, one_hot({recorder.typed(piece)}, {other[1]})")
        if op == "multiply" and _multiplies(a, b) and not fixes:
            fixes.append(
                f"for a matrix product, {_tight(recorder, left)} @ {_tight(recorder, right)}"
            )
        for piece, own, other in ((right, b, a), (left, a, b)):
            if len(own) < len(other) and own == other[: len(own)]:
                key = ", ".join([":"] * len(own) + ["None"] * (len(other) - len(own)))
                fixes.append(
                    f"{_tight(recorder, piece)}[{key}] has one entry for each row, as a sum or a "
                    "mean has with keepdims=True"
                )
            elif len(own) == 2 and not _clash(own[::-1], other) and not fixes:
                fixes.append(f"{list(_turned(recorder, piece, own))[1][0]} fits")
        fix = (
            f"Likely fix: {'; or '.join(fixes)}." if fixes else "Make them equal, or one of them 1."
        )
        raise _refusal(recorder, fault, [(left, x), (right, y)], fix)


def elementwise(recorder: Recorder, op: str, sides: Sequence[tuple[Piece, Term]]) -> Term:
    try:
        return recorder.builder.apply(op, *[term for _, term in sides])
    except ValueError:
        check_broadcast(recorder, sides, op)
        raise recorder.refuse(sides[0][0], "Together, these pass every limit on size.") from None
