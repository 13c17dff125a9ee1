"""The graph, laid out as the circuit is: a gate for each operation, with its numbers under it."""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.patches import FancyBboxPatch

from backprop_tui.autodiff.graph import Graph, Value
from backprop_tui.autodiff.operations import is_truth
from backprop_tui.errors import InputError
from backprop_tui.explain.folding import BOX
from backprop_tui.figures.style import color, words
from backprop_tui.text import squeeze
from backprop_tui.views.circuit import Marks
from backprop_tui.views.circuit.faces import Look, face_of
from backprop_tui.views.circuit.layout import Layout, best_plan, lay_out
from backprop_tui.views.circuit.packing import Density, Glyph
from backprop_tui.views.glyphs import cell_len
from backprop_tui.views.matrix import entry_text
from backprop_tui.views.palette import Ink, Palette, signed
from backprop_tui.views.shading import largest, sampled

MOST_NODES = 300
_SIZE = 10
_CELL = 0.602 * _SIZE / 72, 1.45 * _SIZE / 72
"""A cell's width and height in inches. The width is a letter's in DejaVu Sans Mono."""
_FONT = {"family": ["DejaVu Sans Mono", "DejaVu Sans", "monospace"], "size": _SIZE, "va": "center"}
_ROOMY = 170
"""The most columns at which the wires still carry their local slopes."""
_MARGIN = 2
_PIXELS = 64


def _layout(graph: Graph, marks: Marks) -> Layout:
    if len(graph.nodes) > MOST_NODES:
        raise InputError(
            f"a figure of the graph has at most {MOST_NODES} nodes, and this has "
            f"{len(graph.nodes):,}. Export it for Graphviz instead."
        )
    plan = best_plan(graph)
    density = Density(2 if marks.gradient else 1, 1, 7, 0, Look(4, 4, 8))
    with_slopes = lay_out(plan, density._replace(local=7), True)
    roomy = marks.local and not plan.arrays and with_slopes.width <= _ROOMY
    return with_slopes if roomy else lay_out(plan, density, True)


def _sign(glyph: Glyph) -> tuple[str, float]:
    """A gate without the brackets that its outline replaces, and the room that this needs."""
    bracketed = glyph.gate[:1] + glyph.gate[-1:] in ("()", "[]")
    return (glyph.gate[1:-1], -0.1) if bracketed else (glyph.gate, 0.25)


