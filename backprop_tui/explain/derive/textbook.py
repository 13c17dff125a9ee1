"""Gradients as a textbook gives them: through a whole call of the library, or a whole loss."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from backprop_tui.autodiff.graph import Node, Shape, Term, Value
from backprop_tui.autodiff.rules import unbroadcast
from backprop_tui.explain.verify.evidence import Evidence
from backprop_tui.explain.verify.verdict import ratio
from backprop_tui.language.assignments import Box

_ONE = ("constant", (), (), 1.0)


def _call(template: str, like: Term, *operands: Term) -> Term:
    """A node that is only ever written, and never computed."""
    return like.builder.add("call", operands, like.shape, template)


def _softmax(x: Term, axis: int) -> Term:
    return _call(
        "softmax({0})" if axis == len(x.shape) - 1 else f"softmax({{0}}, axis={axis})", x, x
    )


def _through_softmax(result: int, axes: Shape, up: Term) -> Term:
    out = Term(up.builder, result)
    return out * (up - (up * out).sum(*axes, keep=True))


def _through_sigmoid(result: int, up: Term) -> Term:
    """To the exponent, which is the negative of the sigmoid's argument."""
    out = Term(up.builder, result)
    return -(up * out * (1 - out))


def _written_out(nodes: Sequence[Node], i: int) -> tuple[list[int], Callable[[Term], Term]] | None:
    """Of a sigmoid, a softmax or a squared root that ends at `i`: the nodes inside, with the
    argument last, and the rule for the way there."""

    def down(j: int, *ops: str) -> list[int]:
        """From `j` through these operations, each by its one operand that is not a 1."""
        path = [j]
        for op in ops:
            rest = [k for k in nodes[path[-1]].operands if nodes[k][:4] != _ONE]
            if nodes[path[-1]].op != op or len(rest) != 1:
                return []
            path += rest
        return path

    op, operands, _, setting, *_ = nodes[i]
    if op == "power" and setting == 2 and (path := down(operands[0], "sqrt")):
        return path, lambda up: up
    if op != "divide":
        return None
    if nodes[operands[0]][:4] == _ONE and (path := down(operands[1], "add", "exp")):
        return path, partial(_through_sigmoid, i)
    above, below = down(operands[0], "exp"), down(operands[1], "sum", "exp")
    if above and below and above[-1] == below[-1]:
        axes, keep = nodes[below[0]].setting
        if keep or axes == tuple(range(len(axes))):
            return [above[0], *below], partial(_through_softmax, i, axes)
    return None


def _through(box: Box, result: int, up: Term) -> Term:
    terms = [Term(up.builder, x.index) for x in box.arguments.values() if isinstance(x, Term)]
    x, out = terms[0], Term(up.builder, result)
    axis = int(box.arguments.get("axis", -1)) % len(x.shape)
    if box.function == "softmax":
        return _through_softmax(result, (axis,), up)
    if box.function == "log_softmax":
        return up - out.apply("exp") * up.sum(axis, keep=True)
    if box.function == "logsumexp":
        kept = [1 if k == axis else n for k, n in enumerate(x.shape)]
        return _softmax(x, axis) * (up.reshape(*kept) if up.shape else up)
    labels = terms[1]
    if labels.shape != x.shape:
        labels = _call(f"one_hot({{0}}, {x.shape[-1]})", x, labels.reshape(*x.shape[:-1]))
    return (_softmax(x, axis) - labels) * (up.reshape(*up.shape, 1) if up.shape else up)


def _to_winner(op: str, own: int, other: int, up: Term) -> Term:
    x, rival = Term(up.builder, own), Term(up.builder, other)
    return unbroadcast(up * x.apply("greater" if op == "max" else "less", rival), x)


class Residual(NamedTuple):
    """The gradient of `scores` is a multiple of the chances less the labels."""

    scores: int
    chances: int
    labels: int
    template: str


