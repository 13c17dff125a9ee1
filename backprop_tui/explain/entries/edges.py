"""How one entry of what an edge carries is computed. Every rule is read off the sweep's nodes."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from msgspec.structs import replace

from backprop_tui.autodiff.graph import Node, Shape
from backprop_tui.autodiff.operations import OPERATIONS
from backprop_tui.autodiff.sweeps import Edge
from backprop_tui.explain.entries.sums import (
    EntrySum,
    Table,
    around,
    chosen,
    entry_name,
    factors,
    marked,
    meeting,
    position_of,
    products,
    taken,
    weighted,
    whole,
)
from backprop_tui.explain.entries.values import positions_used, table, uses_text
from backprop_tui.explain.passes import Pass
from backprop_tui.explain.slopes import Piece
from backprop_tui.explain.spelling import definition, key_text, spell
from backprop_tui.explain.words import NOT_TAKEN, flatness, local_rule, why_at
from backprop_tui.text import count, dimensions

_AS_COLUMN, _AS_ROW = "[:, None]", "[None]"
_CARRIED = "\0"


def derivative_name(numbers: Pass, node: int) -> str:
    """`∂W`, or `dW` in forward mode."""
    return ("d" if numbers.route.by else "∂") + whole(numbers.labels[node])


def carried(numbers: Pass, node: int, lit: object, sign: str = "←") -> Table:
    return Table(derivative_name(numbers, node), numbers.derivative(node), lit, sign, True)


def arriving(numbers: Pass, edges: Sequence[Edge], position: Shape | None) -> Table:
    name = derivative_name(numbers, numbers.route.ends(edges[0])[1])
    return chosen(name, numbers.contribution(edges), position, derivative=True)


def seed_sum(numbers: Pass, position: Shape | None) -> EntrySum:
    """Where a pass begins: with a single 1."""
    seed = numbers.route.seed
    start = numbers.derivative(seed)
    result = chosen(derivative_name(numbers, seed), start, position, derivative=True)
    return EntrySum("1", result, [], products(taken(result)), "")


def edge_sum(numbers: Pass, edge: Edge, position: Shape | None) -> EntrySum:
    result = arriving(numbers, [edge], position)
    if edge.local is not None:
        return _elementwise(numbers, edge, result)
    if numbers.graph.nodes[edge.node].op == "matmul":
        return _product(numbers, edge, result)
    return _mixed(numbers, edge, result)


def _written(numbers: Pass, edge: Edge, index: int, known: dict[int, str] | None = None) -> str:
    """A node of the sweep, in the program's names."""
    nodes, size = numbers.route.sweep.graph.nodes, len(numbers.graph.nodes)
    words = {edge.upstream: _CARRIED} | (known or {})

    def word(i: int) -> str | None:
        if i in words or i < size:
            return words[i] if i in words else numbers.labels[i]
        if nodes[i].op == "reshape" and len(nodes[i].shape) == 2:
            (inner,) = nodes[i].operands
            if len(nodes[inner].shape) == 1 and 1 in nodes[i].shape and (vector := word(inner)):
                return vector + (_AS_COLUMN if nodes[i].shape[1] == 1 else _AS_ROW)
        return None

    source = numbers.route.ends(edge)[0]
    return spell(nodes, index, word).replace(_CARRIED, derivative_name(numbers, source))


def _unwrapped(nodes: Sequence[Node], edge: Edge, mask: Any) -> tuple[int, Any]:
    """The node that a contribution sums up or spreads, and the entries of it that reach `mask`."""
    index = edge.contribution
    while index != edge.upstream and (made := nodes[index]).op in ("reshape", "sum", "broadcast"):
        index, shape = made.operands[0], nodes[made.operands[0]].shape
        if made.op == "sum":
            kept = [1 if k in made.setting[0] else n for k, n in enumerate(shape)]
            mask = np.broadcast_to(mask.reshape(kept), shape)
        elif made.op == "broadcast":
            places, mask = meeting(shape, mask), np.zeros(shape, bool)
            mask.flat[places] = True
        else:
            mask = mask.reshape(shape)
    return index, mask


