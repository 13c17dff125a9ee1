"""A circuit on a canvas. What never changes is painted once; a repaint adds numbers and marks."""

import re
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from backprop_tui.autodiff.graph import Graph, Node, Value
from backprop_tui.autodiff.operations import is_truth
from backprop_tui.explain.folding import BOX
from backprop_tui.text import shape_text, squeeze
from backprop_tui.views.canvas import Box, Canvas
from backprop_tui.views.circuit.faces import draw_face, face_of
from backprop_tui.views.circuit.layout import Layout
from backprop_tui.views.circuit.marks import Marks
from backprop_tui.views.circuit.packing import Glyph
from backprop_tui.views.circuit.viewport import View, nodes_in, view_of
from backprop_tui.views.circuit.wiring import draw_wires, embolden
from backprop_tui.views.glyphs import cell_len
from backprop_tui.views.palette import BOLD, Ink, Palette, signed

PARAMETER_MARK = "◆"
_FULL_COLOR = Palette()


class _Backdrop(NamedTuple):
    """The wires, gates and names in a window, and what is left to fill in."""

    canvas: Canvas
    numbered: list[Glyph]
    edges: list[tuple[int, int]]
    """Those with a slot in view for their local derivative."""


def draw_circuit(
    graph: Graph, marks: Marks, width: int, height: int, palette: Palette = _FULL_COLOR
) -> Canvas:
    """`graph` as a circuit, centered in a canvas of that size, or scrolled if it cannot fit."""
    view = view_of(graph, marks, width, height)
    layout, window = view.layout, view.window
    backdrop = _backdrop(layout, window, marks.parameters)
    circuit = backdrop.canvas.copy()
    for glyph in backdrop.numbered:
        if graph.nodes[glyph.node].shape:
            _write_array(circuit, view, glyph, marks, palette)
        else:
            _write_numbers(circuit, view, glyph, marks)
    for edge in backdrop.edges:
        _write_local(circuit, view, edge, marks)
    _highlight(circuit, view, marks)
    for node in marks.judged.keys() - layout.inlined:
        glyph, right = layout.glyphs[node], marks.judged[node]
        sign, ink = ("✓", Ink.GOOD) if right else ("✗", Ink.BAD)
        _put_whole(circuit, glyph.end - window.x, glyph.y - window.y, sign, ink + BOLD)
    canvas = Canvas(width, height)
    canvas.paste(circuit, view.x, view.y)
    _point_beyond(canvas, view)
    return canvas


@lru_cache(maxsize=8)
def _backdrop(layout: Layout, window: Box, parameters: frozenset[int]) -> _Backdrop:
    canvas = draw_wires(layout, window)
    glyphs = [
        layout.glyphs[node] for node in nodes_in(layout, window) if node not in layout.inlined
    ]
    for glyph in glyphs:
        x, y = glyph.name_x - window.x, glyph.y - window.y
        node = layout.graph.nodes[glyph.node]
        paper = Ink.PANEL if node.op == BOX else None
        _put_whole(canvas, glyph.left - window.x, y, glyph.gate, Ink.TEXT, paper)
        if glyph.shape:
            _put_whole(canvas, glyph.end - len(glyph.shape) - window.x, y, glyph.shape, Ink.DIM)
        if glyph.node in parameters:
            _put_whole(canvas, x - 1, y, PARAMETER_MARK + glyph.name, Ink.PARAMETER + BOLD)
        elif node.name or glyph.node == layout.graph.output:
            _put_whole(canvas, x, y, glyph.name, Ink.STRONG)
        else:
            _put_whole(canvas, x, y, glyph.name, Ink.DIM if node.operands else Ink.TEXT)
    if window.x:
        _name_arrivals(canvas, layout, window, parameters)
    # A number cut by the edge would read as another number. None is shown without its name.
    numbered = [
        g
        for g in glyphs
        if (g.rows or g.on_wire)
        and g.y >= window.y
        and 0 <= g.number_x - window.x <= window.width - _slot(layout, g) - 2
    ]
    return _Backdrop(canvas, numbered, list(layout.wires) if layout.density.local else [])


