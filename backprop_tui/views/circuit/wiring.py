"""Wires as box-drawing characters.

A junction is a T, or a `┼` on the way into a gate of many operands. Where two wires cross,
the upright one passes over: `─│─`.
"""

import itertools
from collections.abc import Iterable, Iterator

import numpy as np

from backprop_tui.views.canvas import Box, Canvas
from backprop_tui.views.circuit.layout import Layout, Wire
from backprop_tui.views.palette import Ink

_N, _E, _S, _W = 1, 2, 4, 8
# Indexed by the sum of a cell's arms. A lone arm lies under a gate, or in the gap after a name.
_LIGHT = "   ╰ │╭├ ╯─┴╮┤┬┼"
_HEAVY = {
    ("─", _E | _W): "━", ("│", _N | _S): "┃",
    ("╰", _N | _E): "┗", ("╭", _S | _E): "┏", ("╯", _N | _W): "┛", ("╮", _S | _W): "┓",
    ("┬", _E | _W): "┯", ("┬", _S | _W): "┱", ("┬", _S | _E | _W): "┳",
    ("┴", _E | _W): "┷", ("┴", _N | _W): "┹", ("┴", _N | _E | _W): "┻",
    ("┤", _N | _S): "┨", ("┤", _N | _W): "┩", ("┤", _S | _W): "┪", ("┤", _N | _S | _W): "┫",
    ("┼", _N | _S): "╂", ("┼", _N | _W): "╃", ("┼", _S | _W): "╅", ("┼", _N | _S | _W): "╉",
    ("┼", _E | _W): "┿", ("┼", _N | _E | _W): "╇", ("┼", _S | _E | _W): "╈",
    ("┼", _N | _S | _E | _W): "╋",
}  # fmt: skip
_ARROWS = {_N: "▴", _E: "▸", _S: "▾", _W: "◂"}
_OPPOSITE = {_N: _S, _E: _W, _S: _N, _W: _E}


def draw_wires(layout: Layout, window: Box) -> Canvas:
    """The wires of the part of `layout` that is in `window`."""
    canvas = Canvas(window.width, window.height)
    runs = layout.runs - (window.x, window.y, window.x, window.y)
    seen = (runs[:, :2] < (window.width, window.height)) & (runs[:, 2:] >= 0)
    arms = np.zeros((window.height, window.width), np.uint8)
    for left, top, right, bottom in runs[seen.all(axis=1)].tolist():
        if top == bottom:
            arms[top, max(left, 0) : right] |= _E
            arms[top, max(left + 1, 0) : right + 1] |= _W
        else:  # these come after all the level runs, and so pass over them
            arms[max(top + 1, 0) : bottom, left] = _N | _S
            if top >= 0:
                arms[top, left] |= _S
            if bottom < window.height:
                arms[bottom, left] |= _N
    for x, y, goes_on in layout.joins:
        if window.contains(x, y):
            arms[y - window.y, x - window.x] |= _W | _E * goes_on
    canvas.ink[arms > 0] = Ink.FAINT
    return canvas.fill(_LIGHT, arms)


def embolden(canvas: Canvas, window: Box, wires: Iterable[Wire], backward: bool) -> None:
    """Make `wires` heavy, each with an arrowhead as near its destination as is in view."""
    heavy: dict[tuple[int, int], int] = {}
    arrows = {}
    for wire in wires:
        straight = []
        for x, y, heading, arms in _cells(wire, window):
            heavy[x, y] = heavy.get((x, y), 0) | arms
            if chr(canvas.chars[y, x]) == ("─" if heading in (_E, _W) else "│"):
                straight.append((x, y, heading))
        if straight:
            x, y, heading = straight[0 if backward else -1]
            arrows[x, y] = _ARROWS[_OPPOSITE[heading] if backward else heading]
    for (x, y), arms in heavy.items():
        if char := arrows.get((x, y)) or _HEAVY.get((chr(canvas.chars[y, x]), arms)):
            canvas.chars[y, x], canvas.ink[y, x] = ord(char), Ink.ACTIVE


def _cells(wire: Wire, window: Box) -> Iterator[tuple[int, int, int, int]]:
    """The visible cells of `wire`, in order: column, row, heading, and the arms that it uses."""
    corners = [(x - window.x, y - window.y) for x, y in wire.corners]
    for (x, y), (x2, y2) in itertools.pairwise(corners):
        if y == y2 and 0 <= y < window.height:
            heading = _E
            cells = [(i, y) for i in range(max(x, 0), min(x2 + 1, window.width))]
        elif x == x2 and 0 <= x < window.width:
            heading = _S if y < y2 else _N
            rows = range(max(min(y, y2), 0), min(max(y, y2) + 1, window.height))
            cells = [(x, i) for i in (rows if y < y2 else reversed(rows))]
        else:
            continue
        for cell in cells:
            ahead = 0 if cell == (x2, y2) else heading
            yield *cell, heading, ahead | (0 if cell == (x, y) else _OPPOSITE[heading])