def _inner(nodes: Sequence[Node], index: int, end: int) -> int:
    """What `index` reshapes or spreads, but no farther back than `end`."""
    while index != end and nodes[index].op in ("reshape", "broadcast"):
        index = nodes[index].operands[0]
    return index


def _masked(nodes: Sequence[Node], edge: Edge, index: int) -> bool:
    return nodes[index].op == "where" and index != edge.upstream


def _rule(numbers: Pass, edge: Edge, core: int, text: str) -> str:
    """The whole contribution, with `text` for the node that it sums up or spreads."""
    index = _inner(numbers.route.sweep.graph.nodes, edge.contribution, core)
    return _written(numbers, edge, index, {core: "\1"}).replace("\1", text)


def _entry(numbers: Pass, node: int, place: Any) -> str:
    return entry_name(numbers.labels[node], position_of(place, numbers.shape(node)))


def _elementwise(numbers: Pass, edge: Edge, result: Table) -> EntrySum:
    assert edge.local is not None and edge.rule is not None
    nodes, source = numbers.route.sweep.graph.nodes, numbers.route.ends(edge)[0]
    core, mask = _unwrapped(nodes, edge, marked(result))
    up = carried(numbers, source, meeting(nodes[source].shape, mask), "=")
    slope = local_rule(numbers, edge)
    local = Table(slope, numbers.value(edge.local), meeting(nodes[edge.local].shape, mask), "×")
    ups, slopes = taken(up), taken(local)
    # A branch that is not taken gives exactly 0, whatever its numbers are.
    with np.errstate(all="ignore"):
        cut = np.isnan(ups * slopes) & (np.asarray(numbers.value(core))[mask] == 0)
    ups, slopes = np.where(cut, 0, ups), np.where(cut, 0, slopes)
    parts = [up, local]
    if nodes[edge.rule].op == "constant" and abs(nodes[edge.rule].setting) == 1:
        text, parts = "−" * (nodes[edge.rule].setting < 0) + up.label, [up]
        arithmetic = weighted(ups, slopes)
    else:
        text = f"{up.label} × {f'({slope})' if ' ' in slope or slope[0] in '-−' else slope}"
        arithmetic = products(ups, slopes)
    rule = _rule(numbers, edge, core, text)
    why = _why_elementwise(numbers, edge, result, slopes)
    if rule != text or text[0] == "−":
        parts[0] = up._replace(sign="←")
    read = [j for j in (*nodes[edge.node].operands, edge.node) if j in _read(numbers, edge.rule)]
    givens = [
        table(numbers, j, meeting(nodes[j].shape, mask))
        for j in dict.fromkeys(read)
        if not numbers.route.by
    ]
    givens = [up._replace(sign="←"), *givens]
    return EntrySum(rule, result, parts, arithmetic, why, (ups, slopes), givens)


def _read(numbers: Pass, index: int) -> set[int]:
    """The nodes of the program that a node of the sweep is written in."""
    if index < len(numbers.graph.nodes):
        return {index}
    operands = numbers.route.sweep.graph.nodes[index].operands
    return {j for operand in operands for j in _read(numbers, operand)}


def _why_elementwise(numbers: Pass, edge: Edge, result: Table, slopes: Any) -> str:
    assert edge.local is not None
    nodes, made = numbers.graph.nodes, numbers.graph.nodes[edge.node]
    row, shape = OPERATIONS[made.op], nodes[edge.operand].shape
    if len(slopes) > 1:
        name = _entry(numbers, edge.operand, result.lit[0])
        return f"{name} was broadcast to {uses_text(shape, made.shape)}, and uses add."
    if row.corner and np.shape(result.values) == made.shape:
        mask = marked(result)
        at = [taken(table(numbers, j, meeting(nodes[j].shape, mask)))[0] for j in made.operands]
        if row.corner(*at):
            return f"This entry is at a corner: {row.convention}."
    every = np.broadcast_to(numbers.value(edge.local), made.shape)
    size = count(every.size, "entry", "entries")
    if row.taken and (blocked := np.sum(every == 0)) and every.size > 1:
        return f"Each entry is let through or blocked, and {made.op} blocks {blocked:,} of {size}."
    if row.saturates and abs(slopes[0]) < flatness(made.op) and every.size > 1:
        flat = np.sum(np.abs(every) < flatness(made.op))
        return f"Little gets through: {made.op} is nearly flat at {flat:,} of {size}."
    return f"Entry by entry, {why_at(numbers, edge)}."