def _name_arrivals(canvas: Canvas, layout: Layout, window: Box, parameters: frozenset[int]) -> None:
    """The wire of an array that has scrolled away to the left starts with its name."""
    nodes = layout.graph.nodes
    for (node, port), wire in layout.wires.items():
        source = layout.glyphs[nodes[node].operands[port]]
        start = source.number_x if source.on_wire else source.name_x
        if not (nodes[source.node].shape and source.name and start < window.x):
            continue
        trained = source.node in parameters
        name = PARAMETER_MARK * trained + source.name + " "
        for (_, y), (end, _) in pairwise(wire.corners):
            if end >= window.x:
                line = canvas.line(y - window.y) if window.contains(window.x, y) else ""
                if re.match(f"[ ─]{{{cell_len(name)}}}[ ─]*─", line) and end > window.x + len(name):
                    canvas.put(0, y - window.y, name, Ink.PARAMETER if trained else Ink.DIM)
                break


def _slot(layout: Layout, glyph: Glyph) -> int:
    if shape := layout.graph.nodes[glyph.node].shape:
        face = face_of(shape, layout.density.look, glyph.on_wire)
        return max(face.width, len(shape_text(shape))) if face.shape == "below" else face.width
    return layout.density.slot


def _put_whole(
    canvas: Canvas, x: int, y: int, name: str, ink: int, paper: int | None = None
) -> None:
    """All of a name or gate, or none, since `w12` cut short is another name."""
    if 0 <= x <= canvas.width - cell_len(name):
        canvas.put(x, y, name, ink, paper)


@lru_cache(maxsize=4)
def _differentiable(graph: Graph) -> set[int]:
    """The nodes that can have a gradient: not constants, nor conditions."""
    varying = graph.dependents(i for i, n in enumerate(graph.nodes) if n.op in ("input", BOX))
    return {i for i in varying if not _is_truth(graph.nodes[i])} | {graph.output}


def _is_truth(node: Node) -> bool:
    return node.op != BOX and is_truth(node)


def _write_array(canvas: Canvas, view: View, glyph: Glyph, marks: Marks, palette: Palette) -> None:
    graph, density = view.layout.graph, view.layout.density
    shape = graph.nodes[glyph.node].shape
    face = face_of(shape, density.look, glyph.on_wire)
    x, y = glyph.number_x - view.window.x, glyph.y - view.window.y
    both = density.numbers == 2 and not glyph.on_wire
    y += not glyph.on_wire
    if face.shape == "below":
        canvas.put(x + 1, y, shape_text(shape), Ink.DIM)
        y += 1

    def show(values: Value | None, y: int, gradient: bool, missing: str, ink: int) -> None:
        if values is not None:
            whole = np.broadcast_to(values, shape)
            canvas.paste(draw_face(whole, face, density.look, gradient, palette), x + 1, y)
            return
        before = shape_text(shape) if face.shape == "before" else ""
        canvas.write(x + 1, y, [(before, Ink.DIM), (f" {missing}", ink)])

    if marks.gradient and glyph.node in _differentiable(graph) and marks.reaches(glyph.node):
        state, row = marks.gradient(glyph.node), y + face.height * both
        total, more = state or (None, False)
        show(total, row, True, *(("?", Ink.ACTIVE + BOLD) if state else ("·", Ink.FAINT)))
        canvas.put(x, row, marks.sign, Ink.TEXT if state else Ink.FAINT)
        if more:
            canvas.put(x + 1 + face.width, row, "+", Ink.ACTIVE)
        if not both:
            return
    show(marks.value(glyph.node), y, False, "·", Ink.FAINT)