class _Painter:
    """It draws in the circuit's cells. Column x runs from x to x + 1; row y is centered on y."""

    def __init__(self, layout: Layout, marks: Marks, title: str, palette: Palette) -> None:
        self.layout, self.marks, self.nodes = layout, marks, layout.graph.nodes
        self.color: Callable[[int], str] = lambda ink: color(palette, ink)
        spare = max(0, cell_len(title) - layout.width) / 2 + _MARGIN
        left, right, top = -spare, layout.width + spare, -3.2 if title else -1.5
        size = (right - left) * _CELL[0], (layout.height + 0.3 - top) * _CELL[1]
        self.figure = Figure(figsize=size)
        self.axes = self.figure.add_axes((0, 0, 1, 1), frameon=False, xticks=[], yticks=[])
        self.axes.set(xlim=(left, right), ylim=(layout.height + 0.3, top))
        self.axes.text(left + _MARGIN, top + 1, title, size=_SIZE + 0.5, va="center")
        key = ["◆ trained"] if marks.parameters else []
        key += ["∂ gradient of the result"] if marks.gradient and marks.sign == "∂" else []
        key += ["× local derivative"] if layout.density.local else []
        if title and cell_len(title + "   ".join(key)) < right - left - 2 * _MARGIN:
            look: dict[str, Any] = {"size": _SIZE - 1.5, "color": self.color(Ink.DIM)}
            self.axes.text(right - _MARGIN, top + 1, "   ".join(key), look, ha="right", va="center")

    def write(self, x: float, y: float, text: str, ink: int, **more: object) -> None:
        """Only its start is placed, as SVG drops the spaces that would have indented it."""
        indent = len(text) - len(text.lstrip())
        self.axes.text(x + indent, y, text.strip(), {**_FONT, **more}, color=self.color(ink))

    def wires(self) -> None:
        for (node, port), wire in self.layout.wires.items():
            (*corners, (x, y)), target = wire.corners, self.layout.glyphs[node]
            from_side = corners[-1][1] == y
            way = 1 if corners[-1][1] < y else -1
            end = (
                (target.left - _sign(target)[1] - 0.5, y)
                if from_side
                else (x + 0.5, y - 0.72 * way)
            )
            active = (node, port) == self.marks.active_edge
            ink = self.color(Ink.ACTIVE if active else Ink.FAINT)
            look: dict[str, Any] = {
                "color": ink,
                "zorder": 1 + active / 2,
                "solid_joinstyle": "round",
            }
            xs, ys = zip(*((x + 0.5, y) for x, y in corners), end, strict=True)
            self.axes.plot(xs, ys, linewidth=2.2 if active else 1.1, **look)
            head = ">" if from_side else "v" if way > 0 else "^"
            self.axes.plot(*end, head, markersize=4.5, mew=0, **look)
            slope = self.marks.local(node, port) if self.marks.local and wire.local_end else None
            if wire.local_end and self.layout.density.local and slope is not None:
                text = squeeze(slope, 6).replace("-", "−")
                text, look = f"×({text})" if slope < 0 else f"×{text}", {"size": _SIZE - 1.5}
                x, y = wire.local_end
                if from_side or way < 0:
                    self.write(x - 0.3, y - 0.55 * from_side, text, Ink.DIM, ha="right", **look)
                else:  # on the left it would crowd the slope of the wire from the side
                    self.write(x + 1, y - 0.2, text, Ink.DIM, **look)

    def heading(self, glyph: Glyph) -> None:
        node, trained = self.nodes[glyph.node], glyph.node in self.marks.parameters
        paper = {"facecolor": self.color(Ink.PAPER), "linewidth": 0, "pad": 1}
        if glyph.gate:
            active = glyph.node == self.marks.active_node
            sign, spare = _sign(glyph)
            box = FancyBboxPatch(
                (glyph.left - spare, glyph.y - 0.55), cell_len(glyph.gate) + 2 * spare, 1.1,
                f"round,pad=0,rounding_size={0.3 if node.op == BOX else 1.2}",
                mutation_aspect=_CELL[0] / _CELL[1], zorder=2, linewidth=1.8 if active else 0.9,
                facecolor=self.color(Ink.PANEL),
                edgecolor=self.color(Ink.ACTIVE if active else Ink.DIM),
            )  # fmt: skip
            self.axes.add_patch(box)
            middle = glyph.left + cell_len(glyph.gate) / 2
            self.write(middle, glyph.y, sign, Ink.TEXT, ha="center")
        named = trained or node.name or glyph.node == self.layout.graph.output
        ink = Ink.PARAMETER if trained else Ink.STRONG if named else Ink.DIM
        weight = "bold" if named else "normal"
        name, x = "◆" * trained + glyph.name, glyph.name_x - trained
        self.write(x, glyph.y, name, ink, weight=weight, bbox=paper)
        self.write(glyph.end - len(glyph.shape), glyph.y, glyph.shape, Ink.DIM, bbox=paper)

    def numbers(self, glyph: Glyph) -> None:
        node, marks, x, y = self.nodes[glyph.node], self.marks, glyph.number_x, glyph.y + 1.1
        height = face_of(node.shape, self.layout.density.look).height if node.shape else 1
        value, truth = marks.value(glyph.node), node.op != BOX and is_truth(node)
        if value is not None and truth and not node.shape:
            self.write(x + 2, y, "true" if value else "false", Ink.TEXT)
        elif value is not None:
            self.amount(x + 1, y, np.broadcast_to(value, node.shape), gradient=False)
        varies = node.op != "constant" and not truth and marks.reaches(glyph.node)
        state = marks.gradient(glyph.node) if marks.gradient and varies else None
        if state and state[0] is not None:
            self.write(x, y + height, marks.sign, Ink.DIM)
            self.amount(x + 1, y + height, np.broadcast_to(state[0], node.shape), True, state[1])

    def amount(self, x: float, y: float, values: Value, gradient: bool, more: bool = False) -> None:
        """A number; a small array's numbers; or a large one's picture and its largest entry."""
        values, look = np.asarray(values, float), self.layout.density.look
        if not values.shape:
            text = squeeze(float(values), 7).replace("-", "−") + " +…" * more
            ink = signed(float(values)) if gradient else Ink.TEXT
            self.write(x + (text[0] != "−"), y, text, ink)
            return
        face, scale = face_of(values.shape, look), largest(values)
        if face.grid:
            for (row, column), entry in np.ndenumerate(values.reshape(face.grid)):
                text = entry_text(entry, scale, 5).replace("-", "−")
                self.write(x + 6 * column, y + row, text, signed(entry) if gradient else Ink.TEXT)
            return
        plane = values.reshape(-1, values.shape[-1])
        plane = plane.T if plane.shape[1] == 1 else plane
        pixels = sampled(plane, *(min(size, _PIXELS) for size in plane.shape))
        inks = (Ink.NEGATIVE, Ink.PANEL, Ink.POSITIVE)
        shades = LinearSegmentedColormap.from_list("signed", [*map(self.color, inks)])
        reach = scale if 0 < scale < 1e300 else 1.0
        self.axes.imshow(
            pixels / reach, cmap=shades, vmin=-1, vmax=1, aspect="auto", interpolation="nearest",
            extent=(x + 0.2, x + look.picture, y + face.height - 0.65, y - 0.35),
        )  # fmt: skip
        self.write(
            x + look.picture + 0.5, y, f"±{squeeze(scale, 5, most=2)}", Ink.DIM, size=_SIZE - 1
        )


@np.errstate(all="ignore")
def circuit_figure(graph: Graph, marks: Marks, title: str, palette: Palette) -> Figure:
    """Call it inside `styled`."""
    layout = _layout(graph, marks)
    painter = _Painter(layout, marks, words(title, 110), palette)
    painter.wires()
    for glyph in layout.glyphs.values():
        if glyph.node not in layout.inlined:
            painter.heading(glyph)
            if glyph.rows:
                painter.numbers(glyph)
    return painter.figure
