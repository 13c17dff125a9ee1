"""How much room each node takes at a density, and so its row and column."""

from __future__ import annotations

from itertools import accumulate, groupby
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from backprop_tui.autodiff.graph import Shape
from backprop_tui.explain.spelling import Labelled, gate, labels
from backprop_tui.text import shape_text
from backprop_tui.views.canvas import shorten
from backprop_tui.views.circuit.faces import Look, face_of
from backprop_tui.views.circuit.lanes import Plan, is_plain_constant, takes_many
from backprop_tui.views.circuit.search import ABOVE, LEFT, Stop
from backprop_tui.views.glyphs import cell_len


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
    look: Look = Look(1, 0, 5, "before", scale=False)

    @property
    def tight(self) -> bool:
        """Whether numbers slide under gates, and labels that only repeat the drawing go."""
        return self.slot < 7


class Glyph(Struct, frozen=True, gc=False):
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
    port_x: int
    """The column in which wires enter from above and below."""
    shape: str = ""
    """What follows the name of an array."""
    on_wire: bool = False
    """Whether its picture follows that, from `number_x` to `right`."""

    @property
    def end(self) -> int:
        """The column after its name and shape; one after its gate, if it has neither."""
        heading = (
            f"{self.name} {self.shape}" if self.name and self.shape else self.name + self.shape
        )
        return self.name_x + cell_len(heading) if heading else self.name_x - 1

    @property
    def wire_x(self) -> int:
        """The last column before the wire that leaves it."""
        return self.right - 1 if self.on_wire else self.end - (not (self.name or self.shape))


def _room(shape: Shape, density: Density) -> tuple[int, int, str]:
    """The columns and rows under the name of an array, and what follows that name."""
    face = face_of(shape, density.look)
    rows, text = face.height * density.numbers, shape_text(shape)
    if face.shape == "below":
        return max(face.width, len(text)), rows + 1, ""
    return face.width, rows, text if face.shape == "beside" else ""


def lane_rows(plan: Plan, density: Density) -> list[int]:
    """The row of each lane's wire, and then the height. A lane without numbers is one row."""
    heights = [1 + density.spacer] * plan.lanes
    for lane in plan.numbered:
        heights[lane] += density.numbers
    for lane, shape in plan.arrays:
        if not (density.look.low and lane in plan.input_lanes):
            heights[lane] = max(heights[lane], 1 + density.spacer + _room(shape, density)[1])
    heights[-1] -= density.spacer
    return [0, *accumulate(heights)]


