"""One entry of what a closed box computes, or carries."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from msgspec.structs import replace

from backprop_tui.autodiff.graph import Array, Shape
from backprop_tui.autodiff.sweeps import Edge
from backprop_tui.explain.entries.edges import (
    arriving,
    carried,
    derivative_name,
    edge_sum,
    through,
)
from backprop_tui.explain.entries.sums import (
    Digits,
    EntrySum,
    Table,
    enclosed,
    entry_name,
    listed,
    marked,
    numbered,
    products,
    taken,
)
from backprop_tui.explain.entries.values import result_of, table, value_sum
from backprop_tui.explain.entries.windows import sliding_in, window_sum, window_uses
from backprop_tui.explain.folding import Folded, title
from backprop_tui.explain.passes import Pass
from backprop_tui.explain.slopes import Piece
from backprop_tui.explain.wires import Flow, Wire, sources
from backprop_tui.language.vocabulary import operation
from backprop_tui.text import brief

_MOST_TABLES = 3


@dataclass(frozen=True)
class _Softmax:
    """What a box of `softmax` or `softmax_cross_entropy` works with."""

    scores: int
    axis: int
    chances: Array
    labels: Array | None
    """For a cross entropy: 1 at each row's label, or the chances that were given."""

    def row(self, mask: Any) -> Any:
        """The entries that compete with those of `mask`."""
        shape = self.chances.shape
        return numbered(shape)[np.broadcast_to(mask.any(self.axis, keepdims=True), shape)]


@np.errstate(all="ignore")
def _softmax(numbers: Pass, folded: Folded, box: int) -> _Softmax | None:
    """A user's own function may have either name, so the box's value must bear the name out."""
    nodes, members, result = numbers.graph.nodes, folded.members[box], folded.results[box][-1]
    name = operation(title(folded.graph.nodes[box].setting))
    top = next((nodes[i] for i in members if nodes[i].op == "largest"), None)
    if name not in ("softmax", "softmax_cross_entropy") or not top or len(top.setting[0]) > 1:
        return None
    scores, (axis,) = top.operands[0], top.setting[0]
    logs = numbers.value(scores) - numbers.value(scores).max(axis, keepdims=True)
    logs = logs - np.log(np.exp(logs).sum(axis, keepdims=True))
    expected, labels = np.exp(logs), None
    if name == "softmax_cross_entropy":
        made = [i for i in members if nodes[i].op == "subtract" and nodes[i].shape == logs.shape]
        if not made or made[-1] >= result:
            return None
        labels = 0 - Piece(numbers, members, made[-1], result).row(())
        expected = -np.where(labels == 0, 0, labels * logs).sum(axis)
        if not np.allclose(labels.sum(axis), 1):
            return None
    same = _agree(expected, numbers.value(result))
    return _Softmax(scores, axis, np.exp(logs), labels) if same else None


def _agree(one: Any, other: Any) -> bool:
    rounding = 1e-12 * np.abs(other).max()
    return np.shape(one) == np.shape(other) and np.allclose(one, other, 1e-6, rounding)


def call_text(numbers: Pass, folded: Folded, box: int) -> str:
    """`layer(h)`, `for t`."""
    made = folded.graph.nodes[box]
    name = folded.title(box)
    given = [numbers.labels[folded.results[j][-1]] for j in made.operands]
    within = ", ".join(given if len(given) <= 3 else [*given[:2], "…"])
    return f"{name if name.isidentifier() else f'[{name}]'}({within})"


def box_value_sum(numbers: Pass, folded: Folded, box: int, position: Shape | None) -> EntrySum:
    node = folded.results[box][-1]
    result, rule = result_of(numbers, node, position), call_text(numbers, folded, box)
    if sliding := sliding_in(numbers, folded, box):
        return window_sum(numbers, sliding, rule, result)
    if not (found := _softmax(numbers, folded, box)):
        return value_sum(numbers, node, position)
    mask = marked(result) if found.labels is None else np.expand_dims(marked(result), found.axis)
    scores = table(numbers, found.scores, found.row(mask), "←")
    row = taken(scores)

    def powers(digits: Digits, most: int) -> str:
        return listed(lambda k: f"exp({digits(row[k])})", len(row), most)

    if found.labels is None:
        own = np.ravel(scores.values)[result.lit[0]]
        return EntrySum(
            rule, result, [scores],
            lambda digits, most: f"exp({digits(own)})/({powers(digits, most)})",
            f"Each score's exp, as a share of all {len(row):,}: positive, and adding up to 1.",
        )  # fmt: skip
    weights = found.labels.flat[scores.lit]
    right = np.flatnonzero(weights)
    chances = Table("chances", found.chances, scores.lit[right], "→")
    given = products(row[right]) if len(right) == 1 else products(weights[right], row[right])
    why = "That is −log of each chance, weighted by the label's."
    if len(right) == 1:
        chance = brief(taken(chances)[0], 3)
        why = f"That is −log of {chance}, the chance of the label, class {right[0]}."

    def loss(digits: Digits, most: int) -> str:
        less = given(digits, most)
        return f"log({powers(digits, most)}) − {enclosed(less) if len(right) == 1 else f'({less})'}"

    return EntrySum(rule, result._replace(upright=True), [scores, chances], loss, why)


