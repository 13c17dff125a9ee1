"""The cell of every gate, name, number and wire, at the richest density that fits a box."""

from __future__ import annotations

from functools import cached_property, lru_cache
from itertools import pairwise
from typing import NamedTuple, TypeAlias

import numpy as np
from msgspec import Struct
from msgspec.structs import astuple
from numpy.typing import NDArray

from backprop_tui.autodiff.graph import Graph
from backprop_tui.explain.spelling import labels
from backprop_tui.views.circuit.faces import Look
from backprop_tui.views.circuit.lanes import Plan, choose_plan, first_port, takes_many
from backprop_tui.views.circuit.packing import Density, Glyph, Packing, lane_rows
from backprop_tui.views.circuit.search import ABOVE, LEFT, SMALLEST_PANE

Point: TypeAlias = tuple[int, int]


DENSITIES = (
    Density(2, 1, 9, 9), Density(2, 1, 9, 7), Density(2, 1, 9, 6),
    Density(2, 1, 9), Density(2, 1, 7), Density(2, 0, 9), Density(2, 0, 7),
    Density(2, 1, 6), Density(2, 0, 6), Density(2, 1, 5), Density(2, 0, 5),
    Density(1, 0, 9), Density(1, 0, 7), Density(1, 0, 6), Density(1, 0, 5),
)  # fmt: skip
_SCROLLING = (Density(2, 1, 7), Density(2, 0, 7), Density(1, 0, 7))
_TRIALS = (
    (Density(2, 0, 7), 0),
    (Density(1, 0, 7), 10),
    (Density(1, 0, 6), 20),
    (DENSITIES[-1], 30),
)
"""Densities, and how bad it is to need each."""
_SCROLL_LOSS = 150

_NUMBERS = Look(4, 4, 8), Look(3, 3, 6), Look(2, 3, 6), Look(1, 3, 6)
_SCALED, _SMALL = Look(1, 1, 5, "below"), Look(1, 1, 3, "below")
_BARE = Look(1, 1, 5, "below", scale=False)
_LOW = tuple(look._replace(low=True) for look in (_SCALED, _SMALL, _BARE))
_LEAST = Look(1, 0, 4, scale=False, low=True), Look(1, 0, 3, "before", scale=False, low=True)
ARRAY_DENSITIES = tuple(
    Density(numbers, spacer, slot, 0, look)
    for numbers, spacer, slot, look in (
        (2, 1, 7, _NUMBERS[0]), (2, 0, 7, _NUMBERS[0]), (1, 1, 7, _NUMBERS[0]),
        (1, 0, 6, _NUMBERS[0]), (1, 0, 6, _NUMBERS[1]), (1, 0, 6, _NUMBERS[2]),
        (2, 1, 7, _NUMBERS[3]), (2, 0, 6, _NUMBERS[3]), (2, 1, 6, _SCALED), (2, 0, 6, _SCALED),
        (1, 0, 6, _NUMBERS[3]), (2, 0, 6, _LOW[0]), (2, 0, 5, _LOW[1]), (1, 0, 6, _SCALED),
        (1, 0, 6, _LOW[0]), (1, 0, 5, _SMALL), (1, 0, 5, _LOW[1]),
        (1, 0, 5, _BARE), (1, 0, 5, _LOW[2]), (1, 0, 5, _LEAST[0]), (1, 0, 5, _LEAST[1]),
    )
)  # fmt: skip
"""Values beside gradients are given up first, then numbers for pictures, and then their scale."""
_ARRAYS_SCROLLING = (
    Density(2, 1, 5, 0, _SMALL), Density(2, 0, 5, 0, _LOW[1]), Density(1, 0, 5, 0, _LOW[1]),
    Density(1, 0, 5, 0, _LEAST[0]),
)  # fmt: skip
_ARRAY_TRIALS = (
    (Density(1, 0, 6, 0, _NUMBERS[1]), 0), (Density(1, 0, 5, 0, _LOW[1]), 15),
    (Density(1, 0, 5, 0, _LOW[2]), 30), (ARRAY_DENSITIES[-2], 45), (ARRAY_DENSITIES[-1], 60),
)  # fmt: skip


class Wire(NamedTuple):
    """One edge: its corners, from the cell after the operand's name to the port of the gate."""

    corners: tuple[Point, ...]
    local_end: Point | None
    """The cell after the slot of its local derivative, if it has one."""