class Packing:
    """Columns, counted back from 0: from the loss on, everything goes as far right as it can."""

    def __init__(self, plan: Plan, density: Density, aligned: bool = False) -> None:
        self.plan, self.density, self.names = plan, density, labels(plan.graph)
        self.glyphs: dict[int, Glyph] = {}
        self.forks: dict[tuple[int, int], int] = {}
        # The first column in use, for three strips a lane: its wire, its numbers, its spacer.
        self.edge = np.zeros(3 * plan.lanes, np.int64)
        for _, group in groupby(plan.stops, key=lambda stop: plan.distance[stop.node]):
            stops = list(group)
            for stop, limit in zip(stops, self._columns(stops, aligned), strict=True):
                self._place(stop, limit)
        self.width = -min(min(g.left, g.number_x) for g in self.glyphs.values())

    def _columns(self, stops: list[Stop], aligned: bool) -> list[int]:
        """Limits for nodes equally far from the loss, such that those nearly in line will be."""
        if not aligned or len(stops) == 1:
            return [0] * len(stops)
        before, near = self.edge.copy(), max(5, 2 * self.density.local)
        columns = [self._place(stop, 0) for stop in stops]
        self.edge = before
        return [min(other for other in columns if other >= x - near) for x in columns]

    def _place(self, stop: Stop, limit: int) -> int:
        """Give a node a column, at most `limit`, and return it."""
        node, lane, feeds = stop
        nodes, density, edge, wire = self.plan.graph.nodes, self.density, self.edge, 3 * lane
        symbol, name = self._gate(node), self._name(node)
        rows = 0 if is_plain_constant(nodes[node]) else density.numbers
        slot, shape = density.slot, ""
        if on_wire := bool(rows) and density.look.low and lane in self.plan.input_lanes:
            rows, shape = 0, shape_text(nodes[node].shape)
        elif rows and nodes[node].shape:
            slot, rows, shape = _room(nodes[node].shape, density)
        reached = [lane, *(feed.lane for feed in feeds)]
        top, bottom = min(reached), max(reached)

        # Offsets from the column in which wires enter from above and below.
        left = 2 - len(symbol) if symbol else 2
        name_x = 3
        if self.plan.arrays and symbol:  # wires enter at its start, and pictures go under it
            left, name_x = -1, cell_len(symbol)
        name_end = name_x + cell_len(name) if name else name_x - 2
        name_end += len(shape) + (1 if name else 2) if shape else 0
        number = min(left, 1) if density.tight and bottom == lane else 1
        if on_wire:
            number = name_end + 1
            name_end = number + face_of(nodes[node].shape, density.look, True).width + 2
        number_end = number + slot + 2 if rows else name_end
        gap = 1 if density.tight or density.local else 2
        x = min(limit, edge.item(wire) - name_end - gap * bool(edge.item(wire)))
        if rows:
            x = min(x, edge.item(wire + 1) - number_end)
        if top < bottom:
            x = self._upright(top, bottom, x)
        edge[wire] = x + left - 1
        if rows and bottom == lane:
            edge[wire + 1] = x + number
        self.glyphs[node] = Glyph(
            node, lane, x + left, symbol, x + name_x, name,
            x + (number if rows or on_wire else left), rows, x + max(name_end, number_end),
            x, shape, on_wire,
        )  # fmt: skip
        for feed in feeds if density.local and not takes_many(nodes[node]) else ():
            if feed.side == LEFT:
                edge[wire] -= density.local + 1
            else:
                edge[wire + (-1 if feed.side == ABOVE else 2)] = x - density.local - 1
        for feed in feeds:
            if feed.lane != feed.onward:
                top, bottom = sorted((feed.lane, feed.onward))
                self.forks[node, feed.port] = self._upright(top, bottom, x)
        return x

    def _upright(self, top: int, bottom: int, limit: int) -> int:
        """Take a column, at most `limit`, for a wire between two lanes."""
        strips = self.edge[3 * top : 3 * bottom + 1]
        x = min(limit, strips.item(strips.argmin()) - 1)
        strips[:] = x
        strips[::3] = x - 1  # a piece of wire shows between any two junctions or crossings
        return x

    def _gate(self, index: int) -> str:
        graph = self.plan.graph
        node = graph.nodes[index]
        if isinstance(graph, Labelled) and index in graph.titles:
            return f"[{self._title(graph.titles[index])}]"
        if not node.operands:
            return ""
        text = gate(node)
        if node.operands[0] in self.plan.inlined:
            text = self.names[node.operands[0]] + text
        elif node.operands[-1] in self.plan.inlined:
            text += self.names[node.operands[-1]]
        worded = text == node.op or (text.isascii() and text.isalpha() and node.op != "where")
        return text if worded else f"({text})"

    def _title(self, title: str) -> str:
        most = 5 * self.density.slot - 13 if title.isidentifier() else 24
        return title if cell_len(title) <= most else shorten(title, most - 7) + title[-7:]

    def _name(self, index: int) -> str:
        name, node = self.names[index], self.plan.graph.nodes[index]
        if node.op == "array" and not node.name and not is_plain_constant(node):
            return "[…]"
        idle = not name.isidentifier() or (node.shape and self.density.slot < 6)
        if not node.name and node.operands and self.density.tight and idle:
            return ""
        most = max(12 if self.plan.arrays else 8, 3 * self.density.slot - 9)
        if cell_len(name) <= most or is_plain_constant(node):
            return name
        # Long names tend to differ at the end: hidden_weight_1, hidden_weight_2.
        return shorten(name, most - cell_len(name[-2:])) + name[-2:]