def _product(numbers: Pass, edge: Edge, result: Table) -> EntrySum:
    nodes = numbers.route.sweep.graph.nodes
    core, mask = _unwrapped(nodes, edge, marked(result))
    wrapped, cut = core, _masked(nodes, edge, core)
    core = nodes[core].operands[1] if cut else core
    if cut:  # the mask lies outside any sum, and is one number
        core, mask = _unwrapped(nodes, edge._replace(contribution=core), mask)
    made = nodes[core]
    shapes = [nodes[j].shape for j in made.operands]
    if made.op == "matmul":
        places = factors(shapes[0], shapes[1], mask)
    else:
        places = meeting(shapes[0], mask), meeting(shapes[1], mask)
    tables = [
        Table(_written(numbers, edge, j), numbers.value(j), lit, derivative=_holds(nodes, edge, j))
        for j, lit in zip(made.operands, places, strict=True)
    ]
    text = _written(numbers, edge, core)
    column, row = (table.label for table in tables)
    flat = row.endswith(_AS_ROW) or (made.op == "multiply" and len(shapes[1]) == 1)
    if column.endswith(_AS_COLUMN) and flat:
        column, row = column.removesuffix(_AS_COLUMN), row.removesuffix(_AS_ROW)
        text = f"outer({column}, {row})"
        tables = [tables[0]._replace(label=column), tables[1]._replace(label=row)]
    rule = text if cut else _rule(numbers, edge, wrapped, text)
    standing = made.op == "matmul" and len(shapes[1]) == 1
    left = tables[0]._replace(sign="=" if rule == text else "←")
    right = tables[1]._replace(sign=OPERATIONS[made.op].sign, upright=standing)
    result = result._replace(upright=standing)
    if cut and not numbers.raw(nodes[wrapped].operands[0]):
        return EntrySum(rule, result, [left, right], products(np.zeros(0)), NOT_TAKEN)
    columns = taken(left), taken(right)
    terms = columns if left.derivative else columns[::-1]
    why = _why_product(numbers, edge, result, len(places[0]))
    return EntrySum(rule, result, [left, right], products(*columns), why, terms)


def _holds(nodes: Sequence[Node], edge: Edge, index: int) -> bool:
    """Whether a factor is the derivative that the edge carries, however it is arranged."""
    while index > edge.upstream and nodes[index].op in ("reshape", "transpose"):
        index = nodes[index].operands[0]
    return index == edge.upstream


def _why_product(numbers: Pass, edge: Edge, result: Table, uses: int) -> str:
    made = numbers.graph.nodes[edge.node]
    if numbers.route.by:
        return "The change goes through the same product, with the other factor held still."
    name, out = _entry(numbers, edge.operand, result.lit[0]), numbers.labels[edge.node]
    if uses == 1:
        return f"{name} was used once, and its slope is the number that it was multiplied by."
    if edge.port and len(numbers.shape(made.operands[0])) == 2 >= len(made.shape):
        return f"Each of the {uses:,} rows used {name} once, and uses add."
    return f"{name} went into {uses:,} entries of {out}, and uses add."


def through(numbers: Pass, piece: Piece, source: int, result: Table, rule: str) -> EntrySum:
    """Each entry at `source` that has a slope, times that slope."""
    slopes = (piece.row if numbers.route.by else piece.column)(result.position)
    up = carried(numbers, source, np.flatnonzero(slopes))
    local = Table("slopes", slopes, up.lit, "×")
    terms = taken(up), taken(local)
    return EntrySum(rule, result, [up, local], weighted(*terms), "", terms)