def _write_numbers(canvas: Canvas, view: View, glyph: Glyph, marks: Marks) -> None:
    graph, slot = view.layout.graph, view.layout.density.slot
    x, y = glyph.number_x - view.window.x, glyph.y - view.window.y
    if marks.gradient and glyph.node in _differentiable(graph) and marks.reaches(glyph.node):
        text, ink = _gradient(marks.gradient(glyph.node), slot)
        canvas.put(x, y + glyph.rows, marks.sign + text, ink)
        if glyph.rows == 1:
            return
    value = marks.value(glyph.node)
    if value is None:
        canvas.put(x + 2, y + 1, "·", Ink.FAINT)
    elif _is_truth(graph.nodes[glyph.node]):
        canvas.put(x + 2, y + 1, "true" if value else "false")
    else:
        canvas.put(x + 1, y + 1, _aligned(value, slot), Ink.TEXT if value - value == 0 else Ink.BAD)


def _gradient(state: tuple[float | None, bool] | None, slot: int) -> tuple[str, int]:
    if state is None:
        return " ·", Ink.FAINT
    total, more = state
    if total is None:
        return " ?" + "+" * more, Ink.ACTIVE + BOLD
    return _aligned(total, slot) + "+" * more, signed(total)


def _aligned(value: float, slot: int) -> str:
    """Digits start in one column, with or without a minus, unless they need its cell."""
    text = squeeze(value, slot)
    return text if text[0] == "-" or len(text) == slot else " " + text


def _write_local(canvas: Canvas, view: View, edge: tuple[int, int], marks: Marks) -> None:
    end = view.layout.wires[edge].local_end
    if end and marks.local and (local := marks.local(*edge)) is not None:
        text = "×" + squeeze(local, view.layout.density.local - 1)
        x, y = end
        ink = Ink.ACTIVE + BOLD if edge == marks.active_edge else Ink.DIM
        canvas.put(x - len(text) - view.window.x, y - view.window.y, text, ink)


def _highlight(canvas: Canvas, view: View, marks: Marks) -> None:
    layout, window = view.layout, view.window
    edges = [marks.active_edge] if marks.active_edge else []
    if marks.active_node is not None and not edges:
        ports = range(len(layout.graph.nodes[marks.active_node].operands))
        edges = [(marks.active_node, port) for port in ports]
    wires = [layout.wires[edge] for edge in edges if edge in layout.wires]
    embolden(canvas, window, wires, marks.backward and marks.active_edge is not None)
    for node, _ in edges:
        glyph = layout.glyphs[node]
        _put_whole(canvas, glyph.left - window.x, glyph.y - window.y, glyph.gate, Ink.ACTIVE + BOLD)
    if marks.active_node is not None:
        glyph = layout.glyphs[marks.active_node]
        canvas.ink[_heading(glyph, window, marks)] = Ink.ACTIVE + BOLD
    if marks.selected is not None:
        # The one paper that still shows without color, as reverse video.
        cells = _heading(layout.glyphs[marks.selected], window, marks)
        canvas.ink[cells], canvas.paper[cells] = Ink.PAPER + BOLD, Ink.ACTIVE


def _heading(glyph: Glyph, window: Box, marks: Marks) -> tuple[slice, slice]:
    """The rows and columns of a node's gate and name."""
    start = glyph.left if glyph.gate else glyph.name_x - (glyph.node in marks.parameters)
    y = glyph.y - window.y
    columns = slice(max(start - window.x, 0), max(glyph.end - window.x, 0))
    return slice(max(y, 0), max(y + 1, 0)), columns


def _point_beyond(canvas: Canvas, view: View) -> None:
    """In the margins, an arrow for each direction in which there is more."""
    layout, window = view.layout, view.window
    middle, right = (canvas.height - 1) // 2, canvas.width - 1
    if window.x > 0:
        canvas.put(0, middle, "«", Ink.ACTIVE + BOLD)
    if window.x + window.width < layout.width:
        canvas.put(right, middle, "»", Ink.ACTIVE + BOLD)
    if window.y > 0:
        canvas.put(right, 0, "↑", Ink.ACTIVE + BOLD)
    if window.y + window.height < layout.height:
        canvas.put(right, canvas.height - 1, "↓", Ink.ACTIVE + BOLD)