class Layout(Struct, frozen=True, eq=False, dict=True):
    """A whole circuit, in cells from its own top left corner."""

    graph: Graph
    density: Density
    width: int
    height: int
    glyphs: dict[int, Glyph]
    """By node. A constant inside a gate has a glyph too, over its part of that gate."""
    wires: dict[tuple[int, int], Wire]
    """By (node, port)."""
    inlined: frozenset[int]
    """The constants that are written inside gates."""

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

    @cached_property
    def joins(self) -> list[tuple[int, int, bool]]:
        """Where a wire joins the upright into a gate of many, and whether it also goes on."""
        many = (w for (i, _), w in self.wires.items() if takes_many(self.graph.nodes[i]))
        places = {w.corners[-2] for w in many if w.corners[-2][0] == w.corners[-1][0]}
        level = self.runs[self.runs[:, 1] == self.runs[:, 3]] if places else self.runs[:0]
        return [
            (x, y, bool(((level[:, 1] == y) & (level[:, 0] < x) & (level[:, 2] > x)).any()))
            for x, y in places
        ]


@lru_cache(maxsize=8)
def best_plan(graph: Graph) -> Plan:
    """One plan serves every size, so that resizing never rearranges the circuit."""
    return choose_plan(graph, _loss, acceptable=_SCROLL_LOSS)


def _loss(plan: Plan) -> float:
    """What `plan` gives up in the smallest pane: a number, digits, a row, or being seen whole."""
    columns, rows = SMALLEST_PANE
    trials = _ARRAY_TRIALS if plan.arrays else _TRIALS
    least = trials[-1][0]
    # A pane may borrow one row from those below it.
    wide, tall = Packing(plan, least).width / columns, lane_rows(plan, least)[-1] / (rows + 1)
    for density, loss in trials if wide < 1.25 else ():  # no other is so much narrower
        if lane_rows(plan, density)[-1] <= rows and Packing(plan, density).width <= columns:
            return loss
    return _SCROLL_LOSS * max(1, wide) * max(1, tall) ** 2


@lru_cache(maxsize=8)
def fit(graph: Graph, width: int, height: int) -> Layout:
    """The richest layout that fits. Failing that, the richest that scrolls only sideways."""
    plan = best_plan(graph)
    densities = ARRAY_DENSITIES if plan.arrays else DENSITIES
    if len(plan.stops) * 2 <= width * min(height, plan.lanes):
        for density in densities:
            if lane_rows(plan, density)[-1] <= height and Packing(plan, density).width <= width:
                return lay_out(plan, density, Packing(plan, density, True).width <= width)
    for density in _ARRAYS_SCROLLING if plan.arrays else _SCROLLING:
        if lane_rows(plan, density)[-1] <= height:
            break
    else:
        narrow = (d for d in densities[-3:] if Packing(plan, d).width <= width - 2)
        density = next(narrow, density) if len(plan.stops) < 500 else density
    return lay_out(plan, density)


@lru_cache(maxsize=8)
def lay_out(plan: Plan, density: Density, aligned: bool = False) -> Layout:
    """`plan` in cells."""
    packing, rows = Packing(plan, density, aligned), lane_rows(plan, density)
    nodes, names, shift = plan.graph.nodes, labels(plan.graph), packing.width
    glyphs: dict[int, Glyph] = {}
    for stop in plan.stops:
        g = packing.glyphs[stop.node]
        glyphs[stop.node] = Glyph(
            g.node, rows[stop.lane], g.left + shift, g.gate, g.name_x + shift, g.name,
            g.number_x + shift, g.rows, g.right + shift, g.port_x + shift, g.shape, g.on_wire,
        )  # fmt: skip
    for constant, user in plan.inlined.items():
        host, name = glyphs[user], names[constant]
        x = host.left + (1 if nodes[user].operands[0] == constant else 2)
        glyphs[constant] = Glyph(constant, host.y, x, "", x, name, x, 0, x + len(name), x)
    wires = {}
    trunks: dict[int, list[Point]] = {}  # each value's corners so far, on the way to its later uses
    for node, lane, feeds in reversed(plan.stops):
        target = glyphs[node]
        x, y = target.port_x, target.y
        trunks[node] = [(target.wire_x, y)]
        for port, side, arrival, onward, source in map(astuple, feeds):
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
            wires[node, port] = Wire(tuple(corners), None if takes_many(nodes[node]) else local_end)
        for port in range(len(nodes[node].operands)):
            if (first := first_port(plan.graph, nodes[node], port)) != port:
                wires[node, port] = wires[node, first]
    inlined = frozenset(plan.inlined)
    return Layout(plan.graph, density, packing.width, rows[-1], glyphs, wires, inlined)