def residual(evidence: Evidence) -> Residual | None:
    """However the sigmoid or the softmax and its loss were spelled: the numbers decide."""
    worked, nodes, values = evidence.worked, evidence.worked.graph.nodes, evidence.values[0]
    named = sorted(set(worked.scope.values()))
    for p in (p for p in named[::-1] if p in worked.forward and nodes[p].operands):
        if not all(np.all(abs(each[p] - 0.5) <= 0.5) for each in evidence.values):
            continue
        shape, before = nodes[p].shape, worked.graph.sources([p]) - {p}
        alike = [z for z in before if nodes[z].shape == shape and nodes[z].operands]
        alike = [z for z in alike if z in named or nodes[z].op != "negate"]
        alike = sorted(alike, key=lambda z: (z not in named, -z))[:6]
        for y in (y for y in named if y != p and not (nodes[y].operands and y in before)):
            picks = bool(shape) and nodes[y].shape == shape[:-1]
            picks = picks and bool(np.isin(values[y], range(shape[-1])).all())
            for z in alike if picks or nodes[y].shape == shape else ():
                swept = z in evidence.sweep.derivatives
                if text := swept and _difference(evidence, z, p, y, shape[-1] if picks else 0):
                    return Residual(z, p, y, text)
    return None


def _difference(evidence: Evidence, z: int, p: int, y: int, classes: int) -> str | None:
    def gap(k: int) -> Value:
        labels = evidence.value(y)(k)
        hot = np.expand_dims(labels, -1) == np.arange(classes) if classes else labels
        return evidence.value(p)(k) - hot

    below = ratio(gap, evidence.true(z), evidence.points)
    if not below or abs(below) < 0.5 or abs(below - round(below)) > 1e-9 * abs(below):
        return None
    nodes = [evidence.sweep.derivatives[z]]
    if evidence.first_miss(lambda k: gap(k) / below, evidence.true(z), nodes) is not None:
        return None
    sides = ["{0}", f"one_hot({{1}}, {classes})" if classes else "{1}"]
    text, count = " - ".join(sides if below > 0 else sides[::-1]), abs(round(below))
    return text if count == 1 else f"({text})/{evidence.worked.counts.get(count, count)}"


def shortcuts(
    evidence: Evidence, varies: Collection[int], chances: bool
) -> dict[int, dict[int, Callable[[Term], Term]]]:
    """For the result of each such call, the rule for the way to each argument that varies.

    With `chances`, a label for each class is taken to add up to 1.
    """
    found: dict[int, dict[int, Callable[[Term], Term]]] = {}
    worked = evidence.worked
    named, users = {*worked.scope.values()}, defaultdict[int, set[int]](set)

    def tie(a: int, b: int) -> bool:
        """Both sides then have a share, as where one is the other clipped."""
        return a in varies and b in varies and any(np.any(x[a] == x[b]) for x in evidence.values)

    for i in worked.forward:
        for operand in worked.graph.nodes[i].operands:
            users[operand].add(i)
    for i, (op, operands, *_) in enumerate(worked.graph.nodes):
        # What a softmax's scores are shifted by gets nothing back: its uses cancel.
        if op == "largest" and i in evidence.sweep.derivatives and evidence.vanishes(i):
            found[i] = {}
        if op in ("max", "min") and len(set(operands)) == len(operands) == 2 and not tie(*operands):
            pairs = (operands, operands[::-1])
            found[i] = {a: partial(_to_winner, op, a, b) for a, b in pairs if a in varies}
        if i in worked.forward and (whole := _written_out(worked.graph.nodes, i)):
            (*inside, x), rule = whole
            private = all(j not in named and users[j] <= {i, *inside} for j in inside if j != x)
            if x in varies and private:
                found[i] = {x: rule}
    for result, box in worked.boxes.items():
        x, *rest = box.arguments.values()
        if not isinstance(x, Term) or not x.shape or x.index not in varies:
            continue
        if box.function == "softmax_cross_entropy":
            known = isinstance(rest[0], Term) and rest[0].index not in varies
            known = known and (chances or rest[0].shape != x.shape)
        else:
            unsaid = -1.0 if box.function != "logsumexp" or len(x.shape) == 1 else None
            known = box.function in ("softmax", "log_softmax", "logsumexp")
            known = known and isinstance(box.arguments.get("axis", unsaid), float)
        if known:
            found[result] = {x.index: partial(_through, box, result)}
    return found