@np.errstate(all="ignore")
def wire_sum(flow: Flow, wire: Wire, position: Shape | None) -> EntrySum:
    """Through a built-in box as a whole. A user's own shows the edges by which it ends."""
    numbers, folded = flow.numbers, flow.folded
    if not wire.boxed:
        return edge_sum(numbers, wire.edges[0], position)
    name, result = folded.title(wire.node), arriving(numbers, wire.edges, position)
    sliding = None if flow.route.by else sliding_in(numbers, folded, wire.node)
    uses = sliding and window_uses(numbers, sliding, wire.target, result)
    if uses and _adds_up(uses):
        return uses
    built_in = operation(title(folded.graph.nodes[wire.node].setting))
    if built_in and len(sources(flow.route, folded, wire.node)) == 1:
        soft = None if flow.route.by else _softmax(numbers, folded, wire.node)
        if (
            soft
            and soft.scores == wire.target
            and (found := _from_chances(numbers, wire, soft, result))
        ):
            return found
        rule = f"{derivative_name(numbers, wire.source)} through {name}"
        found = through(numbers, flow.piece(wire), wire.source, result, rule)
        if _adds_up(found):
            return replace(found, why=_why_through(numbers, wire, found, name))
    reaching = [edge for edge in wire.edges if _covers(numbers, edge, result)] or wire.edges[:1]
    if len(reaching) == 1:
        found = edge_sum(numbers, reaching[0], result.position)
        return replace(found, result=result._replace(upright=found.result.upright))
    return _uses(numbers, wire.target, reaching, result, name)


def _adds_up(found: EntrySum) -> bool:
    """Whether its terms make the engine's own number."""
    assert found.terms
    rounding = 1e-12 * np.abs(found.terms[0]).sum()
    return bool(np.isclose(np.dot(*found.terms), found.value, 1e-6, rounding))


def _covers(numbers: Pass, edge: Edge, result: Table) -> bool:
    """Whether an edge reaches the lit entry. One into a part reaches that part alone."""
    if edge.total is not None:
        return True
    return bool(marked(result)[numbers.part(edge)].any())


def _why_through(numbers: Pass, wire: Wire, found: EntrySum, name: str) -> str:
    entry, size = entry_name(numbers.labels[wire.target], found.position), len(found.parts[0].lit)
    if numbers.route.by:
        return f"Each entry that {name} read for {entry} brings its change, times its slope."
    if size <= 1:
        return f"{entry} moves {'one' if size else 'no'} entry of what {name} gives."
    return f"{entry} moves {size:,} entries of what {name} gives, and uses add."


def _from_chances(numbers: Pass, wire: Wire, soft: _Softmax, result: Table) -> EntrySum | None:
    """The short rule that the box's edges add up to, if they do."""
    up, lit, chance = numbers.derivative(wire.source), result.lit, soft.chances.flat[result.lit[0]]
    name, row = derivative_name(numbers, wire.source), soft.row(marked(result))
    if soft.labels is not None:
        if not _agree(np.expand_dims(up, soft.axis) * (soft.chances - soft.labels), result.values):
            return None
        ups = carried(numbers, wire.source, np.flatnonzero(marked(result).any(soft.axis)), "")
        parts = [Table("chances", soft.chances, lit, "←"), Table("label", soft.labels, lit, "−")]
        label, weight = soft.labels.flat[lit[0]], taken(ups)[0]
        why = {
            1: "This is the label's class, so its slope is its chance, less 1.",
            0: "This class is not the label, so its slope is just its chance.",
        }.get(label, "The slope is the chance, less the chance that was wanted.")
        return EntrySum(
            f"(chances − one-hot label) × {name}", result, [*parts, ups._replace(upright=True)],
            lambda digits, _: f"({digits(chance)} − {digits(label)})×{enclosed(digits(weight))}",
            why, (np.array([weight]), np.array([chance - label])),
        )  # fmt: skip
    mean = (up * soft.chances).sum(soft.axis, keepdims=True)
    if not _agree(soft.chances * (up - mean), result.values):
        return None
    out, ups = table(numbers, wire.source, row, "←"), carried(numbers, wire.source, row, "")
    own, weighted = np.ravel(up)[lit[0]], products(taken(ups), taken(out))
    return EntrySum(
        f"{out.label} × ({name} − sum({name} × {out.label}))", result, [out, ups],
        lambda digits, most: f"{digits(chance)}×({digits(own)} − ({weighted(digits, most)}))",
        "A score raises its own chance, and lowers its rivals'.",
        (taken(ups), chance * ((row == lit[0]) - taken(out))),
    )  # fmt: skip


def _uses(numbers: Pass, node: int, edges: Sequence[Edge], result: Table, name: str) -> EntrySum:
    """A box that reads a value several times sends it the sum of all those edges."""
    values = np.array([np.ravel(numbers.contribution([edge]))[result.lit[0]] for edge in edges])
    parts = [
        Table(f"{result.entry}, use by use", values, np.arange(len(values)), "←", derivative=True)
    ]
    if len(edges) <= _MOST_TABLES:
        parts = [
            Table(
                f"from {numbers.labels[numbers.route.ends(edge)[0]]}", numbers.contribution([edge]),
                result.lit, "+" if k else "←", derivative=True,
            )
            for k, edge in enumerate(edges)
        ]  # fmt: skip
    kind, target = "operands" if numbers.route.by else "uses", numbers.labels[node]
    why = f"Inside {name}, {target} has {len(edges):,} {kind}, and what they bring adds up."
    terms = values, np.ones(len(values))
    return EntrySum(
        f"the sum over {len(edges):,} {kind}", result, parts, products(values), why, terms
    )