def _mixed(numbers: Pass, edge: Edge, result: Table) -> EntrySum:
    made, source = numbers.graph.nodes[edge.node], numbers.route.ends(edge)[0]
    piece = Piece(numbers, [edge.node], edge.operand, edge.node, edge.port)
    found = through(numbers, piece, source, result, _mixed_rule(numbers, edge))
    assert found.terms
    (ups, slopes), up = found.terms, found.parts[0]
    if found.value == 0 and not np.isfinite(ups).all():
        return replace(found, parts=[up], arithmetic=products(ups[:0]), why=NOT_TAKEN, terms=None)
    shapes = made.shape, numbers.shape(edge.operand)
    size = math.prod(shapes[1]) // math.prod(shapes[0])
    if made.op == "mean" and size > 1:
        form = f"({{}})/{size}" if len(ups) > 1 or ups[0] < 0 else f"{{}}/{size}"
        found = replace(found, arithmetic=around(form, products(ups)))
    parts = [up, *positions_used(numbers, made, result.lit if numbers.route.by else up.lit)]
    if made.op in ("largest", "smallest") and not numbers.route.by:
        parts.append(table(numbers, edge.operand, result.lit))
    why = _why_mixed(numbers, edge, result, up, slopes, size)
    return replace(found, parts=parts, why=why)


def _mixed_rule(numbers: Pass, edge: Edge) -> str:
    nodes, made = numbers.route.sweep.graph.nodes, numbers.graph.nodes[edge.node]
    up = derivative_name(numbers, numbers.route.ends(edge)[0])
    if made.op in ("largest", "smallest"):
        return f"{up} where {numbers.labels[edge.operand]} is {made.op}"
    if made.op == "assign":
        return f"{up}, {'at' if edge.port else 'but for'} the entries that were assigned"
    if edge.total is None:
        key = made.setting if made.op == "part" else made.setting[1][edge.port]
        return f"{up} at [{key_text(key)}], and 0 elsewhere"
    if numbers.route.by:
        return definition(
            nodes, edge.node, lambda j: up if j == edge.operand else numbers.labels[j]
        )
    if made.op == "gather":
        places = [numbers.labels[j] for j in made.operands[1:]]
        return f"{up}, added in at [{key_text(made.setting, places)}]"
    if made.op in ("cumsum", "windows"):
        return (
            f"{up}, summed {'from the far end' if made.op == 'cumsum' else 'where windows overlap'}"
        )
    index = edge.contribution
    index = nodes[index].operands[1] if _masked(nodes, edge, index) else index
    if made.op not in ("sum", "mean"):
        return _written(numbers, edge, index)
    if math.prod(made.shape) == math.prod(nodes[edge.operand].shape):
        return up
    index, shape = _inner(nodes, index, edge.upstream), dimensions(nodes[edge.operand].shape)
    return f"{_written(numbers, edge, index)}, repeated to fill {shape}"


def _why_mixed(numbers: Pass, edge: Edge, result: Table, up: Table, slopes: Any, size: int) -> str:
    op, out = numbers.graph.nodes[edge.node].op, numbers.labels[edge.node]
    if numbers.route.by:
        return "The changes go the same way as the values."
    name, uses = _entry(numbers, edge.operand, result.lit[0]), len(slopes)
    if op in ("sum", "mean") and size == 1:
        return f"{name} is the {op}'s only term, so it gets the gradient unchanged."
    if op == "sum":
        return f"{name} is one of {count(size, 'term')}, and a sum passes the gradient to each."
    if op == "mean":
        return f"{name} is one of {count(size, 'term')}, and a mean gives each an equal share."
    if op in ("largest", "smallest"):
        if not uses:
            return f"{name} was not the {op}, so a small change to it does nothing."
        tie = "ties, and shares the gradient" if slopes[0] < 1 else "gets all the gradient"
        return f"{name} was the {op}, so it {tie}."
    if not uses:
        fate = {"gather": "was never looked up", "assign": "was overwritten"}.get(op)
        return f"{name} {fate or f'is no part of {out}'}, so it gets nothing here."
    if uses == 1:
        place = _entry(numbers, edge.node, up.lit[0])
        if place == name:
            return "The entry that was taken gets the gradient, and the others none."
        return f"{name} went to {place}, and gets its gradient."
    used = f"was looked up {uses:,} times" if op == "gather" else f"went into {uses:,} entries"
    return f"{name} {used}, and uses add."
