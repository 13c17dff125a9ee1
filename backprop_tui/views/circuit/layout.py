"""The cell of every gate, name, number and wire, at the richest density that fits a box."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import accumulate, pairwise
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from rich.cells import cell_len

from backprop_tui.autodiff.graph import Graph, Node
from backprop_tui.autodiff.spelling import gate, labels
from backprop_tui.views.canvas import shorten
from backprop_tui.views.circuit.lanes import Plan, is_plain_constant, plans
from backprop_tui.views.circuit.search import ABOVE, LEFT, Stop

Point: TypeAlias = tuple[int, int]


class Density(NamedTuple):
    """How much is shown of each node, and how much air is around it."""

    numbers: int
    """Rows under a name: value and gradient, or only one of them."""
    spacer: int
    """Blank rows between lanes."""
    slot: int
    """Cells for a number."""
    local: int = 0
    """Cells for a local derivative on each wire; 0 for none."""

    @property
    def tight(self) -> bool:
        """Whether numbers slide under gates, and labels that only repeat the drawing go."""
        return self.slot < 7


DENSITIES = (
    Density(2, 1, 9, 9), Density(2, 1, 9, 7), Density(2, 1, 9, 6),
    Density(2, 1, 9), Density(2, 1, 7), Density(2, 0, 9), Density(2, 0, 7),
    Density(2, 1, 6), Density(2, 0, 6), Density(2, 1, 5), Density(2, 0, 5),
    Density(1, 0, 9), Density(1, 0, 7), Density(1, 0, 6), Density(1, 0, 5),
)  # fmt: skip
_SCROLLING = (Density(2, 1, 7), Density(2, 0, 7), Density(1, 0, 7))
_SMALLEST_BOX = (80, 8)
_TRIALS = ((Density(2, 0, 7), 0), (Density(1, 0, 7), 10), (Density(1, 0, 6), 20), (DENSITIES[-1], 30))


class Glyph(NamedTuple):
    """Where one node is written: gate and name on the wire, and numbers on the rows below."""

    node: int
    y: int
    left: int
    gate: str
    name_x: int
    name: str
    number_x: int
    """The column of the gradient's sign, which its slot follows."""
    rows: int
    """Rows of numbers: none for a plain constant."""
    right: int


class Wire(NamedTuple):
    """One edge: its corners, from the cell after the operand's name to the port of the gate."""

    corners: tuple[Point, ...]
    local_end: Point
    """The cell after the slot of its local derivative."""


@dataclass(frozen=True, eq=False)
class Layout:
    """A whole circuit, in cells from its own top left corner."""

    graph: Graph
    density: Density
    width: int
    height: int
    glyphs: dict[int, Glyph]
    """By node. A constant inside a gate has a glyph too, over its part of that gate."""
    wires: dict[tuple[int, int], Wire]
    """By (node, port)."""

    @cached_property
    def boxes(self) -> NDArray[np.int64]:
        """A row for each node: left, top, right, bottom, the last two exclusive."""
        glyphs = (self.glyphs[i] for i in range(len(self.glyphs)))
        return np.array(
            [(min(g.left, g.number_x), g.y, g.right, g.y + g.rows + 1) for g in glyphs], np.int64
        )

    @cached_property
    def runs(self) -> NDArray[np.int64]:
        """A row for each straight piece of wire: left, top, right, bottom, all inclusive."""
        reach: dict[Point, int] = {}
        upright = []
        for corners, _ in self.wires.values():
            for (x, y), (x2, y2) in pairwise(corners):
                if y == y2:  # every use of a value shares one run, as long as the farthest
                    reach[x, y] = max(x2, reach.get((x, y), x2))
                else:
                    upright.append((x, min(y, y2), x, max(y, y2)))
        level = [(x, y, x2, y) for (x, y), x2 in reach.items()]
        return np.array(level + upright, np.int64).reshape(-1, 4)


@lru_cache(maxsize=8)
def best_plan(graph: Graph) -> Plan:
    """One plan serves every size, so that resizing never rearranges the circuit."""
    candidates = list(plans(graph))
    if len(candidates) == 1:
        return candidates[0]

    def badness(plan: Plan) -> float:
        """Its cost, and what it loses in the smallest pane: a number, digits, or the whole view."""
        most_columns, most_rows = _SMALLEST_BOX
        for density, loss in _TRIALS:
            height = _rows(plan, density)[-1]
            if height <= most_rows and _Packing(plan, density).width <= most_columns:
                return plan.cost + loss
        wide = max(1, _Packing(plan, density).width / most_columns)
        return plan.cost + 60 * wide * max(1, height / most_rows) ** 2

    return min(candidates, key=badness)


@lru_cache(maxsize=32)
def fit(graph: Graph, width: int, height: int) -> Layout:
    """The richest layout that fits. Failing that, the richest that scrolls only sideways."""
    plan = best_plan(graph)
    if len(plan.stops) * 2 <= width * min(height, plan.lanes):
        for density in DENSITIES:
            if _rows(plan, density)[-1] <= height and _Packing(plan, density).width <= width:
                return lay_out(plan, density)
    for density in _SCROLLING:
        if _rows(plan, density)[-1] <= height:
            break
    else:
        narrow = (d for d in DENSITIES[-3:] if _Packing(plan, d).width <= width - 2)
        density = next(narrow, density) if len(plan.stops) < 500 else density
    return lay_out(plan, density)


