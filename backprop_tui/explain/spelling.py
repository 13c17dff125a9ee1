"""Nodes in writing: a label for each, and any expression as mathematics."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import repeat
from typing import Any

from backprop_tui.autodiff.graph import Graph, Key, Node, within
from backprop_tui.autodiff.operations import OPERATIONS
from backprop_tui.language.vocabulary import operation
from backprop_tui.text import brief

_RAISED = str.maketrans("0123456789-", "⁰¹²³⁴⁵⁶⁷⁸⁹⁻")
_LOWERED = str.maketrans("0123456789-", "₀₁₂₃₄₅₆₇₈₉₋")
_BINDING = {
    "or": 2, "and": 3, "add": 5, "subtract": 5, "multiply": 6, "divide": 6, "matmul": 6, "negate": 7
}  # fmt: skip
_CONDITION, _COMPARISON, _POWER, _ATOM = 1, 4, 8, 9
_SIGNS = frozenset("+−×/^<>≤≥⁰¹²³⁴⁵⁶⁷⁸⁹")
_LONGEST_LABEL, _LONGEST_MENTION = 7, 40


@dataclass(frozen=True, eq=False)
class Labelled(Graph):
    """A graph that stands for a larger one, and keeps that one's labels."""

    labels: tuple[str, ...]
    titles: Mapping[int, str]
    """For each node that holds a whole group, what is written on it."""


def is_plumbing(graph: Graph, index: int) -> bool:
    """Whether nobody typed the node: it only turns its operand into numbers, or positions."""
    node = graph.nodes[index]
    return node.op in ("mask", "positions") and not node.name and index != graph.output


def _called(node: Node) -> str:
    return {"largest": "max", "smallest": "min", "assemble": "join"}.get(node.op, node.op)


def _constant(node: Node) -> str:
    if node.op != "array":
        return brief(node.setting)
    if node.setting.call or len(node.shape) > 1:
        return str(node.setting.call or f"[{'×'.join(map(str, node.shape))}]")
    values = node.setting.values
    listed = [*map(brief, values)] if len(values) <= 3 else [*map(brief, values[:2]), "…"]
    return f"[{', '.join(listed)}]"


def _settings(nodes: Sequence[Node], node: Node) -> list[str]:
    """What a call says after its operands."""
    if node.op in ("sum", "mean", "largest", "smallest"):
        axes = node.setting[0]
        every = len(axes) == len(nodes[node.operands[0]].shape)
        return [] if every else [f"axis={axes[0] if len(axes) == 1 else axes}"]
    if node.op in ("cumsum", "argmax"):
        return [f"axis={node.setting}"]
    return list(map(str, node.setting)) if node.op in ("reshape", "transpose", "broadcast") else []


def key_text(key: Key, positions: Iterable[str] = ()) -> str:
    """What stands in square brackets: `0, 1:, ids`."""
    given = iter(positions)

    def item(span: Any) -> str:
        if not isinstance(span, tuple):
            return next(given) if span is None else str(span)
        bounds = span if span[2:] not in ((), (None,)) else span[:2]
        return ":".join("" if bound is None else str(bound) for bound in bounds)

    return ", ".join(map(item, key))


def gate(node: Node) -> str:
    """The operation of `node` as it is drawn on a wire: `×`, `²`, `tanh`, `[1:]`."""
    if node.op in ("part", "gather", "assign"):
        return f"[{key_text(node.setting, repeat('·'))}]" + "←" * (node.op == "assign")
    if node.op == "transpose" and len(node.shape) == 2:
        return "ᵀ"
    if node.op != "power":
        return OPERATIONS[node.op].sign or _called(node)
    exponent = brief(node.setting)
    if not exponent.lstrip("-").isdigit():
        return f"^{exponent}"
    # A power that is nearly whole behaves quite unlike a whole one where its base is negative.
    return exponent.translate(_RAISED) if node.setting % 1 == 0 else f"^{node.setting}"


def spell(nodes: Sequence[Node], index: int, word: Callable[[int], str | None]) -> str:
    """The expression at `index`, written out down to the nodes for which `word` has a word."""

    def write(i: int, least: int) -> str:
        text, binding = parts(i)
        return f"({text})" if binding < least else text

    def parts(i: int) -> tuple[str, int]:
        node = nodes[i]
        if (text := word(i)) is not None or not node.operands:
            text = text or node.name or _constant(node)
            if text.startswith("-"):
                return text, _BINDING["negate"]
            return text, _ATOM if _SIGNS.isdisjoint(text) else _CONDITION
        first, *rest = node.operands
        sign, binding = OPERATIONS[node.op].sign, _BINDING.get(node.op, _COMPARISON)
        if node.op in ("mask", "positions") or (node.op == "copy" and i != index):
            return parts(first)
        if node.op in ("part", "gather", "assign"):
            places = [write(j, 0) for j in rest[node.op == "assign" :]]
            taken = f"{write(first, _ATOM)}[{key_text(node.setting, places)}]"
            if node.op == "assign":
                return f"{taken} ← {write(rest[0], 0)}", _CONDITION
            return taken, _ATOM
        if node.op == "transpose" and len(node.shape) == 2:
            return f"{write(first, _ATOM)}ᵀ", _ATOM
        if not sign:
            listed = ", ".join([*(write(j, 0) for j in node.operands), *_settings(nodes, node)])
            stacked = node.op == "assemble" and node.shape[1:] == nodes[first].shape
            return f"[{listed}]" if stacked else f"{_called(node)}({listed})", _ATOM
        if node.op == "where":
            then, otherwise = (write(j, _COMPARISON) for j in rest)
            return f"{then} if {write(first, 0)} else {otherwise}", _CONDITION
        if sign == "^":
            exponent = f"^{write(rest[0], _ATOM)}" if rest else gate(node)
            return write(first, _ATOM) + exponent, _POWER
        if not rest:
            return sign + write(first, _POWER), binding
        return f"{write(first, binding)} {sign} {write(rest[0], binding + 1)}", binding

    return write(index, 0)


def definition(nodes: Sequence[Node], index: int, word: Callable[[int], str]) -> str:
    """The one operation at `index`, with `word` for each operand: `w1 × x`, or `0.8 × 1.5`."""
    return spell(nodes, index, lambda i: None if i == index else word(i))


def _call(graph: Graph, index: int) -> tuple[str, list[int]] | None:
    """The function of the library that ends at `index`, if one does, and what it reads."""
    nodes, path = graph.nodes, ""
    for part in nodes[index].group.split("/"):
        path, name = within(path, part), part.partition("#")[0]
        later = (node.group for node in nodes[index + 1 : index + 2])
        if operation(name) and not any(f"{group}/".startswith(f"{path}/") for group in later):
            first = index
            while first and f"{nodes[first - 1].group}/".startswith(f"{path}/"):
                first -= 1
            read = (j for node in nodes[first : index + 1] for j in node.operands if j < first)
            return name, list(dict.fromkeys(read))
    return None


def as_typed(graph: Graph, index: int, depth: int = 4) -> str:
    """The expression at `index` in the program's own names, with `…` for what lies too deep."""
    nodes, names = graph.nodes, labels(graph)
    if call := _call(graph, index):
        return f"{call[0]}({', '.join(mentioned(graph, j, depth - 1) for j in call[1])})"
    near = {index}
    for _ in range(depth - 1):
        near |= {j for i in near for j in nodes[i].operands}

    def word(i: int) -> str | None:
        if i != index and (nodes[i].name or not nodes[i].operands):
            return names[i]
        if i not in near:
            return "…"
        return as_typed(graph, i, depth - 1) if _call(graph, i) else None

    text = spell(nodes, index, word)
    return (
        text if len(text) <= _LONGEST_MENTION or depth <= 1 else as_typed(graph, index, depth - 1)
    )


def mentioned(graph: Graph, index: int, depth: int = 4) -> str:
    """A node in a sentence: by its name, or else as it was typed. `t1` would mean nothing there."""
    node = graph.nodes[index]
    if node.name or not node.operands:
        return labels(graph)[index]
    return as_typed(graph, index, depth) if depth else "…"


def stated(graph: Graph, index: int) -> str:
    """An operation in a sentence, with its name if it has one: `h = tanh(z)`, `tanh(w × x)`."""
    label, written = labels(graph)[index], as_typed(graph, index)
    return f"{label} = {written}" if graph.nodes[index].name or label == "L" else written


def described(graph: Graph, index: int) -> str:
    """The same in the circuit's labels, `t2 = tanh(t1)`, or just one side if both say the same."""
    names = labels(graph)
    written = definition(graph.nodes, index, names.__getitem__)
    return written if written.replace(" ", "") == names[index] else f"{names[index]} = {written}"


def _turn(group: str) -> str:
    """`₅` in the turn `t = 5`, and `₂,₅` in a loop inside a loop."""
    turns = (part.rpartition(" ")[2] for part in group.split("/") if part and "#" not in part)
    return ",".join(turns).translate(_LOWERED)


@lru_cache(maxsize=8)
def labels(graph: Graph) -> tuple[str, ...]:
    """What each node is called.

    That is its name, with a prime for each reassignment. A node without one is called by its
    expression if that is short (`w1×x`), else `t1`, `t2`, …; and the last by `L`.
    In a loop it has the turn's number (`h₅`). A name that calls reuse, or that an array takes
    many times, is counted in the same way.
    """
    if isinstance(graph, Labelled):
        return graph.labels
    turns = {group: _turn(group) for group in {node.group for node in graph.nodes}}
    outside = [node for node in graph.nodes if node.name and not turns[node.group]]
    times = Counter(node.name for node in outside)
    counted = {n.name for n in outside if times[n.name] > (1 if n.group else 3 if n.shape else 1e9)}
    places = Counter[str]()
    reserved = {node.name for node in graph.nodes}
    found: list[str] = []
    assigned = dict.fromkeys(graph.inputs, 1)
    unnamed = Counter[str]()
    for i, node in enumerate(graph.nodes):
        turn = turns[node.group]
        if node.op == "input" or not (node.operands or node.name):
            label = node.name.strip() or _constant(node)
        elif is_plumbing(graph, i):
            label = found[node.operands[0]]
        elif node.name:
            label = node.name.strip() + turn
            if node.name in counted and not turn:
                places[node.name] += 1
                label += str(places[node.name]).translate(_LOWERED)
            earlier = assigned.get(label, 0)
            assigned[label] = earlier + 1
            label += "′" * earlier if earlier < 3 else f"′{earlier}"
        elif i == graph.output and "L" not in reserved:
            label = "L"
        else:
            plain = all(graph.nodes[j].name or not graph.nodes[j].operands for j in node.operands)
            label = definition(graph.nodes, i, found.__getitem__).replace(" ", "") if plain else ""
            label = label if len(label) <= _LONGEST_LABEL else ""
            while not label or label in reserved:
                unnamed[turn] += 1
                label = f"t{unnamed[turn]}{turn}"
        reserved.add(label)
        found.append(label)
    return tuple(found)