@lru_cache(maxsize=8)
def lay_out(plan: Plan, density: Density) -> Layout:
    """`plan` in cells."""
    packing, rows = _Packing(plan, density), _rows(plan, density)
    nodes, names, shift = plan.graph.nodes, labels(plan.graph), packing.width
    glyphs: dict[int, Glyph] = {}
    for stop in plan.stops:
        g = packing.glyphs[stop.node]
        glyphs[stop.node] = Glyph(
            g.node, rows[stop.lane], g.left + shift, g.gate, g.name_x + shift, g.name,
            g.number_x + shift, g.rows, g.right + shift,
        )  # fmt: skip
    for constant, user in plan.inlined.items():
        host, name = glyphs[user], names[constant]
        x = host.left + (1 if nodes[user].operands[0] == constant else 2)
        glyphs[constant] = Glyph(constant, host.y, x, "", x, name, x, 0, x + len(name))
    wires = {}
    trunks: dict[int, list[Point]] = {}  # each value's corners so far, on the way to its later uses
    for node, lane, feeds in reversed(plan.stops):
        target = glyphs[node]
        x, y = target.name_x - 3, target.y
        trunks[node] = [(_end(target), y)]
        for port, side, arrival, onward, source in feeds:
            trunk = trunks[nodes[node].operands[port]]
            corners = trunk.copy()
            if arrival != onward:
                fork = packing.forks[node, port] + shift
                branch = corners if source == onward else trunk
                branch += [(fork, rows[source]), (fork, rows[arrival + onward - source])]
            if side == LEFT:
                corners.append((target.left, y))
                local_end = (target.left - 1, y)
            else:
                corners += [(x, rows[arrival]), (x, y)]
                local_end = (x, y - 1 if side == ABOVE else rows[lane + 1] - 1)
            wires[node, port] = Wire(tuple(corners), local_end)
    return Layout(plan.graph, density, packing.width, rows[-1], glyphs, wires)


def _end(glyph: Glyph) -> int:
    """The last column before the wire that leaves a node."""
    return glyph.name_x + cell_len(glyph.name) if glyph.name else glyph.name_x - 2


def _rows(plan: Plan, density: Density) -> list[int]:
    """The row of each lane's wire, and then the height. A lane without numbers is one row."""
    heights = [1 + density.spacer] * plan.lanes
    for lane in plan.numbered:
        heights[lane] += density.numbers
    heights[-1] -= density.spacer
    return [0, *accumulate(heights)]


class _Packing:
    """Columns, counted back from 0: from the loss on, everything goes as far right as it can."""

    def __init__(self, plan: Plan, density: Density) -> None:
        self.plan, self.density, self.names = plan, density, labels(plan.graph)
        self.glyphs: dict[int, Glyph] = {}
        self.forks: dict[tuple[int, int], int] = {}
        # The first column in use, for three strips a lane: its wire, its numbers, its spacer.
        self.edge = np.zeros(3 * plan.lanes, np.int64)
        for stop in plan.stops:
            self._place(stop)
        self.width = -min(min(g.left, g.number_x) for g in self.glyphs.values())

    def _place(self, stop: Stop) -> None:
        node, lane, feeds = stop
        density, edge, wire = self.density, self.edge, 3 * lane
        symbol, name = self._gate(node), self._name(node)
        rows = 0 if is_plain_constant(self.plan.graph.nodes[node]) else density.numbers
        reached = [lane, *(feed.lane for feed in feeds)]
        top, bottom = min(reached), max(reached)

        # Offsets from the column in which wires enter from above and below.
        left = 2 - len(symbol) if symbol else 2
        name_end = 3 + cell_len(name) if name else 1
        number = min(left, 1) if density.tight and bottom == lane else 1
        number_end = number + density.slot + 2 if rows else name_end
        gap = 1 if density.tight or density.local else 2
        x = int(edge[wire]) - name_end - gap * bool(edge[wire])
        if rows:
            x = min(x, int(edge[wire + 1]) - number_end)
        if top < bottom:
            x = self._upright(top, bottom, x)
        edge[wire] = x + left - 1
        if rows and bottom == lane:
            # With or without a wire from below, the pitch is the same, so that lanes line up.
            edge[wire + 1] = x + (number if density.tight else 0)
        self.glyphs[node] = Glyph(
            node, lane, x + left, symbol, x + 3, name,
            x + (number if rows else left), rows, x + max(name_end, number_end),
        )  # fmt: skip
        for feed in feeds if density.local else ():
            if feed.side == LEFT:
                edge[wire] -= density.local + 1
            else:
                edge[wire + (-1 if feed.side == ABOVE else 2)] = x - density.local - 1
        for feed in feeds:
            if feed.lane != feed.onward:
                self.forks[node, feed.port] = self._upright(*sorted((feed.lane, feed.onward)), x)

    def _upright(self, top: int, bottom: int, limit: int) -> int:
        """Take a column, at most `limit`, for a wire between two lanes."""
        strips = self.edge[3 * top : 3 * bottom + 1]
        x = min(limit, int(strips.min()) - 1)
        strips[:] = x
        strips[::3] = x - 1  # a piece of wire shows between any two junctions or crossings
        return x

    def _gate(self, index: int) -> str:
        node = self.plan.graph.nodes[index]
        if not node.operands:
            return ""
        text = gate(node)
        if node.operands[0] in self.plan.inlined:
            text = self.names[node.operands[0]] + text
        elif node.operands[-1] in self.plan.inlined:
            text += self.names[node.operands[-1]]
        return text if text == node.op else f"({text})"

    def _name(self, index: int) -> str:
        name, node = self.names[index], self.plan.graph.nodes[index]
        if not node.name and node.operands and self.density.tight and not name.isidentifier():
            return ""
        most = max(8, 3 * self.density.slot - 9)
        if cell_len(name) <= most or is_plain_constant(node):
            return name
        # Long names tend to differ at the end: hidden_weight_1, hidden_weight_2.
        return shorten(name, most - cell_len(name[-2:])) + name[-2:]
